"""Turns a fitted table into a `Tree`, with no more digits than matter."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.losses import share_of_gain
from chefboost_like.fit.tables.axes import Axis, KnotAxis, LevelAxis
from chefboost_like.fit.tables.trends import reach, steady_rise
from chefboost_like.fit.thresholds import between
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
from chefboost_like.table.schema import DAY, UNSEEN

_FLOAT_DIGITS = 17
_TREND_DIGITS = 3
_ROUND_END = 0.98  # a trend may end at this share of its length, if that is a rounder place


class Line(NamedTuple):
    """A test, and what the rows that pass it get. The last line of a table has no test."""

    test: int
    rows: int
    value: float = 0.0
    threshold: float = 0.0
    members: tuple[int, ...] = ()
    slope: Slope | None = None
    groups: tuple[int, ...] = ()  # of a pair, whose own lines then stand in place of the value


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
    continues_trend: bool = False  # past the last knot
    most_fall: float = math.inf  # of that trend
    saved_curves: Floats | float = 0.0  # of a model that is continued, as (outputs, knots)

    @property
    def columns(self) -> frozenset[int]:
        return frozenset(axis.column for axis in (self.axis, self.within) if axis)

    def steady_rises(self) -> list[float]:
        """For each output, a number's rise for each unit of its slopes; 0 if it is not steady."""
        axis = self.axis
        assert isinstance(axis, KnotAxis)
        curves = self.coefficients[:, 0, :-1] + self.saved_curves
        rises = (steady_rise(axis.knots, curve) for curve in curves)
        if self.most_fall < 10.0**-self.decimals:
            rises = (max(rise, 0.0) for rise in rises)
        return [float(f"{rise * axis.unit:.{_TREND_DIGITS}g}") for rise in rises]

    def tree(self, output: int, share: float, constant: float) -> Tree:
        """The table times `share`, with a constant added."""
        by_group = [
            self._lines(output, group, share, constant) for group in range(self.counts.shape[1])
        ]
        sizes = self.sizes[output] * share_of_gain(share)
        builder = TreeBuilder()
        if not self.within:
            _add_lines(builder, self.axis.column, by_group[0], sizes[0])
            return builder.build(output, is_table=True)
        rows = sum(line.rows for lines in by_group for line in lines)
        gain = sizes.sum() / 2  # the two columns share the credit
        for head in _heads(self.within, by_group):
            groups = list(head.groups)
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
        rise = self.steady_rises()[output] * share if self.continues_trend else 0.0
        if rise:
            pieces[-2:-1] = _continued(pieces[-2], self.axis, rise, self.most_fall, self.decimals)
        return _joined(pieces)


def _rounded(values: Floats, decimals: int) -> Floats:
    distinct, inverse = np.unique(values, return_inverse=True)
    return np.array([round(value, decimals) + 0.0 for value in distinct.tolist()])[inverse]


def _level_lines(values: Floats, counts: Floats) -> list[Line]:
    """From the highest value down. Levels that have an unseen level's value are not listed."""
    default = values[0]
    order = np.argsort(-values, kind="stable")
    lines = []
    for bins in np.split(order, np.flatnonzero(np.diff(values[order])) + 1):
        if values[bins[0]] != default:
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
            widths = np.diff(axis.knots[low : high + 1])
            total = (axis.knots[low:high] * counts[bins] + widths * fractions[bins]).sum()
            mean = min(max(total / max(rows, 1), knots[low]), knots[high])
            slope = Slope(axis.column, knots[low], 0.0, axis.unit, float(f"{mean:.12g}"))
            slope = _briefest(slope, values[low], knots[high], values[high], step)
            line = line._replace(value=values[low], slope=slope if slope.rise else None)
        lines.append(line)
    last = bends[-1]
    lines.append(Line(ABOVE, int(counts[last + 2 :].sum()), values[last], knots[last]))
    return [*lines, Line(LEAF, int(counts[0]), values[-1])]


def _continued(
    last: Line, axis: KnotAxis, rise: float, most_fall: float, decimals: int
) -> list[Line]:
    """In place of the line beyond the last bend: a trend, and the level at which it ends."""
    knot = last.threshold
    slope = Slope(axis.column, knot, rise, axis.unit, knot)
    length = reach(axis.knots, dates=axis.unit == DAY)
    if rise < 0:
        length = min(length, most_fall / -rise * axis.unit)
    end = between(*(knot + length * np.array([[_ROUND_END], [1.0]]))).item()
    if axis.unit == DAY:
        step = DAY if length >= DAY else 1.0
        end = (knot + length) // step * step
    steps = (last.value + slope.at(end)) * 10.0**decimals
    away = math.floor(steps) + 1 if rise > 0 else math.ceil(steps) - 1  # so it stays monotone
    level = round(away / 10.0**decimals, decimals) + 0.0
    return [Line(AT_MOST, last.rows, last.value, end, slope=slope), Line(ABOVE, 0, level, end)]


def _briefest(slope: Slope, start: float, end_knot: float, end: float, step: float) -> Slope:
    """The rise of fewest digits that gets within a step of the end, and never passes it.

    So a table that only rises, or only falls, does so to the last bit.
    """
    exact = (end - start) / (end_knot - slope.knot) * slope.unit
    if not math.isfinite(exact):
        return slope
    way = math.copysign(1.0, exact)
    magnitude = math.floor(math.log10(abs(exact) or 1.0))
    for decimals in range(-magnitude, min(_FLOAT_DIGITS - magnitude, 300)):
        nearest = round(exact, decimals)
        for rise in (nearest, round(nearest - way * 10.0**-decimals, decimals)):
            tried = slope._replace(rise=rise)
            if 0 <= way * (end - (start + tried.at(end_knot))) <= step:
                return tried
    return slope


def _joined(lines: list[Line]) -> list[Line]:
    """A number's lines, with each flat one joined to the next if that has the same value."""
    kept: list[Line] = []
    for line in lines:
        if kept and not (kept[-1].slope or line.slope) and kept[-1].value == line.value:
            line = line._replace(rows=kept.pop().rows + line.rows)
        kept.append(line)
    return _closed(kept)


def _closed(lines: list[Line]) -> list[Line]:
    """Start a range that has no end where the range before it stops."""
    if len(lines) < 2 or lines[-2].test != ABOVE:
        return lines
    *ranges, last, missing = lines
    if not ranges:
        return [missing._replace(test=IS_MISSING), last._replace(test=LEAF)]
    return [*ranges, last._replace(threshold=ranges[-1].threshold), missing]


def _heads(axis: Axis, by_group: list[list[Line]]) -> list[Line]:
    """A line for each part of a pair. The last has no test."""
    flat = [lines[0].value if len(lines) == 1 else None for lines in by_group]
    last = len(by_group) - 1
    heads = []
    joined: list[int] = []  # groups that wait to join a later one, which has their one value
    for group in range(last):
        bins = np.flatnonzero(axis.groups == group)
        partner = last if isinstance(axis, LevelAxis) else group + 1
        if flat[group] is not None and flat[group] == flat[partner]:
            joined.append(group)
        elif isinstance(axis, LevelAxis):
            heads.append(Line(ONE_OF, 0, members=tuple((bins + UNSEEN).tolist()), groups=(group,)))
        else:
            head = Line(ABOVE, 0, groups=(*joined, group))
            if group < last - 1:
                head = head._replace(test=AT_MOST, threshold=axis.knots[bins[-1] - 1])
            heads.append(head)
            joined = []
    return _closed([*heads, Line(LEAF, 0, groups=(*joined, last))])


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
