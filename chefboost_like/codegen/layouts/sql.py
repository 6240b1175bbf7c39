"""Shapes trees, sums and names to stay within the limits of SQL engines."""

import math
import re
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import Any, NamedTuple

from chefboost_like.codegen.languages.dialects import BY_NAME, Dialect
from chefboost_like.codegen.options import Target
from chefboost_like.codegen.outline import Step, Test
from chefboost_like.codegen.plain import DATE
from chefboost_like.codegen.program import Input, Program, Rules
from chefboost_like.errors import OptionError
from chefboost_like.options import column_names
from chefboost_like.table.schema import UNSEEN, Column, Label

_EXACT_SIZES = (1e-290, 1e300)  # between them, a double and its rounding error are both normal
_PART = r'"(?:[^"]|"")+"|[^."]+'


class Line(NamedTuple):
    """A line of a CASE. With tests it is a WHEN, and with no step it opens or ends a CASE."""

    depth: int
    tests: tuple[Test, ...]
    step: Step | None


class Storage(NamedTuple):
    """Which level a category's cell is, when the database does not hold it as text."""

    booleans: tuple[str, ...]  # the texts of true and false, if the column has such levels
    ambiguous: list[float]  # each fits several levels, such as 1.1 and 1.10
    has_16_digits: bool  # Python writes such a double in full, and an engine may use an exponent
    has_dates: bool  # how an engine writes a date can depend on its settings


def layout(program: Program, target: Target) -> dict[str, Any]:
    dialect = BY_NAME[target.dialect]
    schema = program.schema
    names = [each.name for each in program.inputs]
    table = _table_parts(target.table)
    keep = list(dict.fromkeys(column_names(target.keep, [c.name for c in schema.columns])))
    probabilities = _probability_names(schema.labels, dialect)
    outputs = set(map(dialect.identity, ("prediction", *probabilities)))
    for name in keep:
        if dialect.identity(name) in outputs:
            raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    _check_distinct(names, dialect)
    own = _free_prefix([*names, *table])
    return {
        "dialect": dialect,
        "table": table,
        "keep": keep,
        "own": own,
        "aliases": {x: own + x if _among(x, dialect.dropped_names, dialect) else x for x in names},
        "shadows_hidden": any(_among(x, dialect.hidden_columns, dialect) for x in names),
        "storage": {each.name: _storage(each, dialect) for each in program.inputs},
        "probabilities": probabilities,
        "lines": case_lines,
        "foldings": program.foldings,
        "exact_sizes": _EXACT_SIZES,
        "tests_extremes": _tests_extremes(program),
        "stages": _stages(program, dialect),
        "outputs": program.model.outputs,
    }


def case_lines(steps: Sequence[Step], deepest: int) -> Iterator[Line]:
    """Below the deepest CASE, a WHEN joins the tests that enclose its leaf with AND.

    Earlier WHENs have taken the rows that passed other tests, so no test needs a NOT.
    """
    enclosing: list[Test] = []
    for at, step in enumerate(steps):
        del enclosing[step.nesting :]
        if step.test:
            enclosing.append(step.test)
            if step.nesting < deepest and steps[at + 1].test:
                yield Line(step.nesting, (step.test,), None)
        elif step.nesting > deepest:
            yield Line(deepest, tuple(enclosing[deepest:]), step)
        elif at and steps[at - 1].test:
            yield Line(step.nesting - 1, (enclosing[-1],), step)
        else:
            yield Line(step.nesting, (), step)
            if step.nesting:
                yield Line(step.nesting - 1, (), None)


def _storage(each: Input, dialect: Dialect) -> Storage:
    ambiguous = [
        float(key)
        for key, levels in each.numbers.items()
        if len(levels) > 1 and levels & each.tested and math.isfinite(float(key))
    ]
    long = any(re.fullmatch("-?[0-9]{16}", key) for key in each.numbers)
    dates = any(re.match(DATE, level) for level in each.levels)
    return Storage(_booleans(each.column, dialect), ambiguous, long, dates)


def _stages(program: Program, dialect: Dialect) -> list[list[list[Rules]]]:
    """For each step of the sum, the trees that it adds to each output.

    A long sum is too deep for an engine. Brackets would change the order of adding, and so how a
    tie between classes is broken.
    """
    outputs = program.model.outputs
    batches = batched(program.trees, dialect.most_terms * outputs, strict=False)
    return [[list(trees[output::outputs]) for output in range(outputs)] for trees in batches]


def _tests_extremes(program: Program) -> bool:
    """Whether a threshold lies where the SQLite reader's arithmetic loses bits."""
    tests = (step.test for tree in program.trees for step in tree.steps if step.test)
    smallest, largest = _EXACT_SIZES
    sizes = {abs(test.threshold) for test in tests} - {0, math.inf}
    return any(not 2 * smallest < size < largest / 2 for size in sizes)


def _booleans(column: Column, dialect: Dialect) -> tuple[str, ...]:
    """Training may have seen booleans as any of Python, PostgreSQL or SQLite writes them."""

    def known(*texts: str) -> bool:
        return any(column.code_of(text) != UNSEEN for text in texts)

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
