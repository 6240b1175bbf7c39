"""The loop's work on rows: their scores, their new labels and their errors."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.fit.base import Slate
from chefboost_like.fit.losses import Loss, Robust
from chefboost_like.table.dataset import RowRange

_SAMPLE = 4096  # rows that size the steps of a robust loss
GAUGED_ROWS = 5000  # until the last epoch, the training error is measured on at most so many rows


def ending_at(sampled: Sequence[float], final: float) -> list[float]:
    """A sample's errors after each epoch, scaled so that they end at the error of all rows."""
    scale = final / sampled[-1] if sampled[-1] else 1.0
    return [*(error * scale for error in sampled[:-1]), final]


class Sheet(Protocol):
    """Every answer is a sum or a list, so the answers for parts of a table can be joined."""

    def targets(self) -> tuple[Floats, Floats]:
        """A few targets and their weights, whose best constant is that of the learning rows."""

    def fill(self, output: int, score: float) -> None:
        """Give every row one score."""

    def residuals(self) -> Floats:
        """A sample of the learning rows: a row of their residuals, and one of their weights."""

    def relabel(self, median_residual: float) -> None:
        """Work out the gradients and hessians that the next trees fit."""

    def error(self, all_rows: bool = False) -> tuple[float, float]:
        """The sums of weighted error and of weight: of the held-out rows, or else of a sample."""


class LocalSheet:
    """A sheet of rows that this process holds."""

    def __init__(
        self,
        target: Floats,
        weight: Floats | None,
        loss: Loss,
        places: RowRange,
        is_training: Flags | None,
        scores: Floats | None,
    ) -> None:
        """With no `learns` all rows learn. `scores` are those of a model to continue."""
        self._target, self._weight, self._loss = target, weight, loss
        shape = (loss.outputs, len(target))
        hessians = np.empty(shape if loss.has_hessian else (loss.outputs, 0))
        if weight is not None and not loss.has_hessian:
            hessians = weight[None].copy()
        scores = np.empty(shape) if scores is None else scores.copy()
        self._gauged = (
            places.sample(GAUGED_ROWS) if is_training is None else np.flatnonzero(~is_training)
        )
        self._gauged_target = target[self._gauged]
        self._gauged_weight = None if weight is None else weight[self._gauged]
        is_training = np.ones(len(target), np.bool_) if is_training is None else is_training
        self.slate = Slate(scores, np.empty(shape), hessians, is_training, places)
        if isinstance(loss, Robust):
            size = min(_SAMPLE, places.total)
            tail_size = min(round(size / 2 / min(loss.level, 1 - loss.level)), places.total)
            self._density = tail_size / size  # how many times as densely the tail is sampled
            samples = (places.sample(size), places.sample(tail_size))
            self._sample, self._tail_sample = (rows[is_training[rows]] for rows in samples)

    def targets(self) -> tuple[Floats, Floats]:
        if isinstance(self._loss, Robust):
            rows = self._tail_sample
            return self._target[rows], self._weights_of(rows)
        is_training = slice(None) if self.slate.is_training.all() else self.slate.is_training
        target, weight = (
            self._target[is_training],
            None if self._weight is None else self._weight[is_training],
        )
        if self._loss.name == "log":
            masses = np.bincount(target.astype(np.intp), weight).astype(float)
            return np.arange(float(len(masses))), masses
        if not len(target):
            return target, target
        mass = len(target) if weight is None else weight.sum()
        return np.array([np.average(target, weights=weight)]), np.array([mass], float)

    def fill(self, output: int, score: float) -> None:
        self.slate.scores[output] = score

    def residuals(self) -> Floats:
        """A far quantile rests on the few rows beyond it, so those are sampled more densely."""
        assert isinstance(self._loss, Robust)
        scores = self.slate.scores[0]
        rows = self._sample
        weights = self._weights_of(rows)
        if self._density > 1:
            side = 1 if self._loss.level > 0.5 else -1
            is_inside = side * (self._target[rows] - scores[rows]) < 0
            beyond = self._tail_sample
            beyond = beyond[side * (self._target[beyond] - scores[beyond]) >= 0]
            rows = np.concatenate([rows[is_inside], beyond])
            weights = np.concatenate([weights[is_inside] * self._density, self._weights_of(beyond)])
        self.slate.sample = rows
        return np.array([self._target[rows] - scores[rows], weights])

    def relabel(self, median_residual: float) -> None:
        slate = self.slate
        slate.median_residual = median_residual
        self._loss.relabel(self._target, slate)
        if self._weight is not None:
            slate.gradients *= self._weight
            if self._loss.has_hessian:
                slate.hessians *= self._weight

    def error(self, all_rows: bool = False) -> tuple[float, float]:
        if all_rows:
            errors = self._loss.errors(self._target, self.slate.scores)
            weight = self._weight
        else:
            scores = self.slate.scores.take(self._gauged, axis=1)
            errors = self._loss.errors(self._gauged_target, scores)
            weight = self._gauged_weight
        if weight is None:
            return float(np.add.reduce(errors)), len(errors)
        return float((errors * weight).sum()), float(weight.sum())

    def _weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self._weight is None else self._weight[rows]
