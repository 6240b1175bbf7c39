"""Charts of the error per epoch and of importance."""

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator, PercentFormatter

from chefboost_like.explain.importance import loss_of
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.report.canvas import BLUE, ORANGE, Chart, canvas, chart, legend, listing

_BARS = 20


def error_charts(model: Ensemble) -> list[Chart]:
    past = model.history
    if not past.training or model.is_one_tree:
        return []
    step = "tree" if model.weights else "epoch"
    axes, earlier = canvas(step, past.measure), max(0, model.epochs - len(past.training))
    curves = {"training": past.training} | ({"held-out": past.held_out} if past.held_out else {})
    lines = [
        axes.plot(earlier + 1 + np.arange(len(y)), y, "o-" if len(y) < 30 else "-", color=colour)[0]
        for y, colour in zip(curves.values(), (BLUE, ORANGE), strict=False)
    ]
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    legend(axes, lines, curves)
    note = (
        f"The held-out error was measured on {past.held_out_on}, in a trial run before the final "
        "one. The trial's length and learning rate may differ, so its epochs need not match."
        if past.held_out
        else "No rows were held out, so this says nothing about new rows. Train with --cv 5 to see."
    )
    if model.weights and past.held_out:
        note = f"The held-out error was measured on {past.held_out_on}."
    return [chart(f"Error per {step}", axes, note)]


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
