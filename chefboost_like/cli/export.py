"""`boost export` and `boost verify`."""

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.params import PATH, check_output, options_of
from chefboost_like.cli.terminal import say, tell
from chefboost_like.codegen.export import DIALECTS, LANGUAGES, ExportOptions
from chefboost_like.table.options import Format
lazy from chefboost_like.codegen.verify.verifier import Verifier
lazy from chefboost_like.trained import load

_ENGINES = [engine for name in LANGUAGES for engine in (DIALECTS if name == "sql" else [name])]


def _choice(*values: str) -> click.Choice[str]:
    return click.Choice(values, case_sensitive=False)


def _option[F: Callable[..., Any]](name: str, **settings: Any) -> Callable[[F], F]:
    default = getattr(ExportOptions, name)
    return click.option(f"--{name}", default=default, show_default=True, **settings)


@click.command(short_help="Write a model as one file of Python, SQL, JavaScript or C.")
@click.argument("rules", type=PATH)
@click.option("--to", type=_choice(*LANGUAGES), required=True, help="The language.")
@click.option("-o", "--output", type=PATH, help="The file to write. Default: print.")
@_option("dialect", type=_choice(*DIALECTS), help="Of SQL.")
@_option("table", metavar="NAME", help="What SQL reads.")
@click.option("--keep", multiple=True, metavar="COL", help="A column for SQL to copy. Repeatable.")
@_option("prefix", metavar="NAME", help="Of C's names.")
def export(rules: Path, to: str, output: Path | None, **options: Any) -> None:
    """Write the model in RULES as one readable file that needs no library."""
    output = check_output(output, rules)
    code = load(rules).export(to, output, **options)
    if not output:
        click.echo(code.encode(), nl=False)  # UTF-8, whatever the terminal's encoding


@click.command(short_help="Check that the exports give the model's answers on a table.")
@click.argument("rules", type=PATH)
@click.argument("data")
@click.option(
    "--to",
    type=_choice(*dict.fromkeys((*LANGUAGES, *DIALECTS))),
    multiple=True,
    help="What to run. Repeatable. Default: all that can run here.",
)
@click.option("--postgres", metavar="URL", help="A PostgreSQL server to run the SQL on.")
@options_of(Format)
def verify(
    rules: Path, data: str, to: tuple[str, ...], postgres: str | None, **format: Any
) -> None:
    """Run each export on the rows of DATA, and name the first row that differs from the model."""
    model = load(rules)
    verifier = Verifier(model.ensemble, model.read(data, Format(**format)), postgres)
    required = {*to, *(["postgres"] if postgres else [])}
    chosen = {*required, *(DIALECTS if "sql" in to else ())} if to else set(_ENGINES)
    outcomes = set()
    for engine in filter(chosen.__contains__, _ENGINES):
        verdict = verifier.check(engine)
        colon = ":" if verdict.outcome in ("skipped", "failed") else ""
        say(f"{engine:<11}{verdict.outcome}{colon} {verdict.detail}")
        if verdict.outcome != "skipped" or engine in required:
            outcomes.add(verdict.outcome)
    for note in verifier.notes:
        tell(note)
    if outcomes != {"agrees"}:
        sys.exit(1)
