"""model.json: the model as data, and digests of every file written beside it."""

import json
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, get_args

import numpy as np

from chefboost_like.errors import FolderError
from chefboost_like.model.ensemble import Ensemble, History
from chefboost_like.model.links import Link
from chefboost_like.model.tree import (
    ABOVE,
    AT_MOST,
    IS_MISSING,
    LEAF,
    ONE_OF,
    Slope,
    Tree,
    TreeBuilder,
    WordValues,
)
from chefboost_like.rules import format_1
from chefboost_like.rules.edits.source import FixedCode, Refusal
from chefboost_like.rules.render import PACKAGE_FILES, rule_names
from chefboost_like.runtime.shapley import digest as digest
from chefboost_like.table.schema import Schema

NAME = "model.json"
FORMAT = "chefboost_like"
VERSION = 2

_FILE_NAME = re.compile(r"\w+\.\w+")
_SIGNS = frozendict({AT_MOST: "<=", ABOVE: ">", IS_MISSING: "gap", ONE_OF: "in"})
_TESTS = frozendict({sign: test for test, sign in _SIGNS.items()})
_DAMAGE = (ValueError, TypeError, LookupError, OverflowError, RecursionError, Refusal)

_compact = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, allow_nan=False, separators=(",", ":")
).encode


@dataclass(frozen=True)
class Manifest:
    model: Ensemble
    digests: Mapping[str, str]  # of each whole file, by its name
    code: Mapping[str, FixedCode]  # for each package file
    readers: Sequence[FixedCode]  # for each rule file
    prose: Mapping[str, str]  # a digest of each Python file's comments and docstrings
    tests: Sequence[str] = ()  # a digest of each tree's tests, which only the package reads

    def changed(self, files: Mapping[str, bytes]) -> dict[str, bytes]:
        """Those of some files whose bytes are not as they were written."""
        return {name: text for name, text in files.items() if digest(text) != self.digests[name]}


def dump(manifest: Manifest) -> bytes:
    model = manifest.model
    trees = [_compact(tree_to_json(tree)) for tree in model.trees]
    data = {
        "format": FORMAT,
        "version": VERSION,
        "link": model.link,
        "schema": model.schema.to_json(),
        "history": asdict(model.history),
        "files": dict(sorted(manifest.digests.items())),
        "code": {name: _code_to_json(code) for name, code in sorted(manifest.code.items())},
        "readers": list(map(_code_to_json, manifest.readers)),
        "prose": dict(sorted(manifest.prose.items())),
        "tests": manifest.tests,
    }
    if model.weights:
        data["weights"] = list(model.weights)
    tables = [number for number, tree in enumerate(model.trees) if tree.is_table]
    if tables:
        data["tables"] = tables
    if any(tree.words for tree in model.trees):
        data["words"] = [words_to_json(tree) for tree in model.trees]
    if any(tree.slopes for tree in model.trees):
        data["slopes"] = [slopes_to_json(tree) for tree in model.trees]
    first = model.trees[0]
    if first.shares is not None:
        data["shares"] = first.shares[first.leaves].tolist()
    data["checksum"] = _checksum(data, trees)
    # One line per entry and per tree, so that a change to a model reads well in a diff.
    lines = [f'"{key}": {_compact(value)}' for key, value in data.items()]
    lines.append('"trees": [\n' + ",\n".join(trees) + "\n]")
    return ("{\n" + ",\n".join(lines) + "\n}\n").encode()


def parse(content: bytes, path: Path) -> Manifest:
    """Everything is checked here, because the scoring kernels check no index."""
    try:
        data = json.loads(content)
        if not isinstance(data, dict) or data.get("format") != FORMAT:
            raise FolderError(f"{path} is not a model that boost wrote.")
        if data["version"] > VERSION:
            raise FolderError(
                f"{path} has format version {data['version']}, and this release reads up to "
                f"{VERSION}. Upgrade chefboost_like."
            )
        checksum = data.pop("checksum")
        _require(checksum == _checksum(data), "it was changed after it was written")
        if data["version"] == 1:
            data = format_1.upgraded(data)
        fixed = (*PACKAGE_FILES, *data["code"])  # a folder lists any more that it has
        code = {name: _code_from_json(data["code"][name]) for name in fixed}
        readers = list(map(_code_from_json, data["readers"]))
        model = _model_from_json(data)
        manifest = Manifest(model, dict(data["files"]), code, readers, dict(data["prose"]))
        names = rule_names(model)
        _require(len(readers) == len(names), "a rule file's reader is not listed")
        _require(all(name in manifest.digests for name in names), "a rule file is not listed")
        _require(all(map(_FILE_NAME.fullmatch, manifest.digests)), "a file name is not plain")
        return manifest
    except FolderError:
        raise
    except _DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise FolderError(f"{path} is damaged: {cause}. Restore it, or train again.") from error


def _checksum(data: Mapping[str, Any], trees: Sequence[str] = ()) -> str:
    """From format 2 on, each tree counts as its line, so that `dump` makes that text only once."""
    if data["version"] > 1:
        data = {**data, "trees": trees or list(map(_compact, data["trees"]))}
    return digest(json.dumps(data, sort_keys=True).encode())


def _require(condition: object, fault: str) -> None:
    if not condition:
        raise ValueError(fault)


def tree_to_json(tree: Tree) -> list[list[Any]]:
    """Nodes in reading order: [rows, value] or [rows, gain, column, test, threshold or codes]."""
    nodes = tree.nodes.tolist()
    members = tree.members.tolist()
    entries: list[list[Any]] = []
    stack = [0]
    while stack:
        test, column, yes, no, start, stop, threshold, value, rows, gain = nodes[stack.pop()]
        if test == LEAF:
            entries.append([rows, value])
        else:
            operand = members[start:stop] if test == ONE_OF else threshold
            entries.append([rows, saved_gain(gain), column, _SIGNS[test], operand])
            stack += (no, yes)
    return entries


def saved_gain(gain: float) -> float:
    return float(f"{gain:.4g}")


def slopes_to_json(tree: Tree) -> list[list[Any]]:
    """For each leaf with a slope: its place in reading order, and the fields of its `Slope`."""
    nodes = (node for node, _ in tree.walk()) if tree.slopes else ()
    return [[place, *tree.slopes[node]] for place, node in enumerate(nodes) if node in tree.slopes]


def _code_to_json(code: FixedCode) -> dict[str, str]:
    return {"imports": " ".join(code.imports), "statements": " ".join(code.statements)}


def words_to_json(tree: Tree) -> list[Any]:
    """For a table of words: its feature, its gain, and its words' codes, values and rows."""
    if not tree.words:
        return []
    column, codes, values, rows, gain = tree.words
    return [column, float(f"{gain:.4g}"), codes.tolist(), values.tolist(), rows.tolist()]


def _with_words(tree: Tree, entry: list[Any], schema: Schema) -> Tree:
    if not entry:
        return tree
    column, gain, codes, values, rows = entry
    feature = schema.features[column]
    _require(column >= 0 and feature.kind == "words", "a table of words does not fit its feature")
    _require(tree.is_table and len(tree.nodes) == 1, "a table of words has tests")
    _require(codes == sorted(set(codes) & set(range(len(feature.levels)))), "a word is unknown")
    is_whole = len(codes) == len(values) == len(rows)
    _require(is_whole and all(map(math.isfinite, values)), "a word has an impossible value")
    arrays = (np.array(codes, np.intp), np.array(values, float), np.array(rows, np.intp))
    return replace(tree, words=WordValues(column, *arrays, float(gain)))


def _code_from_json(data: Mapping[str, str]) -> FixedCode:
    return FixedCode(tuple(str(data["imports"]).split()), tuple(str(data["statements"]).split()))


def _model_from_json(data: Mapping[str, Any]) -> Ensemble:
    schema = Schema.from_json(data["schema"])
    link = data["link"]
    classes = len(schema.labels)
    fitting = {"logistic": classes == 2, "softmax": classes > 2, "shares": classes > 1}
    fits = link in get_args(Link.__value__) and fitting.get(link, not classes)
    _require(fits, "its link does not fit its target")
    outputs = classes if link == "softmax" else 1
    tables = set(data.get("tables", ()))
    trees = []
    for number, entries in enumerate(data["trees"]):
        builder = _builder_from_json(
            entries, data["slopes"][number] if "slopes" in data else [], schema
        )
        tree = builder.build(number % outputs, is_table=number in tables)
        trees.append(_with_words(tree, data["words"][number] if "words" in data else [], schema))
    _require(trees and len(trees) % outputs == 0, "trees are missing")
    past = data["history"]
    curves = {name: tuple(map(float, past[name])) for name in ("training", "held_out")}
    weights = tuple(map(float, data.get("weights", ())))
    if "shares" in data:
        trees = [tree.with_shares(data["shares"]) for tree in trees]
    model = Ensemble(schema, link, tuple(trees), History(**{**past, **curves}), weights)
    if weights or link == "shares" or "shares" in data:
        _check_votes(model)
    return model


def _check_votes(model: Ensemble) -> None:
    classes = len(model.schema.labels)
    _require(model.link == ("shares" if classes else "identity"), "its link takes no weights")
    _require(len(model.weights) == len(model.trees), "a tree has no weight")
    _require(all(0 < weight < math.inf for weight in model.weights), "a weight is impossible")
    for tree in model.trees if classes else ():
        votes = tree.votes(classes)[tree.leaves]
        labels = tree.nodes["value"][tree.leaves]
        _require(votes.shape[1] == classes and votes.min() >= 0, "a leaf has impossible shares")
        _require((votes.argmax(axis=1) == labels).all(), "a leaf has no label")


def _builder_from_json(
    entries: list[list[Any]], sloped: list[list[Any]], schema: Schema
) -> TreeBuilder:
    slopes = {place: Slope(*fields) for place, *fields in sloped}
    for slope in slopes.values():
        is_quantity = slope.column >= 0 and schema.features[slope.column].kind in ("number", "date")
        _require(is_quantity, "a slope does not fit its column")
        _require(all(map(math.isfinite, slope)) and slope.unit > 0, "a slope is impossible")
    builder = TreeBuilder()
    for place, (rows, number, *split) in enumerate(entries):
        _require(math.isfinite(number) and rows >= 0, "a node holds an impossible number")
        if not split:
            builder.leaf(number, rows, slopes.get(place))
            continue
        index, sign, operand = split
        column = schema.features[index]
        test = _TESTS[sign]
        kinds = ("category",) if test == ONE_OF else ("number", "date")
        _require(index >= 0 and column.kind in kinds, "a test does not fit its column")
        if test == ONE_OF:
            _require(0 <= min(operand) <= max(operand) <= len(column.levels), "a level is unknown")
            builder.split(test, index, members=operand, rows=rows, gain=number)
        else:
            _require(math.isfinite(operand), "a threshold is not finite")
            builder.split(test, index, threshold=operand, rows=rows, gain=number)
    return builder
