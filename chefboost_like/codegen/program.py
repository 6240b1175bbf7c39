"""A whole model in the user's own names: the form that every export's template reads."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

from chefboost_like.codegen.folding import Folding, with_full_stop
from chefboost_like.codegen.outline import Step, long_sets, outline
from chefboost_like.codegen.plain import NUMBER
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.runtime.cells import level_key
from chefboost_like.table.schema import Column


@dataclass(frozen=True, eq=False)
class Input:
    """A column that some tree tests."""

    column: Column
    position: int  # in the table
    tested: frozenset[str | None]  # the levels that some test names

    @property
    def name(self) -> str:
        return self.column.name

    @property
    def kind(self) -> str:
        return self.column.kind

    @property
    def infinity(self) -> Literal["number", "gap", "refused"]:
        """What the model makes of an infinite cell."""
        if self.kind == "number" and not self.column.finite:
            return "number"
        return "gap" if self.column.lenient else "refused"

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
            if re.match(NUMBER, key):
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


@dataclass(frozen=True)
class Rules:
    """One tree. It has the number of its rule file, unless that file returns labels."""

    number: int
    output: int
    steps: list[Step]
    remark: str  # which label it speaks for, if the model has labels

    @property
    def name(self) -> str:
        return f"tree{self.number}"

    @cached_property
    def set_names(self) -> dict[int, str]:
        return long_sets(self.steps, f"LEVELS_{self.number}")


class Program:
    def __init__(self, model: Ensemble) -> None:
        if model.weights:
            # Most leaves give a label no vote, so its tree needs only a few of the tests.
            model = model.additive()
            model = replace(model, trees=tuple(tree.pruned() for tree in model.trees))
        self.model, self.schema, self.link = model, model.schema, model.link
        self.trees = [
            Rules(number, tree.output, outline(tree, model.schema.columns), _remark(model, tree))
            for number, tree in enumerate(model.trees)
        ]
        tested: dict[str, set[str | None]] = {}
        for test in (step.test for tree in self.trees for step in tree.steps if step.test):
            tested.setdefault(test.column.name, set()).update(test.levels)
        self.inputs = [
            Input(column, position, frozenset(tested[column.name]))
            for position, column in enumerate(model.schema.columns)
            if column.name in tested
        ]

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


def _remark(model: Ensemble, tree: Tree) -> str:
    labels = model.schema.labels
    if model.link == "logistic":
        return f"Log-odds of {labels[1]}."
    return f"Points for {labels[tree.output]}." if labels else ""
