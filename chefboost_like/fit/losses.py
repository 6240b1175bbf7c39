"""What boosting minimises. Scores are (outputs, rows); a class target holds each class's index."""

import copy
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.model.links import Link, exponential, logistic, softmax

_STANDARD_ERRORS = 1.0  # by which a sampled quantile is taken to be in doubt
_HUBER_BEND = 2.0  # median residuals: 1.35 deviations if they are normal, which is the usual choice
_NEAR_ZERO = 0.5  # median residuals; a smaller one would take all the weight in reweighting
_LEAST_SPREAD = 1e-4  # of the targets' spread: a floor for when many residuals are 0
_LOG_STEP = 4.0  # Newton's step on a log scale overshoots far from the optimum, so it is capped


@dataclass
class Residuals:
    """What the next trees must fit. The arrays are (outputs, rows).

    Under squared error a gradient is just actual minus prediction, and a hessian is 1.
    """

    gradients: Floats  # the way each score should move, times the row's weight
    hessians: Floats  # with no rows if all are 1
    # A robust loss also needs the plain residuals and weights of a sample, and their median size.
    sample: tuple[Floats, Floats] | None = None
    median_size: float = 0.0


class Loss(ABC):
    name: str
    measure: str  # what `report` gives
    link: Link = "identity"
    outputs = 1
    max_step = math.inf
    has_hessian = False  # if not, every row's is 1
    row_hessian = 1.0  # what counts as one row's worth of evidence

    @abstractmethod
    def start(self, target: Floats, weight: Floats | None) -> Floats:
        """The best constant score for each output."""

    @abstractmethod
    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        """Write each row's unweighted gradient (downhill) and hessian from its score."""

    @abstractmethod
    def errors(self, target: Floats, scores: Floats) -> Floats:
        """Each row's loss."""

    def for_newton(self, spread: float) -> Loss:
        """The loss with hessians that can size a step. `spread` is that of the targets."""
        return self

    def report(self, mean_error: float) -> float:
        return mean_error

    def reported(self, mean_errors: Iterable[float]) -> tuple[float, ...]:
        """For a model's history, without the last digits, which depend on the order of a sum."""
        return tuple(float(f"{self.report(error):.7g}") for error in mean_errors)


class Squared(Loss):
    name = "squared"
    measure = "RMSE"

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.array([np.average(target, weights=weight)])

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        np.subtract(target, scores, out=out.gradients)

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


def share_of_gain(share_of_step: float) -> float:
    """How much of a full step's fall in a quadratic loss a shorter step brings."""
    return share_of_step * (2 - share_of_step)


def weighted_quantile(values: Floats, weights: Floats | None, level: float) -> float:
    order = np.argsort(values)
    running = np.arange(1.0, len(values) + 1) if weights is None else weights[order].cumsum()
    return float(values[order[np.searchsorted(running, level * running[-1])]])


class LeafResiduals:
    """A sample's residuals, by the leaf of a tree that each row is in."""

    def __init__(self, residuals: Residuals, leaves: Ints, nodes: int) -> None:
        assert residuals.sample
        sample, weights = residuals.sample
        self.overall = residuals.median_size
        self.totals = np.bincount(leaves, weights, nodes)
        self._signed = _sorted_by_leaf(sample, weights, leaves)
        self._sizes = _sorted_by_leaf(np.abs(sample), weights, leaves)

    def median_sizes(self) -> Floats:
        return self._quantiles(*self._sizes, 0.5, self.overall)

    def quantiles(self, levels: Floats | float, otherwise: float) -> Floats:
        """`otherwise` is for a leaf that has no row of the sample."""
        return self._quantiles(*self._signed, levels, otherwise)

    def _quantiles(
        self, values: Floats, running: Floats, levels: Floats | float, otherwise: float
    ) -> Floats:
        inside = np.clip(levels, 1e-6, 1.0) - 1e-9  # so that rounding picks no other leaf's row
        wanted = self.totals.cumsum() - (1 - inside) * self.totals
        found = values.take(np.searchsorted(running, wanted), mode="clip")
        return np.where(self.totals > 0, found, otherwise)


def _sorted_by_leaf(values: Floats, weights: Floats, leaves: Ints) -> tuple[Floats, Floats]:
    """The values by leaf and then by size, and the running total of their weights."""
    order = np.lexsort((values, leaves))
    return values[order], weights[order].cumsum()


class Robust(Loss):
    """A loss that is straight far from zero, so that it has no hessian to size a step by.

    Its gradients only point the way. Each leaf's step is then sized by a typical residual in
    that leaf, which suits groups of any scale and ignores wild rows.
    """

    measure = "MAE"
    level = 0.5
    _least_size = 0.0

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.array([weighted_quantile(target, weight, self.level)])

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return np.abs(target - scores[0])

    def for_newton(self, spread: float) -> Loss:
        """Gradient over residual stands in for the hessian, as in reweighted least squares."""
        loss = copy.copy(self)
        loss.has_hessian = True
        loss._least_size = _LEAST_SPREAD * spread or 1.0
        return loss

    def _reweight(self, out: Residuals, slopes: Floats | float, least: float) -> None:
        """Write the hessians, while the gradients are still plain residuals."""
        if self.has_hessian:
            sizes = np.abs(out.gradients, out=out.hessians)
            np.divide(slopes, sizes.clip(max(least, self._least_size), out=sizes), out=sizes)

    @abstractmethod
    def leaf_steps(self, slopes: Floats, residuals: LeafResiduals) -> Floats:
        """Each leaf's step, from its mean gradient."""


class Quantile(Robust):
    name = "quantile"
    measure = "pinball loss"

    def __init__(self, level: float = 0.5) -> None:
        self.level = level

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        residuals = np.subtract(target, scores, out=out.gradients)
        if self.has_hessian:  # by each row's own slope, so that no step passes all the targets
            slopes = np.where(residuals > 0, self.level, 1 - self.level)
            self._reweight(out, slopes, _NEAR_ZERO * out.median_size)
            residuals *= slopes / self._least_size  # no jump at 0, so an exact fit comes to rest
        else:
            np.sign(residuals, out=residuals)
        np.clip(residuals, self.level - 1, self.level, out=residuals)

    def leaf_steps(self, slopes: Floats, residuals: LeafResiduals) -> Floats:
        """No step passes the leaf's own quantile, or leads away from it, beyond sampling error."""
        deviation = math.sqrt(self.level * (1 - self.level))
        blind = 4 * deviation**2 * residuals.overall  # the furthest that a leaf steps unsampled
        distances = np.abs(residuals.quantiles(self.level, blind))
        # The median size alone is 0 where most targets are tied.
        steps = slopes / deviation * np.maximum(residuals.median_sizes(), distances)
        margins = _STANDARD_ERRORS * deviation / np.sqrt(np.maximum(residuals.totals, 1.0))
        lowest = residuals.quantiles(self.level - margins, -blind)
        highest = residuals.quantiles(self.level + margins, blind)
        return np.clip(steps, np.minimum(lowest, 0.0), np.maximum(highest, 0.0))

    def errors(self, target: Floats, scores: Floats) -> Floats:
        residuals = target - scores[0]
        return residuals * (self.level - (residuals < 0))


class Absolute(Quantile):
    name = "absolute"
    measure = "MAE"

    def report(self, mean_error: float) -> float:
        return 2 * mean_error


class Huber(Robust):
    """Squared for small residuals, and straight for large ones."""

    name = "huber"

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        bend = max(_HUBER_BEND * out.median_size, self._least_size, 1e-150)
        residuals = np.subtract(target, scores, out=out.gradients)
        self._reweight(out, 1.0, bend)
        np.clip(residuals, -bend, bend, out=residuals)
        residuals /= bend

    def leaf_steps(self, slopes: Floats, residuals: LeafResiduals) -> Floats:
        return slopes * np.maximum(residuals.median_sizes(), _HUBER_BEND * residuals.overall)


class Poisson(Loss):
    name = "poisson"
    measure = "Poisson deviance"
    link = "exp"
    max_step = _LOG_STEP / 2
    has_hessian = True

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.log([max(np.average(target, weights=weight), 1e-12)])

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        out.hessians[:] = exponential(scores)
        np.subtract(target, out.hessians, out=out.gradients)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        logs = np.log(np.where(target > 0, target, 1.0))
        return 2 * (target * (logs - scores[0]) - target + exponential(scores[0]))


class SquaredOfProduct(Squared):
    """The rules multiply. They are fitted as for Poisson, and judged by the squared error."""

    link = "exp"
    max_step = _LOG_STEP / 2
    has_hessian = True

    def __init__(self, mean: float) -> None:
        """Amounts are counted in the targets' mean, so that an ordinary row's hessian is 1."""
        self._log_mean = math.log(mean)
        self._mean = mean

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.log([max(np.average(target, weights=weight), 1e-12 * self._mean)])

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        out.hessians[:] = exponential(scores - self._log_mean)
        np.subtract(target / self._mean, out.hessians, out=out.gradients)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return np.square(target - exponential(scores[0]))


class Logistic(Loss):
    name = "log"
    measure = "log loss"
    link = "logistic"
    max_step = _LOG_STEP
    has_hessian = True
    row_hessian = 0.25

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return np.diff(_log_shares(target, weight, 2))

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        probabilities = logistic(scores, out=out.gradients)
        _curvature(probabilities, out, 1.0)
        np.subtract(target, probabilities, out=out.gradients)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        against = scores[0] * (1 - 2 * target)
        return np.maximum(against, 0) + np.log(1 + np.exp(-np.abs(against)))


class Softmax(Loss):
    name = "log"
    measure = "log loss"
    link: Link = "softmax"
    max_step = _LOG_STEP
    has_hessian = True
    row_hessian = 0.25

    def __init__(self, classes: int) -> None:
        self.outputs = classes

    def start(self, target: Floats, weight: Floats | None) -> Floats:
        return _log_shares(target, weight, self.outputs)

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        probabilities = softmax(scores, out=out.gradients)
        # All classes step at once, and would overshoot without Friedman's factor.
        _curvature(probabilities, out, self.outputs / (self.outputs - 1))
        for label, probability in enumerate(probabilities):
            np.subtract(target == label, probability, out=probability)

    def errors(self, target: Floats, scores: Floats) -> Floats:
        shifted = scores - scores.max(axis=0)
        own = shifted[target.astype(np.intp), np.arange(len(target))]
        return np.log(np.exp(shifted).sum(axis=0)) - own


class ErrorRate(Softmax):
    """The share of rows that get the wrong label. Votes are judged by it, and not fitted to it."""

    measure = "error rate"
    link = "shares"

    def relabel(self, target: Floats, scores: Floats, out: Residuals) -> None:
        """No tree is fitted to these residuals."""

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return (scores.argmax(axis=0) != target).astype(np.float64)


def _log_shares(target: Floats, weight: Floats | None, classes: int) -> Floats:
    """Half a row is added to each class, which may be absent from a fold."""
    counts = np.bincount(target.astype(np.intp), weight, classes) + 0.5
    return np.log(counts / counts.sum())


def _curvature(probabilities: Floats, out: Residuals, factor: float) -> None:
    np.subtract(1.0, probabilities, out=out.hessians)
    out.hessians *= probabilities
    if factor != 1.0:
        out.hessians *= factor


def make_loss(name: str, classes: int = 0, quantile: float = 0.5) -> Loss:
    if classes:
        return Logistic() if classes == 2 else Softmax(classes)
    if name == "quantile":
        return Quantile(quantile)
    return {"squared": Squared, "absolute": Absolute, "huber": Huber, "poisson": Poisson}[name]()
