"""Small pieces of messages."""

import logging
from collections.abc import Iterable, Sequence


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def figure(number: float) -> str:
    """Three decimals at everyday sizes, and four significant digits at others."""
    return f"{number:,.3f}" if 0.1 <= abs(number) < 1e9 or not number else f"{number:.4g}"


def quoted(value: object) -> str:
    """User text for a message: short, with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listed(values: Sequence[object], most: int = 8) -> str:
    shown = ", ".join(map(quoted, values[:most]))
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def log_notes(notes: Iterable[str]) -> None:
    """What reading a table left out or merged, for a Python caller."""
    for note in notes:
        logging.getLogger(__name__).warning("%s", note)
