"""Shapes trees, sums and names to stay within the limits of SQL engines."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from chefboost_like.errors import OptionError
from chefboost_like.export.options import Target
from chefboost_like.export.program import Input, Program
from chefboost_like.options import column_names
from chefboost_like.rules.outline import Step, Test
from chefboost_like.table.cells import ascii_lower
from chefboost_like.table.schema import UNSEEN, Column, Label

_DEEPEST = 5  # nested CASEs; SQLite's parser takes about a dozen, less any brackets around them
_NAME_BYTES = 63  # PostgreSQL cuts a name here
_PART = r'"(?:[^"]|"")+"|[^."]+'


class Line(NamedTuple):
    """A line of a CASE. With tests it is a WHEN, and with no step it opens or ends a CASE."""

    depth: int
    tests: tuple[Test, ...]
    step: Step | None


class Storage(NamedTuple):
    """Which level a category's cell is, when the database does not hold it as text."""

    booleans: tuple[str, ...]  # the texts of true and false, if the column has such levels
    trims_zeros: bool  # whether 7.50 in a DECIMAL column is the level 7.5
    has_16_digits: bool  # Python writes such a double in full, and an engine may use an exponent


def layout(program: Program, target: Target) -> dict[str, Any]:
    schema, names = program.schema, [each.name for each in program.inputs]
    table = _table_parts(target.table)
    keep = list(dict.fromkeys(column_names(target.keep, [c.name for c in schema.columns])))
    probabilities = _probability_names(schema.labels, target.dialect)
    outputs = {_identity(name, target.dialect) for name in ("prediction", *probabilities)}
    for name in keep:
        if _identity(name, target.dialect) in outputs:
            raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    _check_distinct(names, target.dialect)
    own = _free_prefix([*names, *table])
    return {
        "dialect": target.dialect,
        "table": table,
        "keep": keep,
        "own": own,
        # SQLite drops these two names from a subquery's columns, even in quotes.
        "aliases": {x: own + x if x.lower() in ("true", "false") else x for x in names},
        "storage": {each.name: _storage(each, target.dialect) for each in program.inputs},
        "probabilities": probabilities,
        "lines": case_lines,
        "outputs": program.model.outputs,
    }


def case_lines(steps: Sequence[Step]) -> Iterator[Line]:
    """Below the deepest CASE, a WHEN joins the tests that enclose its leaf with AND.

    Earlier WHENs have taken the rows that passed other tests, so no test needs a NOT.
    """
    enclosing: list[Test] = []
    for at, step in enumerate(steps):
        del enclosing[step.nesting :]
        if step.test:
            enclosing.append(step.test)
            if step.nesting < _DEEPEST and steps[at + 1].test:
                yield Line(step.nesting, (step.test,), None)
        elif step.nesting > _DEEPEST:
            yield Line(_DEEPEST, tuple(enclosing[_DEEPEST:]), step)
        elif at and steps[at - 1].test:
            yield Line(step.nesting - 1, (enclosing[-1],), step)
        else:
            yield Line(step.nesting, (), step)
            if step.nesting:
                yield Line(step.nesting - 1, (), None)


def _storage(each: Input, dialect: str) -> Storage:
    padded = any(re.search("[.][0-9]*0$", text) for text in each.numbers)
    long = any(re.fullmatch("-?[0-9]{16}", text) for text in each.numbers)
    return Storage(_booleans(each.column, dialect), bool(each.numbers) and not padded, long)


def _booleans(column: Column, dialect: str) -> tuple[str, ...]:
    """Training may have seen booleans as any of Python, PostgreSQL or SQLite writes them."""

    def known(*texts: str) -> bool:
        return any(column.code_of(text) != UNSEEN for text in texts)

    if dialect == "sqlite" and known("1", "0"):
        return ()  # its booleans are those very numbers
    if known("True", "False"):
        return "True", "False"
    return next((x for x in (("t", "f"), ("1", "0")) if set(column.levels) <= set(x)), ())


def _identity(name: str, dialect: str) -> str | bytes:
    """What an engine tells a name by."""
    return name.encode()[:_NAME_BYTES] if dialect == "postgres" else ascii_lower(name)


def _probability_names(labels: Sequence[Label], dialect: str) -> list[str]:
    """If the engine would take two of them for one, each starts with its label's number."""
    names = [f"probability_{label}" for label in labels]
    if len({_identity(name, dialect) for name in names}) == len(names):
        return names
    return [f"probability_{number}_{label}" for number, label in enumerate(labels, 1)]


def _table_parts(name: str) -> list[str]:
    if not re.fullmatch(rf"(?:{_PART})(?:\.(?:{_PART}))*", name):
        raise OptionError(f'--table {name!r} is not of the form name, schema.name or "a.b".')
    parts = re.findall(_PART, name)
    return [part[1:-1].replace('""', '"') if part[0] == '"' else part for part in parts]


def _check_distinct(names: Sequence[str], dialect: str) -> None:
    seen: dict[str | bytes, str] = {}
    for name in names:
        if "\0" in name or not name:
            raise OptionError(f"No SQL column can be called {name!r}. Rename it and train again.")
        key = _identity(name, dialect)
        if seen.setdefault(key, name) != name:
            raise OptionError(
                f"{dialect} takes the columns {seen[key]!r} and {name!r} for one. "
                "Rename one of them and train again."
            )


def _free_prefix(names: Sequence[str]) -> str:
    """A start for the query's own names that none of the user's has."""
    prefix = "boost_"
    while any(name.lower().startswith(prefix) for name in names):
        prefix += "_"
    return prefix
