"""Typed columns to the small whole numbers that histograms count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.compiled.threads import spread
from chefboost_like.growers.places import sample_rows
from chefboost_like.growers.thresholds import between
from chefboost_like.growers.tuned.layout import BYTE, FEATURE, GROUP, LINE, Codes
from chefboost_like.table.schema import Column

_SAMPLE = 100_000  # rows that choose a number's bins
_ROWS_PER_CODE = 64  # packing pays only while a node has many more rows than a group has codes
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


def bin_table(
    columns: Sequence[Column], values: Sequence[Array], rows: int, known: int, threads: int
) -> Binned:
    """Bin `rows` rows, with edges chosen from the first `known` of them."""
    threads = threads if rows > _CHUNK else 1
    used = [i for i, column in enumerate(columns) if column.kind != "unused"]
    found = spread(lambda i: _choose_bins(i, columns[i], values[i], known), used, threads)
    packs = _pack([bins for bins in found if bins.size > 1], min(BYTE, known // _ROWS_PER_CODE))
    features, groups, edges = _describe(packs)
    narrow = int((groups["size"] <= BYTE).sum())
    shapes = ((narrow, np.uint8), (len(packs) - narrow, np.uint32))
    by_row = [np.empty((rows, count), kind) for count, kind in shapes]
    by_group = [np.empty((count, rows), kind) for count, kind in shapes]

    def fill(start: int) -> None:
        span = slice(start, start + _CHUNK)
        for pack, codes in zip(packs, [*by_group[0], *by_group[1]], strict=True):
            _write_codes(pack, values, span, codes[span])
        for target, source in zip(by_row, by_group, strict=True):
            target[span] = source[:, span].T

    spread(fill, range(0, rows, _CHUNK), threads)
    return Binned(Codes(by_row[0], by_row[1], by_group[0], by_group[1], groups), features, edges)


def _choose_bins(index: int, column: Column, values: Array, known: int) -> _Bins:
    if column.kind == "category":
        first = int(values.min())
        return _Bins(index, first, len(column.levels) + 1 - first)
    has_gaps = int(np.isnan(values.min()))
    edges = between(*_neighbours(values[:known]), dates=column.kind == "date")
    return _Bins(index, has_gaps, has_gaps + len(edges) + 1, edges)


def _neighbours(values: Floats) -> tuple[Floats, Floats]:
    """The values on each side of each edge: all of them if they fit a byte, or else quantiles."""
    if len(values) > _SAMPLE:
        values = values[sample_rows(len(values), _SAMPLE)]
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
    edges = np.full(sum(_lines(sum(bins.size for bins in pack)) for pack in packs), np.inf)
    offset = group_offset = 0
    slots = [0, 0]
    for group, pack in enumerate(packs):
        stride = 1
        for bins in pack:
            is_category = bins.edges is None
            features.append(
                (bins.column, is_category, group, stride, bins.size, offset, bins.first, 0, 0.0)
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
        offset, group_offset = _lines(offset), _lines(group_offset + stride)
    return np.array(features, FEATURE), np.array(groups, GROUP), edges


def _lines(cells: int) -> int:
    """Groups begin on cache lines of their own, since two threads may write two groups."""
    return -(-cells // LINE) * LINE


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
