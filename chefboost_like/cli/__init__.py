"""The `boost` command. This layer alone prints, and it loads pandas only once there is work."""

import os
import sys
from collections.abc import Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import click

from chefboost_like.cli.explain import explain, report
from chefboost_like.cli.export import export, verify
from chefboost_like.cli.score import evaluate, predict
from chefboost_like.cli.terminal import prepare
from chefboost_like.cli.train import train
from chefboost_like.codegen.languages.python import comment as printable
from chefboost_like.errors import BoostError
from chefboost_like.threads import limit_reading_threads

_INTERRUPTED = 130  # the shell's code for Ctrl-C


class _Boost(click.Group):
    """Trains when the first word is not a command, and reports faults without a traceback."""

    def main(self, args: Sequence[str] | None = None, *more: Any, **settings: Any) -> Any:
        """On Windows click would expand 'data/*.csv' into many arguments. Only ~ is expanded."""
        if args is None and os.name == "nt":
            args = [os.path.expanduser(word) for word in sys.argv[1:]]  # noqa: PTH111
        return super().main(args, *more, **settings)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if args and args[0] not in (*self.commands, "-h", "--help", "--version"):
            near = get_close_matches(args[0], self.commands, n=1, cutoff=0.75)
            if near and args[0].isalpha() and not Path(args[0]).exists():
                ctx.fail(f"{args[0]!r} is neither a file nor a command. Did you mean {near[0]!r}?")
            args = ["train", *args]
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        prepare()
        limit_reading_threads()
        try:
            return super().invoke(ctx)
        except MemoryError:
            raise click.ClickException("There is not enough memory for this table.") from None
        except BrokenPipeError:
            raise  # click ends quietly
        except (BoostError, OSError) as error:
            raise click.ClickException(printable(str(error))) from None
        except KeyboardInterrupt:
            click.echo("\nInterrupted.", err=True)
            sys.exit(_INTERRUPTED)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        self.format_commands(ctx, formatter)
        train.format_options(ctx, formatter)


@click.group(
    cls=_Boost,
    commands=[train, predict, evaluate, explain, report, export, verify],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    options_metavar="",
    subcommand_metavar="DATA [OPTIONS]  |  boost COMMAND ...",
)
@click.version_option(package_name="chefboost_like", prog_name="boost")
def main() -> None:
    """Gradient boosting whose model is plain code.

    `boost golf.csv --epochs 5` trains on a table and writes the model as Python rule files.
    The options below are for training; `boost COMMAND --help` gives each command's own.
    """
