"""A table in words and figures: as a DataFrame, and cut short for a screen."""

import math
import re
from collections.abc import Callable, Sequence
from heapq import nlargest
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats
from chefboost_like.explain.tables import Line, RatingTable
from chefboost_like.explain.words import (
    class_name,
    factor,
    level_list,
    phrase,
    plain,
    rise_of,
    score_name,
    signed,
    span,
    step_of,
    to_scale,
)
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import exponential
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Levels, as_trained
from chefboost_like.rules.render import rule_name
from chefboost_like.wording import counted

_ROOM = 40  # characters for the names of a line's levels, shared by the two columns of a pair
_PAIR_LINES = 3  # times those of one column
CLASSES = 5  # side by side
_ANY = "any"
_EVERY_ROW = "(every row)"
_UP_TO = re.compile(" but (?:at most|on or before) ")  # too long for a line of a table
_ZERO = re.compile(r"^\+[0.]+$")
_SPARE_ZERO = re.compile(r"\.\d*0$")


class Shown(NamedTuple):
    """The part of a table that a screen has room for."""

    table: RatingTable  # with just the lines and classes that are shown
    name: str
    files: str
    head: list[str]
    cells: list[list[str]]  # for each line: a condition for each column, and then the figures
    values: range  # the positions of the values among those
    on_lines: str  # a note, if some are left out
    on_classes: str


def table_name(model: Ensemble, table: RatingTable) -> str:
    name = " and ".join(model.schema.features[index].name for index in table.columns) or "constant"
    if len(table.numbers) < model.outputs:
        return f"{name}, for {', '.join(map(class_name, labels_of(model, table)))}"
    return name


def table_frames(model: Ensemble, tables: Sequence[RatingTable]) -> dict[str, pd.DataFrame]:
    frames: dict[str, pd.DataFrame] = {}
    for table in tables:
        name = table_name(model, table)
        while name in frames:
            name += f" ({rule_name(model, table.numbers[0])})"
        frames[name] = _frame(model, table)
    return frames


def _frame(model: Ensemble, table: RatingTable) -> pd.DataFrame:
    ends = np.array([line.ends for line in table.lines])
    parts = {"value": ends[..., 0]}
    if table.has_slopes:
        parts["end_value"] = ends[..., 1]
        parts["slope"] = np.array([_rises(model, line) for line in table.lines])
    if model.link == "exp":
        amounts = [name for name in parts if name != "slope"]
        parts |= {name.replace("value", "factor"): exponential(parts[name]) for name in amounts}
    columns: dict[Any, Any] = {("rows", ""): pd.array([line.rows for line in table.lines], "Int64")}
    for name, values in parts.items():
        for label, own in zip(labels_of(model, table), values.T, strict=True):
            columns[name, label] = own
    frame = pd.DataFrame(columns)
    asked = [conditions_of(model, table, line, room=None) for line in table.lines]
    index = pd.MultiIndex.from_tuples(asked, names=_column_names(model, table))
    frame.index = index if index.nlevels > 1 else index.get_level_values(0)
    return frame if model.outputs > 1 else frame.droplevel(1, axis=1)


def shown(model: Ensemble, table: RatingTable, most: int) -> Shown:
    """The lines that training rows could reach: up to `most` of a category, more of a pair."""
    files = span(rule_name(model, table.numbers[at]) for at in (0, -1))
    name = table_name(model, table)
    table, on_classes = _strongest_classes(trained_lines(model, table))
    table, on_lines = _strongest_lines(model, table, most)
    rows = [line.rows for line in table.lines]
    counts = [] if None in rows else [("rows", [f"{count:,}" for count in rows])]
    figures = counts + _figures(model, table)
    cells: list[list[str]] = []
    for group in table.groups():
        for line in group:
            asked = conditions_of(model, table, line, _ROOM // max(len(table.columns), 1))
            if line is not group[0]:
                asked[:-1] = [""] * (len(asked) - 1)
            cells.append([*asked, *(texts[len(cells)] for _, texts in figures)])
    names = _column_names(model, table)
    head = [*names, *(heading for heading, _ in figures)]
    first = len(names) + len(counts)
    values = range(first, first + len(table.numbers))
    return Shown(table, name, files, head, cells, values, on_lines, on_classes)


def trained_lines(model: Ensemble, table: RatingTable) -> RatingTable:
    """Without the lines that are only for new levels, or for missing cells if training had none."""
    seen = {index: as_trained(model.schema.features[index]) for index in table.columns}
    lines = [
        line
        for line in table.lines
        if all((seen[index] & asked).possible for index, asked in line.conditions.items())
    ]
    return table._replace(lines=lines)


def _strongest_classes(table: RatingTable) -> tuple[RatingTable, str]:
    count = len(table.numbers)
    if count <= CLASSES:
        return table, ""
    spreads = _spreads(np.array([line.ends for line in table.lines]))
    kept = sorted(nlargest(CLASSES, range(count), spreads.item))
    lines = [line._replace(leaves=tuple(line.leaves[at] for at in kept)) for line in table.lines]
    table = table._replace(numbers=[table.numbers[at] for at in kept], lines=lines)
    return table, f"These are the {CLASSES} of {count} classes that the table moves most."


def _spreads(ends: Floats) -> Floats:
    """For each tree, the range of the ends of all lines."""
    return np.asarray(np.nanmax(ends, axis=(0, 2)) - np.nanmin(ends, axis=(0, 2)))


def _strongest_lines(model: Ensemble, table: RatingTable, most: int) -> tuple[RatingTable, str]:
    """A number's lines are kept or left out together, so that its curve has no holes."""
    groups = table.groups()
    if not table.ends_in_number(model):
        groups = [_strongest(group, most, _claim_to_room) for group in groups]
    count = max(1, _PAIR_LINES * most * len(groups) // sum(map(len, groups)))
    groups = _strongest(groups, count, lambda group: sum(line.strength**2 for line in group))
    lines = [line for group in groups for line in group]
    if len(lines) == len(table.lines):
        return table, ""
    note = f"These are the strongest {len(lines):,} of its {len(table.lines):,} lines."
    return table._replace(lines=lines), note


def _claim_to_room(line: Line) -> float:
    """A line that every row takes is never left out."""
    return line.strength if line.conditions else math.inf


def _strongest[T](items: list[T], most: int, strength: Callable[[T], float]) -> list[T]:
    """In their own order. Just one is never left out, since saying so would take its place."""
    if len(items) <= most + 1:
        return items
    kept = nlargest(most, range(len(items)), lambda at: strength(items[at]))
    return [items[at] for at in sorted(kept)]


def conditions_of(model: Ensemble, table: RatingTable, line: Line, room: int | None) -> list[str]:
    """What a line asks of each column, with levels named for about `room` characters.

    With no `room`, all are named, and so are cells unlike any in training.
    """
    texts = []
    for index in table.columns:
        column = model.schema.features[index]
        asked = line.conditions.get(index)
        seen = as_trained(column)
        if column.kind == "words":
            texts.append(_EVERY_ROW if asked is None else phrase(column, asked))
        elif asked is None or (room and seen & asked == seen):
            texts.append(_ANY)
        elif isinstance(asked, Levels):
            texts.append(level_list(column, asked, room))
        else:
            texts.append(_UP_TO.sub(" to ", phrase(column, asked, None if room else math.nan)))
    return texts or [_ANY]


def _figures(model: Ensemble, table: RatingTable) -> list[tuple[str, list[str]]]:
    """Each heading from the values on, and its text for each line."""
    ends = np.array([line.ends for line in table.lines])
    text = _to_one_scale(table, ends)
    figures = []
    for at, label in enumerate(labels_of(model, table)):
        texts = [ends_text(line, at, text) for line in table.lines]
        figures.append((class_name(label) if model.outputs > 1 else "value", texts))
    if table.has_slopes and len(table.numbers) == 1:
        figures.append(("slope", [_slope(model, line) for line in table.lines]))
    if model.link == "exp":
        figures.append(("factor", [ends_text(line, 0, factor) for line in table.lines]))
    return figures


def ends_text(line: Line, tree: int, text: Callable[[float], str]) -> str:
    """What one of the trees returns across the line's range."""
    first, last = line.ends[tree]
    slope = line.leaves[tree].slope
    if slope and math.isnan(last):
        return f"{text(first)} and {'falling' if slope.rise < 0 else 'rising'}"
    return span(map(text, (first, last)))


def _to_one_scale(table: RatingTable, ends: Floats) -> Callable[[float], str]:
    """Prints to four digits of the values' range, or to as few as two if the model has no more."""
    scale = _spreads(ends).max() or np.nanmax(np.abs(ends))
    values = {leaf.value for line in table.lines for leaf in line.leaves}
    for _ in range(2):
        if all(_SPARE_ZERO.search(to_scale(value, scale)) for value in values):
            scale *= 10
    return lambda value: _ZERO.sub("0", to_scale(value, scale, "+"))


def _slope(model: Ensemble, line: Line) -> str:
    slope = line.leaves[0].slope
    if not slope:
        return ""
    step = step_of(model.schema.features[slope.column])
    return f"{signed(_rises(model, line)[0])} {step}".strip()


def _rises(model: Ensemble, line: Line) -> list[float]:
    return [rise_of(leaf.slope, model.schema.features) if leaf.slope else 0 for leaf in line.leaves]


def labels_of(model: Ensemble, table: RatingTable) -> list[Any]:
    labels = model.schema.labels if model.outputs > 1 else ("",)
    return [labels[model.trees[number].output] for number in table.numbers]


def _column_names(model: Ensemble, table: RatingTable) -> list[str]:
    return [model.schema.features[index].name for index in table.columns] or ["row"]


def how_to_read(model: Ensemble, tables: Sequence[RatingTable]) -> list[str]:
    """Sentences that go before the tables."""
    said = [f"A row takes one line of each table, and the values add up to {score_name(model)}."]
    if model.link == "exp":
        name = model.schema.target.name
        said.append(f"So the factors multiply to give {name}: a factor is exp(value).")
    if any(table.is_of_words(model) for table in tables):
        said.append("In a table of words, a row takes the line of each word that it has.")
    if model.outputs > 1:
        said.append("Each class has its own values.")
    if tables[0].numbers[0] == 0:
        said.append("The first table includes the starting value of every row.")
    if any(table.has_slopes for table in tables):
        said.append('A value "a to b" runs in a straight line across its range.')
    return said


def what_trees_add(model: Ensemble) -> str:
    """A sentence that goes after the tables."""
    trees = [tree for tree in model.trees if not tree.is_table]
    if not trees:
        return "There are no trees: the tables are the whole model."
    rules = counted(sum(len(tree.leaves) for tree in trees), "rule")
    total = _gain(model.trees)
    share = f" and {_gain(trees) / total:.1%} of the gain" if total else ""
    said = f"Besides the tables, the model has {counted(len(trees), 'tree')}, with {rules}{share}."
    past = model.history
    epochs = epochs_of_tables(model)
    for rows, errors in (("held-out", past.held_out), ("training", past.training)):
        if epochs and len(errors) == model.epochs:
            change = f"{plain(errors[epochs - 1])} with the tables alone, and {plain(errors[-1])}"
            return f"{said} The {rows} {past.measure} is {change} with the trees."
    return said


def epochs_of_tables(model: Ensemble) -> int:
    """The count of epochs before the trees begin, or 0 if tables and trees are mixed."""
    count = sum(tree.is_table for tree in model.trees)
    return count // model.outputs if all(tree.is_table for tree in model.trees[:count]) else 0


def _gain(trees: Sequence[Tree]) -> float:
    splits = sum(tree.nodes["gain"][tree.nodes["test"] != LEAF].clip(0).sum() for tree in trees)
    return splits + sum(max(tree.words.gain, 0.0) for tree in trees if tree.words)
