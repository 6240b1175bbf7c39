"""Gradient boosting for tables with categorical columns, whose model is plain code."""

# The lazy imports let `boost --help` start without pandas or scikit-learn.
from chefboost_like.errors import BoostError
lazy from chefboost_like.api import train
lazy from chefboost_like.estimators import BoostClassifier, BoostRegressor
lazy from chefboost_like.trained import Model, load

__version__ = "0.1.0"
__all__ = ["BoostClassifier", "BoostError", "BoostRegressor", "Model", "load", "train"]
