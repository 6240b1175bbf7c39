"""Matplotlib figures as inline SVG, whose text is text."""

import io
import re
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.dates import AutoDateLocator
from matplotlib.figure import Figure
from matplotlib.ticker import AutoLocator, EngFormatter, ScalarFormatter
from rich.cells import cell_len, set_cell_size

from chefboost_like.explain.words import clipped

BLUE = "#2563a8"
ORANGE = "#d9730d"
GREY = "#a3adb8"
COLOURS = (BLUE, ORANGE, "#2b8a6e", "#9b4f96", "#6b5b3e", "#c23b4b", "#35a7c9", "#8f9a1f")
_WIDTH = 4.6  # inches: legible both on a phone and as half of a desktop's row
LINE_HEIGHT = 0.24  # inches for a line of text
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "boost",  # the same page each time
    "text.parse_math": False,  # a level such as "$5 to $9" is no formula
    "font.size": 9.5,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.formatter.limits": (-4, 7),
    "grid.color": "#e9edf1",
    "xtick.major.size": 0,
    "ytick.major.size": 0,
    "legend.frameon": False,
    "date.converter": "concise",
}
_NO_METADATA = dict.fromkeys(("Creator", "Date", "Format", "Type"))


class Chart(NamedTuple):
    title: str
    svg: Markup
    note: str = ""


@contextmanager
def styled() -> Iterator[None]:
    """Our style, whatever the user's own Matplotlib settings are."""
    with matplotlib.style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield  # the browser draws the text, with its own fonts


def new_axes(x: str = "", y: str = "", height: float = 3.0) -> Axes:
    axes = Figure((_WIDTH, height), layout="constrained").add_subplot()
    axes.set(xlabel=label(x, 56), ylabel=label(y, 38))
    return axes


def bar_axes(names: Iterable[object], x: str, line: float = LINE_HEIGHT) -> Axes:
    """Axes with one line per name, from the top down."""
    labels = [label(name) for name in names]
    axes = new_axes(x, height=0.7 + line * max(len(labels), 2))
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(max(len(labels), 1) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return axes


def label(text: object, most: int = 22) -> str:
    shown = clipped(text, 200)
    return shown if cell_len(shown) <= most else set_cell_size(shown, most - 1) + "…"


def legend(axes: Axes, marks: Iterable[Any], names: Iterable[object], title: str = "") -> None:
    """Above the plot, where it hides nothing. The space keeps a name that starts with "_"."""
    labels = [f" {label(name, 24)}" for name in names]
    across = 3 if max(map(cell_len, labels), default=0) <= 15 else 2
    style: dict[str, Any] = {"ncols": across, "handletextpad": 0.2}
    axes.figure.legend(list(marks), labels, title=label(title), loc="outside upper center", **style)


def brief(number: float, _: object = None) -> str:
    """250k for 250,000."""
    if 1e3 <= abs(number) < 1e15:
        return EngFormatter(sep="")(number)
    return f"{number:g}".replace("-", "−")


def _space_ticks(axis: Axis, most: int) -> None:
    """Make the ticks few and short enough not to run together."""
    locator = axis.get_major_locator()
    if type(locator) is AutoLocator:
        locator.set_params(nbins=most, steps=[1, 2, 5, 10])
    elif isinstance(locator, AutoDateLocator):
        locator.minticks = 3
        locator.maxticks = dict.fromkeys(locator.maxticks, most + 1)
    low, high = sorted(axis.get_view_interval())
    is_large = 1e4 <= max(-low, high) < min(100 * (high - low), 1e15)
    if is_large and type(axis.get_major_formatter()) is ScalarFormatter:
        axis.set_major_formatter(brief)


def chart(title: str, axes: Axes, note: str = "") -> Chart:
    _space_ticks(axes.xaxis, 6)
    _space_ticks(axes.yaxis, 8)
    text = io.StringIO()
    assert isinstance(axes.figure, Figure)
    axes.figure.savefig(text, format="svg", metadata=_NO_METADATA)
    svg = text.getvalue()
    # Groups are numbered afresh in each figure, and a page's ids must differ.
    return Chart(title, Markup(re.sub(r'<g id="[^"]*"', "<g", svg[svg.index("<svg") :])), note)
