"""Charts of the whole model: its error per epoch, each column's importance, and its fit."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from chefboost_like.arrays import Flags, Floats
from chefboost_like.explain.sample import sample_rows
from chefboost_like.explain.table_text import epochs_of_tables
from chefboost_like.explain.words import plain
from chefboost_like.metrics import loss_of, measure
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.report import canvas
from chefboost_like.report.canvas import BLUE, GREY, LINE_HEIGHT, ORANGE, Chart, chart
from chefboost_like.table.dataset import Dataset

# A chart of this width shows no more than these.
_BARS = 20
_DOTS = 1500
_CLASSES = 20  # in the confusion table
_BINS = 10  # in the calibration curve
_MEASURES = frozendict(
    mae="MAE", rmse="RMSE", r2="R²", accuracy="Accuracy", log_loss="Log loss", auc="AUC"
)


def error_charts(model: Ensemble) -> list[Chart]:
    past = model.history
    if not past.training or model.is_one_tree:
        return []
    step = "tree" if model.weights else "epoch"
    title = f"Error per {step}"
    first = 1 + max(0, model.epochs - len(past.training))
    curves = partial(_curves, step=step, unit=past.measure, first=first)
    training = {"training": past.training}
    held_out = {"held-out": past.held_out}
    if not past.held_out:
        note = "No rows were held out, so this says nothing about new rows."
        return [chart(title, curves(training), f"{note} Train with --cv 5 to see.")]
    note = f"The held-out error was measured on {past.held_out_on}."
    if past.constant is not None:
        note += f" That of the best constant is {plain(past.constant)}."
    if past.latest is not None:
        note += f" The forecast error, {plain(past.latest)}, is that of a model that saw only"
        note += f" earlier rows. It was measured on {past.latest_on}."
    if len(past.held_out) == len(past.training):
        axes = curves(training | held_out)
        return [chart(title, axes, note + _mark_first_tree(model, axes, first))]
    # On one axis, a trial with larger steps would seem to do better on new rows than on its own.
    final = curves(training)
    final.axhline(past.held_out[-1], color=ORANGE, linestyle="--", linewidth=1)
    why = " The trial set the final run's length or learning rate, so their epochs do not match."
    return [
        chart(title, final, "The dashed line is the held-out error that the trial run ended on."),
        chart("Held-out error in the trial run", curves(held_out), note + why),
    ]


def _mark_first_tree(model: Ensemble, axes: Axes, first: int) -> str:
    tables = epochs_of_tables(model)
    if not first <= tables < model.epochs:
        return ""
    axes.axvline(tables + 0.5, color=GREY, linestyle=":")
    return " The tables end at the dotted line, and the trees begin."


def _curves(errors: Mapping[str, Sequence[float]], step: str, unit: str, first: int) -> Axes:
    axes = canvas.new_axes(step, unit)
    for name, values in errors.items():
        style = "o-" if len(values) < 30 else "-"
        colour = BLUE if name == "training" else ORANGE
        axes.plot(first + np.arange(len(values)), values, style, color=colour, ms=4)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    canvas.legend(axes, axes.lines, errors)
    return axes


def importance_charts(model: Ensemble, importance: pd.DataFrame) -> list[Chart]:
    units = {
        "gain": "share of gain",
        "contribution": "mean |SHAP contribution|",
        "permutation": f"rise in {loss_of(model).measure}",
    }
    gainers = "tables and splits" if any(tree.is_table for tree in model.trees) else "splits"
    notes = {
        "gain": f"What the column's {gainers} gained in training.",
        "contribution": "How far the column moves a row's score, on average.",
        "permutation": "How much worse the model does when the column is shuffled.",
    }
    rest = f" The top {_BARS} of {len(importance):,} columns." if len(importance) > _BARS else ""
    charts = []
    for kind, values in importance.items():
        top = values.nlargest(_BARS)
        axes = canvas.bar_axes(top.index, units[kind], max(LINE_HEIGHT, 2.3 / max(len(top), 5)))
        axes.barh(range(len(top)), top, 0.65, color=BLUE)
        if kind == "gain":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        charts.append(chart(f"Importance by {kind}", axes, notes[kind] + rest))
    return charts


def fit_of(model: Ensemble, data: Dataset) -> dict[str, Any]:
    """The measures on a table, a chart of them and, for classes, a confusion table."""
    scores = model.scores(data.features, len(data))
    found = measure(model, data, scores)
    predicted = respond(model.link, scores)
    facts = {"Rows": f"{len(data):,}"}
    facts |= {name: plain(found[k]) for k, name in _MEASURES.items() if found.get(k) is not None}
    labels = model.schema.labels
    if not labels:
        drawn = _against_actual(model.schema.target.name, data.target, predicted[0])
        return {"facts": facts, "chart": drawn, "confusion": {}}
    if len(labels) == 2:
        drawn = _calibration(f"{labels[1]}", predicted[1], data.target == 1, data.weight)
    else:
        right = predicted.argmax(axis=0) == data.target
        drawn = _calibration("the predicted class", predicted.max(axis=0), right, data.weight)
    counts = np.array(found["confusion"])
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_CLASSES])
    confusion = {labels[actual]: counts[actual, shown].tolist() for actual in shown}
    hidden = len(labels) - len(shown)
    return {"facts": facts, "chart": drawn, "confusion": confusion, "hidden_classes": hidden}


def _against_actual(name: str, actual: Floats, predicted: Floats) -> Chart:
    rows = sample_rows(len(actual), _DOTS)
    axes = canvas.new_axes(f"actual {name}", "predicted", 3.6)
    size, alpha = (6, 0.8) if len(rows) < 100 else (3, 0.4)
    axes.plot(actual[rows], predicted[rows], "o", color=BLUE, ms=size, alpha=alpha, mew=0)
    ends = np.quantile([actual[rows], predicted[rows]], [0, 1])  # so that both axes span the same
    axes.plot(ends, ends, color=GREY, linewidth=1, zorder=1)
    some = f" A sample of {len(rows):,} rows." if len(rows) < len(actual) else ""
    return chart("Predicted against actual", axes, f"A dot on the line is exactly right.{some}")


def _calibration(what: str, predicted: Floats, happened: Flags, weight: Floats | None) -> Chart:
    edges = np.quantile(predicted, np.arange(1, _BINS) / _BINS)
    bins = np.unique(edges.searchsorted(predicted), return_inverse=True)[1]
    weight = np.ones(len(bins)) if weight is None else weight
    said = np.bincount(bins, weight * predicted) / np.bincount(bins, weight)
    seen = np.bincount(bins, weight * happened) / np.bincount(bins, weight)
    axes = canvas.new_axes(f"probability of {what}", "share of rows where it was true", 3.6)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.plot(said, seen, "o-", color=BLUE)
    note = "Rows are grouped by probability. On the line, a probability means what it says."
    return chart("Calibration", axes, note)
