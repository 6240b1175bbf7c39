"""A category's levels, and each row's code."""

import unicodedata
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Ints
from chefboost_like.errors import TableError
from chefboost_like.table.distinct import Distinct, look_up
from chefboost_like.table.infer.spellings import Sampler, differ_in_case, merge
from chefboost_like.table.infer.summary import ColumnSummary
from chefboost_like.table.options import MAX_LEVELS
from chefboost_like.table.schema import MISSING, Column
from chefboost_like.table.table import Cells
from chefboost_like.wording import counted, listed, quoted

_BOOLEANS = ("True", "False")


def _code_type(column: Column) -> Any:
    """The narrowest signed integers that hold the column's codes."""
    return np.min_scalar_type(-len(column.levels) - 1)


def learn_levels(
    name: str, summary: ColumnSummary, notes: list[str], sampler: Sampler | None = None
) -> Column:
    """A category's levels: those that its type declares, or else its texts, with slips merged."""
    texts = summary.texts
    if len(texts) > MAX_LEVELS:
        raise TableError(
            f"column {quoted(name)} has {len(texts):,} levels; the limit is "
            f"{MAX_LEVELS:,}. Leave it out with --ignore."
        )
    levels = min(summary.orders) if len(summary.orders) == 1 else ()
    ordered = 0 < len(levels) <= MAX_LEVELS and texts.issubset(levels)
    if ordered:
        level_of = {level: level for level in levels}
        exact_case = differ_in_case(levels)
    else:
        level_of, exact_case = merge(name, summary, sampler)
        levels = tuple(sorted(set(level_of.values())))
    spellings = {text: level for text, level in level_of.items() if text != level}
    notes += _merge_notes(name, spellings, texts)
    spellings |= _boolean_spellings(level_of)
    return Column(
        name,
        "category",
        levels,
        dict(sorted(spellings.items())),
        n_missing=summary.n_missing,
        exact_case=exact_case,
        ordered=ordered,
    )


def training_codes(distinct: Distinct, column: Column) -> Ints:
    """Each row's code under the column that was learnt from these very values."""
    code_of = {text: code for code, text in enumerate(column.texts)}
    code_of |= {text: code_of[level] for text, level in column.spellings.items()}
    codes = [code_of[text] for text in distinct.texts]
    return distinct.per_row(codes, MISSING, _code_type(column))


def _boolean_spellings(level_of: dict[str, str]) -> dict[str, str]:
    """Python writes a boolean in one way, whatever the file did."""
    return {
        word: level_of[text]
        for word in _BOOLEANS
        for text in (word.lower(), word.upper())
        if text in level_of and word not in level_of
    }


def _merge_notes(name: str, spellings: dict[str, str], seen: Collection[str]) -> list[str]:
    merged: dict[str, list[str]] = {}
    for text, level in sorted(spellings.items()):
        if unicodedata.normalize("NFC", text) != level or level in seen:
            merged.setdefault(level, []).append(text)
    if not merged:
        return []
    shown = [f"{listed(texts, 3)} as {quoted(level)}" for level, texts in merged.items()]
    more = f", and likewise for {counted(len(shown) - 3, 'more level')}" if shown[3:] else ""
    return [f"Merged spellings in column {quoted(name)}: read {'; '.join(shown[:3])}{more}."]


def encode_category(cells: Cells, column: Column) -> tuple[Ints, bool]:
    """Each row's code under a model's column, and whether any row can be UNSEEN."""
    distinct = Distinct.of(cells)
    # Batches cut from one frame share their list of categories, which can be long.
    uniques, lookup, has_unseen = column.memo.get("categories", (None, None, False))
    if uniques is not distinct.uniques:
        codes = [*map(column.code_of, distinct.values), MISSING]
        lookup = np.array(codes, _code_type(column))
        has_unseen = min(codes) < MISSING
        if isinstance(cells, pd.Categorical):
            column.memo["categories"] = (distinct.uniques, lookup, has_unseen)
    return look_up(lookup, distinct.codes), has_unseen
