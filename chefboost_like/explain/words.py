"""Conditions, cells and scores in plain words."""

import math
import re
from collections.abc import Collection, Sequence

import numpy as np

from chefboost_like.arrays import Ints
from chefboost_like.explain.leaves import Rule
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.conditions import Condition, Interval, Levels
from chefboost_like.rules.outline import briefest, iso_date, short
from chefboost_like.table.schema import UNSEEN, Column

MISSING, NEW_LEVEL = "(missing)", "(a new level)"
_LISTED = 5
_CHOICE = re.compile(" n?or ")
_NUMBERS = {"<=": "at most", "<": "under", ">": "over", ">=": "at least"}
_DATES = {"<=": "on or before", ">": "after"}


def sentence(rule: Rule, columns: Sequence[Column], odd: Collection[int] = ()) -> str:
    """A rule's conditions. Gaps and levels that training never saw count only in `odd` columns."""
    parts = [
        f"{columns[index].name} is {phrase(columns[index], condition, index in odd)}"
        for index, condition in rule.conditions.items()
    ]
    # A comma shows where a choice of levels ends.
    return (", and " if _CHOICE.search(" ".join(parts)) else " and ").join(parts)


def phrase(column: Column, condition: Condition, odd: bool = False, most: int = _LISTED) -> str:
    if isinstance(condition, Levels):
        return _of_levels(column, condition, odd, most)
    return _of_interval(column, condition, odd)


def _of_levels(column: Column, condition: Levels, odd: bool, most: int) -> str:
    flags = condition.flags(column)
    new, flags = flags[0], flags[1:]
    inside, outside = np.flatnonzero(flags), np.flatnonzero(~flags)
    if new and not odd and not column.gaps:
        inside = inside[inside > 0]
    if new and (odd or not 0 < len(inside) <= len(outside)):
        return (
            f"{'neither' if len(outside) > 1 else 'not'} {_listing(column, outside, 'nor', most)}"
        )
    return _listing(column, inside, "or", most) if len(inside) else "impossible"


def _listing(column: Column, codes: Ints, joint: str, most: int) -> str:
    shown = codes if len(codes) <= most + 1 else codes[:most]
    *names, last = [cell_text(column, code) for code in shown]
    if len(codes) > len(shown):
        names, last = [*names, last], f"{len(codes) - len(shown):,} other levels"
    return f"{', '.join(names)} {joint} {last}" if names else last


def _of_interval(column: Column, condition: Interval, odd: bool) -> str:
    low, high, gap = condition
    if low >= high:
        return MISSING if gap else "impossible"
    ends = [
        _bound(column, sign, end) for sign, end in ((">", low), ("<=", high)) if math.isfinite(end)
    ]
    words = " but ".join(ends) or f"not {MISSING}"
    return f"{words} or {MISSING}" if gap and (odd or column.gaps) else words


def _bound(column: Column, relation: str, threshold: float) -> str:
    relation, threshold = briefest(column, relation, threshold)
    names = _DATES if column.kind == "date" else _NUMBERS
    return f"{names[relation]} {cell_text(column, threshold)}"


def cell_text(column: Column, cell: float) -> str:
    """A typed cell as a person would write it."""
    if column.kind == "category":
        return NEW_LEVEL if cell == UNSEEN else column.texts[int(cell)] or MISSING
    if math.isnan(cell):
        return MISSING
    return iso_date(cell) if column.kind == "date" else str(short(float(cell)))


def score_name(model: Ensemble, output: int | None = None) -> str:
    """What a score, and so an effect or a contribution, is an amount of."""
    name, labels = model.schema.target.name, model.schema.labels
    if model.link == "logistic":
        return f"the log-odds that {name} is {labels[1]}"
    if model.link == "shares":
        amount = "probability" if model.is_one_tree else "votes"
        joint = "that" if model.is_one_tree else "for"
        if output is None:
            return f"a class's {amount}"
        return f"the {amount} {joint} {name} = {labels[output]}"
    if model.link == "softmax":
        return "a class's score" if output is None else f"the score for {name} = {labels[output]}"
    return f"log({name})" if model.link == "exp" else name


def signed(number: float) -> str:
    if not number:
        return "0"
    return f"{number:+,.0f}" if 1e4 <= abs(number) < 1e12 else f"{number:+.4g}"
