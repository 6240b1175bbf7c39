"""A rule folder's README.md: the model on one page."""

import re
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from chefboost_like.arrays import Floats
from chefboost_like.codegen.languages.python import comment
from chefboost_like.codegen.outline import formula_of, source_names
from chefboost_like.codegen.templating import environment
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.manifest import saved_gain
from chefboost_like.rules.render import rule_names
from chefboost_like.table.schema import Column
from chefboost_like.wording import counted, figure

NAME = "README.md"

_MOST_LINES = 25  # for single files or tables; the rest are summed up
_MOST_COLUMNS = 5  # named on one line
_MOST_NAMES = 30  # in a sentence
_LONGEST_TEXT = 60
_USES = frozendict({"": "itself", "word": "words"})  # by formula, where that is not said as it is


class Line(NamedTuple):
    """One file or several, in Markdown."""

    files: str
    kind: str
    columns: str
    rules: int
    share: str


def readme(model: Ensemble) -> str:
    schema = model.schema
    gains = _gains(model)
    names = rule_names(model)
    template = environment("python").get_template("README.md.jinja")
    return template.render(
        target=_code(schema.target.name),
        labels=[_code(label) for label in schema.labels],
        label_list=_listed(schema.labels, _MOST_NAMES),
        column_list=_listed([c.name for c in schema.columns if c.kind != "unused"], _MOST_NAMES),
        link=model.link,
        weighted=bool(model.weights),
        one_tree=model.is_one_tree,
        history=model.history,
        held_out_on=_plain(model.history.held_out_on),
        clock=model.history.clock and _code(model.history.clock),
        latest_on=_plain(model.history.latest_on),
        figure=figure,
        lines=[_line(model, group, gains, names) for group in _groups(model)],
    )


def _gains(model: Ensemble) -> Floats:
    """The gain of each file's tests of each feature: (files, features)."""
    gains = np.zeros((len(model.trees), len(model.schema.features)))
    for number, tree in enumerate(model.trees):
        tests = tree.nodes[tree.nodes["yes"] > 0]
        # As model.json holds them, so that a loaded model gives the same page.
        saved = [max(saved_gain(gain), 0.0) for gain in tests["gain"].tolist()]
        np.add.at(gains[number], tests["column"], saved)
        if tree.words:
            gains[number, tree.words.column] += max(saved_gain(tree.words.gain), 0.0)
    return gains * np.array(model.weights or [1.0])[:, None]


def _groups(model: Ensemble) -> list[Sequence[int]]:
    """The files of each line."""
    numbers = range(len(model.trees))
    if len(numbers) <= _MOST_LINES:
        return [[number] for number in numbers]
    tables = [number for number in numbers if model.trees[number].is_table]
    trees = [number for number in numbers if not model.trees[number].is_table]
    first = _MOST_LINES * model.outputs
    groups = [*batched(tables[:first], model.outputs, strict=False), tables[first:], trees]
    return [group for group in groups if group]


def _line(model: Ensemble, group: Sequence[int], gains: Floats, names: list[str]) -> Line:
    trees = [model.trees[number] for number in group]
    first, last = (f"[{names[number]}]({names[number]})" for number in (group[0], group[-1]))
    kind = "table" if trees[0].is_table else "tree"
    if len(group) > 1:
        kind = counted(len(group), kind)
    elif model.link == "softmax":
        kind += f" for {_code(model.schema.labels[trees[0].output])}"
    own = gains[list(group)].sum(axis=0)
    tested = {index for tree in trees for index in tree.columns}
    ranked = sorted(tested, key=lambda index: (-own[index], index))
    columns = _joined(_columns([model.schema.features[x] for x in ranked]), _MOST_COLUMNS)
    return Line(
        files=first if first == last else f"{first} to {last}",
        kind=kind,
        columns=columns or "none",
        rules=sum(tree.n_rules for tree in trees),
        share=f"{own.sum() / (gains.sum() or 1.0):.1%}",
    )


def _columns(features: Sequence[Column]) -> list[str]:
    """The user's columns, each with what is derived from it: `sold` (weekday, month)."""
    uses: dict[str, list[str]] = {}
    for feature in features:
        formula = formula_of(feature)
        for name in source_names(feature):
            uses.setdefault(name, []).append(_USES.get(formula, formula.replace("_", " ")))
    return [
        _code(name) + ("" if used == [_USES[""]] else f" ({', '.join(dict.fromkeys(used))})")
        for name, used in uses.items()
    ]


def _listed(values: Sequence[object], most: int) -> str:
    return _joined(list(map(_code, values)), most)


def _joined(items: Sequence[str], most: int) -> str:
    shown = ", ".join(items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def _code(value: object) -> str:
    """A user's text as a code span, in which Markdown and HTML mean nothing."""
    text = comment(str(value))
    if len(text) > _LONGEST_TEXT:
        text = text[: _LONGEST_TEXT - 3] + "..."
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    space = " " if "`" in text or not text else ""
    return f"{fence}{space}{text}{space}{fence}"


def _plain(sentence: str) -> str:
    """Our own words, which may name a column or a file."""
    return re.sub(r"[\\`*_\[\]<>&|~$@:]", r"\\\g<0>", comment(sentence))
