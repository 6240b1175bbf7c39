"""`boost DATA`: train, and write the rule folder."""

import re
from contextlib import closing
from itertools import takewhile
from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, options_of
from chefboost_like.cli.terminal import hush
from chefboost_like.errors import OptionError
from chefboost_like.options import Options
from chefboost_like.table.options import Format
from chefboost_like.threads import limit_reading_threads
lazy from chefboost_like import api
lazy from chefboost_like.cli.progress import ProgressPrinter
lazy from chefboost_like.cli.trace import TracePrinter

_TRACED = re.compile(r"data\d+\.csv")


@click.command(short_help="Train on a table. The word 'train' may be left out.")
@click.argument("data")
@click.option(
    "--out", metavar="FOLDER", help="The rule folder. Default: generated_rules/<file stem>."
)
@options_of(Options)
@click.option("--validation", metavar="FILE", help="Held-out rows that measure the error.")
@click.option("--init", type=PATH, metavar="RULES", help="Add trees to a saved model.")
@click.option(
    "--cluster", metavar="local|ADDRESS", help="Train on Dask workers: new ones, or a scheduler's."
)
@options_of(Format)
@click.option("--trace", is_flag=True, help="Show the working, and save each relabelled table.")
@click.option("--force", is_flag=True, help="Overwrite rule files that were edited.")
@click.option("-q", "--quiet", is_flag=True, help="Print nothing but errors.")
@click.version_option(package_name="chefboost_like", prog_name="boost")
def train(data: str, out: str | None, trace: bool, quiet: bool, **settings: Any) -> None:
    """Train on DATA and write rule files.

    DATA is a CSV, .xlsx or Parquet file, a folder or pattern of them, or - for standard input.
    """
    if trace and settings["cluster"]:
        raise OptionError("--trace needs the whole table here, so it cannot go with --cluster.")
    if quiet:
        hush()
    limit_reading_threads(settings["threads"])
    if out == "":
        raise OptionError("--out is empty. Name a folder, or . for this one.")
    folder = Path(out or Path("generated_rules", _stem(data)))
    for source in filter(None, (data, settings["validation"])):
        _check_outlives(Path(source), folder)
    printer = TracePrinter(quiet) if trace else ProgressPrinter(quiet)
    with closing(printer):
        model = api.train(data, out=folder, callback=printer, **settings)
    printer.conclude(model.ensemble, folder)


def _check_outlives(source: Path, folder: Path) -> None:
    """A table that --trace saved belongs to its model, and would go when that is replaced."""
    is_inside = source.resolve().parent == folder.resolve()
    if _TRACED.fullmatch(source.name) and is_inside and (folder / "model.json").exists():
        raise OptionError(f"{source} may go with the model in {folder}. Use another --out.")


def _stem(data: str) -> str:
    """A pattern is named after its folder."""
    plain = takewhile(lambda part: not re.search(r"[*?]", part), Path(data).parts)
    stem = Path(Path(*plain).absolute().name.removesuffix(".gz")).stem
    return "stdin" if data == "-" else stem.strip(". ") or "table"
