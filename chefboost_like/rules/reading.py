"""Reads a rule folder back. None of its code is run."""

from pathlib import Path

from chefboost_like.errors import FolderError, RuleError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules import manifest
from chefboost_like.rules.render import rule_name
from chefboost_like.rules.swap import live_copy


def read_folder(folder: Path) -> Ensemble:
    saved, sources = _snapshot(folder)
    edited = tuple(n for n, text in sources.items() if manifest.digest(text) != saved.digests[n])
    if edited:
        raise RuleError(
            f"{folder / edited[0]} has been edited, so it no longer matches {manifest.NAME}. "
            "Import the folder as a package to score with the edit."
        )
    return saved.model


def _snapshot(folder: Path) -> tuple[manifest.Manifest, dict[str, bytes]]:
    """The manifest and the rule files of one model, even if a run replaces them meanwhile."""
    while True:
        content = _read(folder, manifest.NAME)
        saved = manifest.parse(content, folder / manifest.NAME)
        try:
            names = map(rule_name, range(len(saved.model.trees)))
            sources = {name: _read(folder, name) for name in names}
        except FolderError:
            if _read(folder, manifest.NAME) == content:
                raise
        else:
            if _read(folder, manifest.NAME) == content:
                return saved, sources


def _read(folder: Path, name: str) -> bytes:
    try:
        return (live_copy(folder) / name).read_bytes()
    except OSError as error:
        if not folder.is_dir():
            fault = "is a file, not a rule folder" if folder.exists() else "does not exist"
            raise FolderError(f"{folder} {fault}. Give the folder that training wrote.") from error
        if name == manifest.NAME and isinstance(error, FileNotFoundError):
            raise FolderError(f"{folder} is not a rule folder: it has no {name}.") from error
        raise FolderError(f"Cannot read {folder / name}: {error.strerror}.") from error
