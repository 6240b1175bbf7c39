"""Reads a rule folder back. None of its code is run."""

import logging
from pathlib import Path

from chefboost_like.errors import FolderError
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules import manifest
from chefboost_like.rules.render import RULE_NAME, rule_names
from chefboost_like.rules.swap import live_copy, read_live
from chefboost_like.wording import listed
lazy from chefboost_like.rules.edits.folder import with_edits

_log = logging.getLogger(__name__)


def read_folder(folder: Path) -> tuple[Ensemble, tuple[str, ...]]:
    """The model that the rule files describe, and the names of those that were edited."""
    saved, sources = _snapshot(folder)
    if live_copy(folder) == folder:
        _notice_strays(folder, saved)
    else:
        message = "A run has not finished replacing the files of %s. Using its new model, in %s."
        _log.warning(message, folder, live_copy(folder))
    changed = saved.changed(sources)
    if not changed:
        return saved.model, ()
    model, edited = with_edits(saved, changed, folder)
    if edited:
        _log.warning("Using the edited rules in %s of %s.", listed(edited), folder)
    return model, edited


def _notice_strays(folder: Path, saved: manifest.Manifest) -> None:
    """A file added beside the rule files, under a name like theirs, looks as if it counted."""
    names = (path.name for path in folder.glob("rules*.py"))
    strays = sorted(set(filter(RULE_NAME.fullmatch, names)) - saved.digests.keys())
    if strays:
        message = "Not using %s of %s: a model has only the rule files that training wrote. %s"
        _log.warning(message, listed(strays), folder, "Move the rules into one of those.")


def _snapshot(folder: Path) -> tuple[manifest.Manifest, dict[str, bytes]]:
    """The manifest and the rule files of one model, even if a run replaces them meanwhile."""
    while True:
        content = _read(folder, manifest.NAME)
        saved = manifest.parse(content, folder / manifest.NAME)
        try:
            names = rule_names(saved.model)
            live = live_copy(folder)
            names += [n for n in saved.code if n in saved.digests and (live / n).exists()]
            sources = {name: _read(folder, name) for name in names}
        except FolderError:
            if _read(folder, manifest.NAME) == content:
                raise
        else:
            if _read(folder, manifest.NAME) == content:
                return saved, sources


def _read(folder: Path, name: str) -> bytes:
    try:
        return read_live(folder, name)
    except OSError as error:
        if not folder.is_dir():
            fault = "is a file, not a rule folder" if folder.exists() else "does not exist"
            raise FolderError(f"{folder} {fault}. Give the folder that training wrote.") from error
        if name == manifest.NAME and isinstance(error, FileNotFoundError):
            raise FolderError(f"{folder} is not a rule folder: it has no {name}.") from error
        raise FolderError(f"Cannot read {folder / name}: {error.strerror}.") from error
