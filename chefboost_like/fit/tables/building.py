"""Turns a fitted table into a `Tree`, with no more digits than matter."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.tables.axes import Axis, KnotAxis, LevelAxis
from chefboost_like.model.tree import (
    ABOVE,
    AT_MOST,
    IS_MISSING,
    LEAF,
    ONE_OF,
    Slope,
    Tree,
    TreeBuilder,
)
from chefboost_like.table.schema import UNSEEN

_FLOAT_DIGITS = 17
PRESENT = -1


class Line(NamedTuple):
    """A test, and what the rows that pass it get. The last line of a table has no test."""

    test: int
    rows: int
    value: float = 0.0
    threshold: float = 0.0
    members: tuple[int, ...] = ()
    slope: Slope | None = None


@dataclass(frozen=True)
class ShortTable:
    """A table after simplifying. The arrays have an axis for the outputs and one for the groups."""

    axis: Axis
    within: Axis | None
    coefficients: Floats
    is_bend: Flags  # for each knot
    sizes: Floats  # the weighted sum of squared effects
    counts: Floats  # of rows and of their fractions, as (2, groups, bins)
    decimals: int

    def tree(self, output: int, share: float, constant: float) -> Tree:
        """The table times `share`, with a constant added."""
        by_group = [
            self._lines(output, group, share, constant) for group in range(self.counts.shape[1])
        ]
        sizes = self.sizes[output] * share**2
        builder = TreeBuilder()
        if not self.within:
            _add_lines(builder, self.axis.column, by_group[0], sizes[0])
            return builder.build(output, is_table=True)
        rows = sum(line.rows for lines in by_group for line in lines)
        gain = sizes.sum() / 2  # the two columns share the credit
        for head, groups in _heads(self.within, by_group):
            lines = by_group[groups[-1]]
            own_rows = sum(line.rows for group in groups for line in by_group[group])
            if len(lines) == 1:
                lines = [lines[0]._replace(rows=own_rows)]
            if head.test != LEAF:
                _add_test(builder, self.within.column, head, rows, gain)
            _add_lines(builder, self.axis.column, lines, sizes[groups].sum() / 2)
            rows -= own_rows
            gain = 0.0
        return builder.build(output, is_table=True)

    def _lines(self, output: int, group: int, share: float, constant: float) -> list[Line]:
        exact = self.coefficients[output, group] * share + constant
        values = _rounded(exact, self.decimals)
        counts, fractions = self.counts[:, group]
        if isinstance(self.axis, LevelAxis):
            return _level_lines(values, counts)
        bends = np.flatnonzero(self.is_bend[output, group]).tolist()
        pieces = _pieces(self.axis, values.tolist(), bends, counts, fractions, 10.0**-self.decimals)
        return _without_repeats(pieces)


def _rounded(values: Floats, decimals: int) -> Floats:
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array([round(value, decimals) + 0.0 for value in distinct.tolist()])[inverse]


def _level_lines(values: Floats, counts: Floats) -> list[Line]:
    """From the highest value down. Levels that have an unseen level's value are not listed."""
    default = values[0]
    listed = np.flatnonzero(values != default)
    listed = listed[np.argsort(-values[listed], kind="stable")]
    lines = []
    for bins in (
        np.split(listed, np.flatnonzero(np.diff(values[listed])) + 1) if len(listed) else ()
    ):
        members = tuple((bins + UNSEEN).tolist())
        lines.append(Line(ONE_OF, int(counts[bins].sum()), values[bins[0]], members=members))
    return [*lines, Line(LEAF, int(counts[values == default].sum()), default)]


def _pieces(
    axis: KnotAxis,
    values: list[float],
    bends: list[int],
    counts: Floats,
    fractions: Floats,
    step: float,
) -> list[Line]:
    """A line up to the first bend, between each two, beyond the last, and for a missing cell."""
    knots = axis.knots.tolist()
    bends = bends or [0]
    lines = [Line(AT_MOST, int(counts[1 : bends[0] + 2].sum()), values[bends[0]], knots[bends[0]])]
    for low, high in pairwise(bends):
        bins = slice(low + 2, high + 2)
        rows = int(counts[bins].sum())
        line = Line(AT_MOST, rows, values[high], knots[high])
        is_step = axis.is_discrete and high == low + 1
        if values[low] != values[high] and not is_step:
            mean = knots[low] / 2 + knots[high] / 2
            if rows:
                starts = axis.knots[low:high]
                widths = np.diff(axis.knots[low : high + 1])
                mean = (
                    knots[low]
                    + float(counts[bins] @ (starts - knots[low]) + fractions[bins] @ widths) / rows
                )
            slope = Slope(axis.column, knots[low], 0.0, axis.unit, mean)
            slope = _briefest(slope, values[low], knots[high], values[high], step)
            line = line._replace(value=values[low], slope=slope if slope.rise else None)
        lines.append(line)
    last = bends[-1]
    lines.append(Line(ABOVE, int(counts[last + 2 :].sum()), values[last], knots[last]))
    return [*lines, Line(LEAF, int(counts[0]), values[-1])]


def _briefest(slope: Slope, start: float, end_knot: float, end: float, step: float) -> Slope:
    """The rise of fewest digits that gets within a step of the end, and never passes it.

    So a table that only rises, or only falls, does so to the last bit.
    """
    exact = (end - start) / (end_knot - slope.knot) * slope.unit
    way = math.copysign(1.0, exact)
    magnitude = math.floor(math.log10(abs(exact) or 1.0))
    for decimals in range(-magnitude, min(_FLOAT_DIGITS - magnitude, 300)):
        nearest = round(exact, decimals)
        for rise in (nearest, round(nearest - way * 10.0**-decimals, decimals)):
            tried = slope._replace(rise=rise)
            if 0 <= way * (end - (start + tried.at(end_knot))) <= step:
                return tried
    return slope


def _without_repeats(lines: list[Line]) -> list[Line]:
    """Join each flat line to the next, if that is flat with the same value."""
    kept: list[Line] = []
    for line in lines:
        last = kept[-1] if kept else None
        if last and not (last.slope or line.slope) and last.value == line.value:
            kept.pop()
            line = line._replace(rows=last.rows + line.rows)
            if line.test == ABOVE:
                line = line._replace(threshold=kept[-1].threshold) if kept else line
                if not kept:  # only a missing cell differs
                    missing = lines[-1]
                    if missing.value == line.value:
                        return [missing._replace(rows=missing.rows + line.rows)]
                    return [missing._replace(test=IS_MISSING), line._replace(test=LEAF)]
        kept.append(line)
    return kept


def _heads(axis: Axis, by_group: list[list[Line]]) -> list[tuple[Line, list[int]]]:
    """The test of each part of a pair, and the groups in that part. The last has no test."""
    plain = [lines[0].value if len(lines) == 1 else None for lines in by_group]
    last = len(by_group) - 1
    parts: list[tuple[Line, list[int]]] = []
    if isinstance(axis, LevelAxis):
        rest = [last]
        for group in range(last):
            if plain[group] is not None and plain[group] == plain[last]:
                rest.insert(0, group)
            else:
                members = tuple((np.flatnonzero(axis.groups == group) + UNSEEN).tolist())
                parts.append((Line(ONE_OF, 0, members=members), [group]))
        return [*parts, (Line(LEAF, 0), rest)]
    groups: list[int] = []
    for group in range(last + 1):
        groups.append(group)
        if group < last and plain[group] is not None and plain[group] == plain[group + 1]:
            continue
        if group == last:
            head = Line(LEAF, 0)
        elif group == last - 1:
            head = Line(ABOVE, 0, threshold=parts[-1][0].threshold) if parts else Line(PRESENT, 0)
        else:
            head = Line(
                AT_MOST, 0, threshold=axis.knots[np.flatnonzero(axis.groups == group)[-1] - 1]
            )
        parts.append((head, groups))
        groups = []
    if parts[0][0].test == PRESENT:
        return [(Line(IS_MISSING, 0), parts[1][1]), (Line(LEAF, 0), parts[0][1])]
    return parts


def _add_lines(builder: TreeBuilder, column: int, lines: list[Line], gain: float) -> None:
    rows = sum(line.rows for line in lines)
    for line in lines:
        if line.test != LEAF:
            _add_test(builder, column, line, rows, gain)
        builder.leaf(line.value, line.rows, line.slope)
        rows -= line.rows
        gain = 0.0


def _add_test(builder: TreeBuilder, column: int, line: Line, rows: int, gain: float) -> None:
    builder.split(
        line.test, column, threshold=line.threshold, members=line.members, rows=rows, gain=gain
    )
