"""Each column's effect, as a chart and, for many levels, as a table to search."""

from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.explain.effects import Effect
from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.sample import Sample, picked, taken
from chefboost_like.explain.words import MISSING, cell_text, score_name, signed
from chefboost_like.report.canvas import COLOURS, GREY, Chart, canvas, chart, legend, listing
from chefboost_like.report.html import clipped
from chefboost_like.table.schema import UNSEEN

COLUMNS = 24
_LEVELS = 16  # in one chart
_DOTS = 200
_STEPS = 300  # in one curve


class Dots(NamedTuple):
    """Some rows' cells in one column, and its contributions to their scores."""

    cells: Array
    contributions: Floats


def effect_charts(
    explainer: Explainer, effects: dict[int, Effect], sample: Sample | None
) -> list[Chart]:
    dots = _dots(explainer, sample) if sample and explainer.model.outputs == 1 else {}
    return [_effect_chart(explainer, effect, dots.get(at)) for at, effect in effects.items()]


def _dots(explainer: Explainer, sample: Sample) -> dict[int, Dots]:
    rows = picked(sample.encoded.rows, _DOTS)
    features = taken(sample.encoded.features, rows)
    values = explainer.contributions(features, len(rows))
    return {at: Dots(features[at], values[:, 0, at]) for at in explainer.used}


def _effect_chart(explainer: Explainer, effect: Effect, dots: Dots | None) -> Chart:
    outputs, labels = _outputs(effect), explainer.model.schema.labels
    draw = _bars if effect.column.kind == "category" else _curve
    unit = f"effect on {score_name(explainer.model)}"
    axes, marks, note = draw(effect, effect.values[outputs], dots, unit)
    if len(effect.values) > 1:
        legend(axes, marks, [labels[output] for output in outputs])
    if len(effect.values) > len(outputs):
        note += f" The {len(outputs)} classes that the column moves most."
    return chart(effect.column.name, axes, note)


def _outputs(effect: Effect) -> Ints:
    """As many outputs as there are colours: those that the column moves most."""
    return np.sort(np.argsort(-np.ptp(effect.values, axis=1), kind="stable")[: len(COLOURS)])


def _codes(effect: Effect, values: Floats) -> Ints:
    """The codes worth showing, from the highest effect down, or the widest for several classes."""
    codes = np.arange(0 if effect.column.gaps else 1, len(effect.column.texts))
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
    marks = [
        axes.barh(places + height * at, row[codes - UNSEEN], height, color=COLOURS[at])
        for at, row in enumerate(values)
    ]
    if dots:
        rows, lines = np.nonzero(dots.cells[:, None] == codes)
        _scatter(axes, dots.contributions[rows], lines)
    axes.use_sticky_edges = False
    axes.axvline(0, color=GREY, linewidth=0.8)
    return axes, marks, note


def _curve(
    effect: Effect, values: Floats, dots: Dots | None, unit: str
) -> tuple[Axes, list[Any], str]:
    axes, edges, known = canvas(effect.column.name, "effect"), effect.edges, values[:, 1:]
    margin = (np.ptp(edges) * 0.08 or max(1.0, abs(edges[0]) * 1e-3)) if len(edges) else 1.0
    ends = np.r_[edges, [] if dots is None else dots.cells[~np.isnan(dots.cells)]]
    x = np.r_[ends.min() - margin, edges, ends.max() + margin] if len(ends) else np.array([0, 1])
    kept = np.unique(np.linspace(0, len(x) - 1, _STEPS).round().astype(int))
    marks = [
        axes.plot(_placed(effect, x[kept]), np.r_[row[0], row][kept], color=colour, ds="steps-pre")
        for row, colour in zip(known, COLOURS, strict=False)
    ]
    if dots:
        present = ~np.isnan(dots.cells)
        _scatter(axes, _placed(effect, dots.cells[present]), dots.contributions[present])
    axes.axhline(0, color=GREY, linewidth=0.8)
    gaps = f"{MISSING}: {', '.join(map(signed, values[:, 0]))}." if effect.column.gaps else ""
    return axes, [line for (line,) in marks], gaps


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
