"""Each column's effect, as a chart and, for many levels, as a table to search."""

import operator
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.explain.effects import Effect
from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.sample import Sample, picked, taken
from chefboost_like.explain.words import cell_text, score_name, signed
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report.canvas import (
    COLOURS,
    GREY,
    PALE,
    Chart,
    brief,
    canvas,
    chart,
    legend,
    listing,
)
from chefboost_like.report.html import clipped
from chefboost_like.table.schema import UNSEEN

COLUMNS = 24
_LEVELS = 16  # in one chart
_DOTS = 200
_STEPS = 300  # in one curve
_AXIS_LIMIT = 1e300  # larger numbers stand for infinity, and would overflow an axis
_LEAST_REACH = 0.1  # of the largest effect, so that a column of noise does not fill its chart


class Dots(NamedTuple):
    """Some rows' cells in one column and, if one score is shown, its contributions to them."""

    cells: Array
    contributions: Floats | None


def sole_output(model: Ensemble) -> int | None:
    """The one score worth showing, if there is one. Two classes mirror each other."""
    return model.outputs - 1 if model.outputs <= 2 else None


def shown_effect(explainer: Explainer, index: int) -> Effect:
    effect, sole = explainer.effect(index), sole_output(explainer.model)
    return effect if sole is None else effect._replace(values=effect.values[[sole]])


def effect_charts(
    explainer: Explainer, effects: dict[int, Effect], sample: Sample | None
) -> list[Chart]:
    dots = _dots(explainer, sample) if sample else {}
    least = _LEAST_REACH * max((np.abs(e.values[:, 1:]).max() for e in effects.values()), default=0)
    return [_effect_chart(explainer, effect, dots.get(at), least) for at, effect in effects.items()]


def _dots(explainer: Explainer, sample: Sample) -> dict[int, Dots]:
    rows, sole = picked(sample.encoded.rows, _DOTS), sole_output(explainer.model)
    features = taken(sample.encoded.features, rows)
    if sole is None:
        return {at: Dots(features[at], None) for at in explainer.used}
    values = explainer.contributions(features, len(rows))
    return {at: Dots(features[at], values[:, sole, at]) for at in explainer.used}


def _effect_chart(explainer: Explainer, effect: Effect, dots: Dots | None, least: float) -> Chart:
    model, outputs, column = explainer.model, _outputs(effect), effect.column
    values = effect.values[outputs]
    labels = [model.schema.labels[output] for output in outputs] if len(values) > 1 else []
    if column.kind == "category":
        unit = f"effect on {score_name(model, sole_output(model))}"
        axes, marks, note = _bars(effect, values, dots, unit)
        axes.update_datalim([(-least, 0), (least, 0)], updatey=False)
    else:
        axes, marks, note = _curve(effect, values, dots)
        axes.update_datalim([(0, -least), (0, least)], updatex=False)
        if column.n_missing:
            whose = [f" for {clipped(label, 30)}" for label in labels] or [""]
            amounts = map(operator.add, map(signed, values[:, 0]), whose, strict=False)
            note += f" If it is missing: {', '.join(amounts)}."
    axes.autoscale_view()
    if labels:
        legend(axes, marks, labels)
    if len(effect.values) > len(outputs):
        note += f" The {len(outputs)} classes that the column moves most."
    return chart(column.name, axes, note)


def _outputs(effect: Effect) -> Ints:
    """As many outputs as there are colours: those that the column moves most."""
    return np.sort(np.argsort(-np.ptp(effect.values, axis=1), kind="stable")[: len(COLOURS)])


def _codes(effect: Effect, values: Floats) -> Ints:
    """The codes worth showing, from the highest effect down, or the widest for several classes."""
    codes = np.arange(0 if effect.column.n_missing else 1, len(effect.column.texts))
    rank = values[0] if len(values) == 1 else np.ptp(values, axis=0)
    return codes[np.argsort(-rank[codes - UNSEEN], kind="stable")]


def _bars(
    effect: Effect, values: Floats, dots: Dots | None, unit: str
) -> tuple[Axes, list[Any], str]:
    codes, note, series = _codes(effect, values), "", len(values)
    if len(codes) > _LEVELS:
        which = "highest and lowest" if series == 1 else "strongest"
        note = f"The {which} {_LEVELS} of {len(codes):,} levels."
        half = _LEVELS // 2
        codes = np.r_[codes[:half], codes[-half:]] if series == 1 else codes[:_LEVELS]
    names = [cell_text(effect.column, code) for code in codes]
    axes, height = listing(names, unit, max(0.24, 0.09 * series)), 0.72 / series
    places = np.arange(len(codes)) - height * (series - 1) / 2
    colours = (PALE,) if dots and series == 1 else COLOURS  # dots must show on a bar
    marks = [
        axes.barh(places + height * at, row[codes - UNSEEN], height, color=colours[at])
        for at, row in enumerate(values)
    ]
    if dots and dots.contributions is not None:
        rows, lines = np.nonzero(dots.cells[:, None] == codes)
        _scatter(axes, dots.contributions[rows], lines)
    axes.use_sticky_edges = False
    axes.axvline(0, color=GREY, linewidth=0.8)
    return axes, marks, note


def _curve(effect: Effect, values: Floats, dots: Dots | None) -> tuple[Axes, list[Any], str]:
    axes, edges, known = canvas(effect.column.name, "effect"), effect.edges, values[:, 1:]
    cells = np.empty(0) if dots is None else dots.cells
    present = np.abs(cells) < _AXIS_LIMIT
    edges, known, beyond = _without_infinity(edges, known)
    marked = np.r_[edges, cells[present]]
    note = _log_if_skewed(axes, marked) if effect.column.kind == "number" else ""
    low, high = _ends(axes, marked, 0.04 if present.any() else 0.15)
    x = np.r_[low, edges, high]
    kept = np.unique(np.linspace(0, len(x) - 1, _STEPS).round().astype(int))
    marks = [
        axes.plot(_placed(effect, x[kept]), np.r_[row[0], row][kept], color=colour, ds="steps-pre")
        for row, colour in zip(known, COLOURS, strict=False)
    ]
    if dots and dots.contributions is not None:
        _scatter(axes, _placed(effect, cells[present]), dots.contributions[present])
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.set_xmargin(0)
    return axes, [line for (line,) in marks], note + beyond


def _without_infinity(edges: Floats, values: Floats) -> tuple[Floats, Floats, str]:
    """The stretches that an axis can hold, and a note of the effects of those beyond it."""
    start = int(np.count_nonzero(edges <= -_AXIS_LIMIT))
    stop = int(np.count_nonzero(edges < _AXIS_LIMIT))
    note = ""
    if start:
        note += f" If it is -inf: {', '.join(map(signed, values[:, 0]))}."
    if stop < len(edges):
        note += f" If it is inf: {', '.join(map(signed, values[:, -1]))}."
    return edges[start:stop], values[:, start : stop + 1], note


def _log_if_skewed(axes: Axes, marked: Floats) -> str:
    """A few large values would leave no room for the rest."""
    sizes = np.unique(np.abs(marked[marked != 0]))
    if len(sizes) < 10 or np.median(sizes) > sizes[-1] / 15:
        return ""
    smallest = max(np.quantile(sizes, 0.05), sizes[-1] / 1e5)
    axes.set_xscale("symlog", linthresh=10 ** np.floor(np.log10(smallest)), linscale=1.5)
    axes.xaxis.set_major_formatter(brief)
    axes.locator_params("x", numticks=7)
    return "The horizontal scale is logarithmic."


def _ends(axes: Axes, marked: Floats, margin: float) -> Floats:
    """Where a curve starts and stops: beyond all that is marked, by a part of the axis."""
    scale = axes.xaxis.get_transform()
    low, high = scale.transform(np.quantile(marked, [0, 1]) if len(marked) else np.zeros(2))
    room = (high - low) * margin or max(1.0, abs(low) * 1e-3)
    return scale.inverted().transform(np.array([low - room, high + room]))


def _placed(effect: Effect, cells: Floats) -> Array:
    if effect.column.kind != "date":
        return cells
    # An axis must stay within the years 1 to 9999, margins included.
    return cells.clip(-4.5e10, 2.3e11).astype(np.int64).astype("datetime64[s]")


def _scatter(axes: Axes, x: Array, y: Array) -> None:
    axes.plot(x, y, "o", markersize=3.5, color="#39434e", alpha=0.45, markeredgewidth=0, zorder=1.9)


def level_table(explainer: Explainer, effect: Effect) -> dict[str, Any] | None:
    """Every level's effect, for a column whose chart cannot show them all."""
    outputs = _outputs(effect)
    values, labels = effect.values[outputs], explainer.model.schema.labels
    if effect.column.kind != "category" or len(codes := _codes(effect, values)) <= _LEVELS:
        return None
    heads = [clipped(labels[at]) for at in outputs] if len(effect.values) > 1 else ["effect"]
    rows = [
        [clipped(cell_text(effect.column, code)), *map(signed, values[:, code - UNSEEN])]
        for code in codes
    ]
    return {"name": clipped(effect.column.name), "head": ["level", *heads], "rows": rows}
