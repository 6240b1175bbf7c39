"""A whole model in the user's own names: the form that every export's template reads."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from chefboost_like.codegen.folding import SPACES, Folding, with_full_stop
from chefboost_like.codegen.languages.python import lookup_name
from chefboost_like.codegen.outline import Step, is_lookup, long_sets, outline
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import LARGEST_EXPONENT
from chefboost_like.model.tree import Tree
from chefboost_like.runtime.cells import MISSING_WORDS, ascii_lower, level_key
from chefboost_like.table.schema import Column
from chefboost_like.wording import counted

# The text that every export reads as a number or a date. The model reads more forms than these.
# The patterns mean the same in Python, JavaScript, DuckDB and PostgreSQL.
NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
DATE = (
    "^([0-9]{4}-[0-9]{2}-[0-9]{2})"
    "(?:[T ]([0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?)"
    "(?:Z|([+-])([0-9]{2}):([0-9]{2}))?)?$"
)
INFINITIES = frozendict(
    (sign + word, -math.inf if sign == "-" else math.inf)
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞")
)
STRAY = "^[ -/:-~]*$"  # ASCII without a digit, in which the model can find no quantity


@dataclass(frozen=True, eq=False)
class InputColumn:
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
    def infinity(self) -> Literal["number", "missing", "refused"]:
        """What the model makes of an infinite cell."""
        if self.kind == "number" and not self.column.finite:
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

    def is_plain(self, cell: str) -> bool:
        """Whether the exports read a text that the model accepts as a number or a date."""
        text = cell.strip()
        if ascii_lower(text) in MISSING_WORDS or (self.column.lenient and re.match(STRAY, text)):
            return True
        if self.kind == "date":
            return bool(re.match(DATE, text))
        if ascii_lower(text) in INFINITIES:
            return True
        if self.column.decimal == ",":
            return "." not in text and bool(re.match(NUMBER, text.replace(",", ".")))
        return bool(re.match(NUMBER, text))

    def _key(self, text: str) -> str:
        return level_key(text, self.column.exact_case)


@dataclass(frozen=True)
class TreeCode:
    """One tree or table. It has the number of its rule file, unless that file returns labels."""

    number: int
    output: int
    steps: list[Step]
    remark: str  # a table's columns, and what its values are unless they are the target's amounts
    is_table: bool
    lookup: str  # for a table of one category, the name of its map from levels to values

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
        self.trees = [_tree_code(model, number) for number in range(len(model.trees))]
        self.tests = [step.test for tree in self.trees for step in tree.steps if step.test]
        tested: dict[str, set[str | None]] = {}
        for test in self.tests:
            tested.setdefault(test.column.name, set()).update(test.levels)
        self.inputs = [
            InputColumn(column, position, frozenset(tested[column.name]))
            for position, column in enumerate(model.schema.columns)
            if column.name in tested
        ]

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
            "missing_words": sorted(MISSING_WORDS),
            "largest_exponent": int(LARGEST_EXPONENT),
            "spaces": SPACES,
            "infinities": INFINITIES,
            "patterns": {"number": NUMBER, "date": DATE, "stray": STRAY},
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


def _tree_code(model: Ensemble, number: int) -> TreeCode:
    tree = model.trees[number]
    steps = outline(tree, model.schema.columns)
    remark = _meaning(model, tree)
    names = list(dict.fromkeys(step.test.column.name for step in steps if step.test))
    if tree.is_table:
        title = f"By {' and '.join(names)}." if names else "The same for every row."
        remark = f"{title} {remark}".rstrip()
    lookup = f"{lookup_name(names[0])}_{number}" if is_lookup(tree) else ""
    return TreeCode(number, tree.output, steps, remark, tree.is_table, lookup)


def _meaning(model: Ensemble, tree: Tree) -> str:
    labels = model.schema.labels
    if model.link == "exp":
        return f"Adds to the logarithm of {model.schema.target.name}."
    if model.link == "logistic":
        return f"Log-odds of {labels[1]}."
    return f"Points for {labels[tree.output]}." if labels else ""
