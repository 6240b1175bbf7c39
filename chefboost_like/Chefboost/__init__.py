"""ChefBoost's calls: `from chefboost_like import Chefboost as chef`."""

from chefboost_like.Chefboost.calls import evaluate, fit, predict
from chefboost_like.Chefboost.files import feature_importance, load_model, restoreTree, save_model

__all__ = [
    "evaluate",
    "feature_importance",
    "fit",
    "load_model",
    "predict",
    "restoreTree",
    "save_model",
]
