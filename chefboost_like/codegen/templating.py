"""The Jinja environment for each language. Templates lay out text and decide nothing."""

from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chefboost_like.codegen.outline import lookup_lines, short

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the templates inside the package, and a checkout beside it.
_IN_WHEEL = _PACKAGE / "templates"
TEMPLATES = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent / "templates"
_WIDTH = 94  # of a list's line, which leaves room in 100 columns for an indent and a comma


def language_module(language: str) -> ModuleType:
    return import_module(f"chefboost_like.codegen.languages.{language}")


def jinja_for(folder: str) -> Environment:
    return Environment(
        loader=FileSystemLoader([TEMPLATES / folder, TEMPLATES]),
        extensions=["jinja2.ext.do"],
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


@cache
def environment(language: str) -> Environment:
    jinja = jinja_for(language)
    for function in (*language_module(language).FILTERS, short, lookup_lines, in_lines, listing):
        jinja.filters[function.__name__] = function
    return jinja


def in_lines(items: Iterable[str], separator: str = ", ") -> list[str]:
    """Items joined into lines of a readable width. No item is broken."""
    lines: list[list[str]] = []
    room = 0
    for item in items:
        if len(item) > room:
            lines.append([])
            room = _WIDTH
        lines[-1].append(item)
        room -= len(item) + len(separator)
    return [separator.join(line) for line in lines]


def listing(items: Iterable[str], indent: int) -> str:
    """The lines of a list that is not empty, each ending in a comma. The first has no indent."""
    return f"\n{' ' * indent}".join(f"{line}," for line in in_lines(items))
