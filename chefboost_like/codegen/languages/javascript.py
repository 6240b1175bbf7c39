"""JavaScript: its literals, and what its cell reader needs."""

import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

from chefboost_like.codegen.folding import Ranges
from chefboost_like.codegen.languages import python
from chefboost_like.codegen.outline import Step, short
from chefboost_like.codegen.program import Program
from chefboost_like.codegen.slopes import sloped_value
from chefboost_like.runtime.cells import PLAIN_SIGNS, fewest_cells
from chefboost_like.table.schema import Label

_SAFE_INTEGER = 2**53  # from here on, only a BigInt holds every whole number
_FULL_WIDTH = range(0xFF01, 0xFF5F)  # the template reads these signs by their range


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


def returned(step: Step) -> str:
    if not step.slope:
        return literal(step.value)
    cell = f"row{member(step.slope.column.name)}"
    return sloped_value(step, cell, literal, lambda knot: literal(short(knot)))


def _is_word(name: str) -> bool:
    return bool(re.fullmatch("[A-Za-z][A-Za-z0-9_]*", name))


def character_class(ranges: Ranges) -> str:
    return "".join(rf"\u{{{first:x}}}-\u{{{last:x}}}" for first, last in ranges)


FILTERS = (comment, literal, literals, pairs, key, member, character_class)


def template_values(program: Program) -> dict[str, Any]:
    kinds = [column.kind for column in program.schema.columns]
    signs = [chr(code) for code in PLAIN_SIGNS if code not in _FULL_WIDTH]
    return {
        "fewest_cells": fewest_cells(kinds),
        "returned": returned,
        "word_folding": program.word_folding,
        "width": len(kinds),
        "signs": {sign: sign.translate(PLAIN_SIGNS) for sign in signs},
    }
