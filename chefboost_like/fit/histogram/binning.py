"""Typed columns to the small whole numbers that histograms count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.fit.histogram.layout import BYTE, FEATURE, GROUP, Codes, whole_lines
from chefboost_like.fit.thresholds import between
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.schema import MISSING, Column
from chefboost_like.threads import parallel_map

SAMPLE = 100_000  # rows that choose a number's bins
_ROWS_PER_CODE = 64  # packing pays only while a node has many more rows than a group has codes
_FEW_LEVELS, _MANY_LEVELS = 4, 16
_CHUNK = 1 << 16  # rows coded at a time, to keep the temporaries in cache


@dataclass(frozen=True)
class Binned:
    codes: Codes
    features: Array  # of FEATURE
    edges: Floats  # the threshold above each bin of a number, by histogram position


@dataclass(frozen=True)
class _Bins:
    """How one column is binned."""

    column: int
    first: int
    size: int
    edges: Floats | None = None  # none for a category

    @property
    def trust(self) -> float:
        """A category of few levels cannot overfit much, so it is trusted from the start."""
        levels = self.size + self.first - 1
        return min(max((_MANY_LEVELS - levels) / (_MANY_LEVELS - _FEW_LEVELS), 0.0), 1.0)


class BinMapper:
    """How a table's columns are binned and packed. It holds no rows."""

    def __init__(
        self,
        columns: Sequence[Column],
        sample: Sequence[Array],
        lowest: Sequence[int],
        threads: int,
    ) -> None:
        """`sample` holds the `SAMPLE` of the training rows, and `lowest` each `lowest_code`."""

        def choose(index: int) -> _Bins | None:
            return _choose_bins(index, columns[index], sample[index], lowest[index])

        found = [bins for bins in parallel_map(choose, range(len(columns)), threads) if bins]
        rows = max(map(len, sample))
        self._packs = _pack(found, min(BYTE, rows // _ROWS_PER_CODE))
        self._features, self._groups, self._edges = _describe(self._packs)

    def code(self, values: Sequence[Array], rows: int, threads: int = 1) -> tuple[Array, Array]:
        """The narrow and the wide codes of some rows, by group."""
        count = int((self._groups["size"] <= BYTE).sum())
        narrow = np.empty((count, rows), np.uint8)
        wide = np.empty((len(self._packs) - count, rows), np.uint32)

        def fill(start: int) -> None:
            span = slice(start, start + _CHUNK)
            for pack, codes in zip(self._packs, [*narrow, *wide], strict=True):
                _write_codes(pack, values, span, codes[span])

        parallel_map(fill, range(0, rows, _CHUNK), threads)
        return narrow, wide

    def binned(self, narrow: Array, wide: Array, threads: int = 1) -> Binned:
        by_row = [np.empty(codes.shape[::-1], codes.dtype) for codes in (narrow, wide)]

        def turn(start: int) -> None:
            for target, source in zip(by_row, (narrow, wide), strict=True):
                target[start : start + _CHUNK] = source[:, start : start + _CHUNK].T

        parallel_map(turn, range(0, narrow.shape[1], _CHUNK), threads)
        codes = Codes(by_row[0], by_row[1], narrow, wide, self._groups)
        return Binned(codes, self._features, self._edges)


def bin_table(
    columns: Sequence[Column], values: Sequence[Array], rows: int, known: int, threads: int
) -> Binned:
    """Bin `rows` rows, with edges chosen from the first `known` of them."""
    threads = threads if rows > _CHUNK else 1
    chosen = RowRange.whole(known).sample(SAMPLE) if known > SAMPLE else slice(known)
    sample = [cells[chosen] if len(cells) else cells for cells in values]
    scheme = BinMapper(columns, sample, list(map(lowest_code, values)), threads)
    return scheme.binned(*scheme.code(values, rows, threads), threads)


def lowest_code(values: Array) -> int:
    """UNSEEN or GAP if the column has either, and else 1. Only those that occur get a bin."""
    if values.dtype.kind == "f":
        return MISSING if np.isnan(values.min(initial=0)) else 1
    return int(values.min(initial=1))


def _choose_bins(index: int, column: Column, sample: Array, lowest: int) -> _Bins | None:
    """None for a column that no training row could be split on."""
    if column.kind == "category":
        varies = len(column.levels) > 1 or column.n_missing
        return _Bins(index, lowest, len(column.levels) + 1 - lowest) if varies else None
    edges = between(*_neighbours(sample), dates=column.kind == "date")
    gap_bins = int(lowest <= MISSING)
    return (
        _Bins(index, gap_bins, gap_bins + len(edges) + 1, edges)
        if len(edges) or column.n_missing
        else None
    )


def _neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The values on each side of each edge: all of them if they fit a byte, or else quantiles."""
    ordered = np.sort(values)
    steps = np.flatnonzero(ordered[:-1] < ordered[1:])  # false beside NaN, which sorts last
    room = BYTE - 2
    if len(steps) > room:
        # Half by rows and half by distinct values, so that a heavy value wastes few bins.
        progress = steps / steps[-1] + np.arange(len(steps)) / len(steps)
        steps = steps[np.unique(np.searchsorted(progress, np.linspace(0, progress[-1], room)))]
    return ordered[steps], ordered[steps + 1]


def _pack(columns: list[_Bins], limit: int) -> list[list[_Bins]]:
    """Group columns whose sizes multiply to at most `limit`, largest first. Wide ones go last."""
    packs: list[list[_Bins]] = []
    sizes: list[int] = []
    open_packs: list[int] = []
    for bins in sorted(columns, key=lambda bins: (bins.size > BYTE, -bins.size)):
        place = next((i for i in open_packs if sizes[i] * bins.size <= limit), len(packs))
        if place == len(packs):
            packs.append([])
            sizes.append(1)
            open_packs.append(place)
        packs[place].append(bins)
        sizes[place] *= bins.size
        if sizes[place] * 2 > limit:
            open_packs.remove(place)
    return packs


def _describe(packs: list[list[_Bins]]) -> tuple[Array, Array, Floats]:
    features: list[tuple[float, ...]] = []
    groups = []
    edges = np.full(sum(whole_lines(sum(bins.size for bins in pack)) for pack in packs), np.inf)
    offset = group_offset = 0
    slots = [0, 0]
    for group, pack in enumerate(packs):
        stride = 1
        for bins in pack:
            is_category = bins.edges is None
            features.append(
                (
                    bins.column,
                    is_category,
                    group,
                    stride,
                    bins.size,
                    offset,
                    bins.first,
                    0,
                    bins.trust,
                    0,
                )
            )
            if bins.edges is not None:
                edges[offset + bins.first : offset + bins.size - 1] = bins.edges
            stride *= bins.size
            offset += bins.size
        wide = stride > BYTE
        groups.append(
            (len(features) - len(pack), len(features), stride, group_offset, slots[wide], 0)
        )
        slots[wide] += 1
        offset, group_offset = whole_lines(offset), whole_lines(group_offset + stride)
    return np.array(features, FEATURE), np.array(groups, GROUP), edges


def _write_codes(pack: list[_Bins], values: Sequence[Array], span: slice, codes: Array) -> None:
    codes[:] = 0
    found = np.empty(len(codes), np.uint32)
    stride = 1
    for bins in pack:
        cells = values[bins.column][span]
        if bins.edges is None:
            # Wrapping around in the narrow type is harmless, since the true result fits it.
            digit = (cells - bins.first).astype(codes.dtype)
        else:
            find_bins(frozen(cells), padded(bins.edges), bins.first, found)
            digit = found.astype(codes.dtype)
        codes += digit * codes.dtype.type(stride)
        stride *= bins.size
