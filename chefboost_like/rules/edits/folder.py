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
from chefboost_like.rules import format_1, manifest
from chefboost_like.rules.edits import source, word_loop
from chefboost_like.rules.edits.counts import node_keys, with_counts
from chefboost_like.rules.edits.features import Features
from chefboost_like.rules.edits.graph import Unfolded
from chefboost_like.rules.edits.monotone import broken_constraints
from chefboost_like.rules.edits.parser import RuleParser, declared_levels
from chefboost_like.rules.edits.rulefile import NEW_LEVELS, RuleFile
from chefboost_like.rules.manifest import Manifest
from chefboost_like.rules.render import Renderer, rule_names

_log = logging.getLogger(__name__)


def with_edits(
    saved: Manifest, changed: Mapping[str, bytes], folder: Path
) -> tuple[Ensemble, tuple[str, ...]]:
    """The edited model, and the files that say something else than they did."""
    model = saved.model
    for name in sorted(changed.keys() & saved.code.keys()):
        with _located(folder / name):
            line = _added_code(changed[name], saved.code[name])
        if line:
            message = "%s has added code from line %d, which only an import of the folder runs."
            _log.warning(message, folder / name, line)

    renderer = Renderer(model, len(model.trees))
    features = Features(model.schema)
    names = rule_names(model)
    files = {}
    for number, name in enumerate(names):
        if name in changed:
            with _located(folder / name):
                file = _rule_file(changed[name], saved.readers[number])
                for index, levels in declared_levels(file, Features(model.schema)):
                    features.add_levels(index, levels)
            written = _as_trained(renderer, model, number)
            if not file.has_rules_of(written):
                files[number] = file, written

    edited: dict[int, tuple[Unfolded, Unfolded]] = {}  # each file's rules now, and as trained
    for number, (file, written) in files.items():
        with _located(folder / names[number]):
            after = RuleParser(file, features, model).unfolded(model.trees[number].output)
            before = RuleParser(written, features, model).unfolded(model.trees[number].output)
            if before.words and after.tree.columns:  # the file's own reader knows no levels
                raise source.Refusal(file.rules[0], f"a test cannot go here. {word_loop.ADVICE}")
        unreachable = _unreachable_lines(after)
        if len(unreachable) > len(_unreachable_lines(before)):
            message = "%s, line %d: no row can reach this return, so it has no effect."
            _log.warning(message, folder / names[number], unreachable[0])
        is_same = node_keys(after.tree) == node_keys(before.tree) and after.words == before.words
        if not is_same or NEW_LEVELS in file.constants:
            edited[number] = after, before

    trees = list(map(features.recoded, model.trees))
    for number, (after, before) in edited.items():
        trained = model.trees[number]
        tree = with_counts(after, list(before.leaves), trained, model, features.as_trained)
        trees[number] = features.with_words(tree, after.words, trained) if after.words else tree
    edited_model = replace(model, schema=features.schema, trees=tuple(trees))
    changes = tuple(names[number] for number in edited)
    return _without_broken_constraints(edited_model, model, folder), changes


def edited_json(saved: Mapping[str, Any], changed: Mapping[str, bytes], folder: Path) -> Any:
    """`with_edits` for model.json's content. Rule folders call this, so keep its form."""
    trained = manifest.parse(json.dumps(saved).encode(), folder / manifest.NAME)
    model, _ = with_edits(trained, changed, folder)
    return json.loads(manifest.dump(replace(trained, model=model)))


def edited_names(saved: Manifest, changed: Mapping[str, bytes]) -> set[str]:
    """The changed files that differ from what training wrote in more than their layout."""
    model = saved.model
    renderer = Renderer(model, len(model.trees))
    numbers = {name: number for number, name in enumerate(rule_names(model))}

    def has_same_code(name: str) -> bool:
        try:
            if name in numbers:
                written = _as_trained(renderer, model, numbers[name])
                return _rule_file(changed[name], saved.readers[numbers[name]]).has_rules_of(written)
            return name in saved.code and not _added_code(changed[name], saved.code[name])
        except source.Refusal:
            return False

    def has_same_prose(name: str) -> bool:
        pieces = source.prose_of(changed[name])
        if name in saved.prose:
            return source.prose_digest(*pieces) == saved.prose[name]
        return format_1.is_own_prose(pieces, model)

    return {name for name in changed if not (has_same_code(name) and has_same_prose(name))}


def _rule_file(content: bytes, reader: source.FixedCode) -> RuleFile:
    file = RuleFile.of(source.parse(content))
    file.check_reader(reader)
    return file


def _as_trained(renderer: Renderer, model: Ensemble, number: int) -> RuleFile:
    """The saved tree as code. Only its rules count, since its reader is this release's."""
    return RuleFile.of(source.parse(renderer.rule_file(number, model.trees[number]).text))


def _added_code(content: bytes, recorded: source.FixedCode) -> int | None:
    """The line from which a package file has more code. Any other change to it is refused.

    Such a change would make the imported package and the model disagree.
    """
    module = source.parse(content)
    code = source.code_of(module)
    count = len(recorded.statements)
    recorded.check_statements(code[:count], "Only rule files can be edited.")
    if len(code) > count:
        return code[count].lineno
    recorded.check_imports(module)
    return None


def _without_broken_constraints(edited: Ensemble, trained: Ensemble, folder: Path) -> Ensemble:
    monotone = dict(trained.history.monotone)
    for name in broken_constraints(edited, trained):
        message = "The edits to %s can break --monotone %s:%s, so the model no longer claims it."
        _log.warning(message, folder, name, monotone.pop(name))
    return replace(edited, history=replace(edited.history, monotone=monotone))


def _unreachable_lines(rules: Unfolded) -> list[int]:
    return [each.line for each, leaves in rules.leaves.items() if not leaves]


@contextmanager
def _located(path: Path) -> Iterator[None]:
    try:
        yield
    except source.Refusal as error:
        raise RuleError(f"{path}, line {error.line}: {error}") from None
    except RecursionError:
        raise RuleError(f"{path} nests too deeply. Write a long elif chain as ifs.") from None
