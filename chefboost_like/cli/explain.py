"""`boost explain`."""

from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, check_output, options_of
from chefboost_like.cli.terminal import tell
from chefboost_like.errors import OptionError
from chefboost_like.options import column_names
from chefboost_like.table.options import Format
from chefboost_like.wording import counted


@click.command(short_help="Show what matters to a model, and why a row got its score.")
@click.argument("rules", type=PATH)
@click.argument("data", required=False)
@click.option("--row", type=int, metavar="K", help="Explain one row of DATA. The first is 1.")
@click.option(
    "-o", "--output", type=PATH, help="Write contributions to .csv, .xlsx or .parquet; - prints."
)
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)
@click.option(
    "--top",
    type=click.IntRange(1),
    default=15,
    show_default=True,
    metavar="N",
    help="Show at most this many columns, rules and rows.",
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
    """Show each column's importance and the strongest rules in RULES.

    With DATA, also show why rows got their scores, as exact SHAP contributions per column.
    """
    if data is None and (row is not None or output):
        raise OptionError("--row and --output need a table: boost explain RULES DATA.")
    if keep and not output:
        raise OptionError("--keep copies a column to the output file, so it needs --output.")
    from chefboost_like.cli import explanation
    from chefboost_like.explain.sample import read_sample
    from chefboost_like.trained import load

    model = load(rules)
    if model.edited and not output:
        tell("Gains and row counts are carried over from training, not measured on the edits.")
    if data is None:
        explanation.show_model(model.explainer, None, top)
        return
    if output:
        check_output(output, rules, data)
    table = model.read(data, Format(**format))
    sample = read_sample(table, model.schema, with_target=row is None and not output)
    if row is not None and not 1 <= row <= len(table):
        rows = counted(len(table), "row")
        raise OptionError(f"There is no row {row}: {table.title} has {rows}, and the first is 1.")
    for note in sample.notes:
        tell(note)
    if output:
        kept = {table.find(name): table.column(name) for name in column_names(keep, table.names)}
        explanation.write_rows(model, sample, row, kept, None if output == Path("-") else output)
    elif row is not None:
        explanation.show_row(model, table, sample, row - 1, top)
    else:
        explanation.show_model(model.explainer, sample, top)
        explanation.show_first_rows(model, sample, top)
