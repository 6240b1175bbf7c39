"""What boosting minimises. Scores are (outputs, rows); a class target holds each class's index."""

import math
from abc import ABC, abstractmethod

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.growers.base import Slate
from chefboost_like.model.links import Link, exponential, logistic, softmax

_SAMPLE = 4096  # residuals that estimate their own scale
_LOG_STEP = 4.0  # Newton's step on a log scale overshoots far from the optimum, so it is capped


class Loss(ABC):
    name: str
    measure: str  # what `report` gives
    link: Link = "identity"
    outputs = 1
    max_step = math.inf
    unit_hessian = False

    @abstractmethod
    def start(self, target: Floats, weight: Floats | None) -> Floats:
        """The best constant score for each output."""

    @abstractmethod
    def relabel(self, target: Floats, slate: Slate) -> None:
        """Write each row's unweighted gradient (downhill) and hessian from its score."""

    @abstractmethod
    def errors(self, target: Floats, scores: Floats) -> Floats:
        """Each row's loss."""

    def report(self, mean_error: float) -> float:
        return mean_error


class Squared(Loss):
    name, measure, unit_hessian = "squared", "RMSE", True

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.array([np.average(target, weights=weight)])

    def relabel(self, target: Floats, slate: Slate) -> None:
        np.subtract(target, slate.scores, out=slate.gradients)
        if slate.hessians.size:
            slate.hessians.fill(1.0)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return np.square(target - scores[0])

    def report(self, mean_error: float) -> float:
        return math.sqrt(mean_error)


class SquaredWithMeanError(Squared):
    """Reports the mean absolute error, which a learner can check by hand."""

    measure = "MAE"

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return np.abs(target - scores[0])

    def report(self, mean_error: float) -> float:
        return mean_error


class _Robust(Loss):
    """A loss that is straight far from zero, where its true hessian is 0.

    A row's hessian is instead about 1 / |residual|, as in iteratively reweighted least squares,
    which sizes the steps in the target's units. The gradient is exact, so the optimum is too.
    """

    measure, level = "MAE", 0.5

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        order = np.argsort(target)
        mass = np.arange(1.0, len(target) + 1) if weight is None else weight[order].cumsum()
        return target[order[np.searchsorted(mass, [self.level * mass[-1]])]]

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return np.abs(target - scores[0])

    def _residuals(self, target: Floats, slate: Slate) -> float:
        """Write the residuals as gradients and 1 / |residual| as hessians; return their scale."""
        residuals = np.subtract(target, slate.scores, out=slate.gradients)[0]
        some = slice(None, None, -(-len(target) // _SAMPLE))
        learns = slate.learns[some] if slate.learns[some].any() else slice(None)
        sizes = np.sort(np.abs(residuals[some][learns]))
        # Wild rows must not widen the scale, and a mass of exact fits must not collapse it.
        usual = float(np.minimum(sizes, sizes[len(sizes) * 9 // 10]).mean())
        distinct = np.unique(target[some][learns])
        spread = float(distinct[len(distinct) * 3 // 4] - distinct[len(distinct) // 4])
        scale = max(usual, 0.005 * spread) or float(np.abs(residuals).max()) or 1.0
        np.abs(slate.gradients, out=slate.hessians)
        np.clip(slate.hessians, scale, 10 * scale, out=slate.hessians)
        np.reciprocal(slate.hessians, out=slate.hessians)
        return scale


class Quantile(_Robust):
    name, measure = "quantile", "pinball loss"

    def __init__(self, level: float = 0.5) -> None:
        self.level = level

    def relabel(self, target: Floats, slate: Slate) -> None:
        scale = self._residuals(target, slate)
        # Under normal noise this factor gives about the density at the quantile: Newton's step.
        density = 0.75 * math.sqrt(self.level * (1 - self.level))
        slate.hessians *= density
        slate.row_hessian = density / scale
        signs = np.sign(slate.gradients, out=slate.gradients)
        np.clip(signs, self.level - 1, self.level, out=signs)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        residuals = target - scores[0]
        return residuals * (self.level - (residuals < 0))


class Absolute(Quantile):
    name, measure = "absolute", "MAE"

    def report(self, mean_error: float) -> float:
        return 2 * mean_error


class Huber(_Robust):
    """Squared up to about 1.35 deviations of the current residuals, and straight beyond."""

    name = "huber"

    def relabel(self, target: Floats, slate: Slate) -> None:
        bend = 1.8 * self._residuals(target, slate)
        np.clip(slate.gradients, -bend, bend, out=slate.gradients)
        slate.hessians *= bend
        np.minimum(slate.hessians, 1.0, out=slate.hessians)


class Poisson(Loss):
    name, measure, link, max_step = "poisson", "Poisson deviance", "exp", _LOG_STEP / 2

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.log([max(np.average(target, weights=weight), 1e-12)])

    def relabel(self, target: Floats, slate: Slate) -> None:
        slate.hessians[:] = exponential(slate.scores)
        np.subtract(target, slate.hessians, out=slate.gradients)
        slate.row_hessian = float(slate.hessians.mean())

    def errors(self, target: Floats, scores: Floats) -> Floats:
        logs = np.log(np.where(target > 0, target, 1.0))
        return 2 * (target * (logs - scores[0]) - target + exponential(scores[0]))


class Logistic(Loss):
    name, measure, link, max_step = "log", "log loss", "logistic", _LOG_STEP

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.diff(_log_shares(target, weight, 2))

    def relabel(self, target: Floats, slate: Slate) -> None:
        chances = logistic(slate.scores, out=slate.gradients)
        _curvature(chances, slate, 1.0)
        np.subtract(target, chances, out=slate.gradients)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        against = scores[0] * (1 - 2 * target)
        return np.maximum(against, 0) + np.log1p(np.exp(-np.abs(against)))


class Softmax(Loss):
    name, measure, link, max_step = "log", "log loss", "softmax", _LOG_STEP

    def __init__(self, classes: int) -> None:
        self.outputs = classes

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return _log_shares(target, weight, self.outputs)

    def relabel(self, target: Floats, slate: Slate) -> None:
        chances = softmax(slate.scores, out=slate.gradients)
        # All classes step at once, and would overshoot without Friedman's factor.
        _curvature(chances, slate, self.outputs / (self.outputs - 1))
        for label, chance in enumerate(chances):
            np.subtract(target == label, chance, out=chance)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        shifted = scores - scores.max(axis=0)
        own = shifted[target.astype(np.intp), np.arange(len(target))]
        return np.log(np.exp(shifted).sum(axis=0)) - own


def _log_shares(target: Floats, weight: Floats | None, classes: int) -> Floats:
    """Half a row is added to each class, which may be absent from a fold."""
    counts = np.bincount(target.astype(np.intp), weight, classes) + 0.5
    return np.log(counts / counts.sum())


def _curvature(chances: Floats, slate: Slate, factor: float) -> None:
    np.subtract(1.0, chances, out=slate.hessians)
    slate.hessians *= chances
    if factor != 1.0:
        slate.hessians *= factor
    slate.row_hessian = 0.25


def make_loss(name: str, classes: int = 0, quantile: float = 0.5) -> Loss:
    if classes:
        return Logistic() if classes == 2 else Softmax(classes)
    if name == "quantile":
        return Quantile(quantile)
    return {"squared": Squared, "absolute": Absolute, "huber": Huber, "poisson": Poisson}[name]()
