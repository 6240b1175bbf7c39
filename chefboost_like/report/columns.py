"""Each feature's effect, as a chart and, for many levels, as a table to search."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.explain.contributions import by_column
from chefboost_like.explain.effects import Effect
from chefboost_like.explain.explainer import Explainer
from chefboost_like.explain.sample import Sample, sample_rows, take_rows
from chefboost_like.explain.table_text import CLASSES
from chefboost_like.explain.words import (
    cell_text,
    clipped,
    is_calendar,
    is_quantity,
    score_name,
    signed,
)
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report import canvas, number_axis
from chefboost_like.report.canvas import COLOURS, GREY, LINE_HEIGHT, Chart
from chefboost_like.report.number_axis import AXIS_LIMIT, placed, training_dates
from chefboost_like.table.schema import UNSEEN, Column

# A chart of this width shows no more than these.
_LEVELS = 16
_DOTS = 200
_STEPS = 300  # in one curve
_LEAST_REACH = 0.1  # of the largest effect, so that a column of noise does not fill its chart
_PALE = "#a9c7ea"  # for a bar on which dots must show


def sole_output(model: Ensemble) -> int | None:
    """The one score worth showing, if there is one. Two classes mirror each other."""
    return model.outputs - 1 if model.outputs <= 2 else None


def shown_effect(explainer: Explainer, index: int) -> Effect:
    effect = explainer.effect(index)
    sole = sole_output(explainer.model)
    return effect if sole is None else effect.of([sole])


def effect_charts(
    explainer: Explainer, effects: dict[int, Effect], sample: Sample | None
) -> list[Chart]:
    """With a sample and a sole score, dots show a feature's contributions to some of the rows."""
    schema = explainer.model.schema
    sole = sole_output(explainer.model)
    features = [np.empty(0)] * len(explainer.features)
    contributions = None
    if sample:
        rows = sample_rows(sample.encoded.rows, _DOTS)
        features = take_rows(sample.encoded.features, rows)
        if sole is not None:
            contributions = explainer.contributions.of_features(features, len(rows))[:, sole]
    least = _LEAST_REACH * max((np.abs(e.values[:, 1:]).max() for e in effects.values()), default=0)
    charts = []
    for index, effect in effects.items():
        dots = None
        if contributions is not None and index in schema.word_sources:
            dots = by_column(schema, contributions.copy())[:, index]
        elif contributions is not None and effect.column.kind != "words":
            dots = contributions[:, index]
        charts.append(_effect_chart(explainer.model, effect, features[index], dots, least))
    return charts


def _effect_chart(
    model: Ensemble, effect: Effect, cells: Array, dots: Floats | None, least: float
) -> Chart:
    outputs = _strongest_outputs(effect)
    shown = effect.of(outputs)
    labels = [model.schema.labels[output] for output in outputs] if len(outputs) > 1 else []
    if not is_quantity(effect.column):
        unit = f"effect on {score_name(model, sole_output(model))}"
        axes, marks, note = _bars(shown, cells, dots, unit)
        axes.update_datalim([(-least, 0), (least, 0)], updatey=False)
    else:
        axes, marks, note = _curve(shown, cells, dots, training_dates(model.schema, effect.column))
        axes.update_datalim([(0, -least), (0, least)], updatex=False)
        if effect.column.n_missing:
            whose = [f" for {clipped(label, 30)}" for label in labels] or [""]
            pairs = zip(shown.values[:, 0], whose, strict=True)
            note += f" If it is missing: {', '.join(signed(x) + label for x, label in pairs)}."
    axes.autoscale_view()
    if labels:
        canvas.legend(axes, marks, labels)
    if len(effect.values) > len(outputs):
        note += f" The {len(outputs)} classes that the column moves most."
    return canvas.chart(effect.column.name, axes, note)


def _strongest_outputs(effect: Effect) -> Ints:
    """The few outputs that the column moves most."""
    return np.sort(np.argsort(-np.ptp(effect.values, axis=1), kind="stable")[:CLASSES])


def _ranked_codes(column: Column, values: Floats) -> Ints:
    """The codes worth showing, from the highest effect down, or the widest for several classes.

    Weekdays and months stay in their order.
    """
    codes = np.arange(0 if column.n_missing else 1, len(column.texts))
    if is_calendar(column):
        return np.roll(codes, -1) if column.n_missing else codes
    rank = values[0] if len(values) == 1 else np.ptp(values, axis=0)
    return codes[np.argsort(-rank[codes - UNSEEN], kind="stable")]


def _noun(column: Column) -> str:
    return "word" if column.kind == "words" else "level"


def _bars(
    effect: Effect, cells: Array, dots: Floats | None, unit: str
) -> tuple[Axes, list[Any], str]:
    codes = _ranked_codes(effect.column, effect.values)
    series = len(effect.values)
    note = ""
    if len(codes) > _LEVELS:
        which = "highest and lowest" if series == 1 else "strongest"
        note = f"The {which} {_LEVELS} of {len(codes):,} {_noun(effect.column)}s."
        half = _LEVELS // 2
        codes = np.r_[codes[:half], codes[-half:]] if series == 1 else codes[:_LEVELS]
    if effect.column.kind == "words":
        note += " A bar is the change from lacking the word to having it."
    names = [cell_text(effect.column, code) for code in codes]
    axes = canvas.bar_axes(names, unit, max(LINE_HEIGHT, 0.09 * series))
    height = 0.72 / series
    places = np.arange(len(codes)) - height * (series - 1) / 2
    colours = COLOURS if dots is None else (_PALE,)
    marks = [
        axes.barh(places + height * index, values[codes - UNSEEN], height, color=colours[index])
        for index, values in enumerate(effect.values)
    ]
    if dots is not None:
        rows, lines = np.nonzero(cells[:, None] == codes)
        _scatter(axes, dots[rows], lines)
    axes.use_sticky_edges = False
    axes.axvline(0, color=GREY, linewidth=0.8)
    return axes, marks, note


def _curve(
    effect: Effect, cells: Floats, dots: Floats | None, spanned: Floats
) -> tuple[Axes, list[Any], str]:
    axes = canvas.new_axes(number_axis.name_of(effect.column), "effect")
    present = np.abs(cells) < AXIS_LIMIT
    edges = effect.edges[np.abs(effect.edges) < AXIS_LIMIT]
    marked = np.r_[edges, cells[present], spanned]
    spaced, note = number_axis.set_up(axes, effect.column, marked, 0.04 if present.any() else 0.15)
    edges = edges[:: len(edges) // _STEPS + 1]
    x = np.unique(np.r_[spaced, edges, np.nextafter(edges, np.inf)])  # both sides of each step
    marks = [
        axes.plot(placed(effect.column, x), values, color=colour)
        for values, colour in zip(effect.at(x), COLOURS, strict=False)
    ]
    if dots is not None:
        _scatter(axes, placed(effect.column, cells[present]), dots[present])
    axes.axhline(0, color=GREY, linewidth=0.8)
    return axes, [line for (line,) in marks], note + _note_on_infinity(effect)


def _note_on_infinity(effect: Effect) -> str:
    """The effects of any intervals that no axis can hold."""
    note = ""
    if (effect.edges <= -AXIS_LIMIT).any():
        note += f" If it is -inf: {', '.join(map(signed, effect.values[:, 1]))}."
    if (effect.edges >= AXIS_LIMIT).any():
        note += f" If it is inf: {', '.join(map(signed, effect.values[:, -1]))}."
    return note


def _scatter(axes: Axes, x: Array, y: Array) -> None:
    axes.plot(x, y, "o", markersize=3.5, color="#39434e", alpha=0.45, markeredgewidth=0, zorder=1.9)


def level_table(model: Ensemble, effect: Effect) -> dict[str, Any] | None:
    """Every level's or word's effect, for a column whose chart cannot show them all."""
    if is_quantity(effect.column):
        return None
    outputs = _strongest_outputs(effect)
    values = effect.values[outputs]
    codes = _ranked_codes(effect.column, values)
    if len(codes) <= _LEVELS:
        return None
    heads = [clipped(model.schema.labels[x]) for x in outputs] if len(outputs) > 1 else ["effect"]
    rows = [
        [clipped(cell_text(effect.column, code)), *map(signed, values[:, code - UNSEEN])]
        for code in codes
    ]
    head = [_noun(effect.column), *heads]
    return {"name": clipped(effect.column.name), "head": head, "rows": rows}
