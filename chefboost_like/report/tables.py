"""Each table with its numbers: bars for levels, and a line through its knots for a number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from chefboost_like.arrays import Floats
from chefboost_like.explain.table_text import Shown, conditions_of, labels_of, shown, trained_lines
from chefboost_like.explain.tables import Line, RatingTable
from chefboost_like.explain.words import cell_text, class_name, factor, span
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report import canvas, number_axis
from chefboost_like.report.canvas import COLOURS, GREY, Chart
from chefboost_like.report.number_axis import AXIS_LIMIT, placed, training_dates
from chefboost_like.rules.conditions import Interval

_LINES = 30  # of a category's table
_LEGEND = 10  # characters for the names of a curve's levels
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
    if table.ends_in_number(model):
        charts = _charts(model, trained_lines(model, table), text.table.numbers)
        return TableView(text, charts, None)
    if table.has_slopes:
        return TableView(text, [], None)
    effects = np.array([[leaf.effect for leaf in line.leaves] for line in text.table.lines])
    return TableView(text, [], effects / (np.abs(effects).max() or 1.0))


def _charts(model: Ensemble, table: RatingTable, numbers: Sequence[int]) -> list[Chart]:
    """A curve for each class; or for a pair, a chart for each class and a curve for each group."""
    labels = [class_name(label) for label in labels_of(model, table)]
    trees = [table.numbers.index(number) for number in numbers]
    if len(table.columns) == 1:
        series = [_Series(labels[tree], table.lines, tree) for tree in trees]
        return [_chart(model, table, series, "value", "")]
    groups = table.groups()
    note = ""
    if len(groups) > _CURVES:
        note = f"The curves of {_CURVES} of its {len(groups):,} groups of lines."
        groups = [groups[round(at)] for at in np.linspace(0, len(groups) - 1, _CURVES)]
    charts = []
    for tree in trees:
        series = [_Series(_group_name(model, table, group[0]), group, tree) for group in groups]
        unit = f"value for {labels[tree]}" if model.outputs > 1 else "value"
        charts.append(_chart(model, table, series, unit, note))
    return charts


def _group_name(model: Ensemble, table: RatingTable, line: Line) -> str:
    """Short enough for a legend."""
    asked = line.conditions.get(table.columns[0])
    names = conditions_of(model, table, line, _LEGEND)[:-1]
    if isinstance(asked, Interval) and np.isfinite([asked.low, asked.high]).all():
        column = model.schema.features[table.columns[0]]
        names[0] = span(cell_text(column, end) for end in (asked.low, asked.high))
    return ", ".join(names)


def _chart(
    model: Ensemble, table: RatingTable, series: Sequence[_Series], unit: str, note: str
) -> Chart:
    index = table.columns[-1]
    column = model.schema.features[index]
    axes = canvas.new_axes(number_axis.name_of(column), unit, 3.0 if len(series) < 4 else 4.0)
    ends = np.unique([_range(line, index) for line in table.lines])
    marked = np.r_[ends[np.abs(ends) < AXIS_LIMIT], training_dates(model.schema, column)]
    cells, on_scale = number_axis.set_up(axes, column, marked, 0.08)
    marks = []
    for each, colour in zip(series, COLOURS, strict=False):
        x, y = _points(each, index, cells)
        is_knot = np.isin(x, ends) & (np.diff(x, prepend=-np.inf) > 0)  # a range holds its high end
        style: dict[str, Any] = {"color": colour, "markevery": is_knot.tolist(), "ms": 3.5}
        marks += axes.plot(placed(column, x), y, "o-", **style)
    if axes.dataLim.y0 <= 0 <= axes.dataLim.y1:
        axes.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    if model.link == "exp":
        _add_factors(axes)
    if len(series) > 1:
        title = ", ".join(model.schema.features[other].name for other in table.columns[:-1])
        canvas.legend(axes, marks, [each.name for each in series], title)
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
