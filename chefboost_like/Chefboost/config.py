"""ChefBoost's config, and the options of `train` that it stands for."""

import os
import sys
from collections.abc import Mapping
from difflib import get_close_matches
from typing import Any

from chefboost_like.errors import OptionError
from chefboost_like.options import MAX_DEPTH

ALGORITHMS = ("ID3", "C4.5", "CART", "CHAID", "Regression")
DEFAULTS = frozendict[str, Any](
    algorithm="ID3",
    enableRandomForest=False,
    num_of_trees=5,
    enableMultitasking=False,
    enableGBM=False,
    epochs=10,
    learning_rate=1,
    max_depth=5,
    enableAdaboost=False,
    num_of_weak_classifier=4,
    enableParallelism=False,
    num_cores=max(1, (os.cpu_count() or 1) // 2),
)
_ENSEMBLES = ("enableGBM", "enableRandomForest", "enableAdaboost")


def completed(given: Mapping[str, Any] | None, *, numeric: bool) -> dict[str, Any]:
    """A new config with every key. `numeric` says whether the target holds numbers."""
    given = given or {}
    for key in given.keys() - DEFAULTS.keys():
        near = get_close_matches(str(key), DEFAULTS, n=1)
        hint = f"Did you mean {near[0]!r}?" if near else f"The keys are {', '.join(DEFAULTS)}."
        raise OptionError(f"{key!r} is not a config key. {hint}")
    config = {**DEFAULTS, **{key: _plain(x) for key, x in given.items() if x is not None}}
    _check(config)
    if config["algorithm"] == "Regression" and not numeric and not config["enableGBM"]:
        raise OptionError("The algorithm 'Regression' needs a target of numbers. Choose another.")
    return config | ({"algorithm": "Regression"} if numeric or config["enableGBM"] else {})


def settings(config: Mapping[str, Any], *, numeric: bool) -> dict[str, Any]:
    algorithm = config["algorithm"].lower()
    if config["enableAdaboost"]:
        return {
            "task": "classification",
            "max_depth": 1,
            "max_leaves": sys.maxsize,
            "ensemble": "adaboost",
            "algorithm": "cart" if numeric else algorithm,
            "trees": config["num_of_weak_classifier"],
        }
    common = {
        "task": "regression" if numeric else "classification",
        "max_depth": min(config["max_depth"], MAX_DEPTH),
    }
    if config["enableGBM"]:
        return common | {"method": "textbook"} | {k: config[k] for k in ("epochs", "learning_rate")}
    if config["enableRandomForest"]:
        common |= {"ensemble": "forest", "trees": config["num_of_trees"]}
    return common | {"algorithm": algorithm, "max_leaves": sys.maxsize}


def _plain(value: Any) -> Any:
    """A NumPy scalar as Python's own, so that the config can be saved."""
    return value.item() if getattr(value, "ndim", None) == 0 else value


def _check(config: Mapping[str, Any]) -> None:
    """Faults are named by their config keys, and not by the options that they become."""
    algorithm = config["algorithm"]
    if algorithm not in ALGORITHMS:
        raise OptionError(f"algorithm must be one of {', '.join(ALGORITHMS)}, not {algorithm!r}.")
    for key, value in config.items():
        if key.startswith("enable"):
            allowed = "True or False"
            fits = value in (True, False)
        elif key == "learning_rate":
            allowed = "above 0 and at most 1"
            fits = type(value) in (int, float) and 0 < value <= 1
        else:
            allowed = "a whole number, at least 1"
            fits = key in ("algorithm", "num_cores") or (type(value) is int and value >= 1)
        if not fits:
            raise OptionError(f"{key} must be {allowed}, not {value!r}.")
    chosen = [key for key in _ENSEMBLES if config[key]]
    if len(chosen) > 1:
        raise OptionError(f"{' and '.join(chosen)} are different methods. Enable one of them.")
