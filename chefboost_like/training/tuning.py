"""The tuned method's trials. They settle the style of tree, the rate and the epochs."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from chefboost_like.fit.base import MAX_EPOCHS, Plan
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.rows import Rows
from chefboost_like.training.validation import Trial, cross_validate

_PATIENCE = 20  # epochs with no gain before a trial stops
_PATIENCE_SHARE = 5  # and one more for each so many up to the best, as late gains come slowly
_NEGLIGIBLE = 0.001  # of the error
_NEGLIGIBLE_GAIN = 0.01  # of the fall in error, which is the smaller where little is learnt
_LEAST_PROGRESS = 0.1  # of a negligible difference; a smaller fall does not prolong a trial
_TRIAL_SPEED = 2  # so many times the rate goes as far in so many times fewer epochs
_DETAILED_SLOWNESS = 2  # detailed trees are noisy, and do better in more and shorter steps
_CAUTIOUS_MARGIN = 0.05  # what a trial's high rate costs detailed trees if there is no noise
MOST_RULES = 100_000  # about 25 MB of rule files; beyond it, fewer epochs take a higher rate
_FEWEST_EPOCHS = 100  # that the cap on rules leaves, even to a table of many classes


def tune(
    rows: Rows, plan: Plan, folds: Sequence[Fold], callback: Callback
) -> tuple[Plan, list[float]]:
    """The plan for all the rows, and the held-out errors of the trial that it follows.

    What a trial finds is a distance, the rate times the epochs. It is about the same at any rate.
    """
    quick = plan
    if plan.rate_is_free and not plan.epochs:
        rate = _TRIAL_SPEED * plan.learning_rate
        quick = replace(plan, learning_rate=rate, epochs=MAX_EPOCHS // _TRIAL_SPEED)
    trial = cross_validate(rows, quick, folds, callback, _EarlyStopping())
    rate = plan.learning_rate / _DETAILED_SLOWNESS if plan.rate_is_free else plan.learning_rate
    overfits_soon = _enough_epochs(trial) < (quick.epochs or MAX_EPOCHS) / 2
    if plan.cautious and overfits_soon:
        cautious = replace(quick, params=plan.cautious)
        rival = cross_validate(rows, cautious, folds, callback, _EarlyStopping())
        if _is_clearly_better(rival, trial):
            trial = rival
            rate = plan.learning_rate

    tried = int(np.argmin(trial.errors)) + 1 if plan.epochs else _enough_epochs(trial)
    learnt_from = 1 - folds[0].share
    distance = quick.learning_rate * tried / learnt_from  # more rows take longer to overfit
    rules_per_epoch = trial.rules[-1] / len(trial.rules)
    within_cap = max(int(MOST_RULES * learnt_from / rules_per_epoch), _FEWEST_EPOCHS)
    epochs = plan.epochs or min(round(distance / rate), MAX_EPOCHS, within_cap)
    if plan.rate_is_free:
        rate = min(float(f"{distance / epochs:.2g}"), quick.learning_rate)
    return replace(trial.plan, learning_rate=rate, epochs=epochs), trial.errors[:tried]


class _EarlyStopping:
    """Says when the error has not fallen for long."""

    def __init__(self) -> None:
        self._best = 0
        self._seen = 0

    def __call__(self, trial: Trial) -> bool:
        errors = trial.errors
        for epoch in range(self._seen, len(errors)):
            progress = _LEAST_PROGRESS * _tolerance(errors[self._best], errors[0])
            if errors[epoch] < errors[self._best] - progress:
                self._best = epoch
        self._seen = len(errors)
        return len(errors) - self._best > _PATIENCE + self._best // _PATIENCE_SHARE


def _enough_epochs(trial: Trial) -> int:
    """The fewest epochs that are practically as good as the best."""
    best = min(trial.errors)
    is_enough = np.array(trial.errors) <= best + _tolerance(best, trial.errors[0])
    return int(is_enough.argmax()) + 1


def _tolerance(best: float, first: float) -> float:
    """A difference in error that is too small to matter."""
    return min(_NEGLIGIBLE * best, _NEGLIGIBLE_GAIN * (first - best))


def _is_clearly_better(cautious: Trial, detailed: Trial) -> bool:
    best = min(detailed.errors)
    learnt = 1 - best / (detailed.errors[0] or 1.0)
    return min(cautious.errors) < best * (1 - _CAUTIOUS_MARGIN * learnt**2)
