"""A column as its distinct values and a code per row, so that each value is read only once."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa

from chefboost_like.arrays import Array, Flags, Ints
from chefboost_like.runtime.cells import canonical

_HEAD_ROWS = 20_000  # in which all the levels of a column usually turn up
_SHORT_ROWS = 2_000  # up to here, plain indexing is the quickest look-up


@dataclass(frozen=True, eq=False)
class Distinct:
    """Row i holds `values[codes[i]]`, or nothing where its code is -1."""

    codes: Ints
    uniques: Any  # a pandas category may list values that no row holds

    @classmethod
    def of(cls, cells: Any) -> Distinct:
        if isinstance(cells, pd.Categorical):
            return cls(cells.codes, cells.categories)
        if isinstance(cells, pd.arrays.ArrowExtensionArray) and cells.dtype.kind in "OU":
            return cls._of_arrow(cells)
        if cells.dtype == np.float16:
            cells = cells.astype(float)
        if isinstance(cells, np.ndarray) and cells.dtype.kind in "mM":
            cells = pd.array(cells)
        try:
            found = cls(*pd.factorize(cells))
        except TypeError:  # cells that hold lists or the like
            texts = (cell if isinstance(cell, Hashable) else str(cell) for cell in cells)
            cells = np.fromiter(texts, object, len(cells))
            found = cls(*pd.factorize(cells))
        return found._with_types_apart(cells) if cells.dtype == object else found

    @classmethod
    def _of_arrow(cls, cells: Any) -> Distinct:
        """Arrow's own codes are half as wide as those that pandas would make of them."""
        chunks = cells.__arrow_array__()
        if chunks.type not in (pa.string(), pa.large_string()) or not len(chunks):
            return cls.of(np.fromiter(chunks.to_pylist(), object, len(chunks)))
        encoded = chunks.dictionary_encode().chunks
        indices = pa.chunked_array([chunk.indices for chunk in encoded])
        codes = (indices.fill_null(-1) if indices.null_count else indices).to_numpy()
        return cls(codes, encoded[-1].dictionary)

    def _with_types_apart(self, cells: Any) -> Distinct:
        """True equals 1 in Python, but the two are written differently."""
        if not any(type(value) is not str and value in (0, 1) for value in self.values):
            return self
        is_bool = np.fromiter((isinstance(cell, bool | np.bool_) for cell in cells), bool)
        keys = np.where(self.codes < 0, np.nan, 2 * self.codes + is_bool)
        codes, _ = pd.factorize(keys)
        found, firsts = np.unique(codes, return_index=True)
        return Distinct(codes, cells[firsts[found >= 0]])

    def __len__(self) -> int:
        return len(self.uniques)

    @cached_property
    def values(self) -> list[Any]:
        return self.uniques.tolist()

    def sample(self, size: int) -> list[Any]:
        """Some of the values, evenly spread."""
        return self.values if len(self) <= size else self.uniques[:: len(self) // size].tolist()

    @cached_property
    def counts(self) -> Ints:
        return np.bincount(np.add(self.codes, 1, dtype=np.intp), minlength=len(self) + 1)[1:]

    @cached_property
    def held(self) -> list[bool]:
        """Whether any row holds each value."""
        seen = np.zeros(len(self) + 1, bool)
        seen[self.codes[:_HEAD_ROWS]] = True
        if len(self.codes) > _HEAD_ROWS and not seen[:-1].all():
            seen[self.codes] = True
        return seen[:-1].tolist()

    @cached_property
    def texts(self) -> list[str | None]:
        """The text of each value, or None if it is missing or no row holds it."""
        pairs = zip(self.values, self.held, strict=True)
        return [canonical(value) if held else None for value, held in pairs]

    def missing_rows(self) -> Flags:
        blank = [code for code, text in enumerate(self.texts) if text is None and self.held[code]]
        # For so few codes, "sort" compares with each, which is quicker than a look-up.
        return np.isin(self.codes, np.array([-1, *blank], self.codes.dtype), kind="sort")

    def per_row(self, per_value: Sequence[Any] | Array, missing: Any, dtype: Any = None) -> Array:
        """A result for each row, from a result for each value."""
        return look_up(np.array([*per_value, missing], dtype), self.codes)

    def first_row(self, flags: Sequence[bool] | Flags) -> int:
        """The first row that holds a flagged value."""
        return int(self.per_row(flags, False, bool).argmax())


def look_up(table: Array, codes: Ints) -> Array:
    """`table[codes]`, where the table's last entry serves code -1."""
    if table.dtype == codes.dtype and len(codes) > _SHORT_ROWS:
        if table[-1] == 0 and (table[:-1] == np.arange(1, len(table))).all():
            return codes + table.dtype.type(1)
        if codes.dtype == np.int8:
            # Indexing would first widen every code to eight bytes.
            mapping = table[:-1].tobytes().ljust(255, b"\0") + table[-1:].tobytes()
            return np.frombuffer(bytearray(codes.tobytes()).translate(mapping), np.int8)
    return table.take(codes)
