"""This package's measures under ChefBoost's names, and in its units."""

import math
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.measures import measure
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.table.dataset import Dataset


def metrics(model: Ensemble, rows: Dataset) -> dict[str, Any]:
    found = measure(model, rows, model.scores(rows.features, len(rows)))
    return (_of_classes if model.schema.labels else _of_amounts)(found, rows)


def _of_amounts(found: dict[str, Any], rows: Dataset) -> dict[str, Any]:
    mean, mse = float(rows.target.mean()), found["mse"]
    named = {
        "MAE": found["mae"],
        "MSE": mse,
        "RMSE": found["rmse"],
        "RAE": math.sqrt(_ratio(mse, np.square(rows.target).mean())),
        "RRSE": math.sqrt(_ratio(mse, rows.target.var())),
        "Mean": mean,
    }
    if mean > 0:
        named |= {f"{key} / Mean": 100 * named[key] / mean for key in ("MAE", "RMSE")}
    return named


def _of_classes(found: dict[str, Any], rows: Dataset) -> dict[str, Any]:
    """Labels come in the order of their first rows, and the matrix has a row per prediction."""
    counts, total = np.array(found["confusion"]).T, len(rows)
    present = pd.unique(rows.target.astype(np.intp))
    order = pd.unique(np.concatenate([present, np.flatnonzero(counts.sum(axis=1))]))
    counts, labels = counts[np.ix_(order, order)], np.array(found["labels"], object)[order]
    right, said, actual = counts.diagonal(), counts.sum(axis=1), counts.sum(axis=0)
    named = {
        "Accuracy": 100 * int(right.sum()) / total,
        "Instances": total,
        "Labels": labels,
        "Confusion matrix": counts.tolist(),
    }
    if many := len(present) > 2:
        for label, wrong in zip(labels, said + actual - 2 * right, strict=True):
            named[f"Decision {label}'s Accuracy"] = _percent(total - wrong, total)
    at = len(present) - 1 if many else 0  # the one class that ChefBoost reports these for
    return named | {
        "Precision": _percent(right[at], said[at]),
        "Recall": _percent(right[at], actual[at]),
        "F1": _percent(2 * right[at], said[at] + actual[at]),
    }


def _ratio(part: float, whole: float) -> float:
    return float(part / whole) if whole else 0.0


def _percent(part: float, whole: float) -> float:
    return round(100 * _ratio(part, whole), 4)
