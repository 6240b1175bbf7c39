"""Imports a rule file back, checks it against its tree, and takes the epoch's predictions."""

import math
from collections.abc import Iterable
from functools import lru_cache
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.codegen.outline import iso_date
from chefboost_like.errors import RuleError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules.probes import probes
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import UNSEEN, Column

_TOLERANCE = 1e-9  # relative; a file may round its values by this much and still agree

type Example = tuple[int, dict[str, Any]]  # a leaf, and a row that belongs in it


def import_file(path: Path, ending: bytes = b"") -> ModuleType:
    """A fresh module, past both of Python's caches: either can return an earlier file's code.

    An `ending` that many files share is compiled only once.
    """
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    module.__spec__ = spec_from_file_location(path.stem, path)
    source = path.read_bytes()
    exec(compile(source.removesuffix(ending), path.name, "exec", dont_inherit=True), vars(module))
    if source.endswith(ending):
        exec(_compiled(ending), vars(module))
    return module


@lru_cache(maxsize=1)
def _compiled(ending: bytes) -> CodeType:
    return compile(ending, "<reader>", "exec", dont_inherit=True)


class Importer:
    """Runs the rule files of one model, which all end with the code `reader`."""

    def __init__(self, model: Ensemble, reader: bytes) -> None:
        self._columns = model.schema.columns
        self._labels = model.leaf_labels
        self._reader = reader
        self._read: set[int] = set()  # the columns on which the reader has been tried

    def check(self, path: Path, tree: Tree) -> ModuleType:
        """Import a file, and compare it with its tree on made-up rows."""
        try:
            module = import_file(path, self._reader)
        except Exception as error:
            raise _does_not_run(path, error) from error
        self._returned(module, tree, probes(tree, self._columns))
        return module

    def import_back(self, path: Path, tree: Tree, data: Dataset, rows: Ints, leaves: Ints) -> Tree:
        """The tree with the values that its file returns for some real rows in known leaves.

        All rows of a leaf share one value, so the cost does not grow with the table.
        """
        module = self.check(path, tree)
        features = {index: data.features[index][rows] for index in tree.columns}
        # Every file has the same reader, so raw cells go through it once for each column.
        clean = self._read.issuperset(features) or not self._can_be_raw(features)
        if not clean:
            self._read.update(features)
        examples: list[Example] = [(leaf, {}) for leaf in leaves.tolist()]
        for index, values in features.items():
            column = self._columns[index]
            for (_, row), cell in zip(examples, _cells(column, values, clean), strict=True):
                row[column.name] = cell
        return tree.with_values(self._returned(module, tree, examples, clean))

    def _can_be_raw(self, features: dict[int, Array]) -> bool:
        """False if there is a percent so large that the reader would want its % sign."""
        limits = {index: self._columns[index].bare_limit for index in features}
        return not any((np.abs(features[index]) > limit).any() for index, limit in limits.items())

    def _returned(
        self, module: ModuleType, tree: Tree, examples: Iterable[Example], clean: bool = True
    ) -> Array:
        """Each node's value, as the file returns it for the examples. An error if it is wrong."""
        path = Path(module.__file__ or "")
        expected = tree.nodes["value"].tolist()
        as_value = self._labels.index if self._labels else float
        returned: dict[int, float] = {}
        for leaf, row in examples:
            try:
                value = as_value(module.findDecision(row, clean))
            except Exception as error:
                raise _does_not_run(path, error) from error
            agrees = math.isclose(value, expected[leaf], rel_tol=_TOLERANCE)
            if not agrees or value != returned.setdefault(leaf, value):
                raise RuleError(
                    f"{path.name} disagrees with its tree, so it was not saved. "
                    f"For {row!r} the file returns {self._said(value)!r} "
                    f"and the tree {self._said(expected[leaf])!r}."
                )
        values = tree.nodes["value"].copy()
        values[list(returned)] = list(returned.values())
        return values

    def _said(self, value: float) -> Any:
        return self._labels[int(value)] if self._labels else value


def _does_not_run(path: Path, error: Exception) -> RuleError:
    return RuleError(f"{path.name} does not run ({error!r}), so it was not saved.")


def _cells(column: Column, values: Array, clean: bool) -> list[Any]:
    """Typed values as the rules test them, or else as a caller of findDecision would write them."""
    if column.kind == "category":
        assert not (values == UNSEEN).any()
        return [column.levels[code - 1] if code else None for code in values.tolist()]
    if column.kind == "date" and not clean:
        return [None if math.isnan(value) else iso_date(value) for value in values.tolist()]
    return values.tolist()
