"""Shapes trees, sums and names to stay within the limits of SQL engines."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from chefboost_like.errors import OptionError
from chefboost_like.export.options import Target
from chefboost_like.export.program import Program
from chefboost_like.options import column_names
from chefboost_like.rules.outline import Step, Test
from chefboost_like.table.cells import ascii_lower

_DEEPEST = 5  # nested CASEs; SQLite's parser takes about a dozen, less any brackets around them
_NAME_BYTES = 63  # PostgreSQL cuts a name here
_PART = r'"(?:[^"]|"")+"|[^."]+'


class Line(NamedTuple):
    """A line of a CASE. With tests it is a WHEN, and with no step it opens or ends a CASE."""

    depth: int
    tests: tuple[Test, ...]
    step: Step | None


def layout(program: Program, target: Target) -> dict[str, Any]:
    schema, names = program.schema, [each.name for each in program.inputs]
    table = _table_parts(target.table)
    keep = list(dict.fromkeys(column_names(target.keep, [c.name for c in schema.columns])))
    outputs = {"prediction", *(f"probability_{label}" for label in schema.labels)}
    for name in outputs.intersection(keep):
        raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    _check_distinct(names, target.dialect)
    return {
        "dialect": target.dialect,
        "table": table,
        "keep": keep,
        "own": _free_prefix([*names, *table]),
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
        key = name.encode()[:_NAME_BYTES] if dialect == "postgres" else ascii_lower(name)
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
