"""The horizontal axis of a curve over a number or a date."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MultipleLocator

from chefboost_like.arrays import Array, Floats
from chefboost_like.codegen.outline import formula_of
from chefboost_like.explain.words import WHOLE_RANGES, cell_text, is_time_of_day
from chefboost_like.report import canvas
from chefboost_like.table.schema import Column, Schema

AXIS_LIMIT = 1e300  # larger numbers stand for infinity, and would overflow an axis
_DATE_LIMITS = (-4.5e10, 2.3e11)  # an axis must stay within the years 1 to 9999, margins included
_SKEW = 15  # the largest value over the median, from which most values would crowd one end
_POINTS = 60  # enough for a straight piece to bend smoothly on a logarithmic scale


def name_of(column: Column) -> str:
    return f"{column.name}, in hours" if column.form == "duration" else column.name


def set_up(axes: Axes, column: Column, marked: Floats, margin: float) -> tuple[Floats, str]:
    """Choose a scale. Returns evenly spaced cells from end to end of it, and any note on it.

    The ends lie beyond all that is `marked`, by a `margin` that is a part of the axis.
    """
    axes.set_xmargin(0)
    if is_time_of_day(column):
        axes.xaxis.set_major_locator(MultipleLocator(6))
        axes.xaxis.set_major_formatter(lambda hours, _: cell_text(column, hours))
    whole_range = WHOLE_RANGES.get(formula_of(column) or column.form)
    if whole_range:
        return np.linspace(*whole_range, _POINTS), ""
    note = _log_if_skewed(axes, marked) if column.kind == "number" else ""
    scale = axes.xaxis.get_transform()
    low, high = scale.transform(np.quantile(marked, [0, 1]) if len(marked) else np.zeros(2))
    room = (high - low) * margin or max(1.0, abs(low) * 1e-3)
    return scale.inverted().transform(np.linspace(low - room, high + room, _POINTS)), note


def _log_if_skewed(axes: Axes, marked: Floats) -> str:
    """Use a log scale if a few large values would leave no room for the rest, and say so."""
    sizes = np.unique(np.abs(marked[marked != 0]))
    if len(sizes) < 6 or np.median(sizes) > sizes[-1] / _SKEW:
        return ""
    smallest = max(np.quantile(sizes, 0.05), sizes[-1] / 1e5)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(smallest)), linscale=1.5)
    axes.xaxis.set_major_formatter(canvas.brief)
    axes.locator_params("x", numticks=7)
    return "The horizontal scale is logarithmic."


def training_dates(schema: Schema, column: Column) -> Floats:
    """The first and the last, for an axis to span: a trend has no knot at its end."""
    return np.array(schema.ranges.get(column.name, ()) if column.kind == "date" else ())


def placed(column: Column, cells: Floats) -> Array:
    if column.kind != "date":
        return cells
    return cells.clip(*_DATE_LIMITS).astype(np.int64).astype("datetime64[s]")
