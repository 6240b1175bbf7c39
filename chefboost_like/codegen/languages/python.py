"""Python: its literals, and the cell reader that the one-file export carries."""

import re
from collections.abc import Iterable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import normalize
lazy import ast

from chefboost_like.table.schema import Column, Derived, Label
lazy from chefboost_like.codegen.program import Program
lazy from chefboost_like.runtime import cells, features

_NAME_LENGTH = 30


def comment(text: str) -> str:
    """Text on one line, with nothing that an editor would hide or a terminal obey."""
    if text.isprintable():
        return text
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)


def docstring(text: str) -> str:
    return comment(text.replace("\\", "\\\\").replace('"', '\\"'))


def literal(value: Label | None) -> str:
    if not isinstance(value, str):
        return repr(value)
    if '"' not in value and "\\" not in value and value.isprintable():
        return f'"{value}"'  # nearly every level, of which a model can list millions
    if '"' in value:
        return repr(value)  # as `ast.unparse` has it, which `shapley.tests_digest` relies on
    return f'"{docstring(value)}"'


def literals(values: Iterable[Label | None]) -> list[str]:
    return list(map(literal, values))


def cell(feature: Column) -> str:
    """The code for a feature's value in `row`. For a word, it is the test that the word is in."""
    if not isinstance(feature, Derived):
        return _cell(feature.name)
    cells = ", ".join(map(_cell, feature.source_names))
    if feature.formula == "word":
        return f"{literal(feature.word)} in words({cells})"
    if feature.formula in ("words", "days_between"):
        return f"{feature.formula}({cells})"
    return f"{cells}.{feature.formula}"


@lru_cache(maxsize=1024)
def _cell(column: str) -> str:
    return f"row[{literal(column)}]"


def entries(table: Mapping[str, str]) -> list[str]:
    return [f"{literal(key)}: {literal(value)}" for key, value in table.items()]


def with_value(levels: Iterable[str | None], value: float) -> list[str]:
    """The entries of a dict in which some levels share a value."""
    ending = f": {value!r}"
    return [literal(level) + ending for level in levels]


def dict_name(feature: Column) -> str:
    """The name of the dict of a feature's table, such as BY_REGION, BY_WEEKDAY or BY_WORD."""
    if feature.kind == "words":
        return "BY_WORD"
    return lookup_name(feature.formula if isinstance(feature, Derived) else feature.name)


def lookup_name(column: str) -> str:
    """The name of the dict of a category's table, such as BY_REGION."""
    words = re.findall(
        "[A-Z0-9]+", normalize("NFKD", column).encode("ascii", "ignore").decode().upper()
    )
    return "_".join(["BY", *(words or ["LEVEL"])])[:_NAME_LENGTH].rstrip("_")


FILTERS = (comment, docstring, literal, literals, cell, entries, with_value)


def template_values(program: Program) -> dict[str, Any]:
    imported: dict[str, set[str]] = {}  # the names after each "import" or "from x import"
    bodies = []
    for module in (cells, features) if program.features else (cells,):
        text = Path(str(module.__file__)).read_text("utf-8")
        start = 0
        for node in ast.parse(text).body:
            if isinstance(node, ast.Import | ast.ImportFrom):
                head = (
                    f"from {node.module} import" if isinstance(node, ast.ImportFrom) else "import"
                )
                imported.setdefault(head, set()).update(alias.name for alias in node.names)
                start = node.end_lineno or 0
        bodies.append("\n".join(text.split("\n")[start:]).strip())
    imports = [f"import {name}" for name in sorted(imported.pop("import"))]
    imports += [f"{head} {', '.join(sorted(imported[head]))}" for head in sorted(imported)]
    return {
        "imports": "\n".join(imports),
        "reader": "\n\n\n".join(bodies),
        "columns": [column.to_json() for column in program.schema.columns],
    }
