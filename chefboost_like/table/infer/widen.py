"""A saved schema, with the levels that a new training table adds."""

from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import cache

from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.encode import labelled_rows
from chefboost_like.table.infer.levels import learn_levels
from chefboost_like.table.infer.spellings import Sampler, TargetSample
from chefboost_like.table.infer.summary import ColumnSummary, summarise_category
from chefboost_like.table.schema import MISSING, Column, Schema
from chefboost_like.table.table import Table


def widen(schema: Schema, table: Table, weight: str | None = None) -> Schema:
    """Add the levels of a table in memory."""
    rows, target, _ = labelled_rows(table, schema, weight, [])
    return with_new_levels(
        schema,
        lambda name: summarise_category(rows, name, Distinct.of(rows.cells_of(name))),
        cache(lambda: TargetSample.of(rows, target, bool(schema.labels))),
    )


def with_new_levels(
    schema: Schema, summary_of: Callable[[str], ColumnSummary], sampler: Sampler
) -> Schema:
    """New levels come after the known ones, so the saved trees' codes keep their meaning."""
    columns = []
    for column in schema.columns:
        if column.kind == "category":
            new = learn_levels(column.name, summary_of(column.name), [], sampler)
            column = _with_levels(column, new)
        columns.append(column)
    return replace(schema, columns=tuple(columns))


def _with_levels(column: Column, new: Column) -> Column:
    """A saved column, with what was learnt from the same column of a new table."""
    name_of = _saved_names(column, new)
    levels = column.levels + tuple(level for level in new.levels if level not in name_of)
    spellings = dict(column.spellings)
    for text, level in new.known.items():
        name = name_of.get(level, level)
        if text not in column.known and text != name:
            spellings[text] = name
    widened = replace(
        column,
        levels=levels,
        spellings=dict(sorted(spellings.items())),
        exact_case=column.exact_case or new.exact_case,
    )
    declared = [name_of.get(level, level) for level in new.levels] if new.ordered else []
    return _with_order(widened, column, declared)


def _saved_names(column: Column, new: Column) -> dict[str, str]:
    """The saved level for each new level that has one."""
    known = column.known
    exact = {level: known[text] for text, level in new.spellings.items() if text in known}
    exact |= {level: known[level] for level in new.levels if level in known}
    codes = {level: column.code_of(level) for level in new.levels if level not in exact}
    alike = {level: column.levels[code - 1] for level, code in codes.items() if code > MISSING}
    # Levels that the new table tells apart must not become one by their likeness to a saved one.
    claims = Counter([*exact.values(), *alike.values()])
    return exact | {level: saved for level, saved in alike.items() if claims[saved] == 1}


def _with_order(widened: Column, saved: Column, declared: list[str]) -> Column:
    """The declared order holds if it places every level and agrees with the saved order."""
    code_of = {level: code for code, level in enumerate(widened.levels, 1)}
    ranking = tuple(code_of[level] for level in declared)
    complete = sorted(ranking) == list(code_of.values())
    of_saved = tuple(code for code in ranking if code <= len(saved.levels))
    if complete and saved.order in ((), of_saved):
        ordered = list(ranking) == sorted(ranking)
        return replace(widened, ordered=ordered, ranking=() if ordered else ranking)
    if len(widened.levels) > len(saved.levels):
        return replace(widened, ordered=False, ranking=())
    return widened
