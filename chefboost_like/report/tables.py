"""Each table with its numbers: bars for levels, and a line through its knots for a number."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D

from chefboost_like.arrays import Flags, Floats
from chefboost_like.explain.table_text import Shown, conditions_of, labels_of, shown, trained_lines
from chefboost_like.explain.tables import Line, RatingTable
from chefboost_like.explain.words import factor, score_name
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report import canvas, number_axis
from chefboost_like.report.canvas import COLOURS, GREY, Chart
from chefboost_like.report.number_axis import AXIS_LIMIT, placed
from chefboost_like.rules.conditions import Interval
from chefboost_like.table.schema import Column

_LINES = 30  # for each column of a table
_CURVES = len(COLOURS)  # in one chart


class TableView(NamedTuple):
    text: Shown
    charts: list[Chart]
    bars: Floats | None  # (lines, classes): from the table's average, as a part of the longest


class _Series(NamedTuple):
    name: str
    lines: Sequence[Line]
    tree: int  # which of each line's leaves it follows


def table_view(model: Ensemble, table: RatingTable) -> TableView:
    text = shown(model, table, _LINES)
    if table.columns and model.schema.columns[table.columns[-1]].kind != "category":
        charts = _charts(model, trained_lines(model, table), text.table.numbers)
        return TableView(text, charts, None)
    if table.has_slopes:
        return TableView(text, [], None)
    effects = np.array([[leaf.effect for leaf in line.leaves] for line in text.table.lines])
    return TableView(text, [], effects / (np.abs(effects).max() or 1.0))


def _charts(model: Ensemble, table: RatingTable, numbers: Sequence[int]) -> list[Chart]:
    """A curve for each class; or for a pair, a chart for each class and a curve for each group."""
    labels = labels_of(model, table)
    trees = [table.numbers.index(number) for number in numbers]
    if len(table.columns) == 1:
        series = [_Series(str(labels[tree]), table.lines, tree) for tree in trees]
        return [_chart(model, table, series, "")]
    groups = table.groups()
    note = ""
    if len(groups) > _CURVES:
        note = f"The curves of {_CURVES} of its {len(groups):,} groups of lines."
        groups = [groups[round(at)] for at in np.linspace(0, len(groups) - 1, _CURVES)]
    names = [", ".join(conditions_of(model, table, group[0], 1)[:-1]) for group in groups]
    charts = []
    for tree in trees:
        series = [_Series(name, group, tree) for name, group in zip(names, groups, strict=True)]
        charts.append(_chart(model, table, series, note))
    return charts


def _chart(model: Ensemble, table: RatingTable, series: Sequence[_Series], note: str) -> Chart:
    index = table.columns[-1]
    column = model.schema.columns[index]
    outputs = {each.lines[0].leaves[each.tree].output for each in series}
    unit = score_name(model, outputs.pop() if len(outputs) == 1 else None)
    axes = canvas.new_axes(column.name, unit)
    ends = np.unique([_range(line, index) for line in table.lines])
    cells, on_scale = number_axis.set_up(axes, column, ends[np.abs(ends) < AXIS_LIMIT], 0.08)
    marks: list[Line2D] = []
    names = []
    for each in series:
        x, y = _points(each, index, cells)
        if len(x):
            marks.append(_draw(axes, column, x, y, np.isin(x, ends), COLOURS[len(marks)]))
            names.append(each.name)
    if axes.dataLim.y0 <= 0 <= axes.dataLim.y1:
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    if model.link == "exp":
        _add_factors(axes)
    if len(series) > 1:
        title = ", ".join(model.schema.columns[other].name for other in table.columns[:-1])
        canvas.legend(axes, marks, names, title)
    return canvas.chart("", axes, f"{on_scale} {note}".strip())


def _add_factors(axes: Axes) -> None:
    """Beside each value on the left, its factor on the right."""
    right = axes.secondary_yaxis("right", ylabel="factor")
    right.yaxis.set_major_locator(axes.yaxis.get_major_locator())
    right.yaxis.set_major_formatter(lambda value, _: factor(value))


def _range(line: Line, index: int) -> tuple[float, float]:
    bounds = line.conditions.get(index, Interval())
    assert isinstance(bounds, Interval)
    return bounds.low, bounds.high


def _points(series: _Series, index: int, cells: Floats) -> tuple[Floats, Floats]:
    """The value at both ends of each line's range, and at the `cells` that lie on a slope."""
    points = []
    for line in sorted(series.lines, key=lambda line: _range(line, index)):
        low, high = np.clip(_range(line, index), cells[0], cells[-1])
        leaf = line.leaves[series.tree]
        if low < high and leaf.slope and leaf.slope.column == index:
            between = cells[(low < cells) & (cells < high)]
            points += [(x, leaf.value + leaf.slope.at(x)) for x in (low, *between, high)]
        elif low < high:
            points += [(low, leaf.value), (high, leaf.value)]
    x, y = np.reshape(points, (-1, 2)).T
    return x, y


def _draw(axes: Axes, column: Column, x: Floats, y: Floats, knots: Flags, colour: str) -> Line2D:
    (line,) = axes.plot(placed(column, x), y, "o-", color=colour, markevery=knots.tolist(), ms=3.5)
    return line
