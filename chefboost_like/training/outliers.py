"""Finds the odd target that is so far from all others that no squared error could see past it."""

import math
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.table.dataset import Dataset

_MOST = 10  # more such rows are a part of the distribution, and its mean must count them
_ROWS_EACH = 30  # and so are more than one in this many rows
_FAR = 10.0  # an outlier is so many times as far from the median as any other target
_LONG_TAIL = 5.0  # if the next _MOST distances span more, far targets are to be expected
_BY_CHANCE = 0.01  # below this chance, what the outliers have in common explains them
EXTREME_ROWS = 2 * _MOST + 1  # that the search needs from each end of the targets


@dataclass(frozen=True)
class Outliers:
    rows: Ints  # among the extreme rows, farthest first
    low: float  # the range of all other targets
    high: float


def extreme_rows(target: Array) -> Ints:
    """The rows with the lowest and the highest targets."""
    if len(target) <= 2 * EXTREME_ROWS:
        return np.arange(len(target))
    order = np.argpartition(target, [EXTREME_ROWS, -EXTREME_ROWS])
    return np.sort(np.concatenate([order[:EXTREME_ROWS], order[-EXTREME_ROWS:]]))


def find_outliers(extremes: Dataset, sample: Dataset, rows: int) -> Outliers | None:
    """`extremes` holds at least the `extreme_rows` of a table of so many rows."""
    distances = np.abs(extremes.target - np.median(sample.target))
    order = np.argsort(-distances, kind="stable")
    distances = distances[order]
    for count in range(min(_MOST, rows // _ROWS_EACH), 0, -1):
        farthest_other = distances[count]
        is_far = distances[count - 1] > _FAR * farthest_other
        has_short_tail = 0 < farthest_other <= _LONG_TAIL * distances[count + _MOST]
        if is_far and has_short_tail:
            if _are_explained(extremes.take(order[:count]), sample):
                return None
            others = extremes.target[order[count:]]
            return Outliers(order[:count], float(others.min()), float(others.max()))
    return None


def _are_explained(outliers: Dataset, sample: Dataset) -> bool:
    """Whether the rows share a level, or a narrow range of a number, beyond chance."""
    count = len(outliers)
    chances = []
    for own, values in zip(outliers.features, sample.features, strict=True):
        if not len(own):
            continue
        if own.dtype.kind != "f":
            share = np.mean(np.isin(values, own))
            chances.append(share ** (count - len(set(own.tolist()))))
        elif np.isnan(own).all():
            chances.append(np.mean(np.isnan(values)) ** (count - 1))
        elif not np.isnan(own).any():
            share = np.mean((own.min() <= values) & (values <= own.max()))
            chances.append(count * share ** (count - 1))
    return bool(min(chances, default=math.inf) * len(chances) < _BY_CHANCE)
