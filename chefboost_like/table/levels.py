"""A category's levels: which spellings are one level, and each row's code."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Ints
from chefboost_like.errors import TableError
from chefboost_like.table.cells import canonical, tidied
from chefboost_like.table.distinct import Distinct, look_up
from chefboost_like.table.limits import MAX_CELL_LENGTH, MAX_LEVELS
from chefboost_like.table.schema import GAP, Column
from chefboost_like.table.table import Cells, Table
from chefboost_like.table.wording import counted, listed, quoted

_PAIRS = re.compile(r"(?:([a-z])/?\1[ /]?)+", re.IGNORECASE)  # AA, Aa, AaBb, A/a
_INITIALS = frozenset("ynmftux")  # yes, no, male, female, true, unknown: words, not codes
_BOOLEANS = ("True", "False")


def code_type(levels: int) -> Any:
    return np.int8 if levels < 1 << 7 else np.int16 if levels < 1 << 15 else np.int32


def learn_category(
    table: Table, name: str, distinct: Distinct, notes: list[str]
) -> tuple[Column, Ints]:
    """Find a column's levels, and give each row its code."""
    if len(distinct) > MAX_LEVELS and sum(distinct.held) > MAX_LEVELS:
        raise TableError(
            f"column {quoted(name)} has {sum(distinct.held):,} levels; the limit is "
            f"{MAX_LEVELS:,}. Leave it out with --ignore."
        )
    pairs = zip(distinct.values, distinct.held, strict=True)
    texts = [canonical(value) if held else None for value, held in pairs]
    seen = set(filter(None, texts))
    if max(map(len, seen), default=0) > MAX_CELL_LENGTH:
        row = distinct.first_row([len(text or "") > MAX_CELL_LENGTH for text in texts])
        raise table.fault(name, row, f"is longer than the limit of {MAX_CELL_LENGTH:,} characters")
    level_of, exact_case = _merge(seen, texts, distinct)
    levels = sorted(set(level_of.values()))
    codes_of = {level: code for code, level in enumerate(levels, 1)}
    per_value = [codes_of[level_of[text]] if text else GAP for text in texts]
    codes = distinct.spread(per_value, GAP, code_type(len(levels)))
    spellings = {text: level for text, level in level_of.items() if text != level}
    notes += _merge_notes(name, spellings, seen)
    spellings |= _boolean_spellings(level_of)
    gaps = len(codes) - int(np.count_nonzero(codes))
    spellings = dict(sorted(spellings.items()))
    return Column(name, "category", tuple(levels), spellings, "", gaps, exact_case), codes


def _composed(text: str) -> str:
    return text if text.isascii() else unicodedata.normalize("NFC", text)


def _merge(
    seen: Collection[str], texts: Sequence[str | None], distinct: Distinct
) -> tuple[dict[str, str], bool]:
    """Each text's level, and whether case tells levels apart."""
    keys = {text: tidied(text).lower() for text in seen}
    if len(set(keys.values())) == len(keys):
        return {text: _composed(text) for text in seen}, _are_genotypes(seen, False)
    rows = dict.fromkeys(seen, 0)
    for text, count in zip(texts, distinct.counts.tolist(), strict=True):
        if text:
            rows[text] += count
    groups = _grouped(keys)
    exact_case = _case_is_meaning(groups, rows)
    if exact_case:
        groups = _grouped({text: tidied(text) for text in seen})
    level_of = {}
    for group in groups:
        level_of.update(dict.fromkeys(group, _commonest(group, rows)))
    return level_of, exact_case


def _grouped(keys: dict[str, str]) -> list[list[str]]:
    groups: dict[str, list[str]] = {}
    for text, key in keys.items():
        groups.setdefault(key, []).append(text)
    return list(groups.values())


def _commonest(group: Sequence[str], rows: dict[str, int]) -> str:
    """Among equally common spellings, the tidiest: Sunny, then sunny, then SUNNY."""
    total: dict[str, int] = {}
    for text in group:
        total[_composed(text)] = total.get(_composed(text), 0) + rows[text]

    def rank(text: str) -> tuple[Any, ...]:
        shouted = text.isupper() and len(text) > 2
        return -total[text], text != tidied(text), shouted, text.islower(), text.isupper(), text

    return min(total, key=rank)


def _case_is_meaning(groups: Sequence[Sequence[str]], rows: dict[str, int]) -> bool:
    clashes = [group for group in groups if len(set(map(tidied, group))) > 1]
    if _are_genotypes(rows, bool(clashes)):
        return True
    letters = {text.lower() for text in rows if len(text) == 1 and text.isalpha()}
    for group in clashes:
        odd = sum(text not in (text.lower(), text.upper(), text.title()) for text in group)
        size, counts = len(group[0]), [rows[text] for text in group]
        if (size == 2 and odd and group[0].lower() != "no") or (size <= 4 and odd > 1):
            return True  # mW and MW, or aB3x and Ab3X
        if size == 1 and not letters <= _INITIALS and 4 * min(counts) >= max(counts) > 1:
            return True  # too common to be a slip of the hand
    return False


def _are_genotypes(texts: Collection[str], clash: bool) -> bool:
    pairs = [text for text in texts if _PAIRS.fullmatch(text)]
    mixed = any(not text.islower() and not text.isupper() for text in pairs)
    three_ways = mixed and len({text.lower() for text in pairs}) + 2 <= len(pairs)
    return three_ways or (2 * len(pairs) > len(texts) and (clash or mixed))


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
        if _composed(text) != level or level in seen:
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
        codes = [*map(column.code_of, distinct.values), GAP]
        lookup, doubtful = np.array(codes, code_type(len(column.levels))), min(codes) < GAP
        if isinstance(cells, pd.Categorical):
            column.memo["categories"] = (distinct.uniques, lookup, doubtful)
    return look_up(lookup, distinct.codes), doubtful
