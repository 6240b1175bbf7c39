"""From the user's options and the table to the plan for a tree, a forest or AdaBoost."""

import logging
import math
from dataclasses import dataclass, replace

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.errors import OptionError
from chefboost_like.fit.losses import Softmax
from chefboost_like.options import CLASSIC_LEAVES, CLASSIC_TREES, Options
from chefboost_like.table.schema import Schema
from chefboost_like.training.defaults import Plan, make_plan
from chefboost_like.wording import quoted

_log = logging.getLogger(__name__)


class Mistakes(Softmax):
    """The share of rows that get the wrong label. Votes are judged by it, and not fitted to it."""

    measure, link = "error rate", "shares"  # type: ignore[assignment]

    def errors(self, target: Floats, scores: Floats) -> Floats:
        return (scores.argmax(axis=0) != target).astype(np.float64)


@dataclass(frozen=True)
class Recipe(Plan):
    """Its method is "tree", "forest" or "adaboost", and its epochs are the most trees to grow."""

    algorithm: str
    tries: int | None  # columns that compete at a node; None for all


def make_recipe(schema: Schema, rows: int, target: Floats, options: Options) -> Recipe:
    algorithm, classes = _algorithm(schema, options), len(schema.labels)
    plan = make_plan(schema, rows, target, replace(options, method="textbook"))
    params = replace(
        plan.params,
        max_leaves=options.max_leaves or CLASSIC_LEAVES,
        min_rows=options.min_rows or (0 if classes else plan.params.min_rows),
    )
    if options.ensemble == "adaboost" and not (options.max_depth or options.max_leaves):
        params = replace(params, max_depth=1)
    _warn_of_wide_columns(schema, params.max_leaves)
    plan = replace(
        plan,
        method=options.ensemble or "tree",
        loss=Mistakes(classes) if classes else plan.loss,
        params=params,
        epochs=(options.trees or CLASSIC_TREES) if options.ensemble else 1,
    )
    return Recipe(**vars(plan), algorithm=algorithm, tries=_tries(schema, options))


def _warn_of_wide_columns(schema: Schema, leaves: int) -> None:
    for column in schema.columns:
        if (
            column.kind == "category"
            and (width := len(column.levels) + bool(column.n_missing)) > leaves
        ):
            _log.warning(
                f"A split of all rows by {quoted(column.name)} has {width:,} branches, and a tree "
                f"may have {leaves:,} leaves. To allow it, raise --max-leaves."
            )


def _algorithm(schema: Schema, options: Options) -> str:
    if schema.labels:
        if options.algorithm == "regression":
            raise OptionError(
                f"--algorithm regression is for numbers, but {schema.target.name!r} holds classes. "
                "Choose id3, c4.5, cart or chaid."
            )
        return options.algorithm or "cart"
    if options.ensemble == "adaboost" or options.algorithm not in (None, "regression"):
        boosts = options.ensemble == "adaboost"
        asked = "--ensemble adaboost" if boosts else f"--algorithm {options.algorithm}"
        raise OptionError(
            f"{asked} is for classes, but {schema.target.name!r} holds numbers. Add --task "
            "classification if they are classes, or else give --algorithm regression in its place."
        )
    return "regression"


def _tries(schema: Schema, options: Options) -> int | None:
    """Breiman's choices: the square root of the columns for classes, and a third for amounts."""
    if options.ensemble != "forest":
        return None
    columns = sum(column.kind != "unused" for column in schema.columns)
    usual = math.sqrt(columns) if schema.labels else columns / 3
    return max(1, round(columns * options.feature_fraction if options.feature_fraction else usual))
