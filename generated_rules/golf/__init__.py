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
_FEATURE_NAMES = {"weekday", "month", "day", "day_of_year", "hour", "days_between", "words"}
_ADVICE = (
    "For a folder that needs only the standard library, run "
    "chefboost_like.load(folder).save(new_folder)."
)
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


@cache
def _module(name):
    if name == "features":  # only an edit needs it, so this folder has no copy
        try:
            from chefboost_like.runtime import features
        except ImportError:
            fault = f"An edit in {FOLDER} tests words or a part of a date, so needs chefboost_like."
            raise ImportError(f"{fault} {_ADVICE}") from None
        return features
    return _load(name)


def _changed(saved):
    """The source of each rule file that is not as training wrote it, by the file's number."""
    digest = _module("shapley").digest
    sources = enumerate(_SOURCES[file.__name__] for file in _files)
    return {n: text for n, text in sources if digest(text) != saved["files"][_NAMES[n]]}


def _row_reader():
    """It gives dates their parts and texts their words, if the model or an edit uses any."""
    columns = _columns(_files)
    edited = set()  # the derived features in edited files: a formula, and the names of columns
    if any(_FEATURE_NAMES.intersection(tree.__code__.co_names) for tree in TREES):
        edited = _module("shapley").derived_in(_changed(json.loads(_SAVED)).values())
    if not edited:
        return _module("cells").row_reader(columns)
    with_words = {names[0] for formula, names in edited if formula == "words"}
    features = _module("features")
    for column in columns:
        if column["kind"] == "unused" and column["name"] in with_words:
            column["kind"] = "text"
    for file in _files:
        for function in (features.words, features.days_between):
            if callable(getattr(file, function.__name__, function)):  # and not an edit's constant
                setattr(file, function.__name__, function)
    return _module("cells").row_reader(columns, features.wrappers(columns, with_words))


_files = [_load(f"rules{number}") for number in range(5)]
_NAMES = [Path(file.__file__).name for file in _files]
TREES = [file.findDecision for file in _files]
read_row = _row_reader()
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
        f"reasons, and a single tree's probabilities, need chefboost_like. {_ADVICE}"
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
    """The trees of model.json, with any edits to the rule files, and their schema."""
    shapley = _module("shapley")
    saved = json.loads(_SAVED)
    changed = _changed(saved)
    for number, source in changed.items():
        if not shapley.take_values(saved, number, source, vars(_files[number])):
            saved = _with_new_tests({_NAMES[n]: changed[n] for n in changed}, _NAMES[number])
            break
    return shapley.Reasons(saved), saved["schema"]


def _explained(row):
    """What explains rows, and this row's value of each column and derived feature."""
    explainer, schema = _explainer()
    row = read_row(row)
    return explainer, _module("features").with_derived(row, schema) if "derived" in schema else row


def reasons(row):
    """Pairs of a column and its SHAP contribution to the score, strongest first."""
    explainer, values = _explained(row)
    return explainer(values)
