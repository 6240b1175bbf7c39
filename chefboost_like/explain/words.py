"""Conditions, cells and scores in plain words."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.codegen.languages.python import comment
from chefboost_like.codegen.outline import (
    FROM_NEXT,
    briefest,
    formula_of,
    hours_text,
    iso_date,
    short,
)
from chefboost_like.explain.effects import Rule, asks_for_word, word_of
from chefboost_like.fit.thresholds import NEAR_INFINITY
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import LARGEST_EXPONENT
from chefboost_like.model.tree import Slope, listed_words
from chefboost_like.rules.conditions import Condition, Interval, Levels
from chefboost_like.runtime.features import HOUR
from chefboost_like.table.schema import DAY, MISSING, UNSEEN, Column, Derived, Label

MISSING_TEXT = "(missing)"
NEW_LEVEL = "(a new level)"
WHOLE_RANGES = frozendict(hour=(0, 24), time=(0, 24), day=(1, 31), day_of_year=(1, 366))
_LISTED = 5  # levels in one phrase: a reader skips a longer list
_CHOICE = re.compile(" n?or ")
_CONFUSING = re.compile(r", | (?:n?or|and) |^(?:not |neither |\(missing\)$)")  # in a sentence
_NUMBERS = frozendict({"<=": "at most", "<": "under", ">": "over", ">=": "at least"})
_DATES = frozendict({"<=": "on or before", "<": "before", ">": "after", ">=": "on or after"})
_PREPOSITIONS = frozendict(weekday="on", month="in")
_SUBJECTS = frozendict(
    day="the day of the month of {}",
    day_of_year="the day of the year of {}",
    hour="the hour of {}",
    days_between="from {} to {}",
)
_MOST_HOURS = 1e9  # a larger amount is no time or duration


def sentence(rule: Rule, columns: Sequence[Column], row: Mapping[int, float]) -> str:
    """A rule's conditions, worded for the cells of a `row` that meets them if it has any."""
    parts = [
        _clause(columns[index], condition, row.get(index))
        for index, condition in rule.conditions.items()
    ]
    # A comma shows where a choice of levels ends.
    return (", and " if _CHOICE.search(" ".join(parts)) else " and ").join(parts)


def _clause(feature: Column, condition: Condition, cell: float | None) -> str:
    words = phrase(feature, condition, cell)
    if not isinstance(feature, Derived):
        return f"{feature.name} is {words}"
    sources = feature.source_names
    if words == MISSING_TEXT:
        return f"{' or '.join(sources)} is {words}"
    if words == f"not {MISSING_TEXT}":
        return f"{' and '.join(sources)} {'are' if sources[1:] else 'is'} {words}"
    if feature.kind == "words":
        return f'{sources[0]} has the word "{words}"'
    if feature.word:
        return f'{sources[0]} {"has" if words == "yes" else "lacks"} the word "{feature.word}"'
    if is_calendar(feature):
        return f"{sources[0]} is {_PREPOSITIONS[feature.formula]} {words}"
    if feature.formula == "days_between":
        words = re.sub(r"(?<=\d)(?=$| or )", " days", words)
    return f"{_SUBJECTS[feature.formula].format(*sources)} is {words}"


def is_calendar(feature: Column) -> bool:
    """Whether it is a weekday or a month. Its levels have an order, and none is ever new."""
    return formula_of(feature) in _PREPOSITIONS


def is_quantity(feature: Column) -> bool:
    """Whether its effect is a curve. A word's 0 or 1 is no quantity."""
    return feature.kind in ("number", "date") and formula_of(feature) != "word"


def is_time_of_day(feature: Column) -> bool:
    return feature.form == "time" or formula_of(feature) == "hour"


def _is_in_hours(feature: Column) -> bool:
    return is_time_of_day(feature) or feature.form == "duration"


def step_of(feature: Column) -> str:
    """What the slope of a quantity is for: "an hour", "a day", or "" for a plain number."""
    if _is_in_hours(feature):
        return "an hour"
    return "a day" if feature.kind == "date" or formula_of(feature) else ""


def trend(rule: Rule, columns: Sequence[Column]) -> str:
    """How a rule's effect changes along its slope, if it has one."""
    if not rule.slope:
        return ""
    column = columns[rule.slope.column]
    rise = rise_of(rule.slope, columns)
    change = f"{'falls' if rise < 0 else 'rises'} by {plain(abs(rise))}"
    step = step_of(column) or f"for each 1 of {column.name}"
    low, *high = (_bound(column, "<=", end, False)[1] for end in rule.bounds if math.isfinite(end))
    return f"{change} {step}, from {low} to {high[0]}" if high else f"{change} {step} after {low}"


def rise_of(slope: Slope, columns: Sequence[Column]) -> float:
    """For each 1 of a number, or each day of a date."""
    step = DAY if columns[slope.column].kind == "date" else 1
    return slope.rise * (step / slope.unit)


def phrase(
    column: Column, condition: Condition, cell: float | None = None, most: int = _LISTED
) -> str:
    """A missing cell or a level that training never saw is mentioned only if `cell` is one."""
    if column.kind == "words":
        return word_of(column, condition)
    if isinstance(condition, Levels) and is_calendar(column):
        return _of_calendar(column, condition, column.n_missing > 0 or cell == MISSING)
    if isinstance(condition, Levels):
        return _of_levels(column, condition, cell, most)
    if formula_of(column) == "word":
        return "yes" if asks_for_word(condition) else "no"
    can_be_missing = column.n_missing > 0 or (cell is not None and math.isnan(cell))
    timed = column.kind == "date" and (column.timed or (cell or 0) % DAY > 0)
    return _of_interval(column, condition, can_be_missing, timed)


def _of_calendar(column: Column, condition: Levels, can_be_missing: bool) -> str:
    """Three or more in a row are given by their ends: "Mon to Fri"."""
    _, missing_passes, *flags = condition.flags(column).tolist()
    names = []
    for passes, run in groupby(zip(flags, column.levels, strict=True), lambda pair: pair[0]):
        levels = [level for _, level in run]
        if passes:
            names += levels if len(levels) < 3 else [f"{levels[0]} to {levels[-1]}"]
    if missing_passes and (can_be_missing or not names):
        names.append(MISSING_TEXT)
    return _joined(names, "or") if names else "impossible"


def _of_levels(column: Column, condition: Levels, cell: float | None, most: int) -> str:
    flags = condition.flags(column)
    unseen_passes = flags[0]
    inside = np.flatnonzero(flags[1:])
    outside = np.flatnonzero(~flags[1:])
    cell_is_new = cell == UNSEEN or (cell == MISSING and not column.n_missing)
    if unseen_passes and not cell_is_new and not column.n_missing:
        inside = inside[inside != MISSING]
    if unseen_passes and (cell_is_new or not 0 < len(inside) <= len(outside)):
        negation = "neither" if len(outside) > 1 else "not"
        return f"{negation} {_listing(column, outside, 'nor', most)}"
    if len(inside) > most + 1:  # the row's own level must not be among the "other levels"
        inside = inside[np.argsort(inside != cell, kind="stable")]
    return _listing(column, inside, "or", most) if len(inside) else "impossible"


def level_list(column: Column, condition: Levels, room: int | None) -> str:
    """The levels that pass, named for about `room` characters, or else with every other cell."""
    if isinstance(column, Derived):
        return phrase(column, condition, None if room else MISSING)
    codes = np.flatnonzero(condition.flags(column)) + UNSEEN
    levels = codes[codes > MISSING]
    most = len(levels)
    if room:
        lengths = np.cumsum([len(_level(column, code)) + 2 for code in levels[:room]])
        most = max(1, int(np.count_nonzero(lengths <= room)))
    names = _names(column, levels, most)
    if MISSING in codes[:2] and (column.n_missing or not room):
        names.append(MISSING_TEXT)
    if UNSEEN in codes[:1] and not room:
        names.append(NEW_LEVEL)
    return _joined(names, "or")


def _listing(column: Column, codes: Ints, joint: str, most: int) -> str:
    return _joined(_names(column, codes, most), joint)


def _names(column: Column, codes: Ints, most: int) -> list[str]:
    shown = codes if len(codes) <= most + 1 else codes[:most]
    names = [_level(column, code) for code in shown]
    if len(codes) > len(shown):
        names.append(f"{len(codes) - len(shown):,} other levels")
    return names


def _joined(names: Sequence[str], joint: str) -> str:
    return f"{', '.join(names[:-1])} {joint} {names[-1]}" if len(names) > 1 else names[0]


def _level(column: Column, code: int) -> str:
    text = cell_text(column, code)
    return f'"{text}"' if code != MISSING and _CONFUSING.search(text) else text


def _of_interval(column: Column, condition: Interval, can_be_missing: bool, timed: bool) -> str:
    low, high, missing = condition
    if low >= high:
        return MISSING_TEXT if missing else "impossible"
    or_missing = f" or {MISSING_TEXT}" if missing and can_be_missing else ""
    if low >= NEAR_INFINITY or high <= -NEAR_INFINITY:
        return ("inf" if low > 0 else "-inf") + or_missing
    limits = ((">", low), ("<=", high))
    ends = [_bound(column, sign, end, timed) for sign, end in limits if math.isfinite(end)]
    words = " but ".join(f"{relation} {value}" for relation, value in ends) or f"not {MISSING_TEXT}"
    if len(ends) == 2 and ends[0][1] == ends[1][1]:
        words = ends[0][1]
    return words + or_missing


def _bound(column: Column, relation: str, threshold: float, timed: bool) -> tuple[str, str]:
    if abs(threshold) == NEAR_INFINITY:
        return ("under", "inf") if threshold > 0 else ("over", "-inf")
    if column.kind == "number":
        relation, threshold = briefest(column, relation, threshold)
        if relation in FROM_NEXT and _is_in_hours(column) and abs(threshold) < _MOST_HOURS:
            threshold = _last_tick(threshold, 60 if formula_of(column) else HOUR)
        return _NUMBERS[relation], cell_text(column, threshold)
    if iso_date(threshold).endswith(".999999"):  # how a tree holds < and >=
        relation = FROM_NEXT[relation]
        threshold = math.ceil(threshold)
    # Among times, "on or before" a bare date would seem to take in that whole day.
    midnight = " 00:00:00" if timed and not threshold % DAY else ""
    return _DATES[relation], column.with_clock(iso_date(threshold) + midnight)


def _last_tick(hours: float, ticks: int) -> float:
    """The last whole minute or second that is at most `hours`, given how many make an hour."""
    nearest = round(hours * ticks)
    return (nearest - (nearest / ticks > hours)) / ticks


def cell_text(column: Column, cell: float) -> str:
    """A typed cell as a person would write it."""
    if column.kind in ("category", "words"):
        if cell == UNSEEN:
            return NEW_LEVEL
        return MISSING_TEXT if cell == MISSING else column.levels[int(cell) - 1]
    if math.isnan(cell):
        return MISSING_TEXT
    if column.kind == "date":
        return column.with_clock(iso_date(cell))
    if _is_in_hours(column) and abs(cell) < _MOST_HOURS:
        return hours_text(cell, is_time_of_day(column))
    return str(short(float(cell)))


def word_lists(feature: Column, bits: Array) -> list[str]:
    """For each row of a "words" feature, the words that it has."""
    found: list[list[str]] = [[] for _ in bits]
    for row, code in zip(*listed_words(bits), strict=True):
        found[row].append(feature.levels[code])
    return [" ".join(words) for words in found]


def score_name(model: Ensemble, output: int | None = None, whose: str = "a class's") -> str:
    """What a score, and so an effect or a contribution, is an amount of."""
    name = model.schema.target.name
    labels = model.schema.labels
    if model.link == "logistic":
        return f"the log-odds that {name} is {labels[1]}"
    if model.link == "shares":
        if output is None:
            return f"{whose} {'probability' if model.is_one_tree else 'votes'}"
        amount = "probability that" if model.is_one_tree else "votes for"
        return f"the {amount} {name} = {labels[output]}"
    if model.link == "softmax":
        return f"{whose} score" if output is None else f"the score for {name} = {labels[output]}"
    return f"log({name})" if model.link == "exp" else name


def class_name(label: Label) -> str:
    """A bare number would be taken for one of the figures beside it."""
    return f"class {label}" if type(label) in (int, float) else str(label)


def effect_text(model: Ensemble, *effects: float) -> str:
    """An amount of the score, or a span between two; and its factor if the rules multiply."""
    amount = span(map(signed, effects))
    return f"{amount}, or {span(map(factor, effects))}" if model.link == "exp" else amount


def span(ends: Iterable[str]) -> str:
    return " to ".join(dict.fromkeys(ends))


def factor(effect: float) -> str:
    """What an amount of a logarithm multiplies the prediction by."""
    times = math.exp(min(effect, LARGEST_EXPONENT))
    return f"×{times:.3f}" if 0.1 <= times < 10 else f"×{plain(times)}"


def signed(number: float) -> str:
    if not number:
        return "0"
    return f"{number:+,.0f}" if 1e3 <= abs(number) < 1e12 else f"{number:+,.4g}"


def plain(number: float) -> str:
    return signed(number).removeprefix("+")


def to_scale(number: float, scale: float, sign: str = "") -> str:
    """With the decimals that give `scale` four digits, so that numbers line up and add up."""
    if not 1e-6 <= scale < 1e12 or abs(number) >= 1e15:
        return f"{number:{sign}z.4g}"
    return f"{number:{sign}z,.{max(0, 3 - math.floor(math.log10(scale)))}f}"


def clipped(text: object, most: int = 80) -> str:
    """Users' text on one line of bounded length, with control characters spelt out."""
    text = comment(str(text))
    return text if len(text) <= most else text[: most - 1] + "…"
