"""Trial runs on held-out rows, which settle the trees' style, the rate and the epoch count."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.boosting import Booster
from chefboost_like.model.tree import Tree
from chefboost_like.threads import parallel_map
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.defaults import MAX_EPOCHS, Plan
from chefboost_like.training.folds import Fold
from chefboost_like.training.workshop import Workshop

_FOLDER_BYTES = 23e6  # the epochs found are cut, and the rate raised, to stay near this size
_FEWEST_FOR_SIZE = 100  # but not below so many, which a table of many classes could ask for
_STRIDE = 16  # epochs that folds run between looks at their joint error


@dataclass(frozen=True)
class Trial:
    plan: Plan
    errors: Floats  # the mean held-out error after each epoch
    bytes: float  # that an epoch's trees would take in a rule folder

    @property
    def enough(self) -> int:
        """The fewest epochs that are practically as good as the best."""
        best = self.errors.min()
        return int(np.argmax(self.errors <= best + _slack(best, self.errors[0]))) + 1


def _slack(best: float, first: float) -> float:
    """A difference too small to matter: a thousandth of the error, or less if little is learnt."""
    return min(0.001 * best, 0.01 * (first - best))


def run_trial(
    shop: Workshop, plan: Plan, folds: Sequence[Fold], callback: Callback, *, may_stop: bool
) -> Trial:
    """The folds advance together, so that they stop together."""
    errors: list[float] = []
    epochs, best, size = plan.epochs or MAX_EPOCHS, 0, 0.0
    callback.stage("Trying on held-out rows", epochs)
    with ExitStack() as stack:
        boosters = [stack.enter_context(shop.booster(plan, f, alone=len(folds) > 1)) for f in folds]
        threads = min(shop.side_by_side, len(folds))
        while len(errors) < epochs:
            stride = min(_STRIDE if len(folds) > 1 else 1, epochs - len(errors))
            advanced = parallel_map(partial(_advance, stride), boosters, threads)
            totals, masses, sizes = np.sum(advanced, axis=0).T
            size += sizes.sum() / len(folds)
            for error in (totals / masses).tolist():
                errors.append(error)
                callback.tick()
                if error < errors[best] - _slack(errors[best], errors[0]) / 10:
                    best = len(errors) - 1
            if may_stop and len(errors) - best > 20 + best // 5:
                break
    return Trial(plan, np.array(errors), size / len(errors))


def _advance(epochs: int, booster: Booster) -> list[tuple[float, float, float]]:
    """For each epoch: the summed error, the summed weight, and the trees' bytes."""
    found = []
    for _ in range(epochs):
        trees: list[Tree] = []
        booster.epoch(grown=trees.append)
        found.append((*booster.sheet.error(), sum(map(booster.plan.bulk.bytes, trees))))
    return found


def settle(
    shop: Workshop, plan: Plan, folds: Sequence[Fold], callback: Callback
) -> tuple[Plan, Floats]:
    """The plan for all the rows, and the held-out errors of the trial that it follows.

    What a trial finds is a distance, the rate times the epochs. It is about the same at any rate.
    """
    rough = plan
    if plan.rate_is_free and not plan.epochs:  # twice the rate goes as far in half the time
        rough = replace(plan, rate=2 * plan.rate, epochs=MAX_EPOCHS // 2)
    # Detailed trees are noisy, and do better in twice as many steps of half the length.
    trial, finest = run_trial(shop, rough, folds, callback, may_stop=True), plan.rate / 2
    if plan.cautious and trial.enough < (rough.epochs or MAX_EPOCHS) / 2:
        rival = run_trial(
            shop, replace(rough, params=plan.cautious), folds, callback, may_stop=True
        )
        if _is_clearly_better(rival, trial):
            trial, finest = rival, plan.rate
    tried = int(trial.errors.argmin()) + 1 if plan.epochs else trial.enough
    distance = rough.rate * tried / (1 - folds[0].share)  # more rows take longer to overfit
    wanted = round(distance / (finest if plan.rate_is_free else plan.rate))
    fitting = int(_FOLDER_BYTES * (1 - folds[0].share) / trial.bytes)
    epochs = plan.epochs or min(wanted, MAX_EPOCHS, max(fitting, _FEWEST_FOR_SIZE))
    rate = min(float(f"{distance / epochs:.2g}"), rough.rate) if plan.rate_is_free else plan.rate
    return replace(trial.plan, rate=rate, epochs=epochs), trial.errors[:tried]


def _is_clearly_better(cautious: Trial, detailed: Trial) -> bool:
    """A trial's high rate harms detailed trees more, and most where the table has little noise."""
    best = detailed.errors.min()
    learnt = 1 - best / (detailed.errors[0] or 1.0)
    return bool(cautious.errors.min() < best * (1 - 0.05 * learnt**2))
