"""Boosting step by step: each row's residual after each epoch."""

from typing import NamedTuple

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from chefboost_like.arrays import Array, Floats, Ints
from chefboost_like.explain.sample import picked, taken
from chefboost_like.explain.words import cell_text, to_scale
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.report.canvas import BLUE, GREY, Chart, canvas, chart, legend
from chefboost_like.report.html import plain
from chefboost_like.table.dataset import Dataset

_STEPS = 10
_ROWS = 150
_LISTED_ROWS, _LISTED_COLUMNS = 30, 6  # of a table small enough to follow by hand


class Step(NamedTuple):
    epoch: int
    tree: int  # the epoch's first
    chart: Chart
    head: list[str]
    rows: list[list[str]]


def steps_of(model: Ensemble, data: Dataset) -> list[Step]:
    rows, epochs = picked(len(data), _ROWS), _epochs(model.epochs)
    features, target = taken(data.features, rows), data.target[rows]
    leaves = model.walker.leaves(features, np.arange(len(rows)))
    added = model.walker.nodes["value"][leaves].reshape(model.epochs, model.outputs, -1)
    scores = added.cumsum(axis=0)[epochs - 1]
    predicted = np.array([_predicted(model, each, target) for each in scores])
    residuals = (1.0 if model.schema.labels else target) - predicted
    cells = _cells(model, features, target) if len(data) <= _LISTED_ROWS else {}
    steps = []
    for at, epoch in enumerate(epochs.tolist()):
        table = cells and cells | _sums(
            model, target, added[epoch - 1], predicted[at], residuals[at]
        )
        drawn = _residual_chart(model, residuals, epochs, at, len(rows) < len(data))
        lines = [list(line) for line in zip(*table.values(), strict=True)]
        steps.append(Step(epoch, (epoch - 1) * model.outputs, drawn, [k for _, k in table], lines))
    return steps


def _epochs(count: int) -> Ints:
    """All epochs, or a few that thin out as the changes do."""
    if count <= _STEPS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _STEPS).round().astype(int))


def _predicted(model: Ensemble, scores: Floats, target: Floats) -> Floats:
    """The amount, or the probability of each row's own class."""
    found = respond(model.link, scores)
    return found[target.astype(int), np.arange(len(target))] if model.schema.labels else found[0]


# A table's key is a heading with its place, since a user's column may have any name.
_Table = dict[tuple[int, str], list[str]]


def _cells(model: Ensemble, features: list[Array], target: Floats) -> _Table:
    schema = model.schema
    table = {(-1, "row"): [str(row + 1) for row in range(len(target))]}
    for at in model.walker.columns[:_LISTED_COLUMNS].tolist():
        column = schema.columns[at]
        table[at, column.name] = [cell_text(column, cell) for cell in features[at]]
    actual = [str(schema.labels[int(y)]) if schema.labels else f"{y:.15g}" for y in target]
    return table | {(-2, schema.target.name): actual}


def _sums(
    model: Ensemble, target: Floats, added: Floats, predicted: Floats, residuals: Floats
) -> _Table:
    labels = model.schema.labels
    scale = 1.0 if labels else np.ptp(target) / 10 or abs(target[0])
    unit = scale if model.link == "identity" else 1.0
    table = (
        {(-3, "tree adds"): [to_scale(x, unit, "+") for x in added[0]]} if len(added) == 1 else {}
    )
    table[-3, "its probability" if labels else "predicted"] = [
        to_scale(x, scale) for x in predicted
    ]
    return table | {(-3, "residual"): [to_scale(x, scale, "+") for x in residuals]}


def _residual_chart(
    model: Ensemble, residuals: Floats, epochs: Ints, at: int, sampled: bool
) -> Chart:
    rows = np.arange(1, residuals.shape[1] + 1)
    axes = canvas("sampled row" if sampled else "row", "residual", 3.3)
    marks, names = [], []
    for step, colour, width in ((at - 1, "#d3d9e0", 0.8), (at, BLUE, 0.45)):
        if step >= 0:
            thickness = width * 270 / max(len(rows), 10)
            axes.vlines(rows, 0, residuals[step], colour, linewidth=thickness)
            marks.append(Patch(color=colour))
            names.append(f"epoch {epochs[step]}")
    reach = 1.05 * np.abs(residuals).max() or 1.0  # one scale for all steps, so that they compare
    axes.set(ylim=(0 if model.schema.labels else -reach, reach), xlim=(0.3, len(rows) + 0.7))
    axes.xaxis.set_major_locator(MaxNLocator(14 if len(rows) < 15 else 8, integer=True))
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.grid(False, axis="x")
    legend(axes, marks, names)
    note = f"Their mean size is {plain(np.abs(residuals[at]).mean())}."
    return chart(f"Residuals after epoch {epochs[at]:,}", axes, note)
