"""`boost DATA`: train, and write the rule folder."""

from contextlib import closing
from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, options_of
from chefboost_like.cli.terminal import hush
from chefboost_like.options import Options
from chefboost_like.table.options import Format


@click.command(short_help="Train on a table. The word 'train' may be left out.")
@click.argument("data")
@click.option("--out", type=PATH, help="The rule folder. Default: generated_rules/<file stem>.")
@options_of(Options)
@click.option("--validation", metavar="FILE", help="Held-out rows that measure the error.")
@click.option("--init", type=PATH, metavar="RULES", help="Add trees to a saved model.")
@options_of(Format)
@click.option("--trace", is_flag=True, help="Show the working, and save each relabelled table.")
@click.option("--force", is_flag=True, help="Overwrite rule files that were edited.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
@click.version_option(package_name="chefboost_like", prog_name="boost")
def train(data: str, out: Path | None, trace: bool, quiet: bool, **settings: Any) -> None:
    """Train on DATA (CSV, .xlsx, Parquet, or - for standard input) and write rule files."""
    from chefboost_like.cli.narrator import Narrator
    from chefboost_like.cli.trace import Tracer
    from chefboost_like.run import train as run

    if quiet:
        hush()
    out = out or Path("generated_rules", _stem(data))
    with closing((Tracer if trace else Narrator)(quiet)) as narrator:
        model = run(data, out=out, watcher=narrator, **settings)
    narrator.conclude(model.ensemble, out)


def _stem(data: str) -> str:
    stem = Path(Path(data).name.removesuffix(".gz")).stem
    return "stdin" if data == "-" else stem.strip(". ") or "table"
