"""From the user's options and the table to everything that a run needs to know."""

import sys
from dataclasses import dataclass, replace

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError, TableError
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.losses import Loss, SquaredWithMeanError, make_loss
from chefboost_like.fit.ordered import Orders
from chefboost_like.options import MAX_DEPTH, TEXTBOOK_BELOW, Options
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.infer.learn import IGNORED
from chefboost_like.table.schema import Schema
from chefboost_like.training.bulk import Bulk
from chefboost_like.wording import listed

MAX_EPOCHS = 1000  # when the count is found on held-out rows
_TEXTBOOK_EPOCHS = 5
_LARGEST_TARGET = 1e140  # its square must fit a float with room for sums
_USUAL_RATE = 0.1
_CANNOT_OVERFIT = 100_000  # rows from which a given number of epochs needs no trial
_FULL_CARE = 40  # the rate times the epochs, from which trees are fully regularised


@dataclass(frozen=True)
class Plan:
    method: str
    loss: Loss
    params: TreeParams
    cautious: TreeParams | None  # to try as well, if held-out rows are to decide
    rate: float
    rate_is_free: bool  # whether a lower rate may be taken
    epochs: int | None  # None if held-out rows are to decide
    max_rules: int | None
    bulk: Bulk
    seed: int
    threads: int | None
    orders: Orders  # of the categories that are split as numbers are
    groups: int | None  # about how many there are, if rows are held out in groups
    together: str  # which rows those are, in words

    def needs_trial(self, rows: int) -> bool:
        """Whether held-out rows are to settle the epochs or the rate."""
        is_undecided = not self.epochs or (self.rate_is_free and rows < _CANNOT_OVERFIT)
        return is_undecided and not self.max_rules

    @property
    def digits(self) -> int | None:
        """How many digits of a tree's largest step are kept. More would be noise to read.

        The textbook's plain means keep all theirs, so that they can be checked by hand.
        """
        if self.method == "tuned":
            return 5
        return None if self.loss.name == "squared" else 10


def make_plan(schema: Schema, rows: int, target: Floats, options: Options) -> Plan:
    """`target` holds the lowest and the highest target, at least."""
    if options.cv and options.cv > rows:
        raise OptionError(f"--cv {options.cv} needs that many rows, but there are {rows}.")
    if all(column.note == IGNORED for column in schema.columns):
        raise OptionError("--ignore leaves no column to learn from.")
    method = options.method
    if method == "auto":
        method = "textbook" if rows < TEXTBOOK_BELOW and not options.max_rules else "tuned"
    loss = _choose_loss(schema, target, options)
    epochs = options.epochs
    if method == "textbook":
        loss = SquaredWithMeanError() if loss.name == "squared" else loss
        styles, rate, epochs = (
            [TreeParams(MAX_DEPTH, sys.maxsize, 5)],
            1.0,
            epochs or _TEXTBOOK_EPOCHS,
        )
    else:
        rate = options.learning_rate or _tuned_rate(epochs)
        styles = _tuned_styles(rows, rate * (epochs or MAX_EPOCHS))
    names = ("max_depth", "max_leaves", "min_rows", "feature_fraction")
    given = {name: getattr(options, name) for name in names if getattr(options, name)}
    given["keeps_dominant"] = not options.feature_fraction
    given["directions"] = _directions(schema, options)
    params, *rivals = (replace(style, **given) for style in styles)
    if options.max_leaves and not options.max_depth:  # leave room for the leaves asked for
        depth = max(params.max_depth, 4 * options.max_leaves.bit_length())
        params = replace(params, max_depth=min(depth, MAX_DEPTH))
    return Plan(
        method=method,
        loss=loss,
        params=params,
        cautious=rivals[0] if rivals else None,
        rate=options.learning_rate or rate,
        rate_is_free=method == "tuned" and not options.learning_rate,
        epochs=epochs,
        max_rules=options.max_rules,
        bulk=Bulk.of(schema),
        seed=options.seed,
        threads=options.threads,
        orders={
            at: column.order
            for at, column in enumerate(schema.columns)
            if column.order and (at in params.directions or (column.ordered and method == "tuned"))
        },
        groups=None,
        together="",
    )


def _tuned_styles(rows: int, distance: float) -> list[TreeParams]:
    """Detailed trees suit a table with little noise, and cautious ones a table with much."""
    leaves = round(min(max(32 * (rows / 3000) ** 0.25, 24), 64))
    care = min(distance / _FULL_CARE, 1.0)  # a short run cannot overfit much, or spare its steps
    common = TreeParams(
        12,
        leaves,
        1,
        0.8,
        relative_random_strength=0.35 * care**2,
        weak_gain=3 * care,
        level_penalty=0.03 * care**2,
    )
    return [
        replace(common, l2_rows=1, shrink_rows=25 * care, noise=0.8 * care),
        replace(common, max_leaves=8, l2_rows=10, shrink_rows=100, noise=3),
    ]


def _tuned_rate(epochs: int | None) -> float:
    """The largest rate that is of use: 1 for one epoch, 0.14 for 100 and 0.047 for 1,000."""
    return min(1.0, float(f"{1.2 / epochs**0.47:.2g}")) if epochs else _USUAL_RATE


def _choose_loss(schema: Schema, target: Floats, options: Options) -> Loss:
    name, classes = schema.target.name, len(schema.labels)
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
    low = target.min(initial=0)
    high = target.max(initial=0)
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
        column = schema.columns[index]
        if column.kind not in ("number", "date") and not column.order:
            raise OptionError(
                "--monotone needs numbers, dates, booleans or an ordered category, but "
                f"{name!r} is: {column.describe()}."
            )
        if len(schema.labels) > 2:
            raise OptionError("--monotone has no meaning for more than two classes.")
        directions[index] = 1 if way == "up" else -1
    return directions
