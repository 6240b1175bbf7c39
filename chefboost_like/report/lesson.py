"""Boosting step by step: each row's residual after each epoch."""

from typing import NamedTuple

import numpy as np
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator

from chefboost_like.arrays import Floats, Ints
from chefboost_like.explain.sample import sample_rows
from chefboost_like.explain.words import cell_text, factor, plain, to_scale, word_lists
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import respond
from chefboost_like.model.tree import Tree
from chefboost_like.report.canvas import BLUE, GREY, Chart, chart, legend, new_axes
from chefboost_like.table.dataset import Dataset

_CHARTS = 10  # each adds to the page's size, and late epochs look alike
_ROWS = 150  # more bars than these would merge
# A table of this size is small enough to follow by hand.
_LISTED_ROWS = 30
_LISTED_COLUMNS = 6

type _Columns = list[tuple[str, list[str]]]  # no dict, since a user's column may have any heading


class EpochView(NamedTuple):
    epoch: int
    tree: int  # the epoch's first
    chart: Chart
    columns: _Columns  # of the table beside it, if there is one


def epoch_views(model: Ensemble, data: Dataset) -> list[EpochView]:
    shown = data.take(sample_rows(len(data), _ROWS))
    epochs = _epochs(model.epochs)
    added = model.walker.values(shown.features, len(shown)).reshape(model.epochs, model.outputs, -1)
    scores = added.cumsum(axis=0)[epochs - 1]
    predicted = np.array([_predicted(model, each, shown.target) for each in scores])
    residuals = (1.0 if model.schema.labels else shown.target) - predicted
    views = []
    for index, epoch in enumerate(epochs.tolist()):
        first = (epoch - 1) * model.outputs
        columns = []
        if len(data) <= _LISTED_ROWS:
            columns = _cells(model, shown)
            columns += _added(model, model.trees[first], shown.target, added[epoch - 1])
            columns += _results(model, shown.target, predicted[index], residuals[index])
        drawn = _residual_chart(model, residuals, epochs, index, len(shown) < len(data))
        views.append(EpochView(epoch, first, drawn, columns))
    return views


def _epochs(count: int) -> Ints:
    """All epochs, or a few that thin out as the changes do."""
    if count <= _CHARTS:
        return np.arange(1, count + 1)
    return np.unique(np.geomspace(1, count, _CHARTS).round().astype(int))


def _predicted(model: Ensemble, scores: Floats, target: Floats) -> Floats:
    """The amount, or the probability of each row's own class."""
    found = respond(model.link, scores)
    return found[target.astype(int), np.arange(len(target))] if model.schema.labels else found[0]


def _cells(model: Ensemble, data: Dataset) -> _Columns:
    columns = [("row", [str(row + 1) for row in range(len(data))])]
    for index in model.used_features[:_LISTED_COLUMNS]:
        feature = model.schema.features[index]
        cells = data.features[index]
        if feature.kind == "words":
            columns.append((feature.name, word_lists(feature, cells)))
        else:
            columns.append((feature.name, [cell_text(feature, cell) for cell in cells]))
    labels = model.schema.labels
    actual = [str(labels[int(y)]) if labels else f"{y:.15g}" for y in data.target]
    return [*columns, (model.schema.target.name, actual)]


def _added(model: Ensemble, tree: Tree, target: Floats, added: Floats) -> _Columns:
    if len(added) > 1:  # the epoch has a tree for each class
        return []
    kind = "table" if tree.is_table else "tree"
    if model.link == "exp":
        return [(f"{kind}'s factor", [factor(x) for x in added[0]])]
    scale = _scale(model, target)
    return [(f"{kind} adds", [to_scale(x, scale, "+") for x in added[0]])]


def _results(model: Ensemble, target: Floats, predicted: Floats, residuals: Floats) -> _Columns:
    name = "its probability" if model.schema.labels else "predicted"
    scale = _scale(model, target)
    return [
        (name, [to_scale(x, scale) for x in predicted]),
        ("residual", [to_scale(x, scale, "+") for x in residuals]),
    ]


def _scale(model: Ensemble, target: Floats) -> float:
    return 1.0 if model.schema.labels else float(np.ptp(target) / 10 or abs(target[0]))


def _residual_chart(
    model: Ensemble, residuals: Floats, epochs: Ints, index: int, sampled: bool
) -> Chart:
    rows = np.arange(1, residuals.shape[1] + 1)
    axes = new_axes("sampled row" if sampled else "row", "residual", 3.3)
    marks = {}
    for step, colour, width in ((index - 1, "#d3d9e0", 0.8), (index, BLUE, 0.45)):
        if step >= 0:
            thickness = width * 270 / max(len(rows), 10)
            axes.vlines(rows, 0, residuals[step], colour, linewidth=thickness)
            marks[f"epoch {epochs[step]}"] = Patch(color=colour)
    reach = 1.05 * np.abs(residuals).max() or 1.0  # one scale for all steps, so that they compare
    axes.set(ylim=(0 if model.schema.labels else -reach, reach), xlim=(0.3, len(rows) + 0.7))
    axes.xaxis.set_major_locator(MaxNLocator(14 if len(rows) < 15 else 8, integer=True))
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.grid(False, axis="x")
    legend(axes, marks.values(), marks)
    note = f"Their mean size is {plain(np.abs(residuals[index]).mean())}."
    return chart(f"Residuals after epoch {epochs[index]:,}", axes, note)
