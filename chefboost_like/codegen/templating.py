"""The Jinja environment for each language. Templates lay out text and decide nothing."""

from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from types import ModuleType

import jinja2
from jinja2 import Environment, FileSystemBytecodeCache, FileSystemLoader, StrictUndefined
from jinja2.bccache import Bucket

from chefboost_like.codegen.outline import as_time, lookup_lines, remark, short

_PACKAGE = Path(__file__).parent.parent
# A wheel holds the templates inside the package, and a checkout beside it.
_IN_WHEEL = _PACKAGE / "templates"
TEMPLATES = _IN_WHEEL if _IN_WHEEL.is_dir() else _PACKAGE.parent / "templates"
_WIDTH = 94  # of a list's line, which leaves room in 100 columns for an indent and a comma


class _CompiledTemplates(FileSystemBytecodeCache):
    """Saves each process 50 ms. Jinja compiles a template again if its text has changed."""

    def __init__(self, folder: str) -> None:
        pattern = f"jinja-{jinja2.__version__}-{folder}-%s.cache"
        super().__init__(str(Path(__file__).parent / "__pycache__"), pattern)

    def get_cache_key(self, name: str, filename: str | None = None) -> str:
        return name

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(Exception):  # a damaged file is replaced
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError):  # the package may be read-only
            Path(self.directory).mkdir(exist_ok=True)
            super().dump_bytecode(bucket)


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
        bytecode_cache=_CompiledTemplates(folder),
    )


@cache
def environment(language: str) -> Environment:
    jinja = jinja_for(language)
    shared = (short, remark, as_time, lookup_lines, in_lines, listing, plus)
    for function in (*language_module(language).FILTERS, *shared):
        jinja.filters[function.__name__] = function
    return jinja


def plus(number: int) -> str:
    """The code that adds a number to a sum, which for 0 is none."""
    return f" {'-' if number < 0 else '+'} {abs(number)}" if number else ""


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
