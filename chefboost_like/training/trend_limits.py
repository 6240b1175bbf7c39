"""What the clock's table must know of the rows, and of a saved model, to continue a trend."""

import math
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.losses import Loss
from chefboost_like.fit.tables.axes import KnotAxis
from chefboost_like.fit.tables.building import ShortTable
from chefboost_like.fit.tables.fitting import Tables
from chefboost_like.fit.thresholds import last_stretch
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.lookup import table_values
from chefboost_like.table.dataset import Dataset


def ready_for_trend(tables: Tables, sample: Dataset, loss: Loss, saved: Ensemble | None) -> Tables:
    """`sample` is of the rows that the tables were fitted on, and `saved` a model they continue."""
    table = tables.of_clock
    assert table
    assert isinstance(table.axis, KnotAxis)
    ready = table
    if loss.link == "identity" and not sample.schema.labels and sample.target.min() >= 0:
        ready = replace(ready, most_fall=_lowest_at_the_end(table, sample))
    if saved:
        ready = replace(ready, saved_curves=_saved_curves(saved, table.axis))
    return replace(tables, tables=[ready if each is table else each for each in tables.tables])


def _lowest_at_the_end(table: ShortTable, sample: Dataset) -> float:
    """The lowest target among the last rows, if each were moved along the table to its end."""
    times = sample.features[table.axis.column]
    last = np.flatnonzero(times >= min(last_stretch(times), np.fmax.reduce(times)))
    if not len(last):
        return math.inf
    effects = table_values(table.tree(0, 1.0, 0.0), sample.features, last)
    return float(np.min(sample.target[last] - effects) + effects[times[last].argmax()])


def _saved_curves(saved: Ensemble, axis: KnotAxis) -> Floats:
    """Its tables of the clock at each knot, since a new table only takes over where those end.

    One whose trend still runs at the last knot is left out, or that would be counted twice.
    """
    curves = np.zeros((saved.outputs, len(axis.knots)))
    features = [axis.knots] * (axis.column + 1)
    for tree in saved.trees:
        is_of_clock = tree.is_table and tree.columns == [axis.column]
        if is_of_clock and tree.nodes["threshold"].max() <= axis.knots[-1]:
            curves[tree.output] += table_values(tree, features, len(axis.knots))
    return curves
