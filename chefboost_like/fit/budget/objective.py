"""Any loss as a weighted least-squares problem around the present scores."""

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.fit.losses import Loss, Residuals, Robust
from chefboost_like.table.dataset import Dataset, RowRange

_SAMPLE = 20_000  # rows that give a median
_EXACT = 1e-6  # of the target's spread: a smaller residual is not worth a rule
_LEAST_HESSIAN = 1e-9  # of the mean, so that no set of rows is weightless


class Objective:
    """A model's true scores are `start + unit * scores`, so that any scale is fitted alike."""

    def __init__(self, data: Dataset, loss: Loss) -> None:
        self.loss, self._weight, self._target = loss, data.weight, data.target
        self.start, self.unit = loss.start(data.target, data.weight), 1.0
        self._base = self.start[:, None]
        if loss.link == "identity":
            centred = data.target - self.start[0]
            self.unit = max(_typical(centred), 1e-120 * float(np.abs(centred).max())) or 1.0
            self._target, self._base = centred / self.unit, np.zeros((1, 1))
        shape = (loss.outputs, len(data))
        self.scores, self.gradients, self.hessians = (np.zeros(shape) for _ in range(3))
        self.is_quadratic = not loss.has_hessian and not isinstance(loss, Robust)

    def relabel(self, softness: float = 1.0) -> None:
        """`softness` is how far a robust loss's corner is rounded, in typical residuals."""
        if isinstance(self.loss, Robust):
            self._reweigh(softness)
        else:
            self.hessians.fill(1.0)
            self.loss.relabel(self._target, self._base + self.scores, self._residuals())
        if self._weight is not None:
            self.gradients *= self._weight
            self.hessians *= self._weight
        least = _LEAST_HESSIAN * max(float(self.hessians.mean()), 1e-100)
        np.maximum(self.hessians, least, out=self.hessians)

    def noise(self, output: int) -> float:
        """What a split of pure noise gains on average."""
        squares = float(np.square(self.gradients[output]).sum() / self.hessians[output].sum())
        if self.loss.name == "log":  # even classes that never mix here may do so in new rows
            return max(squares, 1.0 / (1 + (self.loss.outputs > 1)))
        return max(squares, _EXACT**2 * float(self.hessians[output].mean()))

    def typical_error(self) -> float:
        """How far a score usually is from what its row asks for."""
        if self.loss.link == "identity":
            return _typical(self._target - self.scores[0])
        return min(float(np.sqrt(self.noise(0) / self.hessians[0].mean())), 1.0)

    def _reweigh(self, softness: float) -> None:
        """Stand in for the loss with the parabola that has its slope and its lowest point."""
        residuals, typical = self._target - self.scores[0], max(self.typical_error(), _EXACT)
        held = np.copysign(np.maximum(np.abs(residuals), softness * typical), residuals)
        self.loss.relabel(held, np.zeros_like(self.scores), self._residuals(typical))
        np.divide(self.gradients, held, out=self.hessians)
        np.multiply(self.hessians, residuals, out=self.gradients)

    def _residuals(self, typical: float = 0.0) -> Residuals:
        return Residuals(self.gradients, self.hessians, median_size=typical)


def _typical(residuals: Floats) -> float:
    """The median size, leaving out zeros, which many targets are full of."""
    sizes = np.abs(residuals[RowRange.whole(len(residuals)).sample(_SAMPLE)])
    return float(np.median(sizes[sizes > 0])) if sizes.any() else float(np.abs(residuals).max())
