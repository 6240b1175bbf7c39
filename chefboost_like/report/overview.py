"""Charts of the error per epoch and of importance."""

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator, PercentFormatter

from chefboost_like.explain.importance import loss_of
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report.canvas import BLUE, ORANGE, Chart, canvas, chart, legend, listing

_BARS = 20
_COLOURS = {"training": BLUE, "held-out": ORANGE}


def error_charts(model: Ensemble) -> list[Chart]:
    past = model.history
    if not past.training or model.is_one_tree:
        return []
    step = "tree" if model.weights else "epoch"
    title, first = f"Error per {step}", 1 + max(0, model.epochs - len(past.training))
    curves = partial(_curves, step=step, measure=past.measure, first=first)
    if not past.held_out:
        note = (
            "No rows were held out, so this says nothing about new rows. Train with --cv 5 to see."
        )
        return [chart(title, curves({"training": past.training}), note)]
    note = f"The held-out error was measured on {past.held_out_on}."
    if len(past.held_out) == len(past.training):
        return [chart(title, curves({"training": past.training, "held-out": past.held_out}), note)]
    # On one axis, a trial with larger steps would seem to do better on new rows than on its own.
    final, trial = curves({"training": past.training}), curves({"held-out": past.held_out})
    final.axhline(past.held_out[-1], color=ORANGE, linestyle="--", linewidth=1)
    why = " The trial set the final run's length or learning rate, so their epochs do not match."
    return [
        chart(title, final, "The dashed line is the held-out error that the trial run ended on."),
        chart("Held-out error in the trial run", trial, note + why),
    ]


def _curves(errors: Mapping[str, Sequence[float]], step: str, measure: str, first: int) -> Axes:
    axes = canvas(step, measure)
    lines = [
        axes.plot(
            first + np.arange(len(y)), y, "o-" if len(y) < 30 else "-", color=_COLOURS[name], ms=4
        )[0]
        for name, y in errors.items()
    ]
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1, steps=[1, 2, 5, 10]))
    legend(axes, lines, errors)
    return axes


def importance_charts(model: Ensemble, importance: pd.DataFrame) -> list[Chart]:
    wording = {
        "gain": ("by gain", "share of gain", "What the column's splits gained in training."),
        "contribution": (
            "by contribution",
            "mean |SHAP contribution|",
            "How far the column moves a row's score, on average.",
        ),
        "permutation": (
            "by permutation",
            f"rise in {loss_of(model).measure}",
            "How much worse the model does when the column is shuffled.",
        ),
    }
    rest = f" The top {_BARS} of {len(importance):,} columns." if len(importance) > _BARS else ""
    charts = []
    for measure, values in importance.items():
        (title, unit, note), top = wording[measure], values.nlargest(_BARS)
        axes = listing(top.index, unit, max(0.24, 2.3 / max(len(top), 5)))
        axes.barh(range(len(top)), top, 0.65, color=BLUE)
        if measure == "gain":
            axes.xaxis.set_major_formatter(PercentFormatter(1))
        charts.append(chart(f"Importance {title}", axes, note + rest))
    return charts
