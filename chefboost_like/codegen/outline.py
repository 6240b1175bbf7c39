"""A tree as a list of steps, in the user's own names: the form that every template reads."""

import math
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from functools import cache, lru_cache
from itertools import groupby
from typing import Literal, NamedTuple

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, Slope, Tree
from chefboost_like.runtime.cells import EARLIEST, LATEST
from chefboost_like.runtime.features import HOUR
from chefboost_like.table.schema import DAY, MISSING, Column, Derived, Label
from chefboost_like.wording import counted

_SIGNS = frozendict({AT_MOST: "<=", ABOVE: ">", IS_MISSING: "gap", ONE_OF: "in"})
_OPPOSITES = frozendict({"<=": ">", ">": "<=", "<": ">=", ">=": "<"})
FROM_NEXT = frozendict({"<=": "<", ">": ">="})  # the same test, made against the next value up
INLINE = 60  # a set whose levels take more characters is named, and listed apart from its test
_TREND = "a trend, with no end"
_CONTINUED = "the trend, continued past the training rows"
_FEW_LEVELS = 100  # the sets of a column with more are too large and too varied to remember


class Predicate(NamedTuple):
    """What a split asks of one feature. A word is there if its feature is ">" 0.5."""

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

    @property
    def date(self) -> str:
        return iso_date(self.knot)

    @property
    def is_per_day(self) -> bool:
        return self.column.kind == "date" and self.unit == DAY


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
    def is_trend(self) -> bool:
        return self.slope is not None and self.otherwise.endswith(_TREND)

    @property
    def row_count(self) -> str:
        return remark(self.rows, "")

    @property
    def remark(self) -> str:
        """What a comment beside a "return" says."""
        return remark(self.rows, self.otherwise)


def remark(rows: int, otherwise: str) -> str:
    if not rows:
        return otherwise
    return f"{counted(rows, 'row')}: {otherwise}" if otherwise else counted(rows, "row")


type Codes = tuple[int, ...]


class _Arriving(NamedTuple):
    """Which cells of one column can come to a node."""

    missing: bool = True
    low: float = -math.inf  # a number or date is above this, and at most `high`
    high: float = math.inf
    inside: tuple[Codes, ...] = ()  # a level's code is in each of these sets
    outside: tuple[Codes, ...] = ()  # and in none of these

    def split(self, test: int, threshold: float, codes: Codes) -> tuple[_Arriving, _Arriving]:
        """Those that pass a test, and those that fail it."""
        missing, low, high, inside, outside = self
        if test == ONE_OF:
            takes_missing = codes[:1] == (MISSING,)
            yes = _Arriving(missing and takes_missing, low, high, (*inside, codes), outside)
            return yes, _Arriving(
                missing and not takes_missing, low, high, inside, (*outside, codes)
            )
        if test == IS_MISSING:
            return _Arriving(missing, high, high), _Arriving(False, low, high)
        cut = low if threshold < low else min(threshold, high)
        if test == AT_MOST:
            return _Arriving(False, low, cut), _Arriving(missing, cut, high)
        return _Arriving(False, cut, high), _Arriving(missing, low, cut)

    def has_values(self, column: Column) -> bool:
        """Whether any cell but a missing one is among them."""
        inside = self.inside
        if column.levels and isinstance(column, Derived):  # no weekday or month is unseen
            inside += (tuple(range(len(column.texts))),)
        if not inside:
            return self.low < self.high
        codes = set(inside[-1]).intersection(*inside[:-1])
        return bool(codes.difference([MISSING], *self.outside))


class Outliner:
    """Outlines the trees of one model. They repeat their tests, so each is worked out only once."""

    def __init__(self, columns: Sequence[Column], labels: Sequence[Label] = ()) -> None:
        """`columns` are all the schema's features."""
        self._columns = columns
        # For each date, and each feature that comes from dates, the names of those dates.
        self._dates = {
            index: source_names(column)
            for index, column in enumerate(columns)
            if column.kind == "date" or formula_of(column) not in ("", "word", "words")
        }
        self._labels = labels
        remembered = cache(self._test)
        self._tests = [self._test if len(c.levels) > _FEW_LEVELS else remembered for c in columns]

    def steps(self, tree: Tree) -> list[Step]:
        nodes = tree.nodes.tolist()
        members = tuple(tree.members.tolist())
        anything = _Arriving()
        steps = []
        # A node, its nesting, the cells that come to it by column, and those cells in words.
        stack: list[tuple[int, int, dict[int, _Arriving], str]] = [(0, 0, {}, "")]
        while stack:
            node, nesting, arriving, otherwise = stack.pop()
            kind, index, yes, no, start, stop, threshold, value, rows, _ = nodes[node]
            if kind == LEAF:
                answer = self._labels[int(value)] if self._labels else value
                rise = None
                if node in tree.slopes:
                    slope = tree.slopes[node]
                    rise = self._rise(slope)
                    if arriving.get(slope.column, anything).high == math.inf:
                        otherwise = f"{otherwise}: {_TREND}" if otherwise else _TREND
                    elif slope.mean == slope.knot and tree.is_table and len(tree.columns) == 1:
                        otherwise = _CONTINUED  # since no training row lies on it
                steps.append(Step("return", nesting, node, None, answer, rows, otherwise, rise))
                continue
            codes = members[start:stop]
            test, words = self._tests[index](index, kind, threshold, codes)
            steps.append(Step("if", nesting, node, test, 0.0, rows, otherwise))
            passing, failing = arriving.get(index, anything).split(kind, threshold, codes)
            is_chained = nodes[no][0] != LEAF and nodes[no][1] == index
            words = "" if is_chained else self._otherwise(index, words, failing, arriving)
            stack.append((no, nesting, arriving | {index: failing}, words))
            stack.append((yes, nesting + 1, arriving | {index: passing}, ""))
        return steps

    def _test(self, index: int, kind: int, threshold: float, codes: Codes) -> tuple[Predicate, str]:
        """A test, and its opposite in words."""
        column = self._columns[index]
        levels = tuple([column.levels[code - 1] if code else None for code in codes])
        test = Predicate(column, *briefest(column, _SIGNS[kind], threshold), levels)
        if isinstance(column, Derived) and column.word:
            verb = "lacks" if kind == ABOVE else "has"
            return test, f'{column.source_names[0]} {verb} the word "{column.word}"'
        if isinstance(column, Derived) and test.kind == "gap":
            names = column.source_names
            some = f"neither {names[0]} nor {names[1]} is" if names[1:] else f"{names[0]} is not"
            return test, f"{some} missing"
        if test.kind in ("in", "gap"):
            return test, f"any other {formula_of(column) or column.name}"
        bound = test.date if column.kind == "date" else short(test.threshold)
        return test, f"{column.name} {_OPPOSITES[test.kind]} {as_time(test) or bound}"

    def _otherwise(
        self, index: int, opposite: str, failing: _Arriving, arriving: dict[int, _Arriving]
    ) -> str:
        """In words, the cells that fail a test."""
        column = self._columns[index]
        if formula_of(column) == "word":
            return opposite
        missing = [column.name] if failing.missing else []  # the columns that may be missing
        if missing and index in self._dates:
            present = [self._dates.get(x, ()) for x, cells in arriving.items() if not cells.missing]
            missing = [x for x in self._dates[index] if not any(x in names for names in present)]
        if not failing.has_values(column):
            return f"{' or '.join(missing)} is missing" if missing else ""
        return f"{opposite}, or missing" if missing else opposite

    def _rise(self, slope: Slope) -> Rise:
        return Rise(self._columns[slope.column], slope.knot, slope.rise, slope.unit)


def outline(tree: Tree, columns: Sequence[Column], labels: Sequence[Label] = ()) -> list[Step]:
    return Outliner(columns, labels).steps(tree)


def formula_of(feature: Column) -> str:
    """How a feature is derived, or "" for one of the user's columns."""
    return feature.formula if isinstance(feature, Derived) else ""


def source_names(feature: Column) -> tuple[str, ...]:
    """The user's columns that a feature comes from."""
    return feature.source_names if isinstance(feature, Derived) else (feature.name,)


def features_of(tree: Tree, features: Sequence[Column]) -> list[Column]:
    """Those that a tree uses, in the order in which it first does."""
    nodes = tree.nodes[tree.nodes["test"] != LEAF]
    return [features[x] for x in dict.fromkeys([*nodes["column"].tolist(), *tree.columns])]


def in_words(feature: Column) -> str:
    """A feature's name in a sentence: "age", or "the weekday of sold"."""
    return feature.name if formula_of(feature) in ("", "word") else f"the {feature.name}"


def as_time(test: Predicate) -> str:
    """A threshold in hours as 22:20 or as 2h 50m, to the second. Empty for any other."""
    column = test.column
    is_time = column.form == "time" or (formula_of(column) == "hour" and test.threshold % 1 != 0)
    if not (is_time or column.form == "duration") or abs(test.threshold) > 1e9:
        return ""
    return hours_text(test.threshold, is_time)


def hours_text(amount: float, is_time: bool) -> str:
    """An amount of hours as a time of day, or else as a duration."""
    sign = "-" if amount < 0 else ""
    hours, rest = divmod(round(abs(amount) * HOUR), HOUR)
    minutes, seconds = divmod(rest, 60)
    if is_time:
        return f"{sign}{hours:02}:{minutes:02}" + (f":{seconds:02}" if seconds else "")
    return f"{sign}{hours}h {minutes}m" + (f" {seconds}s" if seconds else "")


class WordLine(NamedTuple):
    """The words of a table of words that share a value."""

    words: list[str]
    value: float
    remark: str  # how many training rows had them


def word_lines(tree: Tree, features: Sequence[Column]) -> Iterator[WordLine]:
    """The lines of a table of words, from the highest value to the lowest."""
    assert tree.words
    column, codes, values, rows, _ = tree.words
    levels = features[column].levels
    entries = zip(values.tolist(), codes.tolist(), rows.tolist(), strict=True)
    for value, group in groupby(sorted(entries, key=lambda x: -x[0]), key=lambda x: x[0]):
        counts = {levels[code]: count for _, code, count in group}
        fewest = min(counts.values())
        most = max(counts.values())
        note = remark(most, "") if fewest == most else f"{fewest:,} to {most:,} rows"
        yield WordLine(list(counts), value, f"{note} each" if note and len(counts) > 1 else note)


def is_lookup(tree: Tree) -> bool:
    """Whether it is a table of one category: a value for each of some sets, and a default."""
    if not tree.is_table or tree.words or len(tree.columns) != 1:
        return False
    tests = tree.nodes[tree.nodes["test"] != LEAF]
    return bool(
        (tests["test"] == ONE_OF).all() and (tree.nodes["test"][tests["yes"]] == LEAF).all()
    )


def lookup_lines(steps: Sequence[Step]) -> Iterator[tuple[list[str | None], Step]]:
    """Each line of a lookup but the default: its levels, and its "return". No level comes twice."""
    listed: set[str | None] = set()
    for asking, leaf in zip(steps[:-1:2], steps[1::2], strict=True):
        assert asking.test
        levels = [level for level in asking.test.levels if level not in listed]
        listed.update(levels)
        if levels:
            yield levels, leaf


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


def short(number: float) -> int | float:
    """A whole number without its ".0"."""
    return int(number) if number.is_integer() and abs(number) < 1e15 else number


@lru_cache(maxsize=4096)
def iso_date(seconds: float) -> str:
    if seconds >= LATEST:
        return datetime.max.isoformat(" ")
    moment = datetime(1970, 1, 1) + timedelta(seconds=max(seconds, EARLIEST))
    return moment.isoformat(" ").removesuffix(" 00:00:00")


def meaning(model: Ensemble, number: int) -> list[str]:
    """Sentences that say what a rule file returns, and how the files combine."""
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
        return [f"The rules add up to the log-odds that {name} is {labels[1]} and not {labels[0]}."]
    if model.link == "softmax":
        label = labels[number % len(labels)]
        return [f"The rules for {label} add up to its score. The label with the top score wins."]
    if model.link == "exp":
        return [
            "The rules multiply: each returns a logarithm, and the prediction is exp(their sum)."
        ]
    return ["The prediction is the sum of all rules."]
