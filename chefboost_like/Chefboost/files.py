"""The rule files under outputs/rules, and the models saved beside them."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.errors import FolderError, TableError
from chefboost_like.explain.explainer import gain_shares
from chefboost_like.rules.importer import import_file
from chefboost_like.rules.render import rule_names
from chefboost_like.rules.swap import live_copy
from chefboost_like.rules.writing import WorkInTheWay, writing_folder
from chefboost_like.trained import Model, load

FOLDER = Path("outputs", "rules")
POSITION = "target_position"  # the key for the target's place among the training frame's columns
_RECORD = "chefboost.json"
_FLAG_ADVICE = re.compile(r"(?<=\.) [A-Z][a-z ,]* --[a-z ,-]*\.$")

type Name = str | os.PathLike[str]


def as_dict(model: Model, folder: Path, record: Mapping[str, Any]) -> dict[str, Any]:
    """`record` has the entries that the rule files do not tell."""
    config = record["config"]
    ensemble = model.ensemble
    alphas: list[Any] = []
    if config["enableAdaboost"]:
        alphas = list(ensemble.weights)
    elif config["enableGBM"]:
        alphas = list(model.labels)
    trees = [import_file((folder / name).absolute()) for name in rule_names(ensemble)]
    return {"trees": trees, "alphas": alphas, **_recorded(record), "model": model}


def _recorded(model: Mapping[str, Any]) -> dict[str, Any]:
    return {key: model[key] for key in ("config", "evaluation", POSITION)}


@contextmanager
def own_advice() -> Iterator[None]:
    """These calls have none of the command's options, so no fault may advise one."""
    try:
        yield
    except WorkInTheWay as error:
        raise FolderError(f"{error.fault} Move or delete those files, and try again.") from None
    except TableError as error:
        raise TableError(_FLAG_ADVICE.sub("", str(error))) from None


def save_model(base_model: Mapping[str, Any], file_name: Name = "model.pkl") -> None:
    """Save the model as a rule folder of that name in outputs/rules, which no later fit touches."""
    ensemble = base_model["model"].ensemble
    if (FOLDER / file_name).resolve() == FOLDER.resolve():
        raise FolderError(f"The next fit replaces what is in {FOLDER}. Give the model a name.")
    record = json.dumps(_recorded(base_model), default=np.ndarray.tolist, indent=1).encode()

    def write(path: Path) -> None:
        path.write_bytes(record)

    with own_advice(), writing_folder(FOLDER / file_name) as draft:
        draft.begin(ensemble, len(ensemble.trees))
        draft.attach(_RECORD, write)
        draft.finish(ensemble)


def load_model(file_name: Name = "model.pkl") -> dict[str, Any]:
    folder = FOLDER / file_name
    if folder.is_file():
        raise FolderError(
            f"{folder} is a file, perhaps ChefBoost's pickle, and a pickle can run any code. "
            "Fit the model again, and save it with save_model."
        )
    model = load(folder)
    folder = live_copy(folder)
    try:
        record = json.loads((folder / _RECORD).read_bytes())
        for measures in record["evaluation"].values():
            if "Labels" in measures:
                measures["Labels"] = np.array(measures["Labels"], object)
        return as_dict(model, folder, record)
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise FolderError(
            f"{folder} has no usable {_RECORD}, which save_model writes. "
            "chefboost_like.load reads any rule folder."
        ) from error


def restoreTree(module_name: Name) -> ModuleType:
    """Import a rule file afresh. "outputs/rules/rules" stands for outputs/rules/rules.py."""
    stem = os.fspath(module_name).removesuffix(".py")
    for path in (Path(f"{stem}.py"), Path(f"{stem.replace('.', '/')}.py")):
        if path.is_file():
            return import_file(path.absolute())
    raise FolderError(f"There is no rule file {stem}.py.")


def feature_importance(rules: Name | Sequence[Name], silent: bool = False) -> pd.DataFrame:
    """Each column's share of the gain in one rule file, or in several files of one model."""
    paths = [Path(rules)] if isinstance(rules, str | os.PathLike) else list(map(Path, rules))
    if len({path.resolve().parent for path in paths}) != 1:
        raise FolderError("feature_importance takes one or more rule files from one folder.")
    model = load(paths[0].parent).ensemble
    names = rule_names(model)
    for path in paths:
        if path.name not in names:
            raise FolderError(f"{path} is not a rule file of the model now in {path.parent}.")
    chosen = [names.index(path.name) for path in paths]
    trees = tuple(model.trees[index] for index in chosen)
    weights = tuple(model.weights[index] for index in chosen if model.weights)
    shares = gain_shares(replace(model, trees=trees, weights=weights))
    features = [column.name for column in model.schema.columns]
    # ChefBoost's README has the first name, and its code the second.
    frame = pd.DataFrame(
        {"feature": features, "final_importance": shares.round(4), "importance": shares}
    )
    return frame.sort_values("importance", ascending=False, kind="stable")
