"""A whole model in the user's own names: the form that every export's template reads."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

from chefboost_like.export.plain import NUMBER
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules.outline import Step, long_sets, outline
from chefboost_like.table.cells import ascii_lower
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

    @cached_property
    def numbers(self) -> list[str]:
        """The known texts that look like numbers. With any, it matters how a number is written."""
        return [x for x in (*self.column.levels, *self.column.spellings) if re.match(NUMBER, x)]

    @cached_property
    def folded(self) -> dict[str, str]:
        """The tested level for each lowercased text that is no exact level or spelling."""
        table = self.column.spelling_table
        return {text: level for text, level in table.items() if level in self.tested}

    @cached_property
    def spellings(self) -> dict[str, str]:
        """The level for each other exact text that `folded` would not read rightly."""
        return {
            text: level
            for text, level in self.column.spellings.items()
            if self.folded.get(ascii_lower(text)) != (level if level in self.tested else None)
        }

    @cached_property
    def levels(self) -> list[str]:
        """The levels that must be told apart: the tested ones, and any that could pass for one."""
        needed = self.tested | set(self.spellings.values())
        return [x for x in self.column.levels if x in needed or ascii_lower(x) in self.folded]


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


def _remark(model: Ensemble, tree: Tree) -> str:
    labels = model.schema.labels
    if model.link == "logistic":
        return f"Log-odds of {labels[1]}."
    return f"Points for {labels[tree.output]}." if labels else ""
