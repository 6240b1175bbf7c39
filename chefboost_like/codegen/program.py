"""A whole model in the user's own names: the form that every export's template reads."""

import math
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

from chefboost_like.codegen import forms
from chefboost_like.codegen.folding import SPACES, Folding, WordFolding, with_full_stop
from chefboost_like.codegen.languages.python import dict_name
from chefboost_like.codegen.outline import (
    Step,
    WordLine,
    features_of,
    in_words,
    is_lookup,
    long_sets,
    outline,
    remark,
    word_lines,
)
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import LARGEST_EXPONENT
from chefboost_like.model.tree import Tree
from chefboost_like.runtime.cells import EARLIEST, LATEST, MISSING_WORDS, PER_SECOND, level_key
from chefboost_like.runtime.features import DATE_PARTS, MONTHS, WEEKDAYS
from chefboost_like.table.schema import Column, Derived
from chefboost_like.wording import counted


@dataclass(frozen=True, eq=False)
class InputColumn:
    """A column that some tree tests, or that a tested feature comes from."""

    column: Column
    position: int  # in the table
    tested: frozenset[str | None]  # the levels that some test names
    words: Derived | None  # all its words that the trees name
    parts: tuple[Derived, ...]  # the tested parts of a date
    is_clamped: bool  # whether it matters that a zone can put a date outside the years 1 to 9999

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> str:
        """A category is "text" here if only its words are used."""
        return "text" if self.words and not self.tested else self.column.kind

    @property
    def form(self) -> str:
        """Exports take months and weeks only as ISO dates, so those have no form here."""
        return self.column.form if self.column.form in forms.FORMS else ""

    @property
    def is_text(self) -> bool:
        return self.kind in ("category", "text")

    @property
    def wanted(self) -> str:
        """What a cell of a number or date column must be."""
        return forms.WANTED.get(self.form, f"a plain {self.kind}")

    @property
    def infinity(self) -> Literal["number", "missing", "refused"]:
        """What the model makes of an infinite cell."""
        if self.kind == "number" and not (self.column.finite or self.form):
            return "number"
        return "missing" if self.column.lenient else "refused"

    @property
    def limit(self) -> float | None:
        """The size beyond which a finite number is refused, if there is one."""
        limit = self.column.bare_limit
        return limit if limit < math.inf else None

    @cached_property
    def numbers(self) -> dict[str, set[str]]:
        """The levels that fit each key that is a number."""
        pairs = [(self._key(text), level) for text, level in self.column.known.items()]
        found: dict[str, set[str]] = {}
        for key, level in (*pairs, *self.column.spelling_table.items()):
            if re.match(forms.NUMBER, key):
                found.setdefault(key, set()).add(level)
        return found

    @cached_property
    def keys(self) -> dict[str, str]:
        """The tested level for the `level_key` of a text that is no exact level or spelling."""
        table = self.column.spelling_table
        return {key: level for key, level in table.items() if level in self.tested}

    @cached_property
    def folded(self) -> dict[str, list[str]]:
        """For each level among `keys`, the texts that a `Folding` makes of its cells."""
        found: dict[str, list[str]] = {}
        for key, level in self.keys.items():
            found.setdefault(level, []).extend(with_full_stop(key, self.column.exact_case))
        return found

    @property
    def level_of_folded(self) -> dict[str, str]:
        return {text: level for level, texts in self.folded.items() for text in texts}

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The level for each other exact text that `keys` would not read rightly."""
        return {
            text: level
            for text, level in self.column.spellings.items()
            if self.keys.get(self._key(text)) != (level if level in self.tested else None)
        }

    @cached_property
    def levels(self) -> list[str]:
        """The levels that must be told apart: the tested ones, and any that could pass for one."""
        needed = self.tested | set(self.spellings.values())
        return [x for x in self.column.levels if x in needed or self._key(x) in self.keys]

    def _key(self, text: str) -> str:
        return level_key(text, self.column.exact_case)


class WordTable(NamedTuple):
    """What a table of words adds to its one leaf."""

    feature: Column
    entries: list[tuple[str, float, str]]  # a word, its value and a remark, in the order of adding
    lines: list[WordLine]  # the same words, by value


@dataclass(frozen=True)
class TreeCode:
    """One tree or table. It has the number of its rule file, unless that file returns labels."""

    number: int
    output: int
    steps: list[Step]
    remark: str  # a table's columns, and what its values are unless they are the target's amounts
    is_table: bool
    lookup: str  # for a table of one category or of words, the name of its map to their values
    words: WordTable | None

    @property
    def name(self) -> str:
        return f"{'table' if self.is_table else 'tree'}{self.number}"

    @cached_property
    def set_names(self) -> dict[int, str]:
        return long_sets(self.steps, f"LEVELS_{self.number}")


class Program:
    def __init__(self, model: Ensemble) -> None:
        if model.weights:
            # Most leaves give a label no vote, so its tree needs only a few of the tests.
            model = model.additive()
            model = replace(model, trees=tuple(tree.pruned() for tree in model.trees))
        self.model = model
        self.schema = model.schema
        self._words = _named_words(model)
        self.trees = [_tree_code(model, number) for number in range(len(model.trees))]
        self.tests = [step.test for tree in self.trees for step in tree.steps if step.test]
        tested: dict[str, set[str | None]] = {}
        for test in self.tests:
            tested.setdefault(test.column.name, set()).update(test.levels)
        # The parts of dates, and the days between two.
        self.derived = [x for x in self.schema.derived if x.name in tested and not x.word]
        sources = {source for feature in self.derived for source in feature.sources}
        steps = (step for tree in self.trees for step in tree.steps)
        trends = {step.slope.column.name for step in steps if step.slope and step.is_trend}
        self.inputs = [
            InputColumn(
                column,
                position,
                tested=frozenset(tested.get(column.name, ())),
                words=self._words.get(position),
                parts=tuple(x for x in self.derived if x.sources == (position,)),
                is_clamped=position in sources or column.name in trends,
            )
            for position, column in enumerate(self.schema.columns)
            if column.name in tested or position in sources or position in self._words
        ]

    @property
    def features(self) -> list[Derived]:
        """All that an export works out from a row's cells."""
        return [*self.derived, *self._words.values()]

    def template_values(self) -> dict[str, Any]:
        """The names that the templates of every language can use."""
        tables = sum(tree.is_table for tree in self.trees)
        counts = {"table": tables, "tree": len(self.trees) - tables}
        nouns = [noun for noun, count in counts.items() if count]
        return {
            "target": self.schema.target.name,
            "labels": self.schema.labels,
            "link": self.model.link,
            "trees": self.trees,
            "size": " and ".join(counted(counts[noun], noun) for noun in nouns),
            "parts": " and ".join(f"{noun}s" for noun in nouns),
            "has_slopes": any(tree.slopes for tree in self.model.trees),
            "inputs": self.inputs,
            "kinds": {each.kind for each in self.inputs},
            "forms": {each.form for each in self.inputs} - {""},
            "has_numbers": any(x.kind == "number" and not x.form for x in self.inputs),
            "has_timestamps": any(x.form in PER_SECOND for x in self.inputs),
            "zoned": [each for each in self.inputs if each.column.zone],
            "has_words": bool(self._words),
            "derived": self.derived,
            "features": self.features,
            "date_parts": [x for x in DATE_PARTS if any(x == f.formula for f in self.derived)],
            "part_names": {"weekday": WEEKDAYS, "month": MONTHS},
            "words_of": {x.source_names[0]: x.name for x in self._words.values()},
            "date_range": (int(EARLIEST), int(LATEST)),
            "per_second": PER_SECOND,
            "timestamp_ranges": forms.TIMESTAMP_RANGES,
            "units": forms.UNITS,
            "missing_words": sorted(MISSING_WORDS),
            "largest_exponent": int(LARGEST_EXPONENT),
            "spaces": SPACES,
            "infinities": forms.INFINITIES,
            "patterns": {"number": forms.NUMBER, "date": forms.DATE, "stray": forms.STRAY}
            | dict(forms.FORMS),
            "beyond_limit": "is far beyond the trained percents. Give 45% as 0.45",
        }

    @cached_property
    def foldings(self) -> dict[bool, Folding]:
        """One for the columns that ignore case, and one for those with `exact_case`."""
        found = {}
        for exact_case in (False, True):
            inputs = [x for x in self.inputs if x.keys and x.column.exact_case == exact_case]
            keys = [key for each in inputs for texts in each.folded.values() for key in texts]
            if inputs:
                found[exact_case] = Folding(keys, exact_case, any(x.numbers for x in inputs))
        return found

    @cached_property
    def word_folding(self) -> WordFolding | None:
        words = [word for feature in self._words.values() for word in feature.levels]
        return WordFolding(words) if words else None


def _named_words(model: Ensemble) -> dict[int, Derived]:
    """For each column, one feature with all its words that the trees name, so it is cut once."""
    schema = model.schema
    found: dict[int, set[str]] = defaultdict(set)
    for tree in model.trees:
        for index in tree.columns:
            feature = schema.features[index]
            words = found[schema.sources_of(index)[0]]
            if tree.words:
                words.update(feature.levels[code] for code in tree.words.codes)
            elif isinstance(feature, Derived) and feature.word:
                words.add(feature.word)
    return {
        source: Derived.of("words", [source], schema.columns, list(words))
        for source, words in sorted(found.items())
        if words
    }


def _tree_code(model: Ensemble, number: int) -> TreeCode:
    tree = model.trees[number]
    steps = outline(tree, model.schema.features)
    words = _word_table(tree, model.schema.features)
    features = features_of(tree, model.schema.features)
    note = _meaning(model, tree)
    if tree.is_table:
        title = f"By {' and '.join(map(in_words, features))}."
        note = f"{title if features else 'The same for every row.'} {note}".rstrip()
    lookup = f"{dict_name(features[0])}_{number}" if words or is_lookup(tree) else ""
    return TreeCode(number, tree.output, steps, note, tree.is_table, lookup, words)


def _word_table(tree: Tree, features: Sequence[Column]) -> WordTable | None:
    if not (tree.words and len(tree.words.codes)):
        return None
    column, codes, values, rows, _ = tree.words
    entries = [
        (features[column].levels[code], value, remark(count, ""))
        for code, value, count in zip(codes, values.tolist(), rows.tolist(), strict=True)
    ]
    return WordTable(features[column], entries, list(word_lines(tree, features)))


def _meaning(model: Ensemble, tree: Tree) -> str:
    labels = model.schema.labels
    if model.link == "exp":
        return f"Adds to the logarithm of {model.schema.target.name}."
    if model.link == "logistic":
        return f"Log-odds of {labels[1]}."
    return f"Points for {labels[tree.output]}." if labels else ""
