"""Class weights, and row weights that mean the same in any unit."""

from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats, Ints
from chefboost_like.errors import OptionError
from chefboost_like.fit.base import Plan
from chefboost_like.options import Options
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import Schema
from chefboost_like.wording import listed

_LARGEST_COUNT = 2**53  # every larger float is a whole number
_LARGEST_WEIGHT = 1e100  # so that sums of weights and of their squares fit a float


def weighted(data: Dataset, options: Options, plan: Plan) -> Dataset:
    """The table with weights that average 1.

    The exception is for textbook and classic trees, where whole numbers count as repeated rows.
    """
    weight = data.weight
    is_whole = weight is not None and not (weight % 1).any() and weight.max() < _LARGEST_COUNT
    are_counts = is_whole and plan.method not in ("auto", "tables", "tuned", "budget")
    if not options.class_weight and (weight is None or are_counts):
        return data
    if weight is not None and not 1 / _LARGEST_WEIGHT < weight.max() < _LARGEST_WEIGHT:
        data = replace(data, weight=weight / weight.max())
    return reweighted(data, class_factors(data.schema, weight_per_class(data), len(data), options))


def weight_per_class(data: Dataset) -> Floats:
    """The total weight of each class. Regression has one."""
    return np.bincount(_classes(data), data.weight, len(data.schema.labels) or 1).astype(float)


def class_factors(schema: Schema, totals: Floats, rows: int, options: Options) -> Floats:
    """What the weights of each class's rows are multiplied by."""
    factors = np.ones(len(totals))
    if isinstance(options.class_weight, str):
        np.divide(1.0, totals, out=factors, where=totals > 0)
    elif options.class_weight:
        for label, weight in options.class_weight.items():
            code = schema.target.code_of(label)
            if code < 1:
                known = listed(schema.labels)
                raise OptionError(f"class_weight names {label!r}, but the classes are {known}.")
            factors[code - 1] = weight
    # The last digits depend on the order of a sum, which a cluster would change.
    return np.array([float(f"{x:.9g}") for x in factors * rows / (factors * totals).sum()])


def reweighted(data: Dataset, factors: Floats) -> Dataset:
    weight = factors[_classes(data)]
    return replace(data, weight=weight if data.weight is None else weight * data.weight)


def _classes(data: Dataset) -> Ints:
    return data.target.astype(np.intp) if data.schema.labels else np.zeros(len(data), np.intp)
