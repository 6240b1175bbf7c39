"""Turns typed columns into the small whole numbers that histograms count."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Floats, Record
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.fit.histogram.layout import BUNDLE, BYTE, FEATURE, Codes, whole_lines
from chefboost_like.fit.thresholds import between, last_stretch
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.schema import MISSING, Column
from chefboost_like.threads import parallel_map

SAMPLE = 100_000  # rows that choose a number's bins
_MAX_EDGES = BYTE - 2  # with a bin for missing values, a number's bins then fit a byte
_ROWS_PER_CODE = 64  # bundling pays only while a node has many more rows than a bundle has codes
_FEW_LEVELS = 4  # a category of so few cannot overfit much, so it is trusted from the start
_MANY_LEVELS = 16  # from so many on, it starts with no trust
_CHUNK = 1 << 16  # rows coded at a time, to keep the temporaries in cache


@dataclass(frozen=True)
class Binned:
    codes: Codes
    features: Array  # of FEATURE
    edges: Floats  # the threshold above each bin of a number, by histogram position


class BinMapper:
    """How a table's columns are binned and bundled. It holds no rows."""

    def __init__(
        self, columns: Sequence[Column], sample: list[Array], lowest: list[int], threads: int = 1
    ) -> None:
        """`sample` holds the `SAMPLE` of the training rows, and `lowest` each `lowest_code`."""
        edges = parallel_map(lambda i: _edges(columns[i], sample[i]), range(len(columns)), threads)
        max_codes = min(BYTE, max(map(len, sample)) // _ROWS_PER_CODE)
        self._features, self._bundles = _bundle(_features(columns, edges, lowest), max_codes)
        self._edges_by_column = edges

    def transform(self, values: Sequence[Array], rows: int, threads: int = 1) -> list[Array]:
        """The narrow and the wide codes of some rows, by bundle."""
        is_wide = self._bundles["size"] > BYTE
        narrow = np.zeros((np.sum(~is_wide), rows), np.uint8)
        wide = np.zeros((np.sum(is_wide), rows), np.uint32)
        by_bundle = [*narrow, *wide]

        def fill(start: int) -> None:
            for feature in self._features:
                codes = by_bundle[feature["bundle"]][start : start + _CHUNK]
                bins = self._bins(feature, values[feature["column"]][start : start + _CHUNK])
                # Wrapping around in the narrow type is harmless, since the true result fits it.
                codes += bins.astype(codes.dtype) * int(feature["stride"])

        parallel_map(fill, range(0, rows, _CHUNK), threads)
        return [narrow, wide]

    def binned(self, narrow: Array, wide: Array, threads: int = 1) -> Binned:
        """All that a grower needs, given the codes from `transform`."""
        narrow_by_row = np.empty(narrow.T.shape, narrow.dtype)
        wide_by_row = np.empty(wide.T.shape, wide.dtype)

        def transpose(start: int) -> None:
            narrow_by_row[start : start + _CHUNK] = narrow.T[start : start + _CHUNK]
            wide_by_row[start : start + _CHUNK] = wide.T[start : start + _CHUNK]

        parallel_map(transpose, range(0, narrow.shape[1], _CHUNK), threads)
        edges = np.full(whole_lines(end_of(self._features)), np.inf)
        for column, offset, first in self._features[["column", "offset", "first"]].tolist():
            own = self._edges_by_column[column]
            edges[offset + first :][: len(own)] = own
        codes = Codes(narrow_by_row, wide_by_row, narrow, wide, self._bundles)
        return Binned(codes, self._features, edges)

    def _bins(self, feature: Record, values: Array) -> Array:
        first = int(feature["first"])
        if feature["is_category"]:
            return values - first
        bins = np.empty(len(values), np.uint32)
        find_bins(frozen(values), padded(self._edges_by_column[feature["column"]]), first, bins)
        return bins


def bin_table(
    columns: Sequence[Column], values: Sequence[Array], rows: int, known: int, threads: int
) -> Binned:
    """Bin `rows` rows, with edges chosen from the first `known` of them."""
    threads = threads if rows > _CHUNK else 1
    chosen = RowRange.whole(known).sample(SAMPLE) if known > SAMPLE else slice(known)
    sample = [column[chosen] if len(column) else column for column in values]
    mapper = BinMapper(columns, sample, list(map(lowest_code, values)), threads)
    narrow, wide = mapper.transform(values, rows, threads)
    return mapper.binned(narrow, wide, threads)


def lowest_code(values: Array) -> int:
    """UNSEEN or MISSING if the column has either, and else 1. Only those that occur get a bin."""
    if values.dtype.kind == "f":
        return MISSING if np.isnan(values.min(initial=0)) else 1
    return int(values.min(initial=1))


def end_of(records: Array) -> int:
    """Where the last of some features or bundles ends in a histogram."""
    return int((records["offset"] + records["size"]).max(initial=0))


def _edges(column: Column, sample: Array) -> Floats:
    """A threshold between each two neighbouring values, or at quantiles if those are too many."""
    if column.kind == "category":
        return np.empty(0)
    ordered = np.sort(sample)
    rises = np.flatnonzero(ordered[:-1] < ordered[1:])  # false beside NaN, which sorts last
    if len(rises) > _MAX_EDGES:
        # Half by rows and half by distinct values, so that a heavy value wastes few bins.
        progress = rises / rises[-1] + np.arange(len(rises)) / len(rises)
        quantiles = np.linspace(0, progress[-1], _MAX_EDGES)
        rises = rises[np.unique(np.searchsorted(progress, quantiles))]
    if column.kind == "date":
        # A split among the last dates would hold for all later ones. But 9999-12-31 may be parted.
        is_apart = ordered[rises + 1] - ordered[rises] > ordered[rises] - ordered[0]
        rises = rises[(ordered[rises] <= last_stretch(ordered)) | is_apart]
    return between(ordered[rises], ordered[rises + 1], dates=column.kind == "date")


def _features(columns: Sequence[Column], edges: list[Floats], lowest: list[int]) -> Array:
    """A feature for each column that the training rows could be split on."""
    features = np.zeros(len(columns), FEATURE)
    features["column"] = range(len(columns))
    varies = []
    for feature, column, own_edges, code in zip(features, columns, edges, lowest, strict=True):
        if column.kind == "category":
            feature["is_category"] = True
            feature["first"] = code
            feature["size"] = len(column.levels) + 1 - code
            varies.append(len(column.levels) > 1 or column.n_missing > 0)
        else:
            feature["first"] = code <= MISSING
            feature["size"] = feature["first"] + len(own_edges) + 1
            varies.append(len(own_edges) > 0 or column.n_missing > 0)
    levels = features["size"] + features["first"] - 1
    features["trust"] = np.clip((_MANY_LEVELS - levels) / (_MANY_LEVELS - _FEW_LEVELS), 0, 1)
    return features[varies]


def _bundle(features: Array, max_codes: int) -> tuple[Array, Array]:
    """Bundle features whose sizes multiply to at most `max_codes`, largest first, wide ones last.

    Returns the features, in the order of their bundles, and the bundles.
    """
    features = features[np.lexsort((-features["size"], features["size"] > BYTE))]
    sizes: list[int] = []
    with_room: list[int] = []
    for feature in features:
        size = int(feature["size"])
        bundle = next((i for i in with_room if sizes[i] * size <= max_codes), len(sizes))
        if bundle == len(sizes):
            sizes.append(1)
            with_room.append(bundle)
        feature["bundle"] = bundle
        feature["stride"] = sizes[bundle]
        sizes[bundle] *= size
        if sizes[bundle] * 2 > max_codes:
            with_room.remove(bundle)

    features = features[np.argsort(features["bundle"], kind="stable")]
    offset = 0
    for feature in features:
        starts_bundle = feature["stride"] == 1
        feature["offset"] = whole_lines(offset) if starts_bundle else offset
        offset = feature["offset"] + feature["size"]

    bundles = np.zeros(len(sizes), BUNDLE)
    bundles["start"] = np.searchsorted(features["bundle"], range(len(sizes)), "left")
    bundles["stop"] = np.searchsorted(features["bundle"], range(len(sizes)), "right")
    bundles["size"] = sizes
    bundles["offset"][1:] = whole_lines(bundles["size"]).cumsum()[:-1]
    narrow = sum(size <= BYTE for size in sizes)
    bundles["position"] = [*range(narrow), *range(len(sizes) - narrow)]
    return features, bundles
