"""JavaScript literals."""

import json
import re
from collections.abc import Iterable, Mapping

from chefboost_like.codegen.languages import python
from chefboost_like.table.schema import Label

_SAFE_INTEGER = 2**53


def comment(text: str) -> str:
    """Text that ends no comment, starts no JSDoc tag, and closes no <script> around the file."""
    return python.comment(text).replace("*/", "*\\/").replace("</", "<\\/").replace("@", "\\@")


def literal(value: Label | None) -> str:
    if isinstance(value, str):
        text = json.dumps(value, ensure_ascii=False).replace("</", "<\\/")
        return "".join(c if c.isprintable() else json.dumps(c)[1:-1] for c in text)
    return f"{value}n" if type(value) is int and abs(value) >= _SAFE_INTEGER else json.dumps(value)


def literals(values: Iterable[Label | None]) -> list[str]:
    return [literal(value) for value in values]


def pairs(table: Mapping[str, Label]) -> list[str]:
    return [f"[{literal(key)}, {literal(value)}]" for key, value in table.items()]


def key(name: str) -> str:
    """A name in an object literal. Only in brackets is __proto__ an ordinary key."""
    return name if _is_word(name) else f"[{literal(name)}]"


def member(name: str) -> str:
    return f".{name}" if _is_word(name) else f"[{literal(name)}]"


def _is_word(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name))
