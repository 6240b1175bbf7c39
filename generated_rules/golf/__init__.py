"""Predicts Decision from the 5 rule files in this folder.

predict(row) takes a mapping by column name, or a list in the table's column order. Cells may be
raw text, such as csv.DictReader gives. reasons(row) says which columns moved the score. Only the
standard library is needed.
"""

import json
import math
import warnings
import zlib
from functools import cache
from importlib.machinery import SourceFileLoader
from pathlib import Path
from types import ModuleType

FOLDER = Path(__file__).parent
_SAVED = (FOLDER / "model.json").read_bytes()
_SOURCES = {}  # by module, as imported: the folder may be replaced while a server runs


class _Loader(SourceFileLoader):
    """Checks cached bytecode by the file's content: its time can miss a quick edit."""

    def path_stats(self, path):
        source = _SOURCES[self.name] = self.get_data(path)
        return {"mtime": zlib.crc32(source), "size": len(source)}


def _load(name):
    module = ModuleType(f"{__name__}.{name}")
    # An edit may use what its file did not need before.
    vars(module).update(isnan=math.isnan)
    module.__file__ = str(FOLDER / f"{name}.py")
    _Loader(module.__name__, module.__file__).exec_module(module)
    return module


def _columns(files):
    """The columns as trained, and any levels that an edited file adds with NEW_LEVELS."""
    columns = json.loads(_SAVED)["schema"]["columns"]
    by_name = {column["name"]: column for column in columns}
    for file in files:
        for name, levels in getattr(file, "NEW_LEVELS", {}).items():
            column = by_name[name]
            column["levels"] = list(dict.fromkeys([*column.get("levels", ()), *sorted(levels)]))
    return columns


_files = [_load(f"rules{number}") for number in range(5)]
TREES = [file.findDecision for file in _files]
read_row = _load("cells").row_reader(_columns(_files))
if (FOLDER / "model.json").read_bytes() != _SAVED:
    raise ImportError(f"A run replaced the model in {FOLDER} during its import. Import it again.")


def score(row):
    """The sum of the rules."""
    row = read_row(row)
    total = 0.0
    for tree in TREES:
        total += tree(row, True)
    return total


def predict(row):
    return score(row)


def _with_new_tests(changed, name):
    """Only the library can turn any rules into a tree, and count the rows of its leaves."""
    advice = (
        f"A rule in {FOLDER / name} has changed in more than its value, so "
        "reasons, and a single tree's probabilities, need chefboost_like. For a folder that needs "
        "only the standard library, run chefboost_like.load(folder).save(new_folder)."
    )
    try:
        from chefboost_like.rules.edits.folder import edited_json
    except ImportError:
        raise RuntimeError(f"{advice} Or install chefboost_like here.") from None
    edited = edited_json(json.loads(_SAVED), changed, FOLDER)
    warnings.warn(advice, stacklevel=1)
    return edited


@cache
def _explainer():
    """The trees of model.json, with any edits to the rule files."""
    shapley = _load("shapley")
    saved = json.loads(_SAVED)
    names = [Path(file.__file__).name for file in _files]
    sources = zip(names, (_SOURCES[file.__name__] for file in _files), strict=True)
    changed = {name: text for name, text in sources if shapley.digest(text) != saved["files"][name]}
    for name, source in changed.items():
        number = names.index(name)
        if not shapley.take_values(saved, number, source, vars(_files[number])):
            return shapley.Reasons(_with_new_tests(changed, name))
    return shapley.Reasons(saved)


def reasons(row):
    """Pairs of a column and its SHAP contribution to the score, strongest first."""
    return _explainer()(read_row(row))
