"""Imports a rule file back, checks it against its tree, and takes the epoch's predictions."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from chefboost_like.arrays import Array
from chefboost_like.codegen.outline import iso_date
from chefboost_like.errors import RuleError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules.probes import probes
from chefboost_like.rules.reader import Reader
from chefboost_like.runtime.cells import EARLIEST, LATEST, quantity_reader
from chefboost_like.table.schema import Column

_TOLERANCE = 1e-9  # relative; a file may round its values by this much and still agree

type Example = tuple[int, dict[str, Any]]  # a leaf, and a row that belongs in it


def import_file(path: Path, endings: Sequence[str] = ()) -> ModuleType:
    """A fresh module, past both of Python's caches: either can return an earlier file's code.

    `endings` are the file's last statements. Many files share them, so each is compiled only once.
    """
    module = ModuleType(path.stem)
    module.__file__ = str(path)
    module.__spec__ = spec_from_file_location(path.stem, path)
    source = path.read_bytes()
    ending = "".join(endings).encode()
    exec(compile(source.removesuffix(ending), path.name, "exec", dont_inherit=True), vars(module))
    for part in endings if source.endswith(ending) else ():
        exec(_compiled(part), vars(module))
    return module


@lru_cache(maxsize=4096)
def _compiled(code: str) -> CodeType:
    return compile(code, "<reader>", "exec", dont_inherit=True)


class Importer:
    """Runs the rule files of one model."""

    def __init__(self, model: Ensemble) -> None:
        self._columns = model.schema.columns
        self._labels = model.leaf_labels
        self._read: set[tuple[str, int]] = set()  # a reader's code, and a column it was tried on

    def import_back(self, path: Path, tree: Tree, reader: Reader) -> Tree:
        """Import a file, and take each leaf's value from what it returns for made-up rows.

        All rows of a leaf share one value or one slope, so the cost does not grow with the table.
        """
        try:
            module = import_file(path, reader.parts)
        except Exception as error:
            raise _does_not_run(path, error) from error
        # Files share their reader's code, so raw cells go through it once for each column.
        uses = {(reader.parts[0], index) for index in reader.columns}
        if not uses <= self._read:
            self._read |= uses
            self._returned(path, module, tree, self._raw_examples(tree), clean=False)
        return tree.with_values(self._returned(path, module, tree, probes(tree, self._columns)))

    def _raw_examples(self, tree: Tree) -> Iterator[Example]:
        """A row for each leaf, with its cells as a caller of findDecision would write them."""
        columns = [self._columns[index] for index in tree.columns]
        reached = set()
        for leaf, row in probes(tree, self._columns):
            if leaf not in reached and all(_can_be_written(c, row[c.name]) for c in columns):
                reached.add(leaf)
                yield leaf, {c.name: _as_written(c, row[c.name]) for c in columns}

    def _returned(
        self,
        path: Path,
        module: ModuleType,
        tree: Tree,
        examples: Iterable[Example],
        clean: bool = True,
    ) -> Array:
        """Each node's value, as the file returns it for the examples. An error if it is wrong."""
        expected = tree.nodes["value"].tolist()
        as_value = self._labels.index if self._labels else float
        returned: dict[int, float] = {}
        for leaf, row in examples:
            try:
                value = as_value(module.findDecision(row, clean))
            except Exception as error:
                raise _does_not_run(path, error) from error
            if value == returned.get(leaf):
                continue
            right = expected[leaf]
            if leaf in tree.slopes:
                slope = tree.slopes[leaf]
                right += slope.at(self._cell(row, slope.column, clean))
                agrees = value == right
            else:
                agrees = leaf not in returned and math.isclose(value, right, rel_tol=_TOLERANCE)
                returned[leaf] = value
            if not agrees:
                raise RuleError(
                    f"{path.name} disagrees with its tree, so it was not saved. "
                    f"For {row!r} the file returns {self._shown(value)!r} "
                    f"and the tree {self._shown(right)!r}."
                )
        values = tree.nodes["value"].copy()
        values[list(returned)] = list(returned.values())
        return values

    def _cell(self, row: dict[str, Any], index: int, clean: bool) -> float:
        column = self._columns[index]
        return row[column.name] if clean else quantity_reader(column.to_json())(row[column.name])

    def _shown(self, value: float) -> Any:
        return self._labels[int(value)] if self._labels else value


def _does_not_run(path: Path, error: Exception) -> RuleError:
    return RuleError(f"{path.name} does not run ({error!r}), so it was not saved.")


def _can_be_written(column: Column, cell: Any) -> bool:
    """False for a percent that would need its % sign, and for a number beyond the column's kind."""
    if column.kind == "category" or math.isnan(cell):
        return True
    if column.kind == "date":
        return bool(EARLIEST <= cell <= LATEST)
    return math.isfinite(cell) and abs(cell) <= column.bare_limit


def _as_written(column: Column, cell: Any) -> Any:
    if column.kind == "date":
        return None if math.isnan(cell) else iso_date(cell)
    return cell
