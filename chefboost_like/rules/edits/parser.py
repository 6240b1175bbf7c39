"""Turns the statements of findDecision into a graph of the tests that a tree can make.

`not`, `and`, `or` and `!=` only choose where a test's two answers lead, so a missing value or an
unseen level goes where Python would send it.
"""

import ast
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from operator import add, mul, neg, pos, sub, truediv
from typing import Any

from chefboost_like.codegen.languages.python import cell as code_of_cell
from chefboost_like.codegen.languages.python import literal
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF, Slope
from chefboost_like.rules.edits.features import Features, WordTable, checked_word, hint
from chefboost_like.rules.edits.graph import (
    Branch,
    FunctionEnd,
    GraphNode,
    Return,
    Unfolded,
    unfold,
)
from chefboost_like.rules.edits.rulefile import NEW_LEVELS, RuleFile
from chefboost_like.rules.edits.source import Refusal, is_prose, shown
from chefboost_like.rules.edits.word_loop import word_loop
from chefboost_like.runtime.cells import canonical
from chefboost_like.runtime.shapley import as_straight, feature_in, reads_row
from chefboost_like.table.schema import DAY, MISSING, UNSEEN, Column, Derived
from chefboost_like.wording import listed

_NEGATED = frozendict({ast.NotEq: ast.Eq, ast.NotIn: ast.In, ast.IsNot: ast.Is})
_MIRRORED = frozendict({ast.Lt: ast.Gt, ast.LtE: ast.GtE, ast.Gt: ast.Lt, ast.GtE: ast.LtE})
_UNARY: Mapping[type, Any] = frozendict({ast.USub: neg, ast.UAdd: pos})
_BINARY: Mapping[type, Any] = frozendict(
    {ast.Add: add, ast.Sub: sub, ast.Mult: mul, ast.Div: truediv}
)


@dataclass(frozen=True)
class _Lookup:
    """A dict: for each entry, the code of its key, its key and its value."""

    entries: list[tuple[ast.expr, Any, Any]]


def declared_levels(file: RuleFile, columns: Features) -> Iterator[tuple[int, list[str]]]:
    """The levels beyond training's that a file declares, for each column's position."""
    table = file.constants.get(NEW_LEVELS, ast.Dict())
    usage = f'{NEW_LEVELS} must look like {{"column": ["level", "level"]}}.'
    if not isinstance(table, ast.Dict) or None in table.keys:
        raise Refusal(table, usage)
    entries = {_evaluate(k, {}): v for k, v in zip(table.keys, table.values, strict=True) if k}
    for name, node in entries.items():
        index = columns.column(node, name)
        levels = _evaluate(node, {})
        if columns[index].kind != "category" or not isinstance(levels, tuple):
            raise Refusal(node, usage)
        for level in levels:
            if not _stands_apart(columns[index], level):
                _check_spelling(node, columns[index], level)
        yield index, sorted(levels)


def _stands_apart(column: Column, level: Any) -> bool:
    """Whether a declared level, such as 501 beside 00501, differs from all in more than case."""
    if not isinstance(level, str) or canonical(level) != level or level in column.spellings:
        return False
    return column.exact_case or level.lower() not in map(str.lower, column.levels)


def _check_spelling(node: ast.expr, column: Column, level: Any) -> None:
    """Refuse a value that no cell is ever read as."""
    code = column.code_of(level)
    read = column.levels[code - 1] if code > MISSING else canonical(level)
    if not isinstance(level, str) or read != level:
        reason = f"in column {column.name!r} such a cell is read as {literal(read)}"
        raise Refusal(node, f"{level!r} would never match: {reason}. Write that.")


class RuleParser:
    """The one parser of rules. It reads a file from its last statement to its first."""

    def __init__(self, file: RuleFile, columns: Features, model: Ensemble) -> None:
        """`columns` gain any feature that the file is the first to use."""
        self._file = file
        self._columns = columns
        self._labels = model.leaf_labels  # a rule returns one of these, or else a number
        self._votes = bool(model.weights)
        self._returns: list[Return] = []  # from the last to the first
        self._positions: dict[Any, int] = {}
        self._names: dict[str, Any] = {}
        self._date = partial(_moment, may_name_zone=not model.schema.has_zones)
        for name, node in file.constants.items():
            if name != NEW_LEVELS:
                self._names[name] = _evaluate(node, self._names | self._helpers_above(node.lineno))
        self._names["date"] = self._date  # the package lends it to a file that has none

    def _helpers_above(self, line: float) -> dict[str, Any]:
        defined = (getattr(node, "name", "") for node in self._file.helpers if node.lineno < line)
        return {"date": self._date} if "date" in defined else {}

    def unfolded(self, output: int) -> Unfolded:
        function = self._file.function
        rules = self._file.rules
        words = None
        root: GraphNode
        if any(isinstance(node, ast.For) for node in rules):
            root, words = self._table_of_words(rules)
        else:
            root = self._block(rules, FunctionEnd(function.end_lineno or 1), ())
        return unfold(root, reversed(self._returns), output, function.lineno)._replace(words=words)

    def _table_of_words(self, rules: Sequence[ast.stmt]) -> tuple[Return, WordTable]:
        """What is added to the sum of the words' values, and those values."""
        if self._votes:
            raise Refusal(rules[0], "a tree that votes cannot be a table of words.")
        loop = word_loop(rules)
        names = {name: x for name, x in self._names.items() if name not in ("total", "word")}
        lookup = _evaluate(loop.table, names) or _Lookup([])
        if not isinstance(lookup, _Lookup):
            raise Refusal(
                loop.table, f'{shown(loop.table)} must be a dict, such as {{"red": 1.5}}.'
            )
        entries: dict[str, tuple[float, ast.expr]] = {}
        for key, word, answer in lookup.entries:
            if checked_word(key, word) in entries:  # Python keeps the later entry
                self._listed(Return(entries[word][0], entries[word][1].lineno, ()))
            entries[word] = (self._entry(key, answer), key)
        feature = self._words(loop.text, "words", list(entries))
        start = Return(_number(loop.start, names), rules[-1].lineno, ())
        return self._listed(start), WordTable(feature, {x: entries[x][0] for x in entries})

    def _words(self, node: ast.expr, formula: str, vocabulary: Sequence[str]) -> int:
        function, names = self._feature_in(node)
        if function != "words":
            raise Refusal(
                node, f'{shown(node)} is not a text\'s words, such as words(row["title"]).'
            )
        return self._columns.of_words(node, formula, names, vocabulary)

    def _block(
        self, statements: Sequence[ast.stmt], after: GraphNode, within: tuple[str, ...]
    ) -> GraphNode:
        for node in reversed(statements):
            match node:
                case ast.Return(value=ast.expr() as value):
                    after = self._result(value, within)
                case ast.If(test=test, body=body, orelse=orelse):
                    no = self._block(orelse, after, within)
                    yes = self._block(body, after, (*within, ast.unparse(test)))
                    after = self._test(test, yes, no)
                case _ if not is_prose(node):
                    answer = "a label" if self._labels else "a number"
                    problem = f"is not a rule. Use if, elif, else and return with {answer}."
                    raise Refusal(node, f"{shown(node)} {problem}")
        return after

    def _result(self, node: ast.expr, within: tuple[str, ...]) -> GraphNode:
        match node:
            case ast.IfExp(test=test, body=body, orelse=orelse):
                no = self._result(orelse, within)
                yes = self._result(body, (*within, ast.unparse(test)))
                return self._test(test, yes, no)
            case ast.Call(func=ast.Attribute(value=table, attr="get"), args=args, keywords=[]):
                return self._lookup(table, args, within)
        if reads_row(node):
            return self._listed(self._sloped(node, within))
        value = self._value(node, _evaluate(node, self._names))
        return self._listed(Return(value, node.lineno, within))

    def _listed(self, leaf: Return) -> Return:
        self._returns.append(leaf)
        return leaf

    def _value(self, node: ast.expr, answer: Any) -> float:
        if not self._labels:
            return _as_number(node, answer)
        if answer not in self._labels:
            raise Refusal(node, f"{shown(node)} is not one of the labels: {listed(self._labels)}.")
        return float(self._labels.index(answer))

    def _lookup(self, table: ast.expr, args: list[ast.expr], within: tuple[str, ...]) -> GraphNode:
        """A chain with one test for each value in a dict."""
        lookup = _evaluate(table, self._names) or _Lookup([])
        index = self._column(args[0]) if len(args) == 2 else None
        if index is None or not isinstance(lookup, _Lookup):
            raise Refusal(table, 'a lookup must look like BY_SHOP.get(row["shop"], 0).')
        column = self._columns[index]
        if column.kind != "category":
            raise Refusal(table, f"a lookup needs a category, and {column.name!r} is not one.")

        def leaf(value: float, node: ast.expr) -> Return:
            return self._listed(Return(value, node.lineno, within, is_looked_up=True))

        after: GraphNode = leaf(self._value(args[1], _evaluate(args[1], self._names)), args[1])
        entries: dict[int, tuple[float, ast.expr]] = {}  # by code
        for key, level, answer in lookup.entries:
            code = self._code(key, column, level)
            if code in entries:  # Python keeps the later entry, so no row reaches the earlier
                leaf(*entries.pop(code))
            entries[code] = (self._entry(key, answer), key)
        lines: dict[float, list[int]] = {}
        for code, (value, _) in entries.items():
            lines.setdefault(value, []).append(code)
        for codes in reversed(lines.values()):
            after = Branch(ONE_OF, index, codes, leaf(*entries[codes[0]]), after)
        return after

    def _entry(self, key: ast.expr, answer: Any) -> float:
        try:
            return self._value(key, answer)
        except Refusal as refusal:
            raise Refusal(key, f"the value of {refusal}") from None

    def _sloped(self, node: ast.expr, within: tuple[str, ...]) -> Return:
        if self._votes:
            raise Refusal(node, f"{shown(node)} is not a number or a label, as a vote must be.")
        dates = []

        def number(part: ast.expr) -> float:
            value = _evaluate(part, self._names)
            if isinstance(value, datetime):
                dates.append(value)
                return value.timestamp()
            return _as_number(part, value)

        cell, value, rise, knot, unit = as_straight(node, number)
        index = self._column(cell)
        kind = "" if index is None else self._columns[index].kind
        is_number = kind == "number" and unit == 1 and not dates
        is_date = kind == "date" and unit == DAY and [x.timestamp() for x in dates] == [knot]
        if index is None or not (is_number or is_date):
            example = '5 + 2 * (row["age"] - 18)'
            if kind == "date":
                example = f'5 + 2 * (row["day"] - date("2024-12-31")) / {DAY}'
            raise Refusal(node, f"{shown(node)} is not a number, or a slope such as {example}.")
        slope = Slope(index, knot, rise, unit, knot)
        return Return(value, node.lineno, within, slope)

    def _test(self, node: ast.expr, yes: GraphNode, no: GraphNode) -> GraphNode:
        match node:
            case ast.Constant(value=bool() as holds):
                return yes if holds else no
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._test(operand, no, yes)
            case ast.BoolOp(op=ast.And(), values=parts):
                for part in reversed(parts):
                    yes = self._test(part, yes, no)
                return yes
            case ast.BoolOp(values=parts):
                for part in reversed(parts):
                    no = self._test(part, yes, no)
                return no
            case ast.Compare(left=left, ops=signs, comparators=rights):
                links = list(zip(pairwise([left, *rights]), signs, strict=True))
                for sides, sign in reversed(links):
                    yes = self._comparison(type(sign), *sides, yes, no)
                return yes
            case ast.Call(func=ast.Name(id="isnan"), args=[cell], keywords=[]):
                index = self._column(cell)
                if index is not None:
                    if self._columns[index].kind == "category":
                        raise Refusal(
                            node, f"a missing category is None: use {shown(cell)} is None."
                        )
                    return Branch(IS_MISSING, index, 0.0, yes, no)
        raise Refusal(node, f'{shown(node)} is not a test such as row["size"] <= 5.')

    def _column(self, node: ast.expr) -> int | None:
        """The position of the column or feature that some code stands for, if it does."""
        formula, names = key = self._feature_in(node)
        if formula == "words":
            raise Refusal(node, f'test one word at a time, as in "red" in {ast.unparse(node)}.')
        if names and key not in self._positions:
            if formula:
                self._positions[key] = self._columns.of_dates(node, formula, names)
            else:
                self._positions[key] = self._columns.column(node, names[0])
        return self._positions.get(key)

    def _feature_in(self, node: ast.expr) -> tuple[str, tuple[Any, ...]]:
        formula, names = feature_in(node) or ("", ())
        if isinstance(node, ast.Call) and formula in self._names:
            raise Refusal(node, f"this file gives the name {formula} to a constant. Rename that.")
        match node:
            case ast.Call(ast.Attribute() as part) if self._column(part) is not None:
                raise Refusal(node, f"write {shown(part)}, without brackets.")
        return formula, names

    def _comparison(
        self, sign: Any, left: ast.expr, right: ast.expr, yes: GraphNode, no: GraphNode
    ) -> GraphNode:
        if sign in (ast.In, ast.NotIn) and self._feature_in(right)[0] == "words":
            word = checked_word(left, _evaluate(left, self._names))
            test = ABOVE if sign is ast.In else AT_MOST
            return Branch(
                test, self._words(right, "word", [word]), 0.5, yes, no, never_missing=True
            )
        if sign in _NEGATED:
            return self._comparison(_NEGATED[sign], left, right, no, yes)
        index = self._column(left)
        if index is None and sign is not ast.In and self._column(right) is not None:
            return self._comparison(_MIRRORED.get(sign, sign), right, left, yes, no)
        if index is None or self._column(right) is not None:
            raise Refusal(left, 'a test must compare one cell, such as row["size"], with a value.')
        value = _evaluate(right, self._names)
        if (sign is ast.In) != isinstance(value, tuple):
            raise Refusal(right, "`in` goes with a set such as {1, 2}, and a set only with `in`.")
        if sign is ast.Is and value is not None:
            raise Refusal(right, "`is` goes only with None. Use == instead.")
        values = value if sign is ast.In else (value,)
        if self._columns[index].kind != "category":
            for each in values:
                no = self._quantity(sign, index, right, each, yes, no)
            return no
        if sign in _MIRRORED:
            raise Refusal(left, f"{shown(left)} is a category, which has no order. Use == or in.")
        codes = list({self._code(right, self._columns[index], each) for each in values})
        return Branch(ONE_OF, index, codes, yes, no)

    def _code(self, node: ast.expr, column: Column, level: Any) -> int:
        if level is None:
            return MISSING
        if isinstance(column, Derived) and level not in column.levels:
            choices = ", ".join(map(literal, column.levels))
            raise Refusal(
                node, f"{level!r} would never match: a {column.formula} is one of {choices}."
            )
        _check_spelling(node, column, level)
        code = column.code_of(level)
        if code == UNSEEN:
            raise Refusal(
                node,
                f"training saw no level {level!r} in column {column.name!r}."
                f"{hint(level, column.levels)} If it is a new level, add this line below the "
                f"function: {NEW_LEVELS} = {{{literal(column.name)}: [{literal(level)}]}}",
            )
        return code

    def _quantity(
        self, sign: Any, index: int, node: ast.expr, value: Any, yes: GraphNode, no: GraphNode
    ) -> GraphNode:
        threshold, below = _edges(node, self._columns[index], value)
        if sign in (ast.LtE, ast.Lt):
            return Branch(AT_MOST, index, threshold if sign is ast.LtE else below, yes, no)
        if sign in (ast.Gt, ast.GtE):
            return Branch(ABOVE, index, threshold if sign is ast.Gt else below, yes, no)
        return Branch(AT_MOST, index, threshold, Branch(ABOVE, index, below, yes, no), no)


def _edges(node: ast.expr, column: Column, value: Any) -> tuple[float, float]:
    """A threshold, and the last value below it that a cell can have."""
    if value is None:
        advice = f"isnan({code_of_cell(column)})"
        raise Refusal(node, f"a missing {column.kind} is NaN, never None. Use {advice}.")
    if column.kind == "number":
        threshold = _as_number(node, value)
        return threshold, _as_number(node, math.nextafter(threshold, -math.inf))
    if not isinstance(value, datetime) or value.year == 1:
        raise Refusal(node, f'compare {column.name!r} with a date such as date("2024-12-31").')
    threshold = value.timestamp()
    before = (value - timedelta(microseconds=1)).timestamp()
    return threshold, min(before, math.nextafter(threshold, -math.inf))


def _evaluate(node: ast.expr, names: Mapping[str, Any]) -> Any:
    """A constant's value. Sets, tuples and lists all come back as tuples."""
    match node:
        case ast.Constant(value=None | str() | int() | float() as value):
            return value
        case ast.Name(id=name):
            if name not in names:
                raise Refusal(node, f"{name} is not defined. Text needs quotes around it.")
            return names[name]
        case ast.Set(elts=items) | ast.Tuple(elts=items) | ast.List(elts=items):
            return tuple(_evaluate(item, names) for item in items)
        case ast.Dict(keys=[]):
            return ()
        case ast.Dict(keys=keys, values=values) if None not in keys:
            pairs = zip(filter(None, keys), values, strict=True)
            return _Lookup([(k, _evaluate(k, names), _evaluate(v, names)) for k, v in pairs])
        case ast.Call(func=ast.Name(id="set"), args=[], keywords=[]) if "set" not in names:
            return ()
        case ast.Call(func=ast.Name(id="date"), args=[text], keywords=[]):
            if "date" not in names:
                raise Refusal(node, "date() works only in a test of a date column.")
            return names["date"](text, _evaluate(text, names))
        case ast.UnaryOp(op=sign, operand=operand) if type(sign) in _UNARY:
            return _UNARY[type(sign)](_number(operand, names))
        case ast.BinOp(left=left, op=sign, right=right) if type(sign) in _BINARY:
            try:
                return _BINARY[type(sign)](_number(left, names), _number(right, names))
            except ArithmeticError as error:
                raise Refusal(node, f"{shown(node)} has no value ({error}).") from None
    raise Refusal(node, f'{shown(node)} is not a number, a text, a set or date("2024-12-31").')


def _number(node: ast.expr, names: Mapping[str, Any]) -> float:
    return _as_number(node, _evaluate(node, names))


def _as_number(node: ast.expr, value: Any) -> float:
    if type(value) not in (int, float):
        raise Refusal(node, f"{shown(node)} stands where a number is needed.")
    if not abs(value) <= math.nextafter(math.inf, 0) or float(value) != value:
        raise Refusal(node, f"{shown(node)} is too large to be held exactly.")
    return float(value)


def _moment(node: ast.expr, text: Any, may_name_zone: bool) -> datetime:
    try:
        moment = datetime.fromisoformat(text.strip())
    except ValueError, AttributeError:
        raise Refusal(node, f'{shown(node)} is not a date such as "2024-12-31".') from None
    if moment.tzinfo and not may_name_zone:  # as the file runs, date() cannot know its column
        raise Refusal(node, f"a rule's date is on its column's clock. Write {text!r} with no zone.")
    return moment.replace(tzinfo=moment.tzinfo or UTC)
