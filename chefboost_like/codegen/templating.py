"""The Jinja environment for each language. Templates lay out text and decide nothing."""

import inspect
from collections.abc import Iterable
from functools import cache
from importlib import import_module
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from chefboost_like.codegen.outline import short

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the templates inside the package, and a checkout beside it.
TEMPLATES = (
    _PACKAGE / "templates" if (_PACKAGE / "templates").is_dir() else _PACKAGE.parent / "templates"
)
_WIDTH = 94


def jinja_for(folder: str) -> Environment:
    return Environment(
        loader=FileSystemLoader([TEMPLATES / folder, TEMPLATES]),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )


@cache
def environment(language: str) -> Environment:
    """The language's templates, with the public functions of its literal module as filters."""
    jinja = jinja_for(language)
    literals = import_module(f"chefboost_like.codegen.languages.{language}")
    functions = inspect.getmembers(literals, inspect.isfunction)
    jinja.filters.update({name: f for name, f in functions if not name.startswith("_")})
    jinja.filters.update(short=short, in_lines=in_lines)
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
