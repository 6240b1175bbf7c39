"""From the user's options and the table to a plan. Every default setting of a run is here."""

import logging
import math
import sys
from dataclasses import replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError, TableError
from chefboost_like.fit.base import MAX_EPOCHS, Plan, TreeParams
from chefboost_like.fit.losses import (
    ErrorRate,
    Loss,
    Squared,
    SquaredOfProduct,
    SquaredWithMeanError,
    make_loss,
)
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.options import CLASSIC_LEAVES, CLASSIC_TREES, MAX_DEPTH, TEXTBOOK_BELOW, Options
from chefboost_like.runtime.cells import match_names
from chefboost_like.table.schema import IGNORED, Schema
from chefboost_like.training.preparation import Excerpt
from chefboost_like.wording import listed, quoted

_log = logging.getLogger(__name__)

_LARGEST_TARGET = 1e140  # its square must fit a float with room for sums

# The textbook method, as the worked example of the golf table has it.
_TEXTBOOK_EPOCHS = 5
_TEXTBOOK = TreeParams(max_depth=MAX_DEPTH, max_leaves=sys.maxsize, min_rows=5)

# The tuned method. These figures were chosen on the `main` and `more` benchmark tables.
_USUAL_RATE = 0.1
_RATE_SCALE = 1.2  # with the decay, the largest rate of use: 0.14 for 100 epochs, 0.047 for 1,000
_RATE_DECAY = 0.47
_USUAL_LEAVES = 32  # for a table of the usual rows; they grow as the fourth root of the rows
_USUAL_ROWS = 3000
_LEAVES_RANGE = (24, 64)  # fewer miss interactions, and more are too long to read
_ROWS_PER_LEAF = 6  # on average, at least; a small table's further splits would single out rows
_DEPTH_PER_DOUBLING = 4  # leaves that the user asks for need room, since trees grow lopsided
_FULL_DISTANCE = 40  # the rate times the epochs, from which a run can overfit in full
# Detailed trees suit a table with little noise, and cautious ones a table with much.
_DETAILED = TreeParams(
    max_depth=12,
    max_leaves=_USUAL_LEAVES,
    min_rows=1,
    feature_fraction=0.8,
    l2_rows=1,
    shrink_rows=25,
    shrink_gain=3,
    random_strength=0.8,
    relative_random_strength=0.35,
    level_penalty=0.03,
)
_CAUTIOUS = frozendict(max_leaves=8, l2_rows=10, shrink_rows=100, random_strength=3)

# The default method.
_RATE_AFTER_TABLES = 0.2  # half of it would double the trees, and mostly gain under 1%
_LEAST_SKEWNESS = 0.5  # of a target for which rules that multiply are worth a trial


def make_plan(
    schema: Schema, n_rows: int, excerpt: Excerpt, options: Options, earlier: Ensemble | None
) -> Plan:
    """`earlier` is a model to continue."""
    if options.cv and options.cv > n_rows:
        raise OptionError(f"--cv {options.cv} needs that many rows, but there are {n_rows}.")
    if all(column.note == IGNORED for column in schema.columns):
        raise OptionError("--ignore leaves no column to learn from.")
    loss = _choose_loss(schema, excerpt.extremes.target, options)
    if earlier and earlier.link != loss.link:
        loss = _multiplying_loss(schema, excerpt)
    if options.max_rules and options.max_rules < loss.outputs:
        raise OptionError(
            f"--max-rules must be at least {loss.outputs}: each class needs a rule of its own."
        )
    if options.classic:
        plan = _classic_plan(schema, loss, options)
    elif options.max_rules and options.method != "tables":
        plan = _budget_plan(n_rows, loss, options)
    elif options.method == "textbook" or (options.method == "auto" and n_rows < TEXTBOOK_BELOW):
        plan = _textbook_plan(loss, options)
    elif options.method == "tuned" or options.epochs:
        plan = _tuned_plan(n_rows, loss, options)
    else:
        plan = _tables_first_plan(n_rows, loss, options)
        if not earlier and loss.name == "squared" and _is_skewed_amount(excerpt):
            plan = replace(plan, multiplying=_multiplying_loss(schema, excerpt))

    directions = _directions(schema, options)
    orders = {
        index: column.order
        for index, column in enumerate(schema.columns)
        if column.order and (index in directions or (column.ordered and not options.classic))
    }
    return replace(
        plan,
        params=_as_asked(plan.params, options, directions),
        cautious=plan.cautious and _as_asked(plan.cautious, options, directions),
        max_rules=options.max_rules,
        orders=orders,
        seed=options.seed,
        threads=options.threads,
    )


def _textbook_plan(loss: Loss, options: Options) -> Plan:
    return Plan(
        method="textbook",
        loss=SquaredWithMeanError() if type(loss) is Squared else loss,
        params=_TEXTBOOK,
        learning_rate=options.learning_rate or 1.0,
        epochs=options.epochs or _TEXTBOOK_EPOCHS,
    )


def _tuned_plan(n_rows: int, loss: Loss, options: Options) -> Plan:
    rate = options.learning_rate or _USUAL_RATE
    if options.epochs and not options.learning_rate:
        rate = min(1.0, float(f"{_RATE_SCALE / options.epochs**_RATE_DECAY:.2g}"))
    fewest, most = _LEAVES_RANGE
    leaves = _USUAL_LEAVES * (n_rows / _USUAL_ROWS) ** 0.25
    # A short run cannot overfit much, and cannot spare its steps, so it is regularised less.
    strength = min(rate * (options.epochs or MAX_EPOCHS) / _FULL_DISTANCE, 1.0)
    detailed = replace(
        _DETAILED,
        max_leaves=round(min(max(leaves, fewest), most, max(n_rows / _ROWS_PER_LEAF, 4))),
        shrink_rows=_DETAILED.shrink_rows * strength,
        shrink_gain=_DETAILED.shrink_gain * strength,
        random_strength=_DETAILED.random_strength * strength,
        relative_random_strength=_DETAILED.relative_random_strength * strength**2,
        level_penalty=_DETAILED.level_penalty * strength**2,
    )
    cautious = replace(detailed, **_CAUTIOUS)  # type: ignore[arg-type]
    return Plan(
        method="tuned",
        loss=loss,
        params=detailed,
        cautious=replace(cautious, max_leaves=min(cautious.max_leaves, detailed.max_leaves)),
        learning_rate=rate,
        rate_is_free=not options.learning_rate,
        epochs=options.epochs,
    )


def _tables_first_plan(n_rows: int, loss: Loss, options: Options) -> Plan:
    plan = _tuned_plan(n_rows, loss, options)
    rate = options.learning_rate or _RATE_AFTER_TABLES
    return replace(plan, method=options.method, learning_rate=rate)


def _is_skewed_amount(excerpt: Excerpt) -> bool:
    """Whether the target is never negative, and has a long upper tail, as prices have."""
    target = excerpt.sample.target
    if excerpt.extremes.target.min() < 0 or not np.ptp(target):
        return False
    deviations = target / target.max() - (target / target.max()).mean()
    return bool(np.mean(deviations**3) > _LEAST_SKEWNESS * deviations.std() ** 3)


def _multiplying_loss(schema: Schema, excerpt: Excerpt) -> Loss:
    mean = float(excerpt.sample.target.mean())
    if excerpt.extremes.target.min() < 0 or not mean:
        raise TableError(
            f"The saved rules multiply, so {schema.target.name!r} cannot be negative, or always 0. "
            "Train a new model, without --init."
        )
    return SquaredOfProduct(mean)


def _budget_plan(n_rows: int, loss: Loss, options: Options) -> Plan:
    # The budget limits the trees' size well enough.
    params = TreeParams(_DETAILED.max_depth, max_leaves=sys.maxsize, min_rows=1)
    limits_trees = options.max_depth or options.max_leaves or options.min_rows
    tries_tables = options.method == "auto" and n_rows >= TEXTBOOK_BELOW and not limits_trees
    return Plan(method="budget", loss=loss, params=params, tries_tables=tries_tables)


def _classic_plan(schema: Schema, loss: Loss, options: Options) -> Plan:
    algorithm = _choose_algorithm(schema, options)
    plan = _textbook_plan(loss, options)
    params = replace(_TEXTBOOK, max_leaves=CLASSIC_LEAVES)
    if schema.labels:
        plan = replace(plan, loss=ErrorRate(len(schema.labels)))
        params = replace(params, min_rows=0)
    if options.ensemble == "adaboost" and not (options.max_depth or options.max_leaves):
        params = replace(params, max_depth=1)
    _warn_of_wide_columns(schema, options.max_leaves or CLASSIC_LEAVES)
    return replace(
        plan,
        method=options.ensemble or "tree",
        params=params,
        epochs=(options.trees or CLASSIC_TREES) if options.ensemble else 1,
        algorithm=algorithm,
        max_features=_max_features(schema, options) if options.ensemble == "forest" else None,
    )


def _as_asked(params: TreeParams, options: Options, directions: dict[int, int]) -> TreeParams:
    """A method's own settings, with those that the user gave in their place."""
    max_depth = options.max_depth or params.max_depth
    if options.max_leaves and not options.max_depth:
        needed = _DEPTH_PER_DOUBLING * options.max_leaves.bit_length()
        max_depth = min(max(max_depth, needed), MAX_DEPTH)
    return replace(
        params,
        max_depth=max_depth,
        max_leaves=options.max_leaves or params.max_leaves,
        min_rows=options.min_rows or params.min_rows,
        feature_fraction=options.feature_fraction or params.feature_fraction,
        keeps_dominant=not options.feature_fraction,
        directions=directions,
    )


def _choose_loss(schema: Schema, target: Floats, options: Options) -> Loss:
    name = schema.target.name
    if schema.labels and options.loss != "squared":
        raise OptionError(
            f"--loss {options.loss} is for regression, but {name!r} holds classes. "
            "Leave it out, or add --task regression."
        )
    if not schema.labels and options.class_weight:
        raise OptionError(
            f"--class-weight is for classification, but {name!r} holds numbers. "
            "Leave it out, or add --task classification."
        )
    low = target.min(initial=0)
    if options.loss == "poisson" and low < 0:
        raise TableError(f"--loss poisson needs targets of 0 or more, but {name!r} holds {low:g}.")
    if max(-low, target.max(initial=0)) > _LARGEST_TARGET:
        raise TableError(f"{name!r} holds a number beyond {_LARGEST_TARGET:g}. Use larger units.")
    return make_loss(options.loss, len(schema.labels), options.quantile)


def _choose_algorithm(schema: Schema, options: Options) -> str:
    if schema.labels:
        if options.algorithm == "regression":
            raise OptionError(
                f"--algorithm regression is for numbers, but {schema.target.name!r} holds classes. "
                "Choose id3, c4.5, cart or chaid."
            )
        return options.algorithm or "cart"
    is_adaboost = options.ensemble == "adaboost"
    if is_adaboost or options.algorithm not in (None, "regression"):
        asked = "--ensemble adaboost" if is_adaboost else f"--algorithm {options.algorithm}"
        raise OptionError(
            f"{asked} is for classes, but {schema.target.name!r} holds numbers. Add --task "
            "classification if they are classes, or else give --algorithm regression in its place."
        )
    return "regression"


def _max_features(schema: Schema, options: Options) -> int:
    """Breiman's choices: the square root of the columns for classes, and a third for amounts."""
    columns = sum(column.kind != "unused" for column in schema.columns)
    usual = math.sqrt(columns) if schema.labels else columns / 3
    return max(1, round(columns * options.feature_fraction if options.feature_fraction else usual))


def _warn_of_wide_columns(schema: Schema, leaves: int) -> None:
    for column in schema.columns:
        branches = len(column.levels) + min(column.n_missing, 1)
        if column.kind == "category" and branches > leaves:
            _log.warning(
                f"A split of all rows by {quoted(column.name)} has {branches:,} branches, and a "
                f"tree may have {leaves:,} leaves. To allow it, raise --max-leaves."
            )


def _directions(schema: Schema, options: Options) -> dict[int, int]:
    """1 or -1 for each monotone column, by its position."""
    names = [column.name for column in schema.columns]
    found = match_names(list(options.monotone or ()), names)
    directions = {}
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
