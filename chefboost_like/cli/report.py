"""`boost report`."""

from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, check_output, options_of
from chefboost_like.cli.terminal import say
from chefboost_like.table.options import Format


@click.command(short_help="Describe a model on one web page that works offline.")
@click.argument("rules", type=PATH)
@click.argument("data", required=False)
@click.option(
    "-o", "--output", type=PATH, default="report.html", show_default=True, help="The page to write."
)
@options_of(Format)
def report(rules: Path, data: str | None, output: Path, **format: Any) -> None:
    """Chart the model in RULES: its error, columns, rules and trees.

    With DATA that includes the target, also chart the fit and the residuals of each epoch.
    """
    from chefboost_like.trained import load

    check_output(output, rules, data)
    model = load(rules)
    table = None if data is None else model.read(data, Format(**format))
    if output == Path("-"):
        click.echo(model.report(table).encode(), nl=False)
    else:
        model.report(table, output)
        say(f"Wrote {output}. Open it in a browser.")
