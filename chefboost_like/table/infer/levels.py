"""A category's levels, and each row's code."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Ints
from chefboost_like.errors import TableError
from chefboost_like.runtime.cells import canonical
from chefboost_like.table.distinct import Distinct, look_up
from chefboost_like.table.infer.spellings import Sampler, differ_in_case, merge
from chefboost_like.table.options import MAX_CELL_LENGTH, MAX_LEVELS
from chefboost_like.table.schema import MISSING, Column
from chefboost_like.table.table import Cells, Table
from chefboost_like.wording import counted, listed, quoted

_BOOLEANS = ("True", "False")


def code_type(levels: int) -> Any:
    return np.int8 if levels < 1 << 7 else np.int16 if levels < 1 << 15 else np.int32


def declared_order(cells: Cells) -> tuple[str, ...]:
    """Every level of an ordered category, from the lowest to the highest. Else there are none."""
    arrow_type = getattr(cells.dtype, "pyarrow_dtype", None)
    if getattr(arrow_type, "ordered", False):
        cells = cells.__arrow_array__().to_pandas().array
    if not isinstance(cells, pd.Categorical) or not cells.ordered:
        return ()
    texts = filter(None, map(canonical, cells.categories.tolist()))
    return tuple(dict.fromkeys(texts))


def learn_category(
    table: Table,
    name: str,
    distinct: Distinct,
    notes: list[str],
    sampler: Sampler | None = None,
    order: Sequence[str] = (),
) -> tuple[Column, Ints]:
    """Find a column's levels, and give each row its code. `order` is its `declared_order`."""
    texts = _texts(table, name, distinct)
    seen = set(filter(None, texts))
    ordered = 0 < len(order) <= MAX_LEVELS and seen.issubset(order)
    if ordered:
        levels = tuple(order)
        level_of = {level: level for level in levels}
        exact_case = differ_in_case(levels)
    else:
        level_of, exact_case = merge(name, texts, distinct, sampler)
        levels = tuple(sorted(set(level_of.values())))
    codes = _codes([text and level_of[text] for text in texts], levels, distinct)
    spellings = {text: level for text, level in level_of.items() if text != level}
    notes += _merge_notes(name, spellings, seen)
    spellings |= _boolean_spellings(level_of)
    spellings = dict(sorted(spellings.items()))
    gaps = len(codes) - int(np.count_nonzero(codes))
    column = Column(
        name, "category", levels, spellings, n_missing=gaps, exact_case=exact_case, ordered=ordered
    )
    return column, codes


def learn_given_labels(table: Table, name: str, distinct: Distinct) -> tuple[Column, Ints]:
    """A target from Python, in which each distinct value is a class."""
    texts = _texts(table, name, distinct)
    uses = Counter(texts)
    for at, value in enumerate(distinct.values):
        if texts[at] and uses[texts[at]] > 1 and isinstance(value, str):
            texts[at] = str(value)  # with the spaces or the ".0" that tell it from another
    levels = sorted(filter(None, texts))
    if twice := [level for level, count in Counter(levels).items() if count > 1]:
        raise TableError(
            f"the target {quoted(name)} has the class {quoted(twice[0])} in two types, such as "
            f"text and number. Give all labels one type."
        )
    column = Column(name, "category", tuple(levels), exact_case=differ_in_case(levels))
    return column, _codes(texts, levels, distinct)


def _texts(table: Table, name: str, distinct: Distinct) -> list[str | None]:
    """The text of each distinct value, or None if it is missing or no row holds it."""
    if len(distinct) > MAX_LEVELS and sum(distinct.held) > MAX_LEVELS:
        raise TableError(
            f"column {quoted(name)} has {sum(distinct.held):,} levels; the limit is "
            f"{MAX_LEVELS:,}. Leave it out with --ignore."
        )
    pairs = zip(distinct.values, distinct.held, strict=True)
    texts = [canonical(value) if held else None for value, held in pairs]
    if max(map(len, filter(None, texts)), default=0) > MAX_CELL_LENGTH:
        row = distinct.first_row([len(text or "") > MAX_CELL_LENGTH for text in texts])
        raise table.fault(name, row, f"is longer than the limit of {MAX_CELL_LENGTH:,} characters")
    return texts


def _codes(per_value: Sequence[str | None], levels: Sequence[str], distinct: Distinct) -> Ints:
    code_of = {level: code for code, level in enumerate(levels, 1)}
    codes = [code_of[level] if level else MISSING for level in per_value]
    return distinct.spread(codes, MISSING, code_type(len(levels)))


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
    uniques, lookup, doubtful = column.memo.get("categories", (None, None, False))
    if uniques is not distinct.uniques:
        codes = [*map(column.code_of, distinct.values), MISSING]
        lookup, doubtful = np.array(codes, code_type(len(column.levels))), min(codes) < MISSING
        if isinstance(cells, pd.Categorical):
            column.memo["categories"] = (distinct.uniques, lookup, doubtful)
    return look_up(lookup, distinct.codes), doubtful
