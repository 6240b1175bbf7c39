"""Each tree as its code and as the boxes of a diagram, for the page's script to draw."""

from functools import partial
from heapq import nlargest
from itertools import islice
from textwrap import dedent
from typing import Any

import numpy as np

from chefboost_like.codegen.languages.python import dict_name
from chefboost_like.codegen.outline import is_lookup, long_sets, meaning, outline, word_lines
from chefboost_like.codegen.templating import environment
from chefboost_like.explain.effects import rules_of, word_rules
from chefboost_like.explain.table_text import ends_text
from chefboost_like.explain.tables import Line
from chefboost_like.explain.words import clipped, phrase, plain, to_scale
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import LEAF, Tree
from chefboost_like.rules.conditions import Condition, Levels, sides
from chefboost_like.rules.render import rule_name
from chefboost_like.table.schema import Column, Label
from chefboost_like.wording import counted

_LINE = 500  # characters: only a very long name makes a longer line of code
_NODES = 400  # of one tree: more cannot be read on a screen
_WORDS = 30  # in the diagram of a table of words


def drawing(model: Ensemble, number: int) -> dict[str, Any]:
    tree = model.trees[number]
    about = " ".join(clipped(line, 300) for line in meaning(model, number))
    if len(tree.nodes) > _NODES:
        about += f" Only the first {_NODES} of its {len(tree.nodes):,} nodes are shown."
    if tree.words and len(tree.words.codes) > _WORDS:
        about += f" The diagram has the strongest {_WORDS} of its {len(tree.words.codes):,} words."
    features = model.schema.features
    labels = model.leaf_labels
    return {
        "file": rule_name(model, number),
        "about": about,
        "code": _code(tree, features, labels),
        "boxes": _word_boxes(tree, features) if tree.words else _boxes(tree, features, labels),
    }


def _code(tree: Tree, columns: tuple[Column, ...], labels: tuple[Label, ...]) -> str:
    """The body of findDecision, and the start of any dict that it looks in."""
    steps = outline(tree, columns, labels)
    macros: Any = environment("python").get_template("tree.jinja").module
    if tree.words or is_lookup(tree):
        feature = columns[tree.columns[0]]
        name = dict_name(feature)
        if tree.words:
            body = macros.word_sum(steps[0], feature, name)
            entries = macros.word_entries(word_lines(tree, columns), name)
        else:
            body = macros.lookup(steps, name)
            entries = macros.entries(steps, name)
        lines = (dedent(body) + entries).splitlines()
        if len(lines) > _NODES:
            lines[_NODES:] = ["    # The rule file has the rest."]
    else:
        steps = steps[:_NODES]
        names = long_sets(steps)
        lines = dedent(macros.body(steps, names, day="DAY", tidy=tree.is_table)).splitlines()
        if names:
            lines.append("# The rule file lists the levels of each named set.")
    return "\n".join(clipped(line, _LINE) for line in lines)


def _boxes(tree: Tree, columns: tuple[Column, ...], labels: tuple[Label, ...]) -> list[list[Any]]:
    """[parent box, branch, column] or [parent box, branch, value, rows], in reading order.

    A chain of tests of one column becomes one box with several branches.
    """
    nodes = tree.nodes[["test", "column", "yes", "no", "rows"]].tolist()
    answers = _answers(tree, labels)
    boxes: list[list[Any]] = []
    stack: list[tuple[int, int, int, Condition | None]] = [(0, -1, -1, None)]
    for _ in range(min(len(nodes), _NODES)):
        node, parent, asked, condition = stack.pop()
        test, column, yes, no, rows = nodes[node]
        if test == LEAF or column != asked:
            branch = "" if condition is None else _branch(columns[asked], condition, rows)
            if test == LEAF:
                boxes.append([parent, branch, answers[node], counted(rows, "row")])
                continue
            boxes.append([parent, branch, clipped(columns[column].name, 40)])
            parent = len(boxes) - 1
            condition = None
        passed, failed = sides(tree, node, condition)
        stack += [(no, parent, column, failed), (yes, parent, column, passed)]
    return boxes


def _word_boxes(tree: Tree, features: tuple[Column, ...]) -> list[list[Any]]:
    """As `_boxes`, with a branch for each of the strongest words."""
    feature = features[tree.columns[0]]
    rules = word_rules(tree)
    strongest = nlargest(_WORDS, rules, lambda code: rules[code].strength)
    boxes: list[list[Any]] = [[-1, "", clipped(feature.name, 40)]]
    for code in sorted(strongest, key=lambda code: -rules[code].value):
        word = clipped(feature.levels[code], 70)
        boxes.append([0, word, plain(rules[code].value), counted(rules[code].rows, "row")])
    return boxes


def _answers(tree: Tree, labels: tuple[Label, ...]) -> dict[int, str]:
    """What each leaf that is drawn returns. A slope is given by the values at its two ends."""
    values = tree.nodes["value"]
    leaves = [node for node, _ in islice(tree.walk(), _NODES) if tree.nodes["test"][node] == LEAF]
    if labels:
        return {leaf: clipped(labels[int(values[leaf])], 40) for leaf in leaves}
    span = float(np.ptp(values[tree.leaves]))
    answers = {leaf: _amount(values[leaf], span) for leaf in leaves}
    for leaf, rule in rules_of(tree).items() if tree.slopes else ():
        if rule.slope:
            line = Line(rule.conditions, (rule,))
            answers[leaf] = ends_text(line, 0, partial(_amount, span=span))
    return answers


def _amount(value: float, span: float) -> str:
    """Four digits, or more where the first tree's leaves all hold a large starting value."""
    return to_scale(value, span) if abs(value) > 100 * span > 0 else plain(value)


def _branch(column: Column, condition: Condition, rows: int) -> str:
    if not rows and isinstance(condition, Levels) and condition.bits < 0:
        return "anything else"
    return clipped(phrase(column, condition, most=2), 70)
