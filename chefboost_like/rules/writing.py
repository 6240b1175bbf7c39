"""Writes a rule folder: whole or not at all, and never over the user's own work."""

import logging
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from pathlib import Path

from chefboost_like.errors import FolderError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.tree import Tree
from chefboost_like.rules import manifest, readme
from chefboost_like.rules.edits.source import prose_digest, prose_of
from chefboost_like.rules.importer import Importer
from chefboost_like.rules.reader import Reader, fixed_code
from chefboost_like.rules.render import FEATURES_FILE, PACKAGE_FILES, Renderer, rule_name
from chefboost_like.rules.swap import commit, staging_in
lazy from chefboost_like.rules.edits.folder import edited_names

_log = logging.getLogger(__name__)

_LISTED = 5  # files that a message names, so that it stays short


class WorkInTheWay(FolderError):
    """Writing the folder would lose some of the user's files."""

    def __init__(self, fault: str) -> None:
        super().__init__(fault)
        self.fault = fault

    def __str__(self) -> str:
        return f"{self.fault} Choose another folder with --out, or overwrite it with --force."


class FolderWriter:
    """A rule folder in the making. The real folder does not change until `finish`."""

    def __init__(self, folder: Path, staging: Path, force: bool) -> None:
        self._folder = folder
        self._staging = staging
        self._force = force
        self._digests: dict[str, str] = {}
        self._prose: dict[str, str] = {}
        self._tests: list[str] = []
        self._readers: dict[str, Reader] = {}  # by rule file
        self._parsed: dict[bytes, manifest.Manifest] = {}
        # Refuse before training, not after.
        self._earlier = self._outdated([*PACKAGE_FILES, manifest.NAME])

    def begin(self, model: Ensemble, total: int) -> None:
        """Write the trees that the model has so far, of `total` in the end."""
        self._model = model
        self._renderer = Renderer(model, total)
        self._importer = Importer(model)
        self._outdated([rule_name(model, 0), *([FEATURES_FILE] if model.schema.derived else [])])
        for tree in model.trees:
            self.import_back(self.write(tree), tree)

    def write(self, tree: Tree) -> Path:
        """Write the next tree's rule file."""
        number = len(self._readers)
        name = rule_name(self._model, number)
        file = self._renderer.rule_file(number, tree)
        self._readers[name] = file.reader
        self._tests.append(file.tests_digest)
        return self._write(name, file.text, file.prose)

    def import_back(self, path: Path, tree: Tree) -> Tree:
        """The tree with the values that its rule file returns. An error if the two disagree."""
        return self._importer.import_back(path, tree, self._readers[path.name])

    def attach(self, name: str, write: Callable[[Path], object]) -> None:
        """Add a file of another kind."""
        write(self._staging / name)
        self._digests[name] = manifest.digest((self._staging / name).read_bytes())

    def finish(self, model: Ensemble) -> None:
        code = {}
        for name, text in self._renderer.package_files().items():
            self._write(name, text, prose_of(text.encode()))
            code[name] = fixed_code(text)
        self._write_readme(model)
        readers = [reader.record for reader in self._readers.values()]
        saved = manifest.Manifest(model, self._digests, code, readers, self._prose, self._tests)
        (self._staging / manifest.NAME).write_bytes(manifest.dump(saved))
        commit(self._folder, self._outdated([*self._digests, manifest.NAME]))

    def _write_readme(self, model: Ensemble) -> None:
        """A README.md that no model wrote stays as it is, even with `force`."""
        path = self._folder / readme.NAME
        if path.exists(follow_symlinks=False) and readme.NAME not in self._earlier:
            _log.warning("Keeping your own %s, so the model's is not written.", path)
        else:
            self.attach(readme.NAME, lambda path: path.write_bytes(readme.readme(model).encode()))

    def _write(self, name: str, text: str, prose: list[bytes]) -> Path:
        content = text.encode()
        path = self._staging / name
        path.write_bytes(content)
        self._digests[name] = manifest.digest(content)
        self._prose[name] = prose_digest(*prose)
        return path

    def _outdated(self, coming: Collection[str]) -> set[str]:
        """The earlier model's files. An error if they, or the coming ones, would cost any work."""
        folder = self._folder
        present = {entry.name for entry in folder.iterdir()}
        saved = self._saved() if manifest.NAME in present else None
        ours = set()
        edited = set()
        if saved:
            ours = present & saved.digests.keys()
            paths = [folder / name for name in ours]
            files = {path.name: path.read_bytes() for path in paths if path.is_file()}
            edited = ours - files.keys()
            changed = saved.changed(files)
            if changed:
                edited |= edited_names(saved, changed)
            ours.add(manifest.NAME)
        in_the_way = present & set(coming) - ours
        blocked = [name for name in in_the_way | edited if (folder / name).is_dir()]
        if blocked:
            raise FolderError(f"{folder / blocked[0]} is a folder, where a file must go. Move it.")
        for names, why in ((edited, "edited since training"), (in_the_way, "not written by boost")):
            if names and not self._force:
                more = ", ..." if len(names) > _LISTED else ""
                shown = ", ".join(sorted(names)[:_LISTED]) + more
                raise WorkInTheWay(f"{folder} holds work that would be lost ({why}): {shown}.")
        return ours

    def _saved(self) -> manifest.Manifest | None:
        path = self._folder / manifest.NAME
        try:
            content = path.read_bytes()
            if content not in self._parsed:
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


@contextmanager
def writing_folder(folder: Path, *, force: bool = False) -> Iterator[FolderWriter]:
    try:
        real = folder.resolve()
        if real.exists() and not real.is_dir():
            raise FolderError(f"{folder} is a file, so it cannot be the rule folder.")
        if real.exists() and not os.access(real, os.W_OK):
            raise FolderError(f"Cannot write to {folder}: permission denied.")
        with staging_in(real, force=force) as staging:
            yield FolderWriter(real, staging, force)
    except BrokenPipeError:
        raise
    except OSError as error:
        cause = error.strerror or error
        if error.filename:
            cause = f"{error.strerror} ({error.filename})"
        message = f"Cannot write to {folder}: {cause}. Nothing in it was changed."
        raise FolderError(message) from error


def save(model: Ensemble, folder: Path, *, force: bool = False) -> None:
    with writing_folder(folder, force=force) as draft:
        draft.begin(model, len(model.trees))
        draft.finish(model)
