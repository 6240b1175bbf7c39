"""Gradient boosting for tables with categorical columns, whose model is plain code."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from chefboost_like.errors import BoostError

if TYPE_CHECKING:
    from chefboost_like.api import train
    from chefboost_like.estimators import BoostClassifier, BoostRegressor
    from chefboost_like.trained import Model, load

__version__ = "0.1.0"
__all__ = ["BoostClassifier", "BoostError", "BoostRegressor", "Model", "load", "train"]

# Imported on first use, so that `boost --help` loads neither pandas nor scikit-learn.
_HOMES = {
    "BoostClassifier": "estimators",
    "BoostRegressor": "estimators",
    "Model": "trained",
    "load": "trained",
    "train": "api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
