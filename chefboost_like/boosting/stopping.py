"""Trial runs on held-out rows, which say how well a model does and when to stop."""

from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.boosting.loop import Gauge
from chefboost_like.boosting.plan import P
from chefboost_like.boosting.watcher import Watcher
from chefboost_like.boosting.workshop import Workshop
from chefboost_like.table.dataset import Dataset


def deal_folds(data: Dataset, folds: int, seed: int) -> list[Flags]:
    """For each fold, the rows that learn. Every fold holds out its share of each class."""
    order = np.random.default_rng(seed).permutation(len(data.target))
    if data.schema.labels:
        order = order[np.argsort(data.target[order].astype(np.int16), kind="stable")]
    fold_of = np.empty(len(order), np.int32)
    fold_of[order] = np.arange(len(order)) % folds
    return [fold_of != fold for fold in range(folds)]


def trial(
    shop: Workshop, folds: Sequence[Flags], epochs: int, watcher: Watcher, *, may_stop: bool
) -> Floats:
    """The mean held-out error after each epoch, with the folds run side by side."""
    errors: list[float] = []
    with ExitStack() as stack:
        boosters = [stack.enter_context(shop.booster(f, n)) for n, f in enumerate(folds)]
        gauges = [
            Gauge(shop.data, shop.plan, booster, np.flatnonzero(~learns))
            for booster, learns in zip(boosters, folds, strict=True)
        ]
        mass, best = sum(gauge.mass for gauge in gauges), 0
        for epoch in range(epochs):
            for booster in boosters:
                booster.epoch(shop.plan.rate)
            errors.append(sum(gauge.read() * gauge.mass for gauge in gauges) / mass)
            watcher.tick()
            if errors[epoch] < errors[best] - _slack(errors[best], errors[0]) / 10:
                best = epoch
            if may_stop and epoch - best > 30 + best // 4:
                break
    return np.array(errors)


def enough_epochs(errors: Floats) -> int:
    """The fewest epochs that are practically as good as the best."""
    return int(np.argmax(errors <= errors.min() + _slack(errors.min(), errors[0]))) + 1


def _slack(best: float, first: float) -> float:
    """A difference too small to matter: a thousandth of the error, or less if little is learnt."""
    return min(P["tol"] * best, 0.01 * (first - best))
