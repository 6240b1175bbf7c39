"""How far a model's predictions are from the truth."""

from typing import Any

import numpy as np

from chefboost_like.arrays import Flags, Floats
from chefboost_like.fit.losses import ErrorRate, Loss, make_loss
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.model.links import choose, respond
from chefboost_like.table.dataset import Dataset

_LEAST_SHARE = 1e-15  # a label with no vote would make the log loss infinite


def measure(model: Ensemble, data: Dataset, scores: Floats) -> dict[str, Any]:
    """Plain values, ready for JSON. A measure that these rows cannot give is None."""
    weight = np.ones(len(data)) if data.weight is None else data.weight
    how = _of_classes if model.schema.labels else _of_amounts
    return {"rows": len(data), **how(model, data.target, weight / weight.sum(), scores)}


def loss_of(model: Ensemble) -> Loss:
    if model.link == "shares":
        return ErrorRate(model.outputs)
    return make_loss(model.history.loss, len(model.schema.labels), model.history.quantile)


def row_errors(model: Ensemble, target: Floats, scores: Floats) -> Floats:
    """Each row's loss. A loss of plain amounts is given those, even if the rules multiply."""
    loss = loss_of(model)
    return loss.errors(target, scores if loss.link == model.link else respond(model.link, scores))


def _of_amounts(model: Ensemble, target: Floats, share: Floats, scores: Floats) -> dict[str, Any]:
    residuals = target - respond(model.link, scores)[0]
    mse = float(share @ residuals**2)
    variance = float(share @ (target - share @ target) ** 2)
    found = {
        "mae": float(share @ np.abs(residuals)),
        "rmse": mse**0.5,
        "mse": mse,
        "r2": 1 - mse / variance if np.ptp(target) and variance else None,
    }
    if model.history.loss in ("quantile", "poisson"):
        name = loss_of(model).measure.lower().replace(" ", "_")
        found[name] = float(share @ row_errors(model, target, scores))
    return found


def _of_classes(model: Ensemble, target: Floats, share: Floats, scores: Floats) -> dict[str, Any]:
    labels = model.schema.labels
    actual = target.astype(np.intp)
    predicted = choose(model.link, scores)
    confusion = np.bincount(actual * len(labels) + predicted, minlength=len(labels) ** 2)
    probabilities = respond(model.link, scores)
    positives = [1] if len(labels) == 2 else range(len(labels))
    areas = [_auc(actual == label, probabilities[label], share) for label in positives]
    known = [area for area in areas if area is not None]
    return {
        "accuracy": float(np.average(actual == predicted, weights=share)),
        "log_loss": float(share @ _log_losses(model, target, scores)),
        "auc": sum(known) / len(known) if known else None,
        "labels": list(labels),
        "confusion": confusion.reshape(len(labels), -1).tolist(),  # a row per actual class
    }


def _log_losses(model: Ensemble, target: Floats, scores: Floats) -> Floats:
    if model.link != "shares":
        return make_loss("log", len(model.schema.labels)).errors(target, scores)
    own = respond(model.link, scores)[target.astype(np.intp), np.arange(len(target))]
    return 0.0 - np.log(np.maximum(own, _LEAST_SHARE))


def _auc(positive: Flags, probabilities: Floats, share: Floats) -> float | None:
    """The chance that a positive row outranks a negative one, with a tie counting half."""
    if positive.all() or not positive.any():
        return None
    place = np.unique(probabilities, return_inverse=True)[1]
    yes = np.bincount(place, share * positive)
    no = np.bincount(place, share * ~positive)
    return min(1.0, float(yes @ (no.cumsum() - no / 2) / (yes.sum() * no.sum())))
