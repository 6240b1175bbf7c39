"""The columns and features that edited rules name. An edit may name some that training did not."""

import ast
from collections.abc import Iterable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from typing import Any, NamedTuple

import numpy as np

from chefboost_like.arrays import Array
from chefboost_like.codegen.languages.python import literal
from chefboost_like.model.tree import Tree, WordValues
from chefboost_like.rules.edits.source import Refusal, shown
from chefboost_like.runtime.features import DATE_PARTS, words
from chefboost_like.table.schema import IDENTIFIER, Column, Derived, Schema


class WordTable(NamedTuple):
    """A table of words by the words themselves, since a new word changes the others' codes."""

    feature: int
    values: dict[str, float]


class Features:
    """A schema's features, with all that edits add: levels, derived features and words."""

    def __init__(self, trained: Schema) -> None:
        self._trained = trained
        self._names = [column.name for column in trained.columns]
        self._all = list(trained.features)

    def __getitem__(self, index: int) -> Column:
        return self._all[index]

    @property
    def schema(self) -> Schema:
        columns = tuple(self._all[: len(self._names)])
        derived = tuple(feature for feature in self._all if isinstance(feature, Derived))
        return replace(self._trained, columns=columns, derived=derived)

    @property
    def as_trained(self) -> Sequence[Column]:
        """With the new features, but without the new levels, which no training row had."""
        return (*self._trained.features, *self._all[len(self._trained.features) :])

    def add_levels(self, index: int, levels: Iterable[str]) -> None:
        known = tuple(dict.fromkeys([*self._all[index].levels, *levels]))
        self._all[index] = replace(self._all[index], levels=known)

    def column(self, node: ast.expr, name: Any) -> int:
        """The position of a column whose own cell a rule can test."""
        index = self._position(node, name)
        column = self._all[index]
        if column.kind == "unused":
            raise Refusal(
                node, f"no rule can test {name!r}, which training left out: {column.note}."
            )
        if column.kind == "text":
            example = f'"word" in words(row[{literal(name)}])'
            raise Refusal(node, f"{name!r} is free text. Test its words, as in {example}.")
        return index

    def of_dates(self, node: ast.expr, formula: str, names: Sequence[Any]) -> int:
        """The position of a date's part, or of the days between two dates."""
        if formula not in (*DATE_PARTS, "days_between"):
            parts = ", ".join(f".{part}" for part in DATE_PARTS)
            raise Refusal(node, f"{shown(node)} is no feature. A date has {parts}.")
        if len(names) != (2 if formula == "days_between" else 1):
            raise Refusal(node, 'write it as days_between(row["start"], row["end"]).')
        sources = [self.column(node, name) for name in names]
        for index, name in zip(sources, names, strict=True):
            if self._all[index].kind != "date":
                raise Refusal(node, f"{shown(node)} needs a date, and {name!r} is not one.")
        return self._derived(formula, sources, ())

    def of_words(
        self, node: ast.expr, formula: str, names: Sequence[Any], vocabulary: Sequence[str]
    ) -> int:
        """The position of a text's "word" or "words". An identifier becomes a text."""
        if len(names) != 1:
            raise Refusal(node, 'words takes one cell, as in words(row["title"]).')
        index = self._position(node, names[0])
        if self._all[index].kind == "unused" and self._all[index].note == IDENTIFIER:
            self._all[index] = Column(names[0], "text")
        if self._all[index].kind != "text" and self[self.column(node, names[0])].kind != "category":
            raise Refusal(node, f"{shown(node)} needs a text, and {names[0]!r} is not one.")
        return self._derived(formula, [index], vocabulary)

    def with_words(self, tree: Tree, table: WordTable, trained: Tree) -> Tree:
        """A tree with a table of words. A word keeps its training rows, and a new one has none."""
        rows: dict[str, int] = {}
        gain = 0.0
        if trained.words and trained.words.column == table.feature:
            rows = self._by_word(trained.words, trained.words.rows)
            gain = trained.words.gain
        levels = self._all[table.feature].levels
        codes = [code for code, word in enumerate(levels) if word in table.values]
        edited = WordValues(
            table.feature,
            np.array(codes, np.intp),
            np.array([table.values[levels[code]] for code in codes], float),
            np.array([rows.get(levels[code], 0) for code in codes], np.intp),
            gain,
        )
        return replace(tree, words=edited, is_table=True)

    def recoded(self, tree: Tree) -> Tree:
        """A tree as it was trained, in the codes that its words have now."""
        if not tree.words or self[tree.words.column] == self.as_trained[tree.words.column]:
            return tree
        table = WordTable(tree.words.column, self._by_word(tree.words, tree.words.values))
        return self.with_words(tree, table, tree)

    def _by_word(self, trained: WordValues, numbers: Array) -> dict[str, Any]:
        levels = self._trained.features[trained.column].levels
        return {levels[code]: x for code, x in zip(trained.codes, numbers.tolist(), strict=True)}

    def _position(self, node: ast.expr, name: Any) -> int:
        if name not in self._names:
            raise Refusal(node, f"the model has no column {name!r}.{hint(str(name), self._names)}")
        return self._names.index(name)

    def _derived(self, formula: str, sources: Sequence[int], vocabulary: Sequence[str]) -> int:
        """The position of a feature, which is added if it is new."""
        columns = self._all[: len(self._names)]
        new = Derived.of(formula, sources, columns, vocabulary)
        for index, old in enumerate(self._all):
            if isinstance(old, Derived) and _identity(old) == _identity(new):
                if formula == "words":
                    self._all[index] = Derived.of(
                        formula, sources, columns, old.levels + new.levels
                    )
                return index
        self._all.append(new)
        return len(self._all) - 1


def _identity(feature: Derived) -> tuple[Any, ...]:
    return feature.formula, feature.sources, feature.word


def checked_word(node: ast.expr, word: Any) -> str:
    """Refuse what `words` never gives."""
    if not isinstance(word, str):
        raise Refusal(node, f"{shown(node)} is not a word. Text needs quotes around it.")
    found = sorted(words(word), key=word.lower().find)
    if found == [word]:
        return word
    reason = "a word is in lower case, with no space or punctuation"
    advice = f" Write {literal(found[0])}." if len(found) == 1 else ""
    if len(found) > 1:
        advice = f" Name {' and '.join(map(literal, found))} one by one."
    raise Refusal(node, f"{word!r} would never match: {reason}.{advice}")


def hint(text: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {literal(near)}?" for near in get_close_matches(text, known, 1))
