"""`boost explain` and `boost report`."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click
lazy import numpy as np
lazy import pandas as pd

from chefboost_like.cli.params import PATH, check_output, keep_option, options_of, with_kept
from chefboost_like.cli.terminal import say, show_table, tell
from chefboost_like.errors import OptionError
from chefboost_like.table.options import Format
from chefboost_like.wording import counted, figure
lazy from chefboost_like.arrays import Floats
lazy from chefboost_like.explain.explainer import Explainer, Statement
lazy from chefboost_like.explain.sample import Sample, read_sample, take_rows
lazy from chefboost_like.explain.table_text import how_to_read, shown, what_trees_add
lazy from chefboost_like.explain.words import (
    class_name,
    clipped,
    effect_text,
    factor,
    score_name,
    signed,
    to_scale,
)
lazy from chefboost_like.metrics import loss_of
lazy from chefboost_like.model.ensemble import Ensemble
lazy from chefboost_like.model.links import choose, respond
lazy from chefboost_like.table.table import Table
lazy from chefboost_like.table.write import write_table
lazy from chefboost_like.trained import Model, load

_REASONS = 3  # for each row of a listing: as many as fit on a line
_CELL = 40  # characters of a cell in that listing


@click.command(short_help="Show what matters to a model, and why a row got its score.")
@click.argument("rules", type=PATH)
@click.argument("data", required=False)
@click.option("--row", type=int, metavar="K", help="Explain one row of DATA. The first is 1.")
@click.option(
    "-o", "--output", type=PATH, help="Write contributions to .csv, .xlsx or .parquet; - prints."
)
@keep_option
@click.option(
    "--top",
    type=click.IntRange(1),
    default=15,
    show_default=True,
    metavar="N",
    help="Show at most this many columns, rules, rows, and lines of a table.",
)
@options_of(Format)
def explain(
    rules: Path,
    data: str | None,
    row: int | None,
    output: Path | None,
    keep: tuple[str, ...],
    top: int,
    **format: Any,
) -> None:
    """Show each column's importance, the tables and the strongest rules in RULES.

    With DATA, also show why rows got their scores, as exact SHAP contributions per column.
    """
    if data is None and (row is not None or output):
        raise OptionError("--row and --output need a table: boost explain RULES DATA.")
    if keep and not output:
        raise OptionError("--keep copies a column to the output file, so it needs --output.")
    model = load(rules)
    if model.edited and not output:
        tell("Gains and row counts are carried over from training, not measured on the edits.")
    if data is None:
        _show_model(model.explainer, None, top)
        return
    file = check_output(output, rules, data)
    table = model.read(data, Format(**format))
    sample = read_sample(table, model.schema, with_target=row is None and not output)
    if row is not None and not 1 <= row <= len(table):
        rows = counted(len(table), "row")
        raise OptionError(f"There is no row {row}: {table.title} has {rows}, and the first is 1.")
    for note in sample.notes:
        tell(note)
    if output:
        write_table(_contribution_columns(model, table, sample, row, keep), file)
    elif row is not None:
        _show_row(model, sample, row - 1, top)
    else:
        _show_model(model.explainer, sample, top)
        _show_first_rows(model, sample, top)


@click.command(short_help="Describe a model on one web page that works offline.")
@click.argument("rules", type=PATH)
@click.argument("data", required=False)
@click.option(
    "-o", "--output", type=PATH, default="report.html", show_default=True, help="The page to write."
)
@options_of(Format)
def report(rules: Path, data: str | None, output: Path, **format: Any) -> None:
    """Chart the model in RULES: its error, tables, trees, columns and rules.

    With DATA that includes the target, also chart the fit and the residuals of each epoch.
    """
    file = check_output(output, rules, data)
    model = load(rules)
    table = None if data is None else model.read(data, Format(**format))
    html = model.report(table, file)
    if file:
        say(f"Wrote {file}. Open it in a browser.")
    else:
        click.echo(html.encode(), nl=False)


def _show_model(explainer: Explainer, sample: Sample | None, top: int) -> None:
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
    say()
    if explainer.tables:
        _show_tables(explainer, top)
    say(f"Strongest rules, with their effect on {score_name(explainer.model)}:")
    _show_rules(explainer.model, explainer.strongest(top))
    if explainer.model.history.method == "forest":
        say("  A forest's tree counts only the rows that its sample drew.")


def _show_tables(explainer: Explainer, top: int) -> None:
    model = explainer.model
    say("Tables:")
    for sentence in how_to_read(model, explainer.tables):
        say(f"  {sentence}")
    for table in explainer.tables:
        part = shown(model, table, top)
        say()
        say(f"{part.name} ({part.files}):")
        cells = ([clipped(cell) for cell in line] for line in part.cells)
        show_table(part.head, cells, text_columns=max(len(table.columns), 1))
        if part.on_lines:
            say(f"  {part.on_lines} --top shows more.")
        if part.on_classes:
            say(f"  {part.on_classes}")
    say()
    say(what_trees_add(model))
    say()


def _show_rules(model: Ensemble, rules: Sequence[Statement]) -> None:
    if not rules:
        say("  None: every row gets the same score.")
    for rule in rules:
        whose = "" if rule.label is None else f" for {class_name(rule.label)}"
        trees = f", in {rule.trees:,} trees" if rule.trees > 1 else ""
        effect = effect_text(model, *rule.effects) + whose
        rows = "" if rule.rows is None else f" ({counted(rule.rows, 'row')}{trees})"
        say(f"  If {rule.when}: {effect}{rows}.")
        if rule.slope:
            say(f"    It {rule.slope}.")


def _show_rest(count: int, noun: str, amount: float | None = None) -> None:
    if count > 0:
        together = "" if amount is None else f", adding {signed(amount)}"
        say(f"  ... and {counted(count, f'more {noun}')}{together}. --top shows more.")


def _show_first_rows(model: Model, sample: Sample, top: int) -> None:
    explainer = model.explainer
    rows = min(top, sample.encoded.rows)
    features = take_rows(sample.encoded.features, np.arange(rows))
    values = explainer.contributions(features, rows)
    scores = explainer.additive.scores(features, rows)
    lines = []
    for row in range(rows):
        parts = values[row, _explained(model, scores[:, [row]])]
        reasons = []
        for index in np.argsort(-np.abs(parts), kind="stable")[:_REASONS]:
            if parts[index]:
                cell = clipped(sample.own_cell(model.schema, index, row), _CELL)
                effect = effect_text(model.ensemble, parts[index])
                reasons.append(f"{explainer.names[index]} = {cell} ({effect})")
        lines.append((str(row + 1), _prediction(model, scores[:, [row]]), ", ".join(reasons)))
    say()
    say(f"Main reasons, for {'each row' if rows == sample.encoded.rows else 'the first rows'}:")
    unit = score_name(explainer.model, whose="that class's")
    show_table(("row", "prediction", f"contributions to {unit}"), lines, text_columns=3)
    say()
    say("Add --row K for one row in full, or -o FILE for every row's contributions.")


def _show_row(model: Model, sample: Sample, row: int, top: int) -> None:
    explainer = model.explainer
    features = take_rows(sample.encoded.features, np.array([row]))
    scores = explainer.additive.scores(features, 1)
    output = _explained(model, scores)
    parts = explainer.contributions(features, 1)[0, output]
    order = sorted(explainer.used, key=lambda index: -abs(parts[index]))
    scale = np.abs(parts).max(initial=0) or abs(scores[output, 0])

    def figures(amount: float, sign: str = "") -> list[str]:
        texts = [to_scale(amount, scale, sign)]
        if model.ensemble.link == "exp":
            texts.append(factor(amount) if sign else factor(amount).removeprefix("×"))
        return texts

    lines = [("base", "", *figures(explainer.contributions.base[output]))]
    for index in order[:top]:
        cell = clipped(sample.own_cell(model.schema, index, row))
        lines.append((explainer.names[index], cell, *figures(parts[index], "+")))
    rest = order[top:]
    if rest:
        lines.append((counted(len(rest), "more column"), "", *figures(parts[rest].sum(), "+")))
    say(f"Row {row + 1}: {model.schema.target.name} is predicted as {_prediction(model, scores)}.")
    say()
    factors = ", and the factors that multiply to the prediction"
    unit = score_name(explainer.model, output)
    say(f"Contributions to {unit}{factors if model.ensemble.link == 'exp' else ''}:")
    show_table((), [*lines, ("score", "", *figures(scores[output, 0]))], text_columns=2)
    say()
    say("Rules that fired, whose effects also lead from the base to the score:")
    fired = explainer.fired(features, 0, output)
    _show_rules(explainer.model, fired[:top])
    _show_rest(len(fired) - top, "rule", sum(rule.effect for rule in fired[top:]))


def _explained(model: Model, scores: Floats) -> int:
    """Of one row's scores, the only one or the predicted class's."""
    return int(choose(model.ensemble.link, scores)[0]) if len(scores) > 1 else 0


def _prediction(model: Model, scores: Floats) -> str:
    if not model.labels:
        return figure(model.decide(scores)[0])
    return f"{model.decide(scores)[0]} ({respond(model.ensemble.link, scores).max():.1%})"


def _contribution_columns(
    model: Model, table: Table, sample: Sample, row: int | None, keep: Sequence[str]
) -> dict[str, Any]:
    """The output has a line per row, or per row and class if there are over two."""
    explainer = model.explainer
    outputs = model.ensemble.outputs
    rows = np.arange(sample.encoded.rows) if row is None else np.array([row - 1])
    lines = rows.repeat(outputs)
    features = take_rows(sample.encoded.features, rows)
    values = explainer.contributions(features, len(rows)).reshape(len(lines), -1)
    added: dict[str, Any] = {"row": lines + 1}
    if outputs > 1:
        added["class"] = list(model.labels) * len(rows)
    added["score"] = explainer.additive.scores(features, len(rows)).T.ravel()
    added["base"] = np.tile(explainer.contributions.base, len(rows))
    for index in explainer.used:
        added[f"contribution_{explainer.names[index]}"] = values[:, index]
    columns = with_kept(table, keep, added)
    for name in columns.keys() - added.keys():
        columns[name] = pd.Series(columns[name]).iloc[lines]
    return columns
