"""The rows' predictions so far, and the residuals and errors that follow from them."""

import numpy as np

from chefboost_like.arrays import Flags, Floats, Ints
from chefboost_like.fit.losses import Loss, Residuals, Robust, weighted_quantile
from chefboost_like.table.dataset import RowRange

MEASURED_ROWS = 5000  # until the last epoch, the training error is of at most so many rows
_SAMPLE = 4096  # rows that size the steps of a robust loss
_START_DIGITS = 13  # later ones depend on the order of a sum, which a cluster would change


class Scores:
    """`values` has a row for each output: one, or one for each class if there are over two.

    The methods below `mean_error` give sums or lists, so a cluster can join its workers' answers.
    """

    def __init__(
        self,
        target: Floats,
        weight: Floats | None,
        loss: Loss,
        row_range: RowRange,
        is_training: Flags | None = None,
        start: Floats | None = None,
        is_measured: Flags | None = None,
    ) -> None:
        """Rows that are not training rows are held out. `start` continues a model's scores.

        The error is that of all the held-out rows, unless `is_measured` picks some.
        """
        self._target = target
        self._weight = weight
        self.loss = loss
        self.row_range = row_range
        shape = (loss.outputs, len(target))
        self.values = np.zeros(shape) if start is None else start.copy()
        hessians = np.zeros(shape if loss.has_hessian else (loss.outputs, 0))
        if weight is not None and not loss.has_hessian:
            hessians = weight[None].copy()
        self.residuals = Residuals(np.zeros(shape), hessians)

        if is_training is None:
            self.is_training = np.ones(len(target), np.bool_)
            self._measured = row_range.sample(MEASURED_ROWS)
        else:
            self.is_training = is_training
            self._measured = np.flatnonzero(~is_training if is_measured is None else is_measured)
        self._measured_target = target[self._measured]
        self._measured_weight = None if weight is None else weight[self._measured]

        if isinstance(loss, Robust):
            # A far quantile rests on the few rows beyond it, so those are sampled more densely.
            size = min(_SAMPLE, row_range.total)
            tail = min(loss.level, 1 - loss.level)
            dense_size = min(round(size / 2 / tail), row_range.total)
            self._density = dense_size / size
            self._sample = self._training_sample(size)
            self._dense_sample = self._training_sample(dense_size)

    def relabel(self) -> Residuals:
        """Work out actual minus prediction for each row. The same arrays are used each time."""
        if isinstance(self.loss, Robust):
            sample, weights = self.sample_residuals()
            self.residuals.sample = (sample, weights)
            self.residuals.median_size = weighted_quantile(np.abs(sample), weights, 0.5)
        self.write_residuals(self.residuals.median_size)
        return self.residuals

    def best_constants(self) -> list[float]:
        """The best score for each output, if all rows are to have the same."""
        best = self.loss.start(*self.summed_targets())
        return [float(f"{score:.{_START_DIGITS}g}") for score in best]

    def mean_error(self, all_rows: bool = False) -> float:
        total, weight = self.error(all_rows)
        return total / weight

    def write_residuals(self, median_size: float) -> None:
        residuals = self.residuals
        residuals.median_size = median_size
        self.loss.relabel(self._target, self.values, residuals)
        if self._weight is not None:
            residuals.gradients *= self._weight
            if self.loss.has_hessian:
                residuals.hessians *= self._weight

    def sample_residuals(self) -> tuple[Floats, Floats]:
        """The residuals and weights of some training rows, which are kept as `sampled_rows`."""
        assert isinstance(self.loss, Robust)
        scores = self.values[0]
        rows = self._sample
        weights = self._weights_of(rows)
        if self._density > 1:
            side = 1 if self.loss.level > 0.5 else -1
            is_inside = side * (self._target[rows] - scores[rows]) < 0
            dense = self._dense_sample
            beyond = dense[side * (self._target[dense] - scores[dense]) >= 0]
            rows = np.concatenate([rows[is_inside], beyond])
            weights = np.concatenate([weights[is_inside] * self._density, self._weights_of(beyond)])
        self.sampled_rows = rows
        return self._target[rows] - scores[rows], weights

    def summed_targets(self) -> tuple[Floats, Floats]:
        """A few targets and their weights, whose best constant is that of the training rows."""
        if isinstance(self.loss, Robust):
            return self._target[self._dense_sample], self._weights_of(self._dense_sample)
        rows = slice(None) if self.is_training.all() else self.is_training
        target = self._target[rows]
        weight = None if self._weight is None else self._weight[rows]
        if self.loss.name == "log":
            totals = np.bincount(target.astype(np.intp), weight).astype(float)
            return np.arange(float(len(totals))), totals
        if not len(target):
            return target, target
        total = len(target) if weight is None else weight.sum()
        return np.array([np.average(target, weights=weight)]), np.array([total], float)

    def fill(self, output: int, score: float) -> None:
        """Give every row one score."""
        self.values[output] = score

    def error(self, all_rows: bool = False) -> tuple[float, float]:
        """The sums of weighted error and of weight: of the held-out rows, or else of a sample."""
        if all_rows:
            errors = self.loss.errors(self._target, self.values)
            weight = self._weight
        else:
            values = self.values.take(self._measured, axis=1)
            errors = self.loss.errors(self._measured_target, values)
            weight = self._measured_weight
        if weight is None:
            return float(np.add.reduce(errors)), len(errors)
        return float((errors * weight).sum()), float(weight.sum())

    def count_measured(self) -> int:
        return len(self._measured)

    def _training_sample(self, size: int) -> Ints:
        rows = self.row_range.sample(size)
        return rows[self.is_training[rows]]

    def _weights_of(self, rows: Ints) -> Floats:
        return np.ones(len(rows)) if self._weight is None else self._weight[rows]
