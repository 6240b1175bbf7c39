"""C has no sets and no free choice of names: levels become constants, and sets become bits."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

from chefboost_like.export.options import Target
from chefboost_like.export.program import Input, Program
from chefboost_like.rules.languages.c import field_names, words
from chefboost_like.rules.outline import Test

_WORD = 64
_FIRST_CODE = 2  # after an unseen level and a gap


@dataclass(frozen=True)
class Field:
    name: str
    constants: dict[str | None, str]  # for each level, in the order of their codes
    codes: dict[str | None, int]
    exact: list[tuple[str, str]]  # texts and their constants, in the order of their bytes
    folded: list[tuple[str, str]]

    @property
    def words(self) -> int:
        return max(self.codes.values()) // _WORD + 1

    def bits(self, test: Test) -> list[tuple[int, list[str]]]:
        """The constants that each word of a test's bit set holds."""
        levels = sorted(test.levels, key=self.codes.__getitem__)
        by_word = groupby(levels, lambda level: self.codes[level] // _WORD)
        return [(word, [self.constants[level] for level in some]) for word, some in by_word]


def layout(program: Program, target: Target) -> dict[str, Any]:
    names = field_names([each.name for each in program.inputs])
    fields = {
        each.name: _field(each, name) for each, name in zip(program.inputs, names, strict=True)
    }
    return {"prefix": target.prefix, "fields": fields}


def _field(each: Input, name: str) -> Field:
    constants: dict[str | None, str] = {None: "GAP"}
    constants |= {x: f"{name}__{w}" for x, w in zip(each.levels, words(each.levels), strict=True)}
    codes = {level: code for code, level in enumerate(constants, _FIRST_CODE - 1)}

    def in_order(table: dict[str, str]) -> list[tuple[str, str]]:
        # No C string holds a NUL, so no cell can match such a text.
        return sorted((text, constants[x]) for text, x in table.items() if "\0" not in text)

    exact = {level: level for level in each.levels} | each.spellings
    return Field(name, constants, codes, in_order(exact), in_order(each.folded))
