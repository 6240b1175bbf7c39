"""Exact SHAP contributions for the trees of model.json, with the standard library alone.

Every rule folder holds a copy of this file, and `boost explain` compiles the same functions.

A row whose column is unknown goes down both sides of a test, in the shares that training rows did.
If each column is known with chance t, a leaf's weight is a product with one factor per column:

    kept * (1 - t) + t    if the row passes all of the path's tests of that column
    kept * (1 - t)        if not

where `kept` is the product of the shares at those tests. A Shapley value is the integral, over t
from 0 to 1, of the gain from knowing the column. That is a polynomial in t, so Gauss-Legendre
quadrature gives it exactly, and one pass down and up a tree serves all of its columns.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

_LEAF, _AT_MOST, _ABOVE, _IS_MISSING, _ONE_OF = range(5)
_TESTS = {"<=": _AT_MOST, ">": _ABOVE, "gap": _IS_MISSING, "in": _ONE_OF}


class Node(NamedTuple):
    """Positions count from the tree's root. A test's `yes` side is the next node."""

    test: int
    column: int
    no: int
    earlier: int  # where the path's last test of this column led, or else the root
    start: int  # a set's level codes are members[start:stop], ascending
    stop: int
    threshold: float
    value: float  # a leaf's value less the tree's mean, which keeps the digits of small effects
    share: float  # of the parent's rows
    kept: float  # the product of the shares at the path's tests of the parent's column


class Span(NamedTuple):
    """Where one tree lies among all trees' nodes and quadrature points."""

    output: int
    start: int
    stop: int
    first_point: int
    points: int


class Forest:
    """Trees in model.json's form, laid out in flat lists."""

    def __init__(self, trees: Sequence[Sequence[Sequence[Any]]], outputs: int) -> None:
        self.base = [0.0] * outputs
        self.spans: list[Span] = []
        self.nodes: list[Node] = []
        self.members: list[int] = []
        self.points: list[float] = []
        self.weights: list[float] = []
        for number, entries in enumerate(trees):
            self._add(entries, number % outputs)
        self.room = max((span.stop - span.start) * span.points for span in self.spans)

    def parts(self) -> tuple[list[Any], ...]:
        """The first arguments of `add_contributions`."""
        return self.spans, self.nodes, self.members, self.points, self.weights

    def _add(self, entries: Sequence[Sequence[Any]], output: int) -> None:
        fields, mean, degree = _lay_out(entries, self.members)
        points, weights = _quadrature(degree // 2 + 1)
        start = len(self.nodes)
        self.spans.append(Span(output, start, start + len(fields), len(self.points), len(points)))
        self.nodes += [Node._make([*node[:7], node[7] - mean, *node[8:]]) for node in fields]
        self.points += points
        self.weights += weights
        self.base[output] += mean


def yes_share(yes: int, no: int) -> float:
    """The share of rows that pass a test. One that no training row reached splits evenly."""
    return yes / (yes + no) if yes + no else 0.5


def _no_sides(entries: Sequence[Sequence[Any]]) -> dict[int, int]:
    sides, waiting = {}, []
    for at, entry in enumerate(entries):
        if len(entry) > 2:
            waiting.append(at)
        elif waiting:
            sides[waiting.pop()] = at + 1
    return sides


def _lay_out(
    entries: Sequence[Sequence[Any]], members: list[int]
) -> tuple[list[list[Any]], float, int]:
    """Each node's fields, the tree's mean, and the degree of its polynomials."""
    sides, fields = _no_sides(entries), list[list[Any]]()
    mean, degree = 0.0, 0
    paths = {0: (1.0, 1.0, 1.0, dict[int, int]())}
    for at, (_, value, *split) in enumerate(entries):
        share, kept, reach, last = paths.pop(at)
        if not split:
            fields.append([_LEAF, 0, 0, 0, 0, 0, 0.0, value, share, kept])
            mean, degree = mean + reach * value, max(degree, len(last) - 1)
            continue
        column, sign, operand = split
        no, earlier, start = sides[at], last.get(column, 0), len(members)
        members += operand if sign == "in" else ()
        test = [_TESTS[sign], column, no, earlier, start, len(members)]
        fields.append([*test, 0.0 if sign == "in" else operand, 0.0, share, kept])
        passing = yes_share(entries[at + 1][0], entries[no][0])
        for side, part in ((at + 1, passing), (no, 1 - passing)):
            paths[side] = (part, fields[earlier][-1] * part, reach * part, {**last, column: side})
    return fields, mean, degree


@cache
def _quadrature(count: int) -> tuple[list[float], list[float]]:
    """Gauss-Legendre points and weights on (0, 1), by Newton's method."""
    points, weights = [], []
    for index in range(count):
        x = math.cos(math.pi * (index + 0.75) / (count + 0.5))
        for _ in range(8):
            lower, value = 1.0, x
            for n in range(2, count + 1):
                lower, value = value, ((2 * n - 1) * x * value - (n - 1) * lower) / n
            slope = count * (lower - x * value) / (1 - x * x)
            x -= value / slope
        points.append((1 - x) / 2)
        weights.append(1 / ((1 - x * x) * slope * slope))
    return points, weights


# The next four functions take lists, or arrays when compiled.


def add_contributions(
    spans: Any,
    nodes: Any,
    members: Any,
    points: Any,
    weights: Any,
    cells: Any,
    follows: Any,
    mass: Any,
    totals: Any,
) -> None:
    """Add to totals[row][output][column] for cells[row][column]. `follows` and `mass` are room."""
    for span in spans:
        tree = nodes[span.start : span.stop]
        ts = points[span.first_point : span.first_point + span.points]
        ws = weights[span.first_point : span.first_point + span.points]
        for row in range(len(cells)):
            descend(tree, members, ts, cells[row], follows, mass)
            ascend(tree, ts, ws, follows, mass, totals[row][span.output])


def passes(node: Any, members: Any, cell: float) -> bool:
    if node.test == _AT_MOST:
        return cell <= node.threshold
    if node.test == _ABOVE:
        return cell > node.threshold
    if node.test == _IS_MISSING:
        return cell != cell
    at, count = node.start, node.stop - node.start
    while count > 1:
        half = count // 2
        at += half * (members[at + half] <= cell)
        count -= half
    return count > 0 and members[at] == cell


def descend(tree: Any, members: Any, ts: Any, cells: Any, follows: Any, mass: Any) -> None:
    """Give each node its weight at each point, and each leaf its weight times its value."""
    n = len(ts)
    follows[0] = True
    for k in range(n):
        mass[k] = 1.0
    for at in range(len(tree)):
        node = tree[at]
        if node.test == _LEAF:
            for k in range(at * n, at * n + n):
                mass[k] *= node.value
            continue
        known = follows[node.earlier]
        yes = known and passes(node, members, cells[node.column])
        taken, other = (at + 1, node.no) if yes else (node.no, at + 1)
        follows[taken], follows[other] = known, False
        before, kept, share = tree[node.earlier].kept, tree[taken].kept, tree[taken].share
        for k in range(n):
            t, whole = ts[k], mass[at * n + k]
            if known:
                share = (kept * (1 - t) + t) / (before * (1 - t) + t)
            mass[taken * n + k] = whole * share
            mass[other * n + k] = whole * (1 - share)


def ascend(tree: Any, ts: Any, ws: Any, follows: Any, mass: Any, totals: Any) -> None:
    """Sum the leaves upward. Each test corrects what the last test of its column credited."""
    n = len(ts)
    for at in range(len(tree) - 1, -1, -1):
        node = tree[at]
        if node.test == _LEAF:
            continue
        taken, other = (at + 1, node.no) if follows[at + 1] else (node.no, at + 1)
        for k in range(n):
            mass[at * n + k] = mass[taken * n + k] + mass[other * n + k]
        if follows[taken]:
            before, kept, gain = tree[node.earlier].kept, tree[taken].kept, 0.0
            for k in range(n):
                t = ts[k]
                gain += ws[k] * (
                    mass[taken * n + k] * (1 - kept) / (kept * (1 - t) + t)
                    - mass[other * n + k] / (1 - t)
                    - mass[at * n + k] * (1 - before) / (before * (1 - t) + t)
                )
            totals[node.column] += gain


def _additive(saved: Mapping[str, Any]) -> Iterator[Any]:
    """Trees that add up to the scores. One that votes becomes a tree for each label."""
    classes = len(saved["schema"]["labels"])
    if "weights" not in saved:
        yield from saved["trees"]
        return
    for weight, entries in zip(saved["weights"], saved["trees"], strict=True):
        for output in range(classes or 1):
            tree, shares = [list(entry) for entry in entries], iter(saved.get("shares", ()))
            for leaf in (entry for entry in tree if len(entry) == 2):
                vote = leaf[1] == output if classes else leaf[1]
                leaf[1] = weight * (next(shares)[output] if "shares" in saved else vote)
            yield tree


class Reasons:
    """Explains the rows of a rule package, given its model.json."""

    def __init__(self, saved: Mapping[str, Any]) -> None:
        outputs = len(saved["schema"]["labels"]) if saved["link"] in ("softmax", "shares") else 1
        self._forest = Forest(list(_additive(saved)), outputs)
        leaves = (at for at, entry in enumerate(saved["trees"][0]) if len(entry) == 2)
        self._shares = dict(zip(leaves, saved.get("shares", ()), strict=False))
        self._columns = saved["schema"]["columns"]
        self._codes = [
            {level: code for code, level in enumerate([None, *column.get("levels", ())])}
            for column in self._columns
        ]

    def __call__(self, row: Mapping[str, Any], output: int = 0) -> list[tuple[str, float]]:
        """Each used column and its contribution to one score, strongest first."""
        cells = self._cells(row)
        spans, *parts = self._forest.parts()
        spans = [span for span in spans if span.output == output]
        room, totals = self._forest.room, [0.0] * len(cells)
        arguments = spans, *parts, [cells], [False] * room, [0.0] * room, [{output: totals}]
        add_contributions(*arguments)
        found = [
            (column["name"], total)
            for column, total in zip(self._columns, totals, strict=True)
            if column["kind"] != "unused"
        ]
        return sorted(found, key=lambda reason: -abs(reason[1]))

    def shares(self, row: Mapping[str, Any]) -> list[float]:
        """For a model of one tree, each label's share of the training rows in the row's leaf."""
        cells, at = self._cells(row), 0
        while (node := self._forest.nodes[at]).test != _LEAF:
            at = at + 1 if passes(node, self._forest.members, cells[node.column]) else node.no
        return list(self._shares[at])

    def _cells(self, row: Mapping[str, Any]) -> list[Any]:
        return [
            codes.get(cell, -1) if column["kind"] == "category" else cell
            for column, codes in zip(self._columns, self._codes, strict=True)
            for cell in [row.get(column["name"])]
        ]
