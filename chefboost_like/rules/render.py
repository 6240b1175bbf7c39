"""The text of each file in a rule folder."""

import re
from functools import cached_property
from pathlib import Path

from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules import changes, shapley
from chefboost_like.rules.languages.python import literal
from chefboost_like.rules.outline import long_sets, meaning, outline
from chefboost_like.rules.templating import environment
from chefboost_like.table import cells

PACKAGE_FILES = ("__init__.py", "cells.py", "changes.py", "shapley.py")
RULE_NAME = re.compile(r"rules\d*\.py")


def rule_name(model: Ensemble, number: int) -> str:
    return "rules.py" if model.is_one_tree else f"rules{number}.py"


def rule_names(model: Ensemble) -> list[str]:
    return [rule_name(model, number) for number in range(len(model.trees))]


class Renderer:
    """Renders the files of a model that has, or will have, `total` trees."""

    def __init__(self, model: Ensemble, total: int) -> None:
        self._model, self._total = model, total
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
            kinds={column.kind for column in schema.columns},
            reader=self._reader,
        )

    def file(self, name: str) -> str:
        """Any Python file of a finished model's folder."""
        if name in PACKAGE_FILES:
            return self.package_files()[name]
        number = int(Path(name).stem.removeprefix("rules") or 0)
        return self.rule_file(number, self._model.trees[number])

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
        copied = (Path(cells.__file__), Path(changes.__file__), Path(shapley.__file__))
        return {"__init__.py": package} | {path.name: path.read_text("utf-8") for path in copied}

    @cached_property
    def _reader(self) -> str:
        """The part that is the same in every rule file, so that an edit may test any column."""
        columns = self._model.schema.columns
        kinds = {column.kind for column in columns}
        return self._jinja.get_template("reader.py.jinja").render(
            entries=[
                f"{literal(c.name)}: {'None' if c.kind == 'unused' else c.kind}" for c in columns
            ],
            kinds=kinds,
            gap_words=sorted(cells.GAP_WORDS),
            spellings=[(c.name, *pair) for c in columns for pair in sorted(c.spellings.items())],
        )
