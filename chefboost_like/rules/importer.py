"""Imports a rule file back, and takes the epoch's predictions from it."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import numpy as np

from chefboost_like.arrays import Array, Ints
from chefboost_like.errors import RuleError
from chefboost_like.model.tree import Tree
from chefboost_like.rules.outline import iso_date
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.schema import UNSEEN, Column, Label

_TOLERANCE = 1e-9  # relative; a file may round its values by this much and still agree


def import_file(path: Path) -> ModuleType:
    """A fresh module, past both of Python's caches: either can return an earlier file's code."""
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    module.__spec__ = spec_from_file_location(path.stem, path)
    exec(_compiled(path.read_bytes(), path.name), module.__dict__)
    return module


@lru_cache(maxsize=16)
def _compiled(source: bytes, name: str) -> CodeType:
    """Kept by content, for a file that is checked in its draft and then imported in its place."""
    return compile(source, name, "exec", dont_inherit=True)


def import_back(
    path: Path,
    tree: Tree,
    data: Dataset,
    rows: Ints,
    leaves: Ints,
    labels: Sequence[Label] = (),
) -> Tree:
    """The tree with the values that its file returns for some real rows in known leaves.

    All rows of a leaf share one value, so the cost does not grow with the table.
    """
    columns, features = data.schema.columns, data.features
    as_value: Callable[[Any], Any] = labels.index if labels else float
    names = [columns[index].name for index in tree.columns]
    cells = [_cells(columns[index], features[index][rows]) for index in tree.columns]
    examples = [dict(zip(names, row, strict=False)) for row in zip(*cells, rows, strict=True)]
    try:
        find_decision = import_file(path).findDecision
        returned = [as_value(find_decision(example)) for example in examples]
    except Exception as error:
        raise RuleError(f"{path.name} does not run ({error!r}), so training stopped.") from error
    values = tree.nodes["value"].copy()
    expected = values[leaves].tolist()
    values[leaves] = returned
    taken = values[leaves].tolist()
    for example, got, want, shared in zip(examples, returned, expected, taken, strict=True):
        if got != shared or not math.isclose(got, want, rel_tol=_TOLERANCE):
            said, meant = (labels[int(x)] if labels else x for x in (got, want))
            raise RuleError(
                f"{path.name} disagrees with its tree, so training stopped. "
                f"For {example!r} the file returns {said!r} and the tree {meant!r}."
            )
    return tree.with_values(values)


def _cells(column: Column, values: Array) -> list[Any]:
    """Typed values as a caller of findDecision would write them."""
    if column.kind == "category":
        assert not (values == UNSEEN).any()
        return [column.levels[code - 1] if code else None for code in values.tolist()]
    if column.kind == "date":
        return [None if np.isnan(value) else iso_date(value) for value in values.tolist()]
    return values.tolist()
