"""Any loss as a weighted least-squares problem around the present scores."""

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.losses import Loss, Residuals, Robust
from chefboost_like.table.dataset import Dataset, RowRange

_MEDIAN_ROWS = 20_000  # enough to give a median
_MIN_RESIDUAL = 1e-6  # of the target's scale: a smaller one is not worth a rule
_MIN_HESSIAN = 1e-9  # of the mean, so that no set of rows is weightless
_MIN_SCALE = 1e-120  # of the largest residual, so that no square overflows


class Objective:
    """A model's true scores are `start + scale * scores`, so that any scale is fitted alike."""

    def __init__(self, data: Dataset, loss: Loss, earlier: Floats | None = None) -> None:
        """`earlier` holds the true scores of any rules that come before the trees."""
        self.loss = loss
        self.start = loss.start(data.target, data.weight)
        self.scale = 1.0
        self._weight = data.weight
        self._target = data.target
        self._offset = self.start[:, None]
        if loss.link == "identity":
            centred = data.target - self.start[0]
            self.scale = max(_median_size(centred), _MIN_SCALE * np.abs(centred).max()) or 1.0
            self._target = centred / self.scale
            self._offset = np.zeros((1, 1))
        self.scores, self.gradients, self.hessians = np.zeros((3, loss.outputs, len(data)))
        if earlier is not None:
            self.scores[:] = (earlier - self.start[:, None]) / self.scale
        self.is_quadratic = not loss.has_hessian and not isinstance(loss, Robust)

    def update(self, smoothing: float) -> None:
        """Work out the gradients. A robust loss's corner is rounded over `smoothing` errors."""
        residuals = Residuals(self.gradients, self.hessians)
        if isinstance(self.loss, Robust):
            # Stand in for the loss with the parabola that has its slope and its lowest point.
            errors = self._target - self.scores[0]
            residuals.median_size = max(self.typical_error(), _MIN_RESIDUAL)
            sizes = np.maximum(np.abs(errors), smoothing * residuals.median_size)
            smoothed = np.copysign(sizes, errors)
            self.loss.relabel(smoothed, np.zeros_like(self.scores), residuals)
            np.divide(self.gradients, smoothed, out=self.hessians)
            np.multiply(self.hessians, errors, out=self.gradients)
        else:
            self.hessians.fill(1.0)
            self.loss.relabel(self._target, self._offset + self.scores, residuals)
        if self._weight is not None:
            self.gradients *= self._weight
            self.hessians *= self._weight
        least = _MIN_HESSIAN * max(float(self.hessians.mean()), 1e-100)
        np.maximum(self.hessians, least, out=self.hessians)

    def noise(self, gradients: Floats, hessians: Floats) -> float:
        """What a split of pure noise gains on average, in one output."""
        noise = float(np.square(gradients).sum() / hessians.sum())
        if self.loss.name == "log":  # even classes that never mix here may do so in new rows
            return max(noise, 1.0 if self.loss.outputs == 1 else 0.5)
        return max(noise, _MIN_RESIDUAL**2 * float(hessians.mean()))

    def typical_error(self) -> float:
        """How far a score usually is from what its row asks for."""
        if self.loss.link == "identity":
            return _median_size(self._target - self.scores[0])
        noise = self.noise(self.gradients[0], self.hessians[0])
        return min(float(np.sqrt(noise / self.hessians[0].mean())), 1.0)


def robust_spread(target: Floats) -> float:
    """The usual distance from the median, which a few wild rows cannot raise."""
    return _median_size(target - np.median(target))


def _median_size(residuals: Floats) -> float:
    """Zeros are left out, since many targets are full of them."""
    sizes = np.abs(residuals[RowRange.whole(len(residuals)).sample(_MEDIAN_ROWS)])
    return float(np.median(sizes[sizes > 0]) if sizes.any() else np.abs(residuals).max())
