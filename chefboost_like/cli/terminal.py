"""Printing. Users' text is never markup, and never an escape code."""

import atexit
import gc
import io
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

lazy from rich.cells import cell_len

from chefboost_like.codegen.languages.python import comment as printable

_log = logging.getLogger("chefboost_like")
# Looking for cycles among all that the libraries load would take a tenth of a short run.
_OBJECTS_PER_COLLECTION = 200_000


def say(text: str = "") -> None:
    _print(printable(text))


def _print(line: str) -> None:
    """A reader that stops reading, as `head` does, must not stop the work."""
    try:
        print(line, flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def tell(text: str) -> None:
    """Print beside the output, so that it stays clean in a pipe."""
    print(printable(text), file=sys.stderr)


def show_table(
    head: Sequence[str], rows: Iterable[Sequence[str]], *, text_columns: int = 1
) -> None:
    """Aligned columns, with no cell cut or wrapped. Those after `text_columns` align right."""
    lines = [[printable(cell) for cell in row] for row in ([head, *rows] if head else rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = []
        for index, cell in enumerate(line):
            padding = " " * (widths[index] - cell_len(cell))
            cells.append(cell + padding if index < text_columns else padding + cell)
        _print(f"  {'  '.join(cells)}".rstrip())


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(record.getMessage())


def prepare() -> None:
    """Show the library's notices, and survive a terminal that lacks some characters."""
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    atexit.register(gc.freeze)
    _log.handlers = [_Notices()]
    _log.setLevel(logging.WARNING)
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")


def hush() -> None:
    _log.setLevel(logging.ERROR)
