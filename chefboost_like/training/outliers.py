"""Finds the odd target that is so far from all others that no squared error could see past it."""

import math
from dataclasses import dataclass

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.infer.derive import date_parts

_MOST = 10  # more such rows are a part of the distribution, and its mean must count them
_ROWS_EACH = 30  # and so are more than one in this many rows
_FAR = 10.0  # an outlier is so many times as far from the median as the farthest ordinary target
_TAIL = 0.99  # the quantile of those distances that shows how long their tail is
_BY_CHANCE = 0.01  # below this chance, what the outliers have in common explains them
EXTREME_ROWS = _MOST + 1  # that the search needs from each end of the targets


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
    median = np.median(sample.target)
    distances = np.abs(extremes.target - median)
    order = np.argsort(-distances, kind="stable")
    ordinary = distances[order[min(_MOST, rows // _ROWS_EACH)]]
    typical, tail = np.quantile(np.abs(sample.target - median).clip(max=ordinary), [0.5, _TAIL])
    if not typical:  # most targets are tied, as where few rows have a claim
        return None
    # The longer the tail, the farther its own largest values lie.
    count = np.count_nonzero(distances > ordinary * max(_FAR, tail / typical))
    if not count or _are_explained(extremes.take(order[:count]), sample):
        return None
    others = extremes.target[order[count:]]
    return Outliers(order[:count], float(others.min()), float(others.max()))


def _traits(data: Dataset) -> list[Array]:
    """The rows' own columns, and each date's place in the calendar, as a holiday has."""
    traits = list(data.features[: len(data.schema.columns)])
    for index, column in enumerate(data.schema.columns):
        if column.kind == "date":
            parts = date_parts(data.features[index])
            traits.append(
                parts["month"].astype(np.int64) * 32 + np.nan_to_num(parts["day"]).astype(np.int64)
            )
    return traits


def _are_explained(outliers: Dataset, sample: Dataset) -> bool:
    """Whether the rows share a level, or a narrow range of a number, beyond chance."""
    count = len(outliers)
    chances = []
    for own, values in zip(_traits(outliers), _traits(sample), strict=True):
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
