"""`boost predict` and `boost evaluate`."""

import json
from collections import Counter
from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, check_output, keep_option, options_of, with_kept
from chefboost_like.cli.terminal import say, show_table, tell
from chefboost_like.errors import OptionError
from chefboost_like.table.options import Format
from chefboost_like.wording import counted, figure
lazy from chefboost_like.model.links import respond
lazy from chefboost_like.table.read.source import Table, stream_tables
lazy from chefboost_like.table.write import write_batches
lazy from chefboost_like.trained import load

_MEASURE_NAMES = frozendict(mae="MAE", rmse="RMSE", mse="MSE", r2="R2", auc="AUC")


@click.command(short_help="Score a table with a rule folder.")
@click.argument("rules", type=PATH)
@click.argument("data")
@click.option("-o", "--output", type=PATH, help="A .csv, .xlsx or .parquet file. Default: print.")
@keep_option
@click.option("--strict", is_flag=True, help="Stop at a level that training never saw.")
@options_of(Format)
def predict(
    rules: Path, data: str, output: Path | None, keep: tuple[str, ...], strict: bool, **format: Any
) -> None:
    """Write a prediction for each row of DATA, matching columns by name.

    DATA is a file of any size, a folder, a pattern such as 'data/*.csv', or - for standard input.
    """
    model = load(rules)
    output = check_output(output, rules, data)
    tally = Counter[str]()

    def predicted(batch: Table) -> dict[str, Any]:
        scores = model.scores(batch, strict=strict, tally=tally).T
        added = {"prediction": model.decide(scores)}
        if model.labels:
            pairs = zip(model.labels, respond(model.ensemble.link, scores), strict=True)
            added |= {f"probability_{label}": probability for label, probability in pairs}
        return with_kept(batch, keep, added)

    write_batches(map(predicted, stream_tables(data, Format(**format), model.schema)), output)
    for note in model.notes(tally):
        tell(note)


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
    if weight and unweighted:
        raise OptionError("--weight and --unweighted contradict each other. Give one.")
    model = load(rules)
    table = model.read(data, Format(**format))
    found = model.evaluate(table, weight=False if unweighted else weight)
    if as_json:
        print(json.dumps(found))
    else:
        _show_measures(found)


def _show_measures(found: dict[str, Any]) -> None:
    labels = found.pop("labels", None)
    confusion = found.pop("confusion", None)
    say(f"On {counted(found.pop('rows'), 'row')}:")
    names = [_MEASURE_NAMES.get(key, key.replace("_", " ")) for key in found]
    values = ["undefined" if value is None else figure(value) for value in found.values()]
    show_table((), list(zip(names, values, strict=True)))
    if labels:
        say()
        say("Confusion table:")
        rows = [[str(x), *map(str, counts)] for x, counts in zip(labels, confusion, strict=True)]
        show_table(["actual \\ predicted", *map(str, labels)], rows)
