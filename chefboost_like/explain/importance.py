"""How much each column matters."""

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.explain.sample import picked, taken
from chefboost_like.fit.losses import ErrorRate, Loss, make_loss
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF
from chefboost_like.table.dataset import Dataset

_SHUFFLED_ROWS = 5000  # a larger table is sampled, and a smaller one is repeated


def gain_shares(model: Ensemble) -> Floats:
    """Each column's share of the gain of all splits. All are 0 if no tree splits."""
    nodes = model.walker.nodes
    says = np.repeat(model.weights, np.diff(model.walker.bounds)) if model.weights else 1.0
    splits = nodes["test"] != LEAF
    gains = np.zeros(len(model.schema.columns))
    np.add.at(gains, nodes["column"][splits], (says * nodes["gain"].clip(0))[splits])
    return gains / (gains.sum() or 1.0)


def loss_of(model: Ensemble) -> Loss:
    if model.link == "shares":
        return ErrorRate(model.outputs)
    return make_loss(model.history.loss, len(model.schema.labels), model.history.quantile)


def shuffle_costs(model: Ensemble, data: Dataset, threads: int | None = None) -> Floats:
    """How far the error rises when each column's cells are shuffled among the rows."""
    rows = np.tile(picked(len(data), _SHUFFLED_ROWS), max(1, _SHUFFLED_ROWS // len(data)))
    features, target, loss = taken(data.features, rows), data.target[rows], loss_of(model)
    weight = None if data.weight is None else data.weight[rows]
    order = np.random.default_rng(0).permutation(len(rows))

    def error(shuffled: int | None) -> float:
        cells = [each[order] if at == shuffled else each for at, each in enumerate(features)]
        scores = model.scores(cells, len(rows), threads)
        return loss.report(float(np.average(loss.errors(target, scores), weights=weight)))

    costs, usual = np.zeros(len(features)), error(None)
    for index in model.walker.columns:
        costs[index] = error(index) - usual
    return costs
