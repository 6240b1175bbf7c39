"""How well the model fits a table: predicted against actual, or confusion and calibration."""

from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.explain.sample import picked
from chefboost_like.metrics import measure
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.report.canvas import BLUE, GREY, Chart, canvas, chart
from chefboost_like.report.html import plain
from chefboost_like.table.dataset import Dataset

_DOTS = 1500
_CLASSES = 20  # in the confusion table
_BINS = 10
_MEASURES = {
    "mae": "MAE",
    "rmse": "RMSE",
    "r2": "R²",
    "accuracy": "Accuracy",
    "log_loss": "Log loss",
    "auc": "AUC",
}


class Fit(NamedTuple):
    facts: dict[str, str]
    chart: Chart
    confusion: dict[Any, list[int]]  # for each actual class, the rows predicted as each class
    hidden_classes: int = 0


def fit_of(model: Ensemble, data: Dataset) -> Fit:
    scores = model.scores(data.features, len(data))
    found, predicted = measure(model, data, scores), respond(model.link, scores)
    facts = {"Rows": f"{len(data):,}"}
    facts |= {name: plain(found[k]) for k, name in _MEASURES.items() if found.get(k) is not None}
    if not (labels := model.schema.labels):
        return Fit(facts, _against_actual(model, data.target, predicted[0]), {})
    counts = np.array(found["confusion"])
    shown = np.sort(np.argsort(-counts.sum(axis=1), kind="stable")[:_CLASSES])
    confusion = {labels[at]: counts[at, shown].tolist() for at in shown}
    if len(labels) == 2:
        drawn = _calibration(f"{labels[1]}", predicted[1], data.target == 1, data.weight)
    else:
        right = predicted.argmax(axis=0) == data.target
        drawn = _calibration("the predicted class", predicted.max(axis=0), right, data.weight)
    return Fit(facts, drawn, confusion, len(labels) - len(shown))


def _against_actual(model: Ensemble, actual: Floats, predicted: Floats) -> Chart:
    name, rows = model.schema.target.name, picked(len(actual), _DOTS)
    axes = canvas(f"actual {name}", "predicted", 3.6)
    size, alpha = (6, 0.8) if len(rows) < 100 else (3, 0.4)
    axes.plot(actual[rows], predicted[rows], "o", color=BLUE, ms=size, alpha=alpha, mew=0)
    ends = np.quantile([actual[rows], predicted[rows]], [0, 1])  # so that both axes span the same
    axes.plot(ends, ends, color=GREY, linewidth=1, zorder=1)
    some = f" A sample of {len(rows):,} rows." if len(rows) < len(actual) else ""
    return chart("Predicted against actual", axes, f"A dot on the line is exactly right.{some}")


def _calibration(what: str, chances: Floats, happened: Flags, weight: Floats | None) -> Chart:
    edges = np.quantile(chances, np.arange(1, _BINS) / _BINS)
    bins = np.unique(edges.searchsorted(chances), return_inverse=True)[1]
    weight = np.ones(len(bins)) if weight is None else weight
    said = np.bincount(bins, weight * chances) / np.bincount(bins, weight)
    seen = np.bincount(bins, weight * happened) / np.bincount(bins, weight)
    axes = canvas(f"probability of {what}", "share of rows where it was true", 3.6)
    axes.plot([0, 1], [0, 1], color=GREY, linewidth=1)
    axes.plot(said, seen, "o-", color=BLUE)
    note = "Rows are grouped by probability. On the line, a probability means what it says."
    return chart("Calibration", axes, note)
