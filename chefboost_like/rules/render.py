"""The text of each file in a rule folder."""

import re
from pathlib import Path
from typing import NamedTuple

from chefboost_like.codegen.languages.python import dict_name
from chefboost_like.codegen.outline import (
    Outliner,
    features_of,
    in_words,
    is_lookup,
    long_sets,
    meaning,
    word_lines,
)
from chefboost_like.codegen.templating import environment
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import IS_MISSING, Tree
from chefboost_like.rules.edits.source import prose_of
from chefboost_like.rules.reader import Reader, Readers
from chefboost_like.runtime import cells, features, shapley
from chefboost_like.table.schema import Column

PACKAGE_FILES = ("__init__.py", "cells.py", "shapley.py")
FEATURES_FILE = "features.py"  # only a model with derived features has it
RULE_NAME = re.compile(r"rules\d*\.py")

_IN_HOURS = frozendict(
    time="{} is a time of day, in hours since midnight: 22.5 is 22:30.",
    duration="{} is a duration, in hours: 2.5 is 2h 30m.",
)
_HEADING_WIDTH = 94  # which leaves room in 100 columns for a docstring's quotes


class RuleText(NamedTuple):
    """The text of a rule file."""

    rules: str  # with the heading and the imports
    reader: Reader

    @property
    def text(self) -> str:
        return self.rules + self.reader.text

    @property
    def prose(self) -> list[bytes]:
        return sorted({*prose_of(self.rules.encode()), *self.reader.prose})

    @property
    def tests_digest(self) -> str:
        """The digest by which the package knows that an edit left the file's tests alone."""
        code = self.rules[self.rules.index("\ndef findDecision") :]
        return shapley.tests_digest(code.partition("\nBY_")[0])  # a lookup is compared by value


def rule_name(model: Ensemble, number: int) -> str:
    return "rules.py" if model.is_one_tree else f"rules{number}.py"


def rule_names(model: Ensemble) -> list[str]:
    return [rule_name(model, number) for number in range(len(model.trees))]


class Renderer:
    """Renders the files of a model that has, or will have, `total` trees."""

    def __init__(self, model: Ensemble, total: int) -> None:
        self._model = model
        self._total = total
        self._readers = Readers(model)
        self._outliner = Outliner(model.schema.features, model.leaf_labels)
        self._jinja = environment("python")

    def rule_file(self, number: int, tree: Tree) -> RuleText:
        schema = self._model.schema
        tested = tree.columns
        used = (
            features_of(tree, schema.features)
            if tree.is_table
            else [schema.features[x] for x in tested]
        )
        # A table says what a missing cell gets on its last line. An edit of a tree needs isnan.
        if tree.is_table:
            isnan = IS_MISSING in tree.nodes["test"]
        else:
            isnan = any(feature.kind != "category" for feature in used)
        reader = self._readers.of(tested, isnan, tree.is_table)
        steps = self._outliner.steps(tree)
        lookup = dict_name(used[0]) if tree.words or is_lookup(tree) else ""
        rules = self._jinja.get_template("rules.py.jinja").render(
            heading=self._heading(number, used, tree.is_table),
            imports=reader.imports,
            opening=reader.opening,
            steps=steps,
            features=used,
            lookup=lookup,
            word_lines=word_lines(tree, schema.features) if tree.words else None,
            set_names={} if lookup else long_sets(steps),
            is_table=tree.is_table,
            per_day=any(step.slope.is_per_day for step in steps if step.slope),
        )
        return RuleText(rules, reader)

    def _heading(self, number: int, used: list[Column], is_table: bool) -> list[str]:
        """The lines of a rule file's docstring."""
        model = self._model
        place = f"{number + 1} of {self._total}"
        if model.weights:
            title = f"{model.schema.target.name}: tree {place}."
        else:
            what = table_title(list(map(in_words, used))) if is_table else "a tree"
            title = f"{model.schema.target.name}, rule {place}: {what}."
        names = {name for x in used for name in getattr(x, "source_names", [x.name])}
        sources = [column for column in model.schema.columns if column.name in names]
        lines = [title, " ".join(meaning(model, number))]
        lines += [_IN_HOURS[x.form].format(x.name) for x in used if x.form in _IN_HOURS]
        lines += [f"{x.name} is told on the clock of {x.clock}." for x in sources if x.zone]
        return [" ".join(lines)] if len(" ".join(lines)) <= _HEADING_WIDTH else lines

    def package_files(self) -> dict[str, str]:
        model = self._model
        package = self._jinja.get_template("package.py.jinja").render(
            target=model.schema.target.name,
            labels=model.schema.labels,
            link=model.link,
            weighted=bool(model.weights),
            one_tree=model.is_one_tree,
            total=self._total,
            has_dates=any(column.kind == "date" for column in model.schema.columns),
            has_zones=model.schema.has_zones,
            has_features=bool(model.schema.derived),
            word_sources=[model.schema.columns[x].name for x in sorted(model.schema.word_sources)],
        )
        copied = [Path(cells.__file__), Path(shapley.__file__)]
        if model.schema.derived:
            copied.append(Path(features.__file__))
        return {"__init__.py": package} | {path.name: path.read_text("utf-8") for path in copied}


def table_title(columns: list[str]) -> str:
    return f"by {' and '.join(columns)}" if columns else "the same for all rows"
