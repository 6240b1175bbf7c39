"""This package's measures under ChefBoost's names, and in its units."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Ints
from chefboost_like.metrics import measure
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import choose
from chefboost_like.table.dataset import Dataset
from chefboost_like.table.infer.encode import encode_labelled
from chefboost_like.table.infer.levels import encode_category
from chefboost_like.table.infer.target import learn_target
from chefboost_like.table.schema import UNSEEN, Schema
from chefboost_like.table.table import Table


def metrics(model: Ensemble, table: Table) -> dict[str, Any]:
    schema = model.schema
    rows = encode_labelled(table, _with_new_labels(schema, table) if schema.labels else schema)
    scores = model.scores(rows.features, len(rows))
    if schema.labels:
        return _of_classes(choose(model.link, scores), rows)
    return _of_amounts(measure(model, rows, scores), rows)


def _with_new_labels(schema: Schema, table: Table) -> Schema:
    """A rare class may be in the test rows alone. Its rows count as mistakes."""
    name = schema.target.name
    is_new = encode_category(table.cells_of(name), schema.target)[0] == UNSEEN
    if not is_new.any():
        return schema
    column, labels, _ = learn_target(table.where(is_new), name, "classification", [])
    target = replace(schema.target, levels=schema.target.levels + column.levels)
    return replace(schema, target=target, labels=schema.labels + labels)


def _of_amounts(found: dict[str, Any], rows: Dataset) -> dict[str, Any]:
    mean = float(rows.target.mean())
    mse = found["mse"]
    named = {
        "MAE": found["mae"],
        "MSE": mse,
        "RMSE": found["rmse"],
        "RAE": _relative(mse, np.square(rows.target).mean()),
        "RRSE": _relative(mse, rows.target.var() if np.ptp(rows.target) else 0.0),
        "Mean": mean,
    }
    if mean > 0:
        named |= {f"{key} / Mean": 100 * named[key] / mean for key in ("MAE", "RMSE")}
    return named


def _of_classes(predicted: Ints, rows: Dataset) -> dict[str, Any]:
    """Labels come in the order of their first rows, and the matrix has a row per prediction."""
    truth = rows.target.astype(np.intp)
    total = len(rows)
    places, order = pd.factorize(np.concatenate([truth, predicted]))
    counts = np.zeros((len(order), len(order)), int)
    np.add.at(counts, (places[total:], places[:total]), 1)
    labels = np.array(rows.schema.labels, object)[order]
    right = counts.diagonal()
    said = counts.sum(axis=1)
    actual = counts.sum(axis=0)
    named = {
        "Accuracy": 100 * int(right.sum()) / total,
        "Instances": total,
        "Labels": labels,
        "Confusion matrix": counts.tolist(),
    }
    present = np.count_nonzero(actual)
    if present > 2:
        for label, wrong in zip(labels, said + actual - 2 * right, strict=True):
            named[f"Decision {label}'s Accuracy"] = _percent(total - wrong, total)
    index = present - 1 if present > 2 else 0  # the one class that ChefBoost reports these for
    return named | {
        "Precision": _percent(right[index], said[index]),
        "Recall": _percent(right[index], actual[index]),
        "F1": _percent(2 * right[index], said[index] + actual[index]),
    }


def _relative(mse: float, baseline: float) -> float:
    """With no baseline, 0 would claim a perfect fit."""
    return math.sqrt(mse / baseline) if baseline else math.nan


def _percent(part: float, whole: float) -> float:
    return round(100 * float(part / whole), 4) if whole else 0.0
