"""From the user's options and the table to everything that a run needs to know."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.boosting.losses import Loss, SquaredWithMeanError, make_loss
from chefboost_like.errors import OptionError, TableError
from chefboost_like.growers.base import Limits
from chefboost_like.options import MAX_DEPTH, TEXTBOOK_BELOW, Options
from chefboost_like.table.cells import match_names
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import Schema
from chefboost_like.table.wording import listed

MAX_EPOCHS = 1000  # when the count is found on held-out rows
_TEXTBOOK_EPOCHS = 5
_LARGEST_TARGET = 1e140  # its square must fit a float with room for sums
P = dict(depth=8, leaves=31, min_rows=3, ff=0.5, rate=0.05, folds=5, tol=0.001, stretch=1.0)


@dataclass(frozen=True)
class Plan:
    method: str
    loss: Loss
    limits: Limits
    rate: float
    epochs: int | None  # None if held-out rows are to decide
    seed: int
    threads: int | None

    @property
    def digits(self) -> int | None:
        """How many digits of a tree's largest step are kept. More would be noise to read.

        The textbook's plain means keep all theirs, so that they can be checked by hand.
        """
        if self.method == "tuned":
            return 5
        return None if self.loss.name == "squared" else 10


def make_plan(data: Dataset, options: Options) -> Plan:
    rows = len(data.target)
    if options.cv and options.cv > rows:
        raise OptionError(f"--cv {options.cv} needs that many rows, but there are {rows}.")
    method = options.method
    if method == "auto":
        method = "textbook" if rows < TEXTBOOK_BELOW else "tuned"
    loss = _choose_loss(data, options)
    epochs = options.epochs
    if method == "textbook":
        loss = SquaredWithMeanError() if loss.name == "squared" else loss
        limits, rate, epochs = Limits(MAX_DEPTH, sys.maxsize, 5), 1.0, epochs or _TEXTBOOK_EPOCHS
    else:
        limits, rate = _tuned_limits(rows, options), _tuned_rate(rows, epochs)
    limits = Limits(
        options.max_depth or limits.max_depth,
        options.max_leaves or limits.max_leaves,
        options.min_rows or limits.min_rows,
        options.feature_fraction or limits.feature_fraction,
        _directions(data.schema, options),
    )
    rate = options.learning_rate or rate
    return Plan(method, loss, limits, rate, epochs, options.seed, options.threads)


def _tuned_limits(rows: int, options: Options) -> Limits:
    return Limits(P["depth"], P["leaves"], P["min_rows"], P["ff"])


def _tuned_rate(rows: int, epochs: int | None) -> float:
    if epochs:
        return min(1.0, float(f"{1.2 / epochs**0.47:.2g}"))
    return P["rate"]


def _choose_loss(data: Dataset, options: Options) -> Loss:
    name, classes = data.schema.target.name, len(data.schema.labels)
    if classes and options.loss != "squared":
        raise OptionError(
            f"--loss {options.loss} is for regression, but {name!r} holds classes. "
            "Leave it out, or add --task regression."
        )
    if not classes and options.class_weight:
        raise OptionError(
            f"--class-weight is for classification, but {name!r} holds numbers. "
            "Leave it out, or add --task classification."
        )
    low, high = data.target.min(), data.target.max()
    if options.loss == "poisson" and low < 0:
        raise TableError(f"--loss poisson needs targets of 0 or more, but {name!r} holds {low:g}.")
    if max(-low, high) > _LARGEST_TARGET:
        raise TableError(f"{name!r} holds a number beyond {_LARGEST_TARGET:g}. Use larger units.")
    return make_loss(options.loss, classes, options.quantile)


def _directions(schema: Schema, options: Options) -> dict[int, int]:
    directions, names = {}, [column.name for column in schema.columns]
    found = match_names(list(options.monotone or ()), names)
    for name, way in (options.monotone or {}).items():
        if name not in found:
            raise OptionError(
                f"--monotone names {name!r}, but the columns are {listed(names, 20)}."
            )
        index = names.index(found[name])
        if (column := schema.columns[index]).kind not in ("number", "date"):
            raise OptionError(
                f"--monotone needs numbers or dates, but {name!r} is: {column.describe()}."
            )
        if len(schema.labels) > 2:
            raise OptionError("--monotone has no meaning for more than two classes.")
        directions[index] = 1 if way == "up" else -1
    return directions


def _class_weights(schema: Schema, given: Mapping[Any, float]) -> Floats:
    weights = np.ones(len(schema.labels))
    for label, weight in given.items():
        if (code := schema.target.code_of(label)) < 1:
            raise OptionError(
                f"class_weight names {label!r}; the classes are {listed(schema.labels)}."
            )
        weights[code - 1] = weight
    return weights


def weighted(data: Dataset, options: Options, method: str) -> Dataset:
    """The table with class weights applied, and weights that mean the same in any unit.

    The exception is the textbook method, where whole numbers count as repeated rows.
    """
    weight: Floats | None = data.weight
    if options.class_weight:
        classes = data.target.astype(np.intp)
        if isinstance(options.class_weight, str):
            factors = 1 / np.bincount(classes, weight)[classes]
        else:
            factors = _class_weights(data.schema, options.class_weight)[classes]
        weight = factors if weight is None else weight * factors
    elif weight is None or (method == "textbook" and (weight == np.rint(weight)).all()):
        return data
    weight = weight / weight.max()
    return replace(data, weight=weight / weight.mean())
