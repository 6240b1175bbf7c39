"""Writes a rule folder: whole or not at all, and never over the user's own work."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from chefboost_like.arrays import Ints
from chefboost_like.errors import FolderError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules import manifest
from chefboost_like.rules.edits.source import is_reformatted
from chefboost_like.rules.importer import import_back
from chefboost_like.rules.render import PACKAGE_FILES, Renderer, rule_name
from chefboost_like.rules.swap import swap_in, twin_of
from chefboost_like.table.dataset import Dataset


class WorkInTheWay(FolderError):
    """Writing the folder would lose some of the user's files."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return f"{self.fault} Choose another folder with --out, or overwrite it with --force."


_log = logging.getLogger(__name__)


class Draft:
    """A rule folder in the making. The real folder does not change until `finish`."""

    def __init__(self, folder: Path, twin: Path, force: bool) -> None:
        self._folder, self._twin, self._force = folder, twin, force
        self._digests: dict[str, str] = {}
        self._trees = 0
        self._parsed: dict[bytes, manifest.Manifest] = {}
        # Refuse before training, not after.
        self._outdated([*PACKAGE_FILES, manifest.NAME])

    def begin(self, model: Ensemble, total: int) -> None:
        """Write the trees that the model has so far, of `total` in the end."""
        self._model, self._renderer = model, Renderer(model, total)
        self._outdated([rule_name(model, 0)])
        for tree in model.trees:
            self._write_tree(tree)

    def through_file(self, data: Dataset, tree: Tree, rows: Ints, leaves: Ints) -> Tree:
        """Write the next tree, and return it with the values that its file returns."""
        path = self._write_tree(tree)
        return import_back(path, tree, data, rows, leaves, self._model.leaf_labels)

    def attach(self, name: str, write: Callable[[Path], None]) -> None:
        """Add a file of another kind."""
        write(self._twin / name)
        self._digests[name] = manifest.digest((self._twin / name).read_bytes())

    def finish(self, model: Ensemble) -> None:
        for name, text in self._renderer.package_files().items():
            self._write(name, text)
        content = manifest.dump(manifest.Manifest(model, self._digests))
        (self._twin / manifest.NAME).write_bytes(content)
        outdated = self._outdated([*self._digests, manifest.NAME])
        swap_in(self._twin, self._folder, outdated)

    def _write_tree(self, tree: Tree) -> Path:
        number, self._trees = self._trees, self._trees + 1
        return self._write(rule_name(self._model, number), self._renderer.rule_file(number, tree))

    def _write(self, name: str, text: str) -> Path:
        content = text.encode()
        (self._twin / name).write_bytes(content)
        self._digests[name] = manifest.digest(content)
        return self._twin / name

    def _outdated(self, coming: Collection[str]) -> set[str]:
        """The earlier model's files. An error if they, or the coming ones, would cost any work."""
        folder = self._folder
        present = {entry.name for entry in folder.iterdir()} if folder.exists() else set()
        saved = self._saved() if manifest.NAME in present else None
        ours, edited = set(), set()
        if saved:
            ours = present & saved.digests.keys()
            edited = _holding_work(folder, ours, saved)
            ours.add(manifest.NAME)
        in_the_way = present & set(coming) - ours
        if blocked := [name for name in in_the_way | edited if (folder / name).is_dir()]:
            raise FolderError(f"{folder / blocked[0]} is a folder, where a file must go. Move it.")
        for names, why in ((edited, "edited since training"), (in_the_way, "not written by boost")):
            if names and not self._force:
                shown = ", ".join(sorted(names)[:5]) + (", ..." if len(names) > 5 else "")
                raise WorkInTheWay(f"{folder} holds work that would be lost ({why}): {shown}.")
        return ours

    def _saved(self) -> manifest.Manifest | None:
        path = self._folder / manifest.NAME
        try:
            if (content := path.read_bytes()) not in self._parsed:
                self._parsed = {content: manifest.parse(content, path)}
            return self._parsed[content]
        except FolderError as error:
            if self._force:
                _log.warning(
                    "%s cannot say which files are the earlier model's, so any that the new one "
                    "does not replace are left. They are no part of it.",
                    path,
                )
                return None
            raise FolderError(f"{error} To overwrite the folder's rules, add --force.") from error


def _holding_work(folder: Path, names: Collection[str], saved: manifest.Manifest) -> set[str]:
    """The files that have changed since they were written, in more than their layout."""
    written = Renderer(saved.model, len(saved.model.trees))

    def holds_work(path: Path) -> bool:
        if not path.is_file():
            return True
        if manifest.digest(content := path.read_bytes()) == saved.digests[path.name]:
            return False
        return path.suffix != ".py" or not is_reformatted(content, written.file(path.name))

    return {name for name in names if holds_work(folder / name)}


@contextmanager
def drafting(folder: Path, *, force: bool = False) -> Iterator[Draft]:
    try:
        real = folder.resolve()
        if real.exists() and not real.is_dir():
            raise FolderError(f"{folder} is a file, so it cannot be the rule folder.")
        if real.exists() and not os.access(real, os.W_OK):
            raise FolderError(f"Cannot write to {folder}: permission denied.")
        if real.is_mount() or (real.exists() and not os.access(real.parent, os.W_OK)):
            raise FolderError(
                f"Cannot replace {folder} as a whole, because it is a mount point or its parent "
                f"is read-only. Use a folder inside it, such as {folder / 'rules'}."
            )
        with twin_of(real) as twin:
            yield Draft(real, twin, force)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = (
            f"{error.strerror} ({error.filename})" if error.filename else error.strerror or error
        )
        raise FolderError(
            f"Cannot write to {folder}: {cause}. Nothing in it was changed."
        ) from error


def save(model: Ensemble, folder: Path, *, force: bool = False) -> None:
    with drafting(folder, force=force) as draft:
        draft.begin(model, len(model.trees))
        draft.finish(model)
