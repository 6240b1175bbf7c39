"""The text of each file in a rule folder."""

import inspect
import re
import sys
from collections import Counter
from decimal import Decimal
from functools import cached_property, lru_cache
from math import inf
from pathlib import Path
from unicodedata import normalize

from chefboost_like.codegen.languages.python import literal
from chefboost_like.codegen.outline import long_sets, meaning, outline
from chefboost_like.codegen.templating import environment
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree, TreeBuilder
from chefboost_like.rules.edits.rulefile import RuleFile
from chefboost_like.rules.edits.source import FixedCode, code_of, parse
from chefboost_like.runtime import cells, shapley
from chefboost_like.table.schema import Column

PACKAGE_FILES = ("__init__.py", "cells.py", "shapley.py")
RULE_NAME = re.compile(r"rules\d*\.py")
READER = "rules*.py"  # model.json's name for the fixed code that all rule files share

_READERS = frozendict(category="category", number="number", date="iso_date", unused="None")


def rule_name(model: Ensemble, number: int) -> str:
    return "rules.py" if model.is_one_tree else f"rules{number}.py"


def rule_names(model: Ensemble) -> list[str]:
    return [rule_name(model, number) for number in range(len(model.trees))]


class Renderer:
    """Renders the files of a model that has, or will have, `total` trees."""

    def __init__(self, model: Ensemble, total: int) -> None:
        self._model = model
        self._total = total
        self._kinds: set[str] = {column.kind for column in model.schema.columns}
        self._decimal_commas = [c.name for c in model.schema.columns if c.decimal == ","]
        self._jinja = environment("python")

    def rule_file(self, number: int, tree: Tree) -> str:
        schema = self._model.schema
        steps = outline(tree, schema.columns, self._model.leaf_labels)
        return self._jinja.get_template("rules.py.jinja").render(
            target=schema.target.name,
            number=number + 1,
            total=self._total,
            meaning=meaning(self._model, number),
            steps=steps,
            set_names=long_sets(steps),
            kinds=self._kinds,
            decimal_commas=self._decimal_commas,
            reader=self.reader,
        )

    def tests_digest(self, rule_file: str) -> str:
        """The digest by which the package knows that an edit left a file's tests alone."""
        start = rule_file.index("\ndef findDecision")
        return shapley.tests_digest(rule_file[start:].removesuffix(self.reader))

    def package_files(self) -> dict[str, str]:
        model = self._model
        package = self._jinja.get_template("package.py.jinja").render(
            target=model.schema.target.name,
            labels=model.schema.labels,
            link=model.link,
            weighted=bool(model.weights),
            one_tree=model.is_one_tree,
            total=self._total,
        )
        copied = (Path(cells.__file__), Path(shapley.__file__))
        return {"__init__.py": package} | {path.name: path.read_text("utf-8") for path in copied}

    def fixed_code(self) -> dict[str, FixedCode]:
        """The record of all code that cannot be edited, by file name."""
        builder = TreeBuilder()
        builder.leaf(0.0)
        rule_file = RuleFile.of(parse(self.rule_file(0, builder.build())))
        files = {name: _fixed_code(text) for name, text in self.package_files().items()}
        return files | {READER: rule_file.reader}

    @cached_property
    def reader(self) -> str:
        """The end of every rule file. It is the same in all, so an edit may test any column."""
        columns = self._model.schema.columns
        numbers = [column for column in columns if column.kind == "number"]
        return self._jinja.get_template("reader.py.jinja").render(
            kinds=self._kinds,
            likeness=inspect.getsource(likeness).replace("  # type: ignore[no-untyped-def]", ""),
            gap_words=sorted(cells.MISSING_WORDS),
            readers=[f"{literal(column.name)}: {_READERS[column.kind]}" for column in columns],
            spellings=[
                f"({literal(name)}, {literal(text)}): {literal(level)}"
                for name, text, level in _known_spellings(self._model)
            ],
            decimal_commas=self._decimal_commas,
            limits=[f"{literal(c.name)}: {_limit(c)!r}" for c in numbers if _limit(c) < inf],
        )


@lru_cache(maxsize=len(PACKAGE_FILES))
def _fixed_code(text: str) -> FixedCode:
    module = parse(text)
    return FixedCode.of(module, code_of(module))


def _limit(column: Column) -> float:
    """The largest size of a bare number that the package reads as itself."""
    return min(column.bare_limit, sys.float_info.max if column.finite else inf)


# Rule files hold a copy of this function. Texts that `cells.level_reader` can take for one level
# must have one likeness.
def likeness(text):  # type: ignore[no-untyped-def]
    """What is left of a text without its case, spaces and style, or else its number."""
    signs = str.maketrans("\u2212\u2013\u2019", "--'", "\u200b\u200e\u200f\ufeff")
    text = "".join(normalize("NFKD", text).casefold().translate(signs).split()).rstrip(".")
    try:
        return Decimal(text) if Decimal(text).is_finite() else text
    except ArithmeticError:
        return text


def _known_spellings(model: Ensemble) -> list[tuple[str, str, str]]:
    """A column, a text and its level: for each spelling, and each level that has a look-alike.

    Alone, a file refuses a cell that only looks like a text in its rules, as "sunny" looks like
    "Sunny". A known level must not be refused, so the few that look like another text are listed.
    """
    columns = model.schema.columns
    texts = {label for label in model.leaf_labels if isinstance(label, str)}
    for column in columns:
        texts.update([column.name], column.levels, column.spellings)
    likenesses = dict(zip(texts, map(likeness, texts), strict=True))
    counts = Counter(likenesses.values())
    known = []
    for column in columns:
        alike = {level: level for level in column.levels if counts[likenesses[level]] > 1}
        for text, level in sorted({**alike, **column.spellings}.items()):
            known.append((column.name, text, level))
    return known
