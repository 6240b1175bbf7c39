"""Whether a column's whole numbers are codes whose order tells nothing, as a store's are."""

import re

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats, Ints
from chefboost_like.table.infer.kinds import name_words
from chefboost_like.table.infer.quantities import parse_as
from chefboost_like.table.infer.spellings import Sampler
from chefboost_like.table.infer.summary import ColumnSummary
from chefboost_like.table.schema import Column
from chefboost_like.wording import quoted

_THINGS = (
    "store|shop|outlet|branch|site|location|warehouse|plant|station|route|region|district|zone|"
    "county|state|province|country|city|dept|department|division|team|school|hospital|clinic|"
    "product|item|sku|brand|category|customer|client|user|account|vendor|supplier|merchant|agent|"
    "employee|machine|device|channel|campaign"
)
# These match a name's words in lower case, with a space between each two.
_CODE_NAME = re.compile(
    rf"({_THINGS}) ?(id|code|no|nr|nbr|num|number|key)?|(.* )?(id|code|type|zip|zipcode|postcode)"
)
_COUNT_OR_TIME = re.compile(
    r"\b(n|num|count|total|of|per|by|in|to|time|date|day|week|month|year)\b"
)
_FEWEST_ROWS = 30  # fewer cannot show an order
_ROWS_PER_CODE = 3  # on average; with fewer, levels would teach little
_SHRINK_ROWS = 5  # the mean of so many rows is taken to be half noise
_CLASSES_TESTED = 10  # the commonest
_FEWEST_NEIGHBOURS = 6  # fewer values can be in perfect order by chance
_POOLED = 4  # neighbours are pooled by so many at each step, to show a slow trend
_STANDARD_ERRORS = 2.5  # chance goes so far in under 1 test of 100


def are_codes(column: Column, summary: ColumnSummary, sampler: Sampler | None) -> bool:
    """Whether a column that was read as numbers is better off as levels."""
    is_plain = not (column.form or summary.units or summary.has_fraction)
    if not (sampler and column.kind == "number" and is_plain):
        return False
    # Nobody takes a column of 0 and 1 for amounts.
    if summary.largest <= 1 or not _has_code_name(column.name):
        return False
    sample = sampler()
    numbers = parse_as(sample.table, sample.table.find(column.name), column).values
    present = np.isfinite(numbers)
    values, codes = np.unique(numbers[present], return_inverse=True)
    if len(codes) < max(_FEWEST_ROWS, _ROWS_PER_CODE * len(values)):
        return False
    return not _neighbours_are_alike(_effects(codes, sample.target[present], sample.classes))


def code_note(name: str) -> str:
    return (
        f"Column {quoted(name)} is read as levels: its numbers look like codes, and their order "
        f"tells nothing about the target. Name it with --numeric to keep them as numbers."
    )


def _has_code_name(name: str) -> bool:
    words = " ".join(name_words(name))
    return bool(_CODE_NAME.fullmatch(words)) and not _COUNT_OR_TIME.search(words)


def _effects(codes: Ints, target: Floats, classes: bool) -> Floats:
    """For each code in order, how far its rows' target is from the usual: (codes, outputs)."""
    if classes:
        commonest = np.argsort(-np.bincount(target.astype(int)), kind="stable")[:_CLASSES_TESTED]
        outputs = [(target == label).astype(float) for label in commonest]
    else:
        outputs = [pd.Series(target).rank().to_numpy()]  # ranks are not swayed by an outlier
    rows = np.bincount(codes)
    sums = [np.bincount(codes, output - output.mean()) for output in outputs]
    # This scale gives rare and common codes about the same variance.
    return np.transpose(sums / np.sqrt(rows * (rows + _SHRINK_ROWS)))


def _neighbours_are_alike(effects: Floats) -> bool:
    """Von Neumann's test of successive differences, on the codes and then on runs of them."""
    while (count := len(effects)) >= _FEWEST_NEIGHBOURS:
        spread = np.square(effects - effects.mean(axis=0)).sum()
        steps = np.square(np.diff(effects, axis=0)).sum()
        correlation = 1 - steps / (2 * spread) if spread else 0.0
        if correlation > _STANDARD_ERRORS * np.sqrt((count - 2) / (count**2 - 1)):
            return True
        runs = count // _POOLED
        effects = effects[: runs * _POOLED].reshape(runs, _POOLED, -1).sum(axis=1)
    return False
