"""`boost predict` and `boost evaluate`."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from chefboost_like.cli.params import PATH, check_output, options_of
from chefboost_like.cli.terminal import figure, say, show_table, tell
from chefboost_like.errors import OptionError
from chefboost_like.options import column_names
from chefboost_like.table.options import Format
from chefboost_like.wording import counted

if TYPE_CHECKING:
    from chefboost_like.table.read.source import Table
    from chefboost_like.trained import Model

_MEASURE_NAMES = {"mae": "MAE", "rmse": "RMSE", "mse": "MSE", "r2": "R2", "auc": "AUC"}


@click.command(short_help="Score a table with a rule folder.")
@click.argument("rules", type=PATH)
@click.argument("data")
@click.option("-o", "--output", type=PATH, help="A .csv, .xlsx or .parquet file. Default: print.")
@click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)
@click.option("--strict", is_flag=True, help="Stop at a level that training never saw.")
@options_of(Format)
def predict(
    rules: Path, data: str, output: Path | None, keep: tuple[str, ...], strict: bool, **format: Any
) -> None:
    """Write a prediction for each row of DATA, matching columns by name.

    DATA is a file of any size, a folder, a pattern such as 'data/*.csv', or - for standard input.
    """
    from chefboost_like.table.infer.encode import unseen_notes
    from chefboost_like.table.read.files import files_of
    from chefboost_like.table.read.source import stream_tables
    from chefboost_like.table.write import write_batches
    from chefboost_like.trained import load

    model, unseen = load(rules), Counter[str]()
    output = None if output == Path("-") else output
    if output:
        for file in files_of(data):
            check_output(output, rules, file)
    tables = stream_tables(data, Format(**format), model.schema)
    write_batches((_predicted(model, table, keep, strict, unseen) for table in tables), output)
    for note in unseen_notes(unseen):
        tell(note)


def _predicted(
    model: Model, table: Table, keep: tuple[str, ...], strict: bool, unseen: Counter[str]
) -> dict[str, Any]:
    """The output's columns for one batch of rows."""
    from chefboost_like.table.infer.encode import encode

    kept = {table.find(name): table.column(name) for name in column_names(keep, table.names)}
    rows = encode(table, model.schema, strict=strict)
    unseen.update(rows.unseen)
    scores = model.ensemble.scores(rows.features, rows.rows)
    added = {"prediction": model.decide(scores)}
    if model.labels:
        from chefboost_like.model.links import respond

        chances = zip(model.labels, respond(model.ensemble.link, scores), strict=True)
        added |= {f"probability_{label}": chance for label, chance in chances}
    for name in kept.keys() & added.keys():
        raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    for note in table.notes:
        tell(note)
    return kept | added


@click.command(short_help="Measure a rule folder's error on a table.")
@click.argument("rules", type=PATH)
@click.argument("data")
@click.option("--weight", metavar="COL", help="A column of row weights. Default: that of training.")
@click.option("--unweighted", is_flag=True, help="Weigh all rows alike.")
@click.option("--json", "as_json", is_flag=True, help="Print the measures as JSON.")
@options_of(Format)
def evaluate(
    rules: Path, data: str, weight: str | None, unweighted: bool, as_json: bool, **format: Any
) -> None:
    """Print the error measures on DATA, which must include the target."""
    from chefboost_like.metrics import measure
    from chefboost_like.table.infer.encode import encode_labelled
    from chefboost_like.trained import load

    if weight and unweighted:
        raise OptionError("--weight and --unweighted contradict each other. Give one.")
    model = load(rules)
    table = model.read(data, Format(**format))
    rows = encode_labelled(table, model.schema, weight=False if unweighted else weight)
    found = measure(model.ensemble, rows, model.ensemble.scores(rows.features, len(rows)))
    for note in rows.notes:
        tell(note)
    if as_json:
        print(json.dumps(found))
    else:
        _show_measures(found)


def _show_measures(found: dict[str, Any]) -> None:
    labels, confusion = found.pop("labels", None), found.pop("confusion", None)
    say(f"On {counted(found.pop('rows'), 'row')}:")
    names = [_MEASURE_NAMES.get(key, key.replace("_", " ")) for key in found]
    values = ["undefined" if value is None else figure(value) for value in found.values()]
    show_table((), list(zip(names, values, strict=True)))
    if labels:
        say()
        say("Confusion table:")
        rows = [[str(x), *map(str, counts)] for x, counts in zip(labels, confusion, strict=True)]
        show_table(["actual \\ predicted", *map(str, labels)], rows)
