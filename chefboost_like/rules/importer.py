"""Imports a rule file back, checks it against its tree, and takes the epoch's predictions."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from importlib.util import spec_from_file_location
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from chefboost_like.arrays import Array
from chefboost_like.codegen.languages.python import cell
from chefboost_like.errors import RuleError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules.probes import MadeUpRow, Row, probes
from chefboost_like.rules.raw_examples import raw_examples
from chefboost_like.rules.reader import Reader

_TOLERANCE = 1e-9  # relative; a file may round its values by this much and still agree

type Decider = Callable[[Row, bool], Any]  # as findDecision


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
        self._schema = model.schema
        self._features = model.schema.features
        self._labels = model.leaf_labels
        self._read: set[tuple[str, int]] = set()  # a reader's code, and a feature it was tried on

    def import_back(self, path: Path, tree: Tree, reader: Reader) -> Tree:
        """Import a file, and take each leaf's value from what it returns for made-up rows.

        All rows of a leaf share one value or one slope, so the cost does not grow with the table.
        """
        try:
            module = import_file(path, reader.parts)
            # Files share their reader's code, so raw cells go through it once for each feature.
            for index in tree.columns:
                if (reader.parts[0], index) not in self._read:
                    self._read.add((reader.parts[0], index))
                    self._check_reader(module, reader, tree, index)
            decide = self._decider(module, tree)
            if tree.words:
                self._check_words(decide, tree)
                return tree
            return tree.with_values(self._returned(decide, tree))
        except _Disagreement as error:
            fault = "disagrees with its tree, so it was not saved."
            raise RuleError(f"{path.name} {fault} {error}") from None
        except Exception as error:
            raise RuleError(
                f"{path.name} does not run ({error!r}), so it was not saved."
            ) from error

    def _check_reader(self, module: ModuleType, reader: Reader, tree: Tree, index: int) -> None:
        """Alone, the file must give a feature the value that the package gives it."""
        feature = self._features[index]
        code = _expression(cell(feature))
        for raw, right in raw_examples(self._schema, tree, index):
            value = eval(code, vars(module), {"row": getattr(module, reader.name)(raw)})
            if value != right and (value == value or right == right):  # unless both are NaN
                raise _Disagreement(raw, value, right, f"reads {feature.name} as")

    def _decider(self, module: ModuleType, tree: Tree) -> Decider:
        """The file's rules, as a function of the features' values."""
        find_decision = module.findDecision
        if max(tree.columns, default=0) < len(self._schema.columns):
            return find_decision
        row = MadeUpRow([self._features[index] for index in tree.columns])
        vars(module).update(words=row.words, days_between=row.days_between)

        def decide(values: Row, clean: bool) -> Any:
            row.values = values
            return find_decision(row, clean)

        return decide

    def _returned(self, decide: Decider, tree: Tree) -> Array:
        """Each node's value, as the file returns it for the probes. An error if it is wrong."""
        expected = tree.nodes["value"].tolist()
        as_value = self._labels.index if self._labels else float
        returned: dict[int, float] = {}
        for leaf, row in probes(tree, self._features):
            value = as_value(decide(row, True))
            if value == returned.get(leaf):
                continue
            right = expected[leaf]
            if leaf in tree.slopes:
                slope = tree.slopes[leaf]
                right += slope.at(row[self._features[slope.column].name])
                agrees = value == right
            else:
                agrees = leaf not in returned and math.isclose(value, right, rel_tol=_TOLERANCE)
                returned[leaf] = value
            if not agrees:
                raise _Disagreement(row, self._shown(value), self._shown(right))
        values = tree.nodes["value"].copy()
        values[list(returned)] = list(returned.values())
        return values

    def _check_words(self, decide: Decider, tree: Tree) -> None:
        """Try no word, an unknown one, each listed word, and all of them. Every bit must agree."""
        assert tree.words
        feature = self._features[tree.words.column]
        listed = [feature.levels[code] for code in tree.words.codes.tolist()]
        values = dict(zip(listed, tree.words.values.tolist(), strict=True))
        for words in ([], ["an unknown word"], *([word] for word in listed), listed):
            total = 0.0
            for word in words:
                total += values.get(word, 0.0)
            right = tree.nodes["value"].item(0) + total
            value = decide({feature.name: words}, True)
            if value != right:
                raise _Disagreement({feature.name: words}, value, right)

    def _shown(self, value: float) -> Any:
        return self._labels[int(value)] if self._labels else value


class _Disagreement(Exception):
    def __init__(self, row: Row, value: Any, right: Any, verb: str = "returns") -> None:
        super().__init__(f"For {row!r} the file {verb} {value!r} and the tree {right!r}.")


@lru_cache(maxsize=4096)
def _expression(code: str) -> CodeType:
    return compile(code, "<feature>", "eval", dont_inherit=True)
