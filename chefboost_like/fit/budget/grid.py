"""The binned table, and what a cut of its bins means as a test."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Array, Flags, Floats, Record
from chefboost_like.fit.budget.scan import CUT, MOST_LEVELS, scan
from chefboost_like.fit.histogram.binning import bin_table
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF
from chefboost_like.table.dataset import Dataset, RowRange

_SCANNED_ROWS = 250_000  # of a larger table, a sample proposes the cuts and all rows judge them


class Test(NamedTuple):
    kind: int
    column: int
    threshold: float = 0.0
    members: tuple[int, ...] = ()


class Grid:
    def __init__(self, data: Dataset, directions: Mapping[int, int], threads: int) -> None:
        rows = len(data)
        binned = bin_table(data.schema.columns, data.features, rows, rows, threads)
        self.features, self._edges = binned.features.copy(), binned.edges
        self.features["direction"] = [directions.get(c, 0) for c in self.features["column"]]
        groups = [*binned.codes.narrow_by_bundle, *binned.codes.wide_by_bundle]
        self._by_column: list[Array] = []
        self._by_row = np.empty((rows, len(self.features)), np.uint32)
        for index, feature in enumerate(self.features):
            codes = groups[feature["bundle"]]
            bins = codes.astype(np.uint32) // int(feature["stride"]) % int(feature["size"])
            self._by_column.append(bins.astype(codes.dtype))
            self._by_row[:, index] = bins + int(feature["offset"])
        self._bins, self._keys = np.empty((len(self._edges) + 1, 4)), np.empty((MOST_LEVELS, 3))
        self._scanned = min(_SCANNED_ROWS / rows, 1.0)

    def cuts(self, rows: Array, cells: Floats, terms: Record) -> Array:
        """Each feature's best cut of these rows."""
        whole, cuts = len(rows), np.zeros(len(self.features), CUT)
        if self._scanned < 1.0:
            rows = rows[
                RowRange.whole(whole).sample(max(int(whole * self._scanned), _SCANNED_ROWS // 50))
            ]
        scan(rows, self._by_row, cells, self.features, terms, self._bins, self._keys, cuts)
        cuts["gain"] *= whole / len(rows)
        return cuts

    def halving(self, index: int) -> Record:
        """The cut that parts all rows most evenly, whatever their targets."""
        feature, cut = self.features[index], np.zeros(1, CUT)[0]
        counts = np.bincount(self._by_column[index], minlength=feature["size"])
        order = np.arange(len(counts))
        if feature["is_category"]:
            order = np.argsort(-counts, kind="stable")[:MOST_LEVELS]
            cut["members"][: len(order)] = order
        shares = counts[order].cumsum() / counts.sum()
        last = np.abs(shares - 0.5).argmin()
        cut["stop"], cut["share"], cut["trust"] = last + 1, shares[last], 1.0
        cut["gaps"] = feature["first"] and counts[0] > 0
        return cut

    def goes_left(self, index: int, cut: Record, rows: Array) -> Flags:
        feature = self.features[index]
        marks = np.zeros(feature["size"], bool)
        if feature["is_category"]:
            marks[cut["members"][: cut["stop"]]] = True
        else:
            marks[: cut["stop"]] = True
            marks[: feature["first"]] = _gaps_go_left(cut)
        return marks.take(self._by_column[index].take(rows))

    def test(self, index: int, cut: Record) -> Test:
        """The left side passes the test, unless it is ABOVE."""
        feature, stop = self.features[index], int(cut["stop"])
        column, first = int(feature["column"]), int(feature["first"])
        if feature["is_category"]:
            return Test(ONE_OF, column, members=tuple((cut["members"][:stop] + first).tolist()))
        if stop == first:
            return Test(IS_MISSING, column)
        threshold = float(self._edges[feature["offset"] + stop - 1])
        return Test(ABOVE if _gaps_go_left(cut) else AT_MOST, column, threshold)


def _gaps_go_left(cut: Record) -> bool:
    """Where training saw no gaps, they follow the larger side."""
    return bool(cut["gaps"] > 0 if cut["gaps"] else cut["share"] > 0.5)
