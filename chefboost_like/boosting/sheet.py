"""The loop's work on rows: their scores, their new labels and their errors."""

from typing import Protocol

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.boosting.losses import Loss, Robust
from chefboost_like.growers.base import Slate
from chefboost_like.growers.places import Places

GAUGED_ROWS = 5000  # the training error of a larger table is measured on this many rows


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

    def error(self) -> tuple[float, float]:
        """The sums of weighted error and of weight: of the held-out rows, if any are."""


class LocalSheet:
    """A sheet of rows that this process holds."""

    def __init__(
        self,
        target: Floats,
        weight: Floats | None,
        loss: Loss,
        places: Places,
        learns: Flags | None,
        scores: Floats | None,
    ) -> None:
        """With no `learns` all rows learn. `scores` are those of a model to continue."""
        self._target, self._weight, self._loss = target, weight, loss
        shape = (loss.outputs, len(target))
        hessians = np.empty(shape if loss.has_hessian else (loss.outputs, 0))
        if weight is not None and not loss.has_hessian:
            hessians = weight[None].copy()
        scores = np.empty(shape) if scores is None else scores.copy()
        self._gauged = places.sample(GAUGED_ROWS) if learns is None else np.flatnonzero(~learns)
        self._gauged_target = target[self._gauged]
        self._gauged_weight = None if weight is None else weight[self._gauged]
        learns = np.ones(len(target), np.bool_) if learns is None else learns
        self.slate = Slate(scores, np.empty(shape), hessians, learns, places)

    def targets(self) -> tuple[Floats, Floats]:
        if isinstance(self._loss, Robust):
            return self._sampled()
        learns = slice(None) if self.slate.learns.all() else self.slate.learns
        target, weight = (
            self._target[learns],
            None if self._weight is None else self._weight[learns],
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
        target, weight = self._sampled()
        return np.array([target - self.slate.scores[0, self.slate.sample], weight])

    def relabel(self, median_residual: float) -> None:
        slate = self.slate
        slate.median_residual = median_residual
        self._loss.relabel(self._target, slate)
        if self._weight is not None:
            slate.gradients *= self._weight
            if self._loss.has_hessian:
                slate.hessians *= self._weight

    def error(self) -> tuple[float, float]:
        scores = self.slate.scores.take(self._gauged, axis=1)
        errors, weight = self._loss.errors(self._gauged_target, scores), self._gauged_weight
        if weight is None:
            return float(np.add.reduce(errors)), len(errors)
        return float((errors * weight).sum()), float(weight.sum())

    def _sampled(self) -> tuple[Floats, Floats]:
        """The targets and weights of the slate's sample."""
        rows = self.slate.sample
        weight = np.ones(len(rows)) if self._weight is None else self._weight[rows]
        return self._target[rows], weight
