"""Trials on held-out rows. They measure the error, and settle the style, rate and epochs."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

import numpy as np

from chefboost_like.fit.base import MAX_EPOCHS, Fitter, Plan
from chefboost_like.threads import parallel_map
from chefboost_like.training.callbacks import Callback
from chefboost_like.training.folds import Fold
from chefboost_like.training.loop import run_epochs
from chefboost_like.training.rows import Rows

_STRIDE = 16  # epochs that several folds run between looks at their joint error
_PATIENCE = 20  # epochs with no gain before a trial stops
_PATIENCE_SHARE = 5  # and one more for each so many up to the best, as late gains come slowly
_NEGLIGIBLE = 0.001  # of the error
_NEGLIGIBLE_GAIN = 0.01  # of the fall in error, which is the smaller where little is learnt
_LEAST_PROGRESS = 0.1  # of a negligible difference; a smaller fall does not prolong a trial
_TRIAL_SPEED = 2  # so many times the rate goes as far in so many times fewer epochs
_DETAILED_SLOWNESS = 2  # detailed trees are noisy, and do better in more and shorter steps
_CAUTIOUS_MARGIN = 0.05  # what a trial's high rate costs detailed trees if there is no noise
_MOST_RULES = 100_000  # about 25 MB of rule files; beyond it, fewer epochs take a higher rate
_LEVELS_PER_RULE = 12  # so many listed levels take the room of one rule
_FEWEST_EPOCHS = 100  # that the cap on rules leaves, even to a table of many classes


@dataclass(frozen=True)
class Trial:
    plan: Plan
    errors: list[float]  # the mean held-out error after each epoch
    rules_per_epoch: float

    @property
    def enough_epochs(self) -> int:
        """The fewest epochs that are practically as good as the best."""
        best = min(self.errors)
        is_enough = np.array(self.errors) <= best + _tolerance(best, self.errors[0])
        return int(is_enough.argmax()) + 1


def cross_validate(
    rows: Rows, plan: Plan, folds: Sequence[Fold], callback: Callback, *, stops_early: bool = False
) -> Trial:
    """Train without each fold, and measure on it. The folds advance and stop together."""
    is_single = len(folds) == 1
    errors: list[float] = []
    best = 0
    rules = 0.0
    with ExitStack() as stack:
        fitters = [
            stack.enter_context(rows.fitter(plan, fold, callback, threaded=is_single))
            for fold in folds
        ]
        epochs = max(fitter.epochs for fitter in fitters)
        runs = [_measured_epochs(fitter, epochs) for fitter in fitters]
        advance = partial(_next_epochs, 1 if is_single else _STRIDE)
        callback.on_stage("Trying on held-out rows", epochs)
        while len(errors) < epochs:
            measured = parallel_map(advance, runs, min(rows.threads, len(folds)))
            for total, weight, size in np.sum(measured, axis=0).tolist():
                errors.append(total / weight)
                rules += size / len(folds)
                callback.on_step()
                progress = _LEAST_PROGRESS * _tolerance(errors[best], errors[0])
                if errors[-1] < errors[best] - progress:
                    best = len(errors) - 1
            if stops_early and len(errors) - best > _PATIENCE + best // _PATIENCE_SHARE:
                break
    return Trial(plan, errors, rules / len(errors))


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
    trial = cross_validate(rows, quick, folds, callback, stops_early=True)
    rate = plan.learning_rate / _DETAILED_SLOWNESS if plan.rate_is_free else plan.learning_rate
    overfits_soon = trial.enough_epochs < (quick.epochs or MAX_EPOCHS) / 2
    if plan.cautious and overfits_soon:
        cautious = replace(quick, params=plan.cautious)
        rival = cross_validate(rows, cautious, folds, callback, stops_early=True)
        if _is_clearly_better(rival, trial):
            trial = rival
            rate = plan.learning_rate

    tried = int(np.argmin(trial.errors)) + 1 if plan.epochs else trial.enough_epochs
    learnt_from = 1 - folds[0].share
    distance = quick.learning_rate * tried / learnt_from  # more rows take longer to overfit
    within_cap = max(int(_MOST_RULES * learnt_from / trial.rules_per_epoch), _FEWEST_EPOCHS)
    epochs = plan.epochs or min(round(distance / rate), MAX_EPOCHS, within_cap)
    if plan.rate_is_free:
        rate = min(float(f"{distance / epochs:.2g}"), quick.learning_rate)
    return replace(trial.plan, learning_rate=rate, epochs=epochs), trial.errors[:tried]


type _Measures = tuple[float, float, float]  # summed error, summed weight, and rules


def _measured_epochs(fitter: Fitter, epochs: int) -> Iterator[_Measures]:
    """A fitter that has fewer epochs keeps its last error."""
    run = run_epochs(fitter)
    for _ in range(epochs):
        trees = next(run, [])
        leaves = sum(len(tree.nodes) + 1 for tree in trees) / 2
        levels = sum(len(tree.members) for tree in trees)
        yield *fitter.scores.error(), leaves + levels / _LEVELS_PER_RULE


def _next_epochs(count: int, run: Iterator[_Measures]) -> list[_Measures]:
    return list(islice(run, count))


def _tolerance(best: float, first: float) -> float:
    """A difference in error that is too small to matter."""
    return min(_NEGLIGIBLE * best, _NEGLIGIBLE_GAIN * (first - best))


def _is_clearly_better(cautious: Trial, detailed: Trial) -> bool:
    best = min(detailed.errors)
    learnt = 1 - best / (detailed.errors[0] or 1.0)
    return min(cautious.errors) < best * (1 - _CAUTIOUS_MARGIN * learnt**2)
