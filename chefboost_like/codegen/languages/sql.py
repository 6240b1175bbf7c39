"""SQL: its literals, and the shape that keeps trees, sums and names within an engine's limits."""

import math
import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import batched, groupby
from typing import Any, NamedTuple

from chefboost_like.codegen.folding import Ranges
from chefboost_like.codegen.forms import DATE
from chefboost_like.codegen.languages import javascript
from chefboost_like.codegen.languages.dialects import BY_NAME, SQLITE, Dialect
from chefboost_like.codegen.languages.python import comment
from chefboost_like.codegen.outline import Predicate, Step, short
from chefboost_like.codegen.program import InputColumn, Program, TreeCode
from chefboost_like.codegen.slopes import sloped_value
from chefboost_like.errors import OptionError
from chefboost_like.options import column_names
from chefboost_like.table.schema import UNSEEN, Column, Label

_EXACT_SIZES = (1e-290, 1e300)  # between them, a double and its rounding error are both normal
_MOST_WHENS = 500  # a column with more levels finds them by a join, since a CASE tries each in turn
_MOST_JOINS = 60  # SQLite takes 64 tables
_WORDS_IN_PAGE = 50  # of a table of words: near the square root of the most that one has
_PART = r'"(?:[^"]|"")+"|[^."]+'  # of a table's name, between its dots


def name(text: str, dialect: Dialect) -> str:
    return dialect.quote_name(text)


def text(value: str, dialect: Dialect) -> str:
    """Unprintable characters go by their codes, which no editor or checkout can alter."""
    if "\0" in value and not dialect.holds_nul:
        return "NULL"  # no cell can match
    if value.isprintable():
        return dialect.quote_text(value)
    parts = text_parts(value, dialect)
    return dialect.concatenate(parts) if len(parts) > 1 else parts[0]


def text_parts(value: str, dialect: Dialect) -> list[str]:
    parts = []
    for printable, run in groupby(value, str.isprintable):
        if printable:
            parts.append(dialect.quote_text("".join(run)))
        else:
            parts += [f"{dialect.character}({ord(character)})" for character in run]
    return parts or [dialect.quote_text("")]


def texts(values: Iterable[str | None], dialect: Dialect) -> list[str]:
    return [text(value, dialect) for value in values if value is not None]


def rows(table: Mapping[str, str], dialect: Dialect) -> list[str]:
    return [f"({text(key, dialect)}, {text(value, dialect)})" for key, value in table.items()]


def json_members(table: Mapping[str, str]) -> list[str]:
    """The members of a JSON object, with no unprintable character."""
    return [f"{javascript.literal(key)}: {javascript.literal(table[key])}" for key in table]


def double(value: float, dialect: Dialect) -> str:
    return dialect.double(float(value))


def threshold(value: float, dialect: Dialect) -> str:
    """A number that the engine reads to the last bit."""
    if math.isinf(value):
        return dialect.infinity if value > 0 else f"-{dialect.infinity}"
    number = short(value)
    return repr(number) if isinstance(number, int) else dialect.operand(number)


def returned(step: Step, aliases: Mapping[str, str], dialect: Dialect) -> str:
    if not step.slope:
        return double(float(step.value), dialect)
    cell = name(aliases[step.slope.column.name], dialect)
    amount = partial(double, dialect=dialect)
    return sloped_value(step, cell, amount, partial(threshold, dialect=dialect))


def classes(labels: Sequence[Label], dialect: Dialect) -> list[str]:
    """Labels of one SQL type: their own, or text if they are of several."""
    kinds = set(map(type, labels))
    if kinds == {float}:
        return [double(float(label), dialect) for label in labels]
    if kinds == {bool} or (kinds == {int} and max(abs(int(x)) for x in labels) < 2**63):
        return [str(label).upper() for label in labels]
    return [text(str(label), dialect) for label in labels]


def nested(terms: Sequence[str], dialect: Dialect, separator: str, opening: str = "(") -> str:
    """Many terms joined, in brackets of a few at a time."""
    while len(terms) > dialect.most_terms:
        groups = batched(terms, dialect.most_terms, strict=False)
        terms = [f"{opening}{separator.join(g)})" if len(g) > 1 else g[0] for g in groups]
    return separator.join(terms)


def codes(value: str) -> list[str]:
    return [str(ord(character)) for character in value]


def coded(value: str, dialect: Dialect) -> str:
    """Text by its codes if an editor might recode it, as it might an accent after its letter."""
    if unicodedata.is_normalized("NFC", value):
        return text(value, dialect)
    parts = [f"{dialect.character}({ord(character)})" for character in value]
    return dialect.concatenate(parts) if len(parts) > 1 else parts[0]


def character_class(ranges: Ranges, escape: str) -> str:
    """`escape` is the format of a code point in the engine's patterns."""
    return "".join(f"{escape % first}-{escape % last}" for first, last in ranges)


def between(bounds: tuple[int, int], code: str) -> str:
    first, last = bounds
    return (
        f"{code} = 0x{first:X}" if first == last else f"{code} BETWEEN 0x{first:X} AND 0x{last:X}"
    )


FILTERS = (
    comment,
    name,
    text,
    text_parts,
    texts,
    rows,
    json_members,
    double,
    threshold,
    returned,
    classes,
    nested,
    codes,
    coded,
    character_class,
    between,
)


def template_values(
    program: Program, dialect: str, table: str, keep: Sequence[str]
) -> dict[str, Any]:
    engine = BY_NAME[dialect]
    names = [each.name for each in program.inputs]
    table_parts = _table_parts(table)
    keep = list(dict.fromkeys(column_names(keep, [c.name for c in program.schema.columns])))
    probabilities = _probability_names(program.schema.labels, engine)
    for kept in keep:
        if _among(kept, ("prediction", *probabilities), engine):
            raise OptionError(f"--keep {kept} clashes with the output's own column of that name.")
    _check_distinct(names, engine)
    own = _free_prefix([*names, *table_parts])
    aliases = _aliases(program, own, engine)
    if program.word_folding and engine is SQLITE:
        program.word_folding.require_few_accents("SQLite")
    return {
        "dialect": engine,
        "table": table_parts,
        "keep": keep,
        "own": own,
        "aliases": aliases,
        "carried": [aliases[x.name] for x in program.inputs if x.kind != "text"]
        + [aliases[feature.name] for feature in program.features],
        "shadows_hidden": any(_among(x, engine.hidden_columns, engine) for x in names),
        "storage": {each.name: _storage(each, engine) for each in program.inputs},
        "probabilities": probabilities,
        "lines": case_lines,
        "foldings": program.foldings,
        "word_folding": program.word_folding,
        "words_in_page": _WORDS_IN_PAGE,
        "joined": list(filter(_is_joined, program.inputs))[:_MOST_JOINS],
        "exact_sizes": _EXACT_SIZES,
        "tests_extremes": _tests_extremes(program),
        "stages": _stages(program, engine),
        "outputs": program.model.outputs,
    }


def _aliases(program: Program, own: str, dialect: Dialect) -> dict[str, str]:
    """What the query calls each column and feature: its own name, if the engine can tell that."""
    names = [each.name for each in program.inputs]
    aliases = {x: own + x if _among(x, dialect.dropped_names, dialect) else x for x in names}
    taken = set(map(dialect.identity, names))
    for number, feature in enumerate(program.features, 1):
        is_taken = dialect.identity(feature.name) in taken
        aliases[feature.name] = f"{own}{number} {feature.name}" if is_taken else feature.name
        taken.add(dialect.identity(feature.name))
    return aliases


class CaseLine(NamedTuple):
    """A line of a CASE. With tests it is a WHEN, and with no step it opens or ends a CASE."""

    depth: int
    tests: tuple[Predicate, ...]
    step: Step | None


def case_lines(steps: Sequence[Step], deepest: int) -> Iterator[CaseLine]:
    """Below the deepest CASE, a WHEN joins the tests that enclose its leaf with AND.

    Earlier WHENs have taken the rows that passed other tests, so no test needs a NOT.
    """
    enclosing: list[Predicate] = []
    for index, step in enumerate(steps):
        del enclosing[step.nesting :]
        if step.test:
            enclosing.append(step.test)
            if step.nesting < deepest and steps[index + 1].test:
                yield CaseLine(step.nesting, (step.test,), None)
        elif step.nesting > deepest:
            yield CaseLine(deepest, tuple(enclosing[deepest:]), step)
        elif index and steps[index - 1].test:
            yield CaseLine(step.nesting - 1, (enclosing[-1],), step)
        else:
            yield CaseLine(step.nesting, (), step)
            if step.nesting:
                yield CaseLine(step.nesting - 1, (), None)


class Storage(NamedTuple):
    """Which level a category's cell is, when the database does not hold it as text."""

    booleans: tuple[str, ...]  # the texts of true and false, if the column has such levels
    ambiguous: list[float]  # each fits several levels, such as 1.1 and 1.10
    has_16_digits: bool  # Python writes such a double in full, and an engine may use an exponent
    has_dates: bool  # how an engine writes a date can depend on its settings


def _storage(each: InputColumn, dialect: Dialect) -> Storage:
    ambiguous = [
        float(key)
        for key, levels in each.numbers.items()
        if len(levels) > 1 and levels & each.tested and math.isfinite(float(key))
    ]
    long = any(re.fullmatch("-?[0-9]{16}", key) for key in each.numbers)
    dates = any(re.match(DATE, level) for level in each.levels)
    return Storage(_booleans(each.column, dialect), ambiguous, long, dates)


def _is_joined(each: InputColumn) -> bool:
    """Whether a join finds the level for a key. An older SQLite cuts JSON text at a NUL."""
    return len(each.folded) > _MOST_WHENS and "\0" not in "".join(each.folded)


def _stages(program: Program, dialect: Dialect) -> list[list[list[TreeCode]]]:
    """For each step of the sum, the trees that it adds to each output.

    A long sum is too deep for an engine. Brackets would change the order of adding, and so how a
    tie between classes is broken.
    """
    outputs = program.model.outputs
    batches = batched(program.trees, dialect.most_terms * outputs, strict=False)
    return [[list(trees[output::outputs]) for output in range(outputs)] for trees in batches]


def _tests_extremes(program: Program) -> bool:
    """Whether a threshold lies where the SQLite reader's arithmetic loses bits."""
    smallest, largest = _EXACT_SIZES
    sizes = {abs(test.threshold) for test in program.tests} - {0, math.inf}
    return any(not 2 * smallest < size < largest / 2 for size in sizes)


def _booleans(column: Column, dialect: Dialect) -> tuple[str, ...]:
    """Training may have seen booleans as any of Python, PostgreSQL or SQLite writes them."""

    def known(*texts: str) -> bool:
        return any(column.code_of(text) != UNSEEN for text in texts)

    if column.kind == "text":
        return ()
    if dialect.booleans_are_integers and known("1", "0"):
        return ()  # its booleans are those very numbers
    if known("True", "False"):
        return "True", "False"
    return next((x for x in (("t", "f"), ("1", "0")) if set(column.levels) <= set(x)), ())


def _among(name: str, names: Sequence[str], dialect: Dialect) -> bool:
    return dialect.identity(name) in map(dialect.identity, names)


def _probability_names(labels: Sequence[Label], dialect: Dialect) -> list[str]:
    """If the engine would take two of them for one, each starts with its label's number."""
    names = [f"probability_{label}" for label in labels]
    if len(set(map(dialect.identity, names))) == len(names):
        return names
    return [f"probability_{number}_{label}" for number, label in enumerate(labels, 1)]


def _table_parts(name: str) -> list[str]:
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        raise OptionError(f'--table {name!r} is not of the form name, schema.name or "a.b".')
    parts = re.findall(_PART, name)
    return [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]


def _check_distinct(names: Sequence[str], dialect: Dialect) -> None:
    seen: dict[str | bytes, str] = {}
    for name in names:
        if "\0" in name or not name:
            raise OptionError(f"No SQL column can be called {name!r}. Rename it and train again.")
        key = dialect.identity(name)
        if seen.setdefault(key, name) != name:
            raise OptionError(
                f"{dialect.name} takes the columns {seen[key]!r} and {name!r} for one. "
                "Rename one of them and train again."
            )


def _free_prefix(names: Sequence[str]) -> str:
    """A start for the query's own names that none of the user's has."""
    prefix = "boost_"
    while any(name.lower().startswith(prefix) for name in names):
        prefix += "_"
    return prefix
