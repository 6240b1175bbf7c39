"""A tree as a list of steps, in the user's own names: the form that every template reads."""

import math
from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, Tree
from chefboost_like.runtime.cells import EARLIEST, LATEST
from chefboost_like.table.schema import MISSING, Column, Label

_SIGNS = frozendict({AT_MOST: "<=", ABOVE: ">", IS_MISSING: "gap", ONE_OF: "in"})
_OPPOSITES = frozendict({"<=": ">", ">": "<=", "<": ">=", ">=": "<"})
FROM_NEXT = frozendict({"<=": "<", ">": ">="})  # the same test, made against the next value up
INLINE = 60  # a set whose levels take more characters is named, and listed apart from its test


class Predicate(NamedTuple):
    """What a split asks of one cell."""

    column: Column
    kind: str  # "<=", "<", ">", ">=", "in", or "gap" for a missing number or date
    threshold: float = 0.0
    levels: tuple[str | None, ...] = ()  # None stands for a missing cell

    @property
    def date(self) -> str:
        return iso_date(self.threshold)


class Rise(NamedTuple):
    """What a "return" adds to its value: `rise * (cell - knot) / unit`, in just that order."""

    column: Column
    knot: float
    rise: float
    unit: float


class Step(NamedTuple):
    """An "if" opens a block whose every path returns, so what follows it is its "else"."""

    kind: Literal["if", "return"]
    nesting: int
    node: int
    test: Predicate | None
    value: Label  # an amount, unless the tree returns labels
    rows: int
    otherwise: str  # in words, which rows come here because the tests above failed
    slope: Rise | None = None

    @property
    def remark(self) -> str:
        """What a comment beside a "return" says."""
        rows = f"{self.rows} row{'s' if self.rows > 1 else ''}" if self.rows else ""
        return f"{rows}: {self.otherwise}" if rows and self.otherwise else rows or self.otherwise


def outline(tree: Tree, columns: Sequence[Column], labels: Sequence[Label] = ()) -> list[Step]:
    nodes = tree.nodes.tolist()
    members = tree.members.tolist()
    steps = []
    # For each `no` branch, the test that failed, and whether missing cells went another way.
    failed: dict[int, tuple[Predicate, bool]] = {}
    for node, nesting in tree.walk():
        kind, index, _, no, start, stop, threshold, value, rows, _ = nodes[node]
        before, missing_gone = failed.get(node, (None, False))
        otherwise = _otherwise(before, missing_gone) if before else ""
        if kind == LEAF:
            answer = labels[int(value)] if labels else value
            slope = tree.slopes.get(node)
            rise = slope and Rise(columns[slope.column], slope.knot, slope.rise, slope.unit)
            steps.append(Step("return", nesting, node, None, answer, rows, otherwise, rise))
            continue
        column = columns[index]
        codes = members[start:stop]
        levels = tuple([column.levels[code - 1] if code else None for code in codes])
        test = Predicate(column, *briefest(column, _SIGNS[kind], threshold), levels)
        chained = before is not None and before.column is column
        takes_missing = kind == IS_MISSING or MISSING in codes[:1]
        failed[no] = (test, takes_missing or (chained and missing_gone))
        steps.append(Step("if", nesting, node, test, 0.0, rows, "" if chained else otherwise))
    return steps


def briefest(column: Column, relation: str, threshold: float) -> tuple[str, float]:
    """`< 5` for `<= 4.999999999999999`, which is how a tree holds it."""
    if column.kind == "number" and relation in FROM_NEXT:
        above = math.nextafter(threshold, math.inf)
        if len(repr(above)) + 3 < len(repr(threshold)) and above < math.inf:
            return FROM_NEXT[relation], above
    return relation, threshold


def long_sets(steps: list[Step], prefix: str = "LEVELS") -> dict[int, str]:
    """A name for each node whose set is too long to stand in its test."""
    nodes = [
        step.node
        for step in steps
        if step.test
        and len(step.test.levels) > 1
        and sum(len(level or "") + 4 for level in step.test.levels[:INLINE]) > INLINE
    ]
    return {node: f"{prefix}_{number}" for number, node in enumerate(nodes, 1)}


def _otherwise(test: Predicate, missing_gone: bool) -> str:
    name = test.column.name
    if test.kind in ("in", "gap"):
        words = f"any other {name}"
    elif test.column.kind == "date":
        words = f"{'a later' if test.kind == '<=' else 'that or an earlier'} {name}"
    else:
        words = f"{name} {_OPPOSITES[test.kind]} {short(test.threshold)}"
    return words if missing_gone else f"{words}, or a gap"


def short(number: float) -> int | float:
    """A whole number without its ".0"."""
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


def iso_date(seconds: float) -> str:
    if seconds >= LATEST:
        return datetime.max.isoformat(" ")
    moment = datetime(1970, 1, 1) + timedelta(seconds=max(seconds, EARLIEST))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def meaning(model: Ensemble, number: int) -> list[str]:
    """Sentences that say what a tree returns, and how the trees combine."""
    name = model.schema.target.name
    labels = model.schema.labels
    if model.weights:
        returns = f"It returns {'a label' if labels else 'an amount'} of {name}."
        if model.is_one_tree:
            return [returns]
        if not labels:
            return [returns, "The prediction is the mean of all trees."]
        weight = model.weights[number]
        return [returns, f"Its vote has a weight of {weight:.6g}. The heaviest label wins."]
    if model.link == "logistic":
        return [
            f"It returns log-odds that {name} is {labels[1]} and not {labels[0]}.",
            f"The probability of {labels[1]} is 1 / (1 + exp(-total)), where total sums all trees.",
        ]
    if model.link == "softmax":
        return [
            f"It returns points for {name} being {labels[number % len(labels)]}.",
            f"The trees take the {len(labels)} classes in turn. A class's score sums its trees.",
            "A class's probability is exp(score) over the sum of exp(score) for all classes.",
        ]
    if model.link == "exp":
        return [
            f"It returns an amount of log({name}).",
            "The prediction is exp(total), where total sums all trees.",
        ]
    return [f"It returns an amount of {name}. The prediction is the sum of all trees."]
