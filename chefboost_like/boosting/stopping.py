"""Trial runs on held-out rows, which settle the trees' style, the rate and the epoch count."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.boosting.folds import Fold
from chefboost_like.boosting.plan import MAX_EPOCHS, Plan
from chefboost_like.boosting.watcher import Watcher
from chefboost_like.boosting.workshop import Workshop

_OVERFITS_SOON = 500  # detailed trees that peak within so many epochs meet the cautious ones


@dataclass(frozen=True)
class Trial:
    plan: Plan
    errors: Floats  # the mean held-out error after each epoch

    @property
    def enough(self) -> int:
        """The fewest epochs that are practically as good as the best."""
        best = self.errors.min()
        return int(np.argmax(self.errors <= best + _slack(best, self.errors[0]))) + 1


def _slack(best: float, first: float) -> float:
    """A difference too small to matter: a thousandth of the error, or less if little is learnt."""
    return min(0.001 * best, 0.01 * (first - best))


def run_trial(
    shop: Workshop, plan: Plan, folds: Sequence[Fold], watcher: Watcher, *, may_stop: bool
) -> Trial:
    """The folds run side by side, so that they stop together."""
    errors: list[float] = []
    epochs, best = plan.epochs or MAX_EPOCHS, 0
    watcher.stage("Trying on held-out rows", epochs)
    with ExitStack() as stack:
        boosters = [stack.enter_context(shop.booster(plan, fold)) for fold in folds]
        for epoch in range(epochs):
            total = mass = 0.0
            for booster in boosters:
                booster.epoch()
                fold_total, fold_mass = booster.sheet.error()
                total, mass = total + fold_total, mass + fold_mass
            errors.append(total / mass)
            watcher.tick()
            if errors[epoch] < errors[best] - _slack(errors[best], errors[0]) / 10:
                best = epoch
            if may_stop and epoch - best > 25 + best // 5:
                break
    return Trial(plan, np.array(errors))


def settle(
    shop: Workshop, plan: Plan, folds: Sequence[Fold], watcher: Watcher
) -> tuple[Plan, Floats]:
    """The plan for all the rows, and the held-out errors of the trial that it follows."""
    trial = run_trial(shop, plan, folds, watcher, may_stop=True)
    if plan.cautious and trial.enough < min(_OVERFITS_SOON, 0.9 * (plan.epochs or MAX_EPOCHS)):
        rival = run_trial(shop, replace(plan, limits=plan.cautious), folds, watcher, may_stop=True)
        trial = min(trial, rival, key=lambda tried: tried.errors.min())
    tried = int(trial.errors.argmin()) + 1 if plan.epochs else trial.enough
    wanted = round(tried / (1 - folds[0].share))  # more rows bear more epochs before overfitting
    # Detailed trees are noisy, and do better in twice as many steps of half the length.
    finer = plan.rate_is_free and trial.plan is plan and tried > 1
    epochs = plan.epochs or min(wanted * (2 if finer else 1), MAX_EPOCHS)
    rate = float(f"{plan.rate * wanted / epochs:.2g}") if wanted < epochs else plan.rate
    return replace(trial.plan, rate=rate, epochs=epochs), trial.errors[:tried]
