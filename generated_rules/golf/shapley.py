"""A rule package's reasons: exact SHAP contributions, with the standard library alone.

Every rule folder holds a copy of this file, and `boost explain` compiles the same functions.
They run on the trees of model.json, with the values that the rule files now return.

A row whose column is unknown goes down both sides of a test, in the shares that training rows did.
If each column is known with chance t, a leaf's weight is a product with one factor per column:

    kept * (1 - t) + t    if the row passes all of the path's tests of that column
    kept * (1 - t)        if not

where `kept` is the product of the shares at those tests. A Shapley value is the integral, over t
from 0 to 1, of the gain from knowing the column. That is a polynomial in t, so Gauss-Legendre
quadrature gives it exactly, and one pass down and up a tree serves all of its columns.

A leaf with a slope returns its value at the mean cell of its training rows while the slope's column
is unknown. The rest of its value counts only when that column is known, so its factor is just t.

A derived feature, such as a date's weekday, counts as a column in all this. Its contribution then
goes to the column that it comes from, or half to each of two. A table of words contributes its sum
for the row, less its mean sum over the training rows.
"""

import ast
import hashlib
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, NamedTuple

Entries = Sequence[Sequence[Any]]  # one tree's nodes, or its slopes, as model.json has them

_LEAF, _AT_MOST, _ABOVE, _IS_MISSING, _ONE_OF = range(5)
_TESTS = {"<=": _AT_MOST, ">": _ABOVE, "gap": _IS_MISSING, "in": _ONE_OF}
_NO_SLOPE = (0, 0.0, 0.0, 1.0, 0.0)
_NEWTON_STEPS = 8  # each doubles the digits of a quadrature point, so this is ample
_LINE = re.compile(
    r"""\n(\ *+return(?=\ )        # without its value
    | \w+\ =\ [{\d]+(?=\ \ \#)  # the first line of a constant, without its comment
    | \ *+[^\#\n].*)            # any other line of code
    """,
    re.VERBOSE,
)
_TIME_COMMENT = re.compile(r":  # [-0-9:hms ]+$", re.MULTILINE)  # after a test of hours
_STRING = re.compile(r""""[^"]*"|'(?:[^'\\]|\\.)*'""")


class FlatNode(NamedTuple):
    """Positions count from the tree's root. A test's `yes` side is the next node."""

    test: int
    column: int  # that a test reads, or that a leaf's slope does
    no: int
    earlier: int  # where the path's last test of this column led, or else the root
    start: int  # a set's level codes are members[start:stop], ascending
    stop: int
    threshold: float  # for a leaf with a slope, the mean cell of its training rows
    value: float  # a leaf's mean less the tree's, which keeps the digits of small effects
    rise: float  # of a leaf's value, for each 1 of its cell
    share: float  # of the parent's rows
    kept: float  # the product of the shares at the path's tests of the parent's column


class Span(NamedTuple):
    """Where one tree lies among all trees' nodes and quadrature points."""

    output: int
    start: int
    stop: int
    first_point: int
    points: int


class FlatTrees:
    """Trees, and any slopes and tables of words, in model.json's form, laid out in flat lists."""

    def __init__(
        self, trees: Sequence[Entries], outputs: int, slopes: Sequence[Entries], words: Entries
    ) -> None:
        self.base = [0.0] * outputs
        self.word_means: dict[int, float] = {}  # of each table of words, by its number
        self.spans: list[Span] = []
        self.nodes: list[FlatNode] = []
        self.members: list[int] = []
        self.points: list[float] = []
        self.weights: list[float] = []
        for number, entries in enumerate(trees):
            self._add(entries, number % outputs, slopes[number] if slopes else ())
            if words and words[number]:
                *_, values, rows = words[number]
                self.word_means[number] = mean_of_words(values, rows, entries[0][0])
                self.base[number % outputs] += self.word_means[number]
        self.scratch_size = max((span.stop - span.start) * span.points for span in self.spans)

    def parts(self) -> tuple[list[Any], ...]:
        """The first arguments of `add_contributions`."""
        return self.spans, self.nodes, self.members, self.points, self.weights

    def _add(self, entries: Entries, output: int, sloped: Entries) -> None:
        no_sides = _no_sides(entries)
        slopes = {index: slope for index, *slope in sloped}
        nodes: list[tuple[Any, ...]] = []  # the fields of each FlatNode
        mean = 0.0
        degree = 0  # of the tree's polynomials
        # For a node: its share, `kept`, its share of all rows, and `earlier` for each column.
        paths = {0: (1.0, 1.0, 1.0, dict[int, int]())}
        for index, (_, value, *split) in enumerate(entries):
            share, kept, reach, last = paths.pop(index)
            if not split:
                column, knot, rise, unit, mean_cell = slopes.get(index, _NO_SLOPE)
                value += rise * (mean_cell - knot) / unit
                leaf = (_LEAF, column, 0, last.get(column, 0), 0, 0)
                nodes.append((*leaf, mean_cell, value, rise / unit, share, kept))
                mean += reach * value
                degree = max(degree, len(last) - 1)
                continue
            column, sign, operand = split
            no = no_sides[index]
            earlier = last.get(column, 0)
            start = len(self.members)
            self.members += operand if sign == "in" else ()
            test = (_TESTS[sign], column, no, earlier, start, len(self.members))
            nodes.append((*test, 0.0 if sign == "in" else operand, 0.0, 0.0, share, kept))
            before = nodes[earlier][-1]  # its `kept`
            passing = yes_share(entries[index + 1][0], entries[no][0])
            for side, part in ((index + 1, passing), (no, 1 - passing)):
                paths[side] = (part, before * part, reach * part, last | {column: side})
        points, weights = _quadrature(degree // 2 + 1)
        start = len(self.nodes)
        self.spans.append(Span(output, start, start + len(nodes), len(self.points), len(points)))
        self.nodes += [FlatNode._make((*node[:7], node[7] - mean, *node[8:])) for node in nodes]
        self.points += points
        self.weights += weights
        self.base[output] += mean


def yes_share(yes: int, no: int) -> float:
    """The share of rows that pass a test. One that no training row reached splits evenly."""
    return yes / (yes + no) if yes + no else 0.5


def mean_of_words(values: Any, rows: Any, all_rows: int) -> float:
    """What a table of words adds to a training row on average. `rows` of them had each word."""
    total = math.fsum(value * count for value, count in zip(values, rows, strict=True))
    return total / all_rows if all_rows else 0.0


def by_column(amounts: Any, sources: Sequence[Sequence[int]]) -> Any:
    """Amounts for all features, as amounts for the columns. This changes a list or an array.

    The derived features come last, and `sources` has the positions of each one's columns.
    """
    count = len(amounts) - len(sources)
    for feature, own in enumerate(sources, count):
        for source in own:
            amounts[source] += amounts[feature] / len(own)
    return amounts[:count]


def _no_sides(entries: Entries) -> dict[int, int]:
    sides = {}
    waiting = []
    for index, entry in enumerate(entries):
        if len(entry) > 2:
            waiting.append(index)
        elif waiting:
            sides[waiting.pop()] = index + 1
    return sides


@cache
def _quadrature(count: int) -> tuple[list[float], list[float]]:
    """Gauss-Legendre points and weights on (0, 1), by Newton's method."""
    points = []
    weights = []
    for index in range(count):
        x = math.cos(math.pi * (index + 0.75) / (count + 0.5))
        for _ in range(_NEWTON_STEPS):
            legendre = [1.0, x]  # the polynomials at x, by degree
            for n in range(2, count + 1):
                legendre.append(((2 * n - 1) * x * legendre[-1] - (n - 1) * legendre[-2]) / n)
            slope = count * (legendre[-2] - x * legendre[-1]) / (1 - x * x)
            x -= legendre[-1] / slope
        points.append((1 - x) / 2)
        weights.append(1 / ((1 - x * x) * slope * slope))
    return points, weights


# The next five functions take lists, or arrays when compiled.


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
    """Add to totals[row][output][column] for cells[row][column]. `follows` and `mass`: scratch."""
    for span in spans:
        tree = nodes[span.start : span.stop]
        ts = points[span.first_point : span.first_point + span.points]
        ws = weights[span.first_point : span.first_point + span.points]
        for row in range(len(cells)):
            descend(tree, members, ts, cells[row], follows, mass)
            ascend(tree, ts, ws, cells[row], follows, mass, totals[row][span.output])


def passes(node: Any, members: Any, cell: float) -> bool:
    if node.test == _AT_MOST:
        return cell <= node.threshold
    if node.test == _ABOVE:
        return cell > node.threshold
    if node.test == _IS_MISSING:
        return cell != cell
    index = node.start
    count = node.stop - node.start
    while count > 1:
        half = count // 2
        index += half * (members[index + half] <= cell)
        count -= half
    return count > 0 and members[index] == cell


def descend(tree: Any, members: Any, ts: Any, cells: Any, follows: Any, mass: Any) -> None:
    """Give each node its weight at each point."""
    n = len(ts)
    follows[0] = True
    for k in range(n):
        mass[k] = 1.0
    for index in range(len(tree)):
        node = tree[index]
        if node.test == _LEAF:
            continue
        known = follows[node.earlier]
        yes = known and passes(node, members, cells[node.column])
        taken = index + 1 if yes else node.no
        other = node.no if yes else index + 1
        follows[taken] = known
        follows[other] = False
        before = tree[node.earlier].kept
        kept = tree[taken].kept
        share = tree[taken].share
        for k in range(n):
            t = ts[k]
            whole = mass[index * n + k]
            if known:
                share = (kept * (1 - t) + t) / (before * (1 - t) + t)
            mass[taken * n + k] = whole * share
            mass[other * n + k] = whole * (1 - share)


def ascend(tree: Any, ts: Any, ws: Any, cells: Any, follows: Any, mass: Any, totals: Any) -> None:
    """Sum weight times value upward. Each test corrects what its column's last test credited."""
    n = len(ts)
    for index in range(len(tree) - 1, -1, -1):
        node = tree[index]
        if node.test == _LEAF:
            if node.rise and follows[node.earlier]:
                totals[node.column] += weigh_slope(tree, index, ts, ws, cells, mass)
            else:
                for k in range(index * n, index * n + n):
                    mass[k] *= node.value
            continue
        taken = index + 1 if follows[index + 1] else node.no
        other = node.no if follows[index + 1] else index + 1
        for k in range(n):
            mass[index * n + k] = mass[taken * n + k] + mass[other * n + k]
        if follows[taken]:
            before = tree[node.earlier].kept
            kept = tree[taken].kept
            gain = 0.0
            for k in range(n):
                t = ts[k]
                gain += ws[k] * (
                    mass[taken * n + k] * (1 - kept) / (kept * (1 - t) + t)
                    - mass[other * n + k] / (1 - t)
                    - mass[index * n + k] * (1 - before) / (before * (1 - t) + t)
                )
            totals[node.column] += gain


def weigh_slope(tree: Any, index: int, ts: Any, ws: Any, cells: Any, mass: Any) -> float:
    """Multiply a leaf's weight by its value, for a cell that lies within the slope's bounds.

    Returns the part of the column's gain that its tests will not credit.
    """
    n = len(ts)
    leaf = tree[index]
    rest = leaf.rise * (cells[leaf.column] - leaf.threshold)
    kept = tree[leaf.earlier].kept
    gain = 0.0
    for k in range(n):
        t = ts[k]
        factor = kept * (1 - t) + t
        gain += ws[k] * mass[index * n + k] * rest * kept / (factor * factor)
        mass[index * n + k] *= leaf.value + rest * t / factor
    return gain


def vote(value: Any, shares: Any, output: Any, classes: int) -> Any:
    """What a leaf that holds a whole answer gives to one score. This takes arrays too."""
    if shares is not None:
        return shares
    return value == output if classes else value


class Reasons:
    """Explains the rows of a rule package, given its model.json.

    A row has the value of each column and derived feature by its name: for "words", their list.
    """

    def __init__(self, saved: Mapping[str, Any]) -> None:
        outputs = len(saved["schema"]["labels"]) if saved["link"] in ("softmax", "shares") else 1
        leaves = (index for index, entry in enumerate(saved["trees"][0]) if len(entry) == 2)
        self._shares = dict(zip(leaves, saved.get("shares", ()), strict=False))
        self._columns = saved["schema"]["columns"]
        derived = saved["schema"].get("derived", ())
        self._features = [*self._columns, *derived]
        self._sources = [feature["sources"] for feature in derived]
        self._codes = [
            {level: code for code, level in enumerate([None, *feature.get("levels", ())])}
            for feature in self._features
        ]
        trees = list(self._additive(saved)) if "weights" in saved else saved["trees"]
        self._words = saved.get("words", ())
        self._trees = FlatTrees(trees, outputs, saved.get("slopes", ()), self._words)

    def __call__(self, row: Mapping[str, Any], output: int = 0) -> list[tuple[str, float]]:
        """Each used column and its contribution to one score, strongest first."""
        spans, *parts = self._trees.parts()
        spans = [span for span in spans if span.output == output]
        size = self._trees.scratch_size
        cells = self._cells(row)
        totals = [0.0] * len(cells)
        arguments = (spans, *parts, [cells], [False] * size, [0.0] * size, [{output: totals}])
        add_contributions(*arguments)
        for number, mean in self._trees.word_means.items():
            if self._trees.spans[number].output == output:
                feature, _, codes, values, _ = self._words[number]
                totals[feature] += self._sum_of_words(feature, codes, values, cells[feature]) - mean
        pairs = zip(self._columns, by_column(totals, self._sources), strict=True)
        found = [(column["name"], total) for column, total in pairs if column["kind"] != "unused"]
        return sorted(found, key=lambda reason: -abs(reason[1]))

    def shares(self, row: Mapping[str, Any]) -> list[float]:
        """For a model of one tree, each label's share of the training rows in the row's leaf."""
        cells = self._cells(row)
        index = 0
        while index not in self._shares:
            node = self._trees.nodes[index]
            index = index + 1 if passes(node, self._trees.members, cells[node.column]) else node.no
        return list(self._shares[index])

    def _additive(self, saved: Mapping[str, Any]) -> Iterator[Any]:
        """Each weighted tree as one tree for each score."""
        classes = len(saved["schema"]["labels"])
        for weight, entries in zip(saved["weights"], saved["trees"], strict=True):
            for output in range(classes or 1):
                tree = [list(entry) for entry in entries]
                for index, entry in enumerate(tree):
                    if len(entry) == 2:
                        share = self._shares[index][output] if self._shares else None
                        entry[1] = weight * vote(entry[1], share, output, classes)
                yield tree

    def _sum_of_words(self, feature: int, codes: Any, values: Any, words: Any) -> float:
        levels = self._features[feature]["levels"]
        present = set(words)
        pairs = zip(codes, values, strict=True)
        return math.fsum(value for code, value in pairs if levels[code] in present)

    def _cells(self, row: Mapping[str, Any]) -> list[Any]:
        cells = []
        for feature, codes in zip(self._features, self._codes, strict=True):
            cell = row.get(feature["name"])
            cells.append(codes.get(cell, -1) if feature["kind"] == "category" else cell)
        return cells


def digest(content: bytes) -> str:
    """A checkout that changes the line endings keeps the digest."""
    return hashlib.sha256(content.replace(b"\r\n", b"\n")).hexdigest()[:16]


def tests_digest(code: str) -> str:
    """A digest of findDecision and its named sets, without the values that it returns.

    It is the same for code as training writes it and as `ast.unparse` does, since parsing every
    file would slow training.
    """
    code = "\n".join(_LINE.findall(f"\n{code}"))
    code = _TIME_COMMENT.sub(":", code)
    code = _STRING.sub(_requoted, code) if "'" in code else code.replace('"', "'")
    code = code.replace("{\n    ", "{").replace(",\n    ", ", ").replace(",\n}", "}")  # long sets
    return digest(code.encode("ascii", "backslashreplace"))


def _requoted(string: re.Match[str]) -> str:
    """A string in single quotes, if it holds none."""
    return string[0] if "'" in string[0] else string[0].replace('"', "'")


class Straight(NamedTuple):
    """The parts of `value + rise * (cell - knot) / unit`."""

    cell: ast.expr
    value: Any
    rise: Any
    knot: Any
    unit: Any


def reads_row(node: ast.expr) -> bool:
    return any(isinstance(part, ast.Name) and part.id == "row" for part in ast.walk(node))


def as_straight(node: ast.expr, evaluate: Callable[[ast.expr], Any]) -> Straight:
    """Take a returned value apart, as far as that changes no bit of it. The rest is its `cell`."""
    value, rise, knot, unit = 0.0, 1.0, 0.0, 1.0
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right) if not reads_row(left):
            node, value, rise = right, evaluate(left), _factor(sign)
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right) if not reads_row(right):
            node, value = left, _factor(sign) * evaluate(right)
    match node:
        case ast.BinOp(left, ast.Div(), right) if not reads_row(right):
            node, unit = left, evaluate(right)
    match node:
        case ast.BinOp(left, ast.Mult(), right) if not reads_row(left):
            node, rise = right, rise * evaluate(left)
        case ast.BinOp(left, ast.Mult(), right) if not reads_row(right):
            node, rise = left, rise * evaluate(right)
    match node:
        case ast.BinOp(left, ast.Add() | ast.Sub() as sign, right) if not reads_row(right):
            node, knot = left, -_factor(sign) * evaluate(right)
    return Straight(node, value, rise, knot, unit)


def _factor(sign: ast.operator) -> float:
    return 1.0 if isinstance(sign, ast.Add) else -1.0


def column_name(node: ast.AST) -> Any:
    """The name in `row["name"]`, or None for any other code."""
    match node:
        case ast.Subscript(ast.Name("row"), ast.Constant(name)):
            return name
    return None


def feature_in(node: ast.AST) -> tuple[str, tuple[Any, ...]] | None:
    """The formula and the columns of code such as `row["sold"].month`. A column's formula is ""."""
    formula = ""
    cells: Sequence[ast.AST] = [node]
    match node:
        case ast.Attribute(cell, part):
            formula = part
            cells = [cell]
        case ast.Call(ast.Name("words" | "days_between" as function), arguments, []):
            formula = function
            cells = arguments
    names = tuple(map(column_name, cells))
    return (formula, names) if names and None not in names else None


def derived_in(sources: Iterable[bytes]) -> set[tuple[str, tuple[Any, ...]]]:
    """Each derived feature that some rule files use."""
    found = (feature_in(node) for source in sources for node in ast.walk(ast.parse(source)))
    return {feature for feature in found if feature and feature[0]}


def _is_feature(node: ast.expr, schema: Any, index: int) -> bool:
    feature = _features(schema)[index]
    names = tuple(schema["columns"][source]["name"] for source in feature.get("sources", [index]))
    return feature_in(node) == (feature.get("formula", ""), names)


def _features(schema: Any) -> list[Any]:
    return [*schema["columns"], *schema.get("derived", ())]


def take_values(saved: dict[str, Any], number: int, source: bytes, names: dict[str, Any]) -> bool:
    """Give a tree the values and slopes that its file returns. False if its tests are new too.

    `names` is the file's namespace. The file has been imported, so no other code runs here.
    """
    module = ast.parse(source).body
    functions = [node for node in module if getattr(node, "name", "") == "findDecision"]
    for function in functions:
        if isinstance(function, ast.FunctionDef) and ast.get_docstring(function) is not None:
            del function.body[0]
    named = [text for text in map(ast.unparse, module) if text.startswith(("LEVELS_", "DAY ="))]
    code = "\n".join([*map(ast.unparse, functions), *named])
    if tests_digest(code) != saved["tests"][number]:
        return False
    texts = re.findall(r"^ *return (.*)", code, re.MULTILINE)
    returned = [ast.parse(text, mode="eval").body for text in texts]
    entries = saved["trees"][number]
    leaves = [index for index, entry in enumerate(entries) if len(entry) == 2]

    def evaluate(node: ast.expr) -> Any:
        return eval(ast.unparse(node), names)

    schema = saved["schema"]
    slopes = {slope[0]: slope for slope in saved["slopes"][number]} if "slopes" in saved else {}
    try:
        if "words" in saved and saved["words"][number]:
            values = [_take_words(returned[0], saved["words"][number], schema, evaluate)]
        elif len(returned) < len(leaves):
            values = _looked_up(returned[0], entries, schema, evaluate)
        else:
            pairs = zip(returned, map(slopes.get, leaves), strict=True)
            values = [_take_slope(node, slope, schema, evaluate) for node, slope in pairs]
    except (NameError, LookupError):  # it depends on the row in another way than it did
        return False
    labels = saved["schema"]["labels"] if saved["link"] == "shares" else ()
    for index, (leaf, value) in enumerate(zip(leaves, values, strict=True)):
        if not (value in labels if labels else type(value) in (int, float)):
            return False
        value = labels.index(value) if labels else value
        if "shares" in saved and value != entries[leaf][1]:  # a leaf is sure of a new label
            saved["shares"][index] = [float(label == value) for label in range(len(labels))]
        entries[leaf][1] = value
    return True


def _take_slope(node: ast.expr, slope: Any, schema: Any, evaluate: Callable[..., Any]) -> Any:
    """A leaf's value. Its slope, if it has one, gets the knot and the rise that the code has."""
    if not slope:
        return evaluate(node)
    _, column, _, _, unit, _ = slope
    if not reads_row(node):
        slope[3] = 0.0
        return evaluate(node)
    straight = as_straight(node, evaluate)
    if not _is_feature(straight.cell, schema, column) or straight.unit != unit:
        raise LookupError("the slope has another column or unit")
    slope[2:4] = straight.knot, straight.rise
    return straight.value


def _take_words(node: ast.expr, table: Any, schema: Any, evaluate: Callable[..., Any]) -> Any:
    """What a table of words returns beside its `total`. The table gets the words of the code."""
    index, _, codes, _, rows = table
    levels = _features(schema)[index]["levels"]
    counts = dict(zip(codes, rows, strict=True))
    values = dict(evaluate(ast.Name("BY_WORD")))
    levels += sorted(values.keys() - set(levels))
    codes = [code for code, word in enumerate(levels) if word in values]
    table[2:] = codes, [values[levels[x]] for x in codes], [counts.get(x, 0) for x in codes]
    match node:
        case ast.Name("total"):
            return 0.0
        case ast.BinOp(start, ast.Add(), ast.Name("total")):
            return evaluate(start)
    raise LookupError("the total is used in another way")


def _looked_up(
    node: ast.expr, entries: Entries, schema: Any, evaluate: Callable[..., Any]
) -> list[Any]:
    """The value of each line of a lookup, and then its default."""
    index = entries[0][2]
    levels = [None, *_features(schema)[index]["levels"]]
    lines = [[levels[code] for code in entry[4]] for entry in entries[:-1:2]]
    match node:
        case ast.Call(ast.Attribute(name, "get"), [cell, default], []):
            table = evaluate(name)
            values = [table[line[0]] for line in lines]
            whole = {x: value for line, value in zip(lines, values, strict=True) for x in line}
            if _is_feature(cell, schema, index) and table == whole:
                return [*values, evaluate(default)]
    raise LookupError("the lookup has other lines")
