"""What `boost explain` prints and writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats
from chefboost_like.cli.terminal import figure, say, show_table
from chefboost_like.errors import OptionError
from chefboost_like.explain.explainer import Explainer, Statement
from chefboost_like.explain.importance import loss_of
from chefboost_like.explain.sample import Sample, taken
from chefboost_like.explain.words import NEW_LEVEL, cell_text, score_name, signed, to_scale
from chefboost_like.model.links import choose, respond
from chefboost_like.table.table import Table
from chefboost_like.table.write import write_table
from chefboost_like.trained import Model
from chefboost_like.wording import counted

_REASONS = 3  # for each row of a listing


def show_model(explainer: Explainer, sample: Sample | None, top: int) -> None:
    model = explainer.model
    _show_importance(explainer, sample, top)
    say()
    say(f"Strongest rules, with their effect on {score_name(model)}:")
    _show_rules(explainer.strongest(top))
    if explainer.source.history.method == "forest":
        say("  A forest's tree counts only the rows that its sample drew.")


def _show_importance(explainer: Explainer, sample: Sample | None, top: int) -> None:
    found = explainer.importance(sample)
    heads = {
        "gain": "share of gain",
        "contribution": "mean |contribution|",
        "permutation": f"rise in {loss_of(explainer.model).measure} if shuffled",
    }
    rows = [
        (name, f"{gain:.1%}", *map(figure, others))
        for name, gain, *others in found.head(top).itertuples()
    ]
    say("Importance of each column:")
    show_table(["column", *(heads[name] for name in found)], rows)
    _show_rest(len(found) - top, "column")


def _show_rules(rules: Sequence[Statement]) -> None:
    if not rules:
        say("  None: every row gets the same score.")
    for rule in rules:
        whose = "" if rule.label is None else f" for {rule.label}"
        trees = f", in {rule.trees:,} trees" if rule.trees > 1 else ""
        say(f"  If {rule.when}: {signed(rule.effect)}{whose} ({counted(rule.rows, 'row')}{trees}).")


def _show_rest(count: int, noun: str, amount: float | None = None) -> None:
    if count > 0:
        together = "" if amount is None else f", adding {signed(amount)}"
        say(f"  ... and {counted(count, f'more {noun}')}{together}. --top shows more.")


def show_first_rows(model: Model, sample: Sample, top: int) -> None:
    explainer, rows = model.explainer, min(top, sample.encoded.rows)
    features = taken(sample.encoded.features, np.arange(rows))
    values, scores = explainer.contributions(features, rows), explainer.model.scores(features, rows)
    lines = []
    for row in range(rows):
        parts = values[row, _explained(model, scores[:, [row]])]
        reasons = [
            f"{explainer.names[at]} = {cell_text(explainer.columns[at], features[at][row])} "
            f"({signed(parts[at])})"
            for at in np.argsort(-np.abs(parts), kind="stable")[:_REASONS]
            if parts[at]
        ]
        lines.append((str(row + 1), _prediction(model, scores[:, [row]]), ", ".join(reasons)))
    say()
    say(f"Main reasons, for {'each row' if rows == sample.encoded.rows else 'the first rows'}:")
    unit = score_name(explainer.model, whose="that class's")
    show_table(("row", "prediction", f"contributions to {unit}"), lines, text_columns=3)
    say()
    say("Add --row K for one row in full, or -o FILE for every row's contributions.")


def show_row(model: Model, table: Table, sample: Sample, row: int, top: int) -> None:
    explainer, features = model.explainer, taken(sample.encoded.features, np.array([row]))
    scores = explainer.model.scores(features, 1)
    output = _explained(model, scores)
    parts = explainer.contributions(features, 1)[0, output]
    order = sorted(explainer.used, key=lambda at: -abs(parts[at]))
    scale = np.abs(parts).max(initial=0) or abs(scores[output, 0])
    lines = [("base", "", to_scale(explainer.contributions.base[output], scale))]
    for at in order[:top]:
        name, cell = explainer.names[at], cell_text(explainer.columns[at], features[at][0])
        if cell == NEW_LEVEL and name in table.names:
            cell = f"{pd.Series(table.column(name)).iloc[row]} {cell}"
        lines.append((name, cell, to_scale(parts[at], scale, "+")))
    if rest := order[top:]:
        lines.append(
            (counted(len(rest), "more column"), "", to_scale(parts[rest].sum(), scale, "+"))
        )
    say(f"Row {row + 1}: {model.schema.target.name} is predicted as {_prediction(model, scores)}.")
    say()
    say(f"Contributions to {score_name(explainer.model, output)}:")
    show_table((), [*lines, ("score", "", to_scale(scores[output, 0], scale))], text_columns=2)
    say()
    say("Rules that fired, whose effects also lead from the base to the score:")
    fired = explainer.fired(features, 0, output)
    _show_rules(fired[:top])
    _show_rest(len(fired) - top, "rule", sum(rule.effect for rule in fired[top:]))


def _explained(model: Model, scores: Floats) -> int:
    """Of one row's scores, the only one or the predicted class's."""
    return int(choose(model.ensemble.link, scores)[0]) if len(scores) > 1 else 0


def _prediction(model: Model, scores: Floats) -> str:
    if not model.labels:
        return figure(model.decide(scores)[0])
    return f"{model.decide(scores)[0]} ({respond(model.ensemble.link, scores).max():.1%})"


def write_rows(
    model: Model, sample: Sample, row: int | None, kept: Mapping[str, Any], path: Path | None
) -> None:
    """A line per row, or per row and class if there are over two."""
    explainer, outputs = model.explainer, model.explainer.model.outputs
    rows = np.arange(sample.encoded.rows) if row is None else np.array([row - 1])
    features, lines = taken(sample.encoded.features, rows), rows.repeat(outputs)
    values = explainer.contributions(features, len(rows)).reshape(len(lines), -1)
    added: dict[str, Any] = {"row": lines + 1}
    if outputs > 1:
        added["class"] = list(model.labels) * len(rows)
    added["score"] = explainer.model.scores(features, len(rows)).T.ravel()
    added["base"] = np.tile(explainer.contributions.base, len(rows))
    added |= {f"contribution_{explainer.names[at]}": values[:, at] for at in explainer.used}
    for name in kept.keys() & added.keys():
        raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    copied = {name: pd.Series(cells).iloc[lines] for name, cells in kept.items()}
    write_table(copied | added, path)
