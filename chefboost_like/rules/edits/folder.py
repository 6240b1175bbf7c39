"""Takes the changed files of a rule folder into its model."""

import json
import logging
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from chefboost_like.errors import RuleError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules import manifest
from chefboost_like.rules.edits.counts import questions, with_counts
from chefboost_like.rules.edits.grammar import Grammar, declared_levels
from chefboost_like.rules.edits.graph import Unfolded
from chefboost_like.rules.edits.rulefile import NEW_LEVELS, RuleFile
from chefboost_like.rules.edits.source import (
    Refusal,
    check_imports,
    code_of,
    first_difference,
    parse,
)
from chefboost_like.rules.manifest import Manifest, digest
from chefboost_like.rules.render import PACKAGE_FILES, Renderer, rule_names

_log = logging.getLogger(__name__)


def with_edits(
    saved: Manifest, changed: Mapping[str, bytes], folder: Path
) -> tuple[Ensemble, tuple[str, ...]]:
    """The edited model, and the files that say something else than they did."""
    model = saved.model
    renderer = Renderer(model, len(model.trees))
    for name in sorted(changed.keys() & PACKAGE_FILES):
        _check_package_file(folder / name, changed[name], renderer.file(name), saved.digests[name])
    columns, files = list(model.schema.columns), {}
    names = rule_names(model)
    for number, name in enumerate(names):
        if name in changed:
            with _located(folder / name):
                file, written = (
                    RuleFile.of(parse(s)) for s in (changed[name], renderer.file(name))
                )
                file.check_against(written)
                for index, levels in declared_levels(file, model.schema.columns):
                    known = tuple(dict.fromkeys([*columns[index].levels, *levels]))
                    columns[index] = replace(columns[index], levels=known)
            if first_difference(code_of(file.module), code_of(written.module)):
                files[number] = file, written

    trees, edited = list(model.trees), []
    for number, (file, written) in files.items():
        with _located(folder / names[number]):
            after, before = (
                Grammar(each, columns, model.leaf_labels).unfolded(trees[number].output)
                for each in (file, written)
            )
        if len(idle := _idle_lines(after)) > len(_idle_lines(before)):
            message = "%s, line %d: no row can reach this return, so it has no effect."
            _log.warning(message, folder / names[number], idle[0])
        if questions(after.tree) != questions(before.tree) or NEW_LEVELS in file.constants:
            trees[number] = with_counts(after, list(before.leaves), trees[number], model)
            edited.append(names[number])
    schema = replace(model.schema, columns=tuple(columns))
    return replace(model, schema=schema, trees=tuple(trees)), tuple(edited)


def edited_json(saved: Mapping[str, Any], changed: Mapping[str, bytes], folder: Path) -> Any:
    """`with_edits` for model.json's content. Rule folders call this, so keep its form."""
    trained = manifest.parse(json.dumps(saved).encode(), folder / manifest.NAME)
    model, _ = with_edits(trained, changed, folder)
    return json.loads(manifest.dump(Manifest(model, trained.digests)))


def _idle_lines(rules: Unfolded) -> list[int]:
    return [answer.line for answer, leaves in rules.leaves.items() if not leaves]


def _check_package_file(path: Path, content: bytes, written: str, recorded: str) -> None:
    """A change here would make the imported package and the model disagree."""
    if digest(written.encode()) != recorded:  # another release wrote it: nothing to compare with
        _log.warning("%s has changed since training. Only edits to rule files are followed.", path)
        return
    with _located(path):
        found, expected = parse(content), parse(written)
        code, ours = code_of(found), code_of(expected)
        if line := first_difference(code[: len(ours)], ours):
            raise Refusal(line, "this code was changed, and only rule files can be edited.")
        if added := code[len(ours) :]:
            message = "%s has added code from line %d, which only an import of the folder runs."
            _log.warning(message, path, added[0].lineno)
        else:
            check_imports(found, expected)


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except Refusal as refusal:
        raise RuleError(f"{path}, line {refusal.line}: {refusal}") from None
    except RecursionError:
        raise RuleError(f"{path} nests too deeply. Write a long elif chain as ifs.") from None
