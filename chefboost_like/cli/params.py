"""The arguments and options that several commands share."""

import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from chefboost_like.errors import OptionError
from chefboost_like.options import column_names, flag
lazy from chefboost_like.rules import format_1, manifest
lazy from chefboost_like.rules.render import FEATURES_FILE, PACKAGE_FILES, RULE_NAME
lazy from chefboost_like.table.read.content import is_same_file
lazy from chefboost_like.table.read.files import files_of
lazy from chefboost_like.table.table import Table


class _UserPath(click.Path):
    """A path in which ~ is the home folder, even where no shell has expanded it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


PATH = _UserPath(path_type=Path, readable=False)
keep_option = click.option(
    "--keep", multiple=True, metavar="COL", help="Copy a column to the output. Repeatable."
)


def options_of[F: Callable[..., Any]](group: type) -> Callable[[F], F]:
    """An option for each field of a dataclass."""

    def decorate(command: F) -> F:
        for option in reversed(fields(group)):
            command = _as_click(option)(command)
        return command

    return decorate


def _as_click[F: Callable[..., Any]](option: Field[Any]) -> Callable[[F], F]:
    kind = option.metadata["type"]
    many = kind in (tuple, dict)
    if option.metadata.get("choices"):
        kind = click.Choice(option.metadata["choices"], case_sensitive=False)
    return click.option(
        flag(option.name),
        type=str if many else kind,
        multiple=many,
        default=() if many else option.default,
        show_default=not many and option.default is not None,
        callback=_pairs if kind is dict else None,
        metavar=option.metadata.get("metavar"),
        help=option.metadata["help"],
    )


def _pairs(ctx: click.Context, param: click.Parameter, given: tuple[str, ...]) -> dict[str, str]:
    pairs = [text.rpartition(":") for text in given]
    for name, _, value in pairs:
        if not name:
            raise click.BadParameter(f"{value!r} is not of the form {param.metavar}.")
    found = {name: value.lower() for name, _, value in pairs}
    for name, _, value in pairs:
        if found[name] != value.lower():
            raise click.BadParameter(f"{name!r} is given as both {value} and {found[name]}.")
    return found


def with_kept(table: Table, keep: Sequence[str], added: dict[str, Any]) -> dict[str, Any]:
    """The table's columns that --keep names, followed by the output's own."""
    kept = {table.find(name): table.column(name) for name in column_names(keep, table.names)}
    for name in kept.keys() & added.keys():
        raise OptionError(f"--keep {name} clashes with the output's own column of that name.")
    return kept | added


def check_output(output: Path | None, rules: Path, data: str | None = None) -> Path | None:
    """The file to write, or None to print. It may be nothing that the command reads."""
    if output is None or output == Path("-"):
        return None
    if not output.is_file():
        return output
    for name in files_of(data) if data else ():
        if is_same_file(output, sys.stdin if name == "-" else Path(name)):
            raise OptionError(
                f"{output} is the input, which the output would replace. Name another."
            )
    fixed_files = (manifest.NAME, *PACKAGE_FILES, FEATURES_FILE, *format_1.COPIED_FILES)
    for file in rules.glob("*"):
        in_model = file.name in fixed_files or RULE_NAME.fullmatch(file.name)
        if in_model and is_same_file(output, file):
            raise OptionError(f"{output} is part of the model. Name another file for the output.")
    return output
