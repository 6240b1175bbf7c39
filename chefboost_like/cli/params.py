"""Command-line options, made from the dataclasses that define them."""

import os
import sys
from collections.abc import Callable
from dataclasses import Field, fields
from pathlib import Path
from typing import Any

import click

from chefboost_like.errors import OptionError
from chefboost_like.options import flag


class _UserPath(click.Path):
    """A path in which ~ is the home folder, even where no shell has expanded it."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return super().convert(os.path.expanduser(value), param, ctx)  # noqa: PTH111


PATH = _UserPath(path_type=Path, readable=False)


def options_of[F: Callable[..., Any]](group: type) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(fields(group)):
            command = _as_click(option)(command)
        return command

    return decorate


def _as_click[F: Callable[..., Any]](option: Field[Any]) -> Callable[[F], F]:
    rule, kind = option.metadata, option.metadata["type"]
    many = kind in (tuple, dict)
    if rule.get("choices"):
        kind = click.Choice(rule["choices"], case_sensitive=False)
    return click.option(
        flag(option.name),
        type=str if many else kind,
        multiple=many,
        default=() if many else option.default,
        show_default=not many and option.default is not None,
        callback=_pairs if kind is dict else None,
        metavar=rule.get("metavar"),
        help=rule["help"],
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


def check_output(output: Path, rules: Path, data: str | None = None) -> None:
    """Refuse to write over what a command reads, however either of them is named."""
    from chefboost_like.rules import manifest
    from chefboost_like.rules.render import PACKAGE_FILES, RULE_NAME
    from chefboost_like.table.read.content import is_same_file
    from chefboost_like.table.read.files import files_of

    if output == Path("-") or not output.is_file():
        return
    for name in files_of(data) if data else ():
        if is_same_file(output, sys.stdin if name == "-" else Path(name)):
            raise OptionError(
                f"{output} is the input, which the output would replace. Name another."
            )
    for file in rules.glob("*"):
        in_model = file.name in (manifest.NAME, *PACKAGE_FILES) or RULE_NAME.fullmatch(file.name)
        if in_model and is_same_file(output, file):
            raise OptionError(f"{output} is part of the model. Name another file for the output.")
