"""C has no sets and no free choice of names: levels become constants, and sets become bits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import groupby
from typing import Any, NamedTuple

from chefboost_like.codegen.languages import c
from chefboost_like.codegen.options import Target
from chefboost_like.codegen.outline import Step, Test
from chefboost_like.codegen.program import Input, Program, Rules

_WORD = 64
_FIRST_CODE = 2  # after an unseen level and a gap
# Wrong guesses at branches take most of a row's time. Up to this many leaves, it is quicker to make
# every test and pick the value without a branch.
_PICKED_LEAVES = 6
_SPARE_KEY_BYTES = 400  # for the zeros that a number loses only once all of it is read


class Spellings(NamedTuple):
    """A hash table from texts to constants, as the template's `find` searches it."""

    size: int
    entries: list[tuple[int, str, str]]  # slot, text and constant


@dataclass(frozen=True)
class Field:
    name: str
    constants: dict[str | None, str]  # for each level, in the order of their codes
    codes: dict[str | None, int]
    exact: Spellings
    folded: Spellings

    @cached_property
    def words(self) -> int:
        return max(self.codes.values()) // _WORD + 1

    def lists_apart(self, step: Step, tree: Rules) -> bool:
        """Whether a step has a set that is too long, or of too many words, to stand in its test."""
        several = step.test is not None and len(step.test.levels) > 1
        return several and (self.words > 1 or step.node in tree.set_names)

    def bits(self, test: Test) -> list[tuple[int, list[str]]]:
        """The constants that each word of a test's bit set holds."""
        levels = sorted(test.levels, key=self.codes.__getitem__)
        by_word = groupby(levels, lambda level: self.codes[level] // _WORD)
        return [(word, [self.constants[level] for level in some]) for word, some in by_word]


class Argument(NamedTuple):
    """A line of nested IF_ELSEs: a test that opens one, or a value."""

    depth: int
    step: Step
    ending: str  # of a value: the brackets that it closes, and a comma or semicolon


class Body(NamedTuple):
    """A tree's steps, with each small subtree as one "return" of an expression."""

    steps: list[Step]
    expressions: dict[int, list[Argument]]  # by the node that returns it


def layout(program: Program, target: Target) -> dict[str, Any]:
    names = c.field_names([each.name for each in program.inputs])
    fields = {
        each.name: _field(each, name) for each, name in zip(program.inputs, names, strict=True)
    }
    foldings = program.foldings
    sizes = [len(key.encode()) for folding in foldings.values() for key in folding.keys]
    return {
        "prefix": target.prefix,
        "fields": fields,
        "body_of": body_of,
        "foldings": foldings,
        "key_size": max(sizes, default=0) + _SPARE_KEY_BYTES,
    }


def body_of(steps: Sequence[Step]) -> Body:
    body, at = Body([], {}), 0
    while at < len(steps):
        step, subtree = steps[at], _small_subtree(steps, at)
        if len(subtree) > 1:
            body.expressions[step.node] = _arguments(subtree)
            step = step._replace(kind="return", test=None)
        body.steps.append(step)
        at += len(subtree) or 1
    return body


def _small_subtree(steps: Sequence[Step], start: int) -> Sequence[Step]:
    """The steps of the subtree at `start`, or none if it has too many leaves."""
    ahead = steps[start : start + 2 * _PICKED_LEAVES - 1]
    for size, step in enumerate(ahead, 1):
        if not step.test and step.nesting == ahead[0].nesting:
            return ahead[:size]
    return ()


def _arguments(subtree: Sequence[Step]) -> list[Argument]:
    lines: list[Argument] = []
    calls: list[int] = []  # the nesting of each test whose IF_ELSE is open
    for step in subtree:
        depth = len(calls)
        if step.test:
            calls.append(step.nesting)
        else:
            calls = [nesting for nesting in calls if nesting < step.nesting]
        lines.append(Argument(depth, step, ")" * (depth - len(calls)) + ("," if calls else ";")))
    return lines


def _field(each: Input, name: str) -> Field:
    constants: dict[str | None, str] = {None: "GAP"}
    constants |= zip(each.levels, c.constants(name, each.levels), strict=True)
    codes = {level: code for code, level in enumerate(constants, _FIRST_CODE - 1)}
    exact: dict[str, str | None] = {"": None}
    exact |= {level: level for level in each.levels} | each.spellings
    folded = {text: level for level, texts in each.folded.items() for text in texts}
    return Field(name, constants, codes, _hashed(exact, constants), _hashed(folded, constants))


def _hashed(levels: Mapping[str, str | None], constants: dict[str | None, str]) -> Spellings:
    # No C string holds a NUL, so no cell can match such a text.
    table = {text: constants[x] for text, x in levels.items() if "\0" not in text}
    size = 1 << (2 * len(table) - 1).bit_length()  # at most half full
    slots: dict[int, str] = {}
    for text in table:
        slot = reduce(lambda h, byte: (h ^ byte) * 16777619 % 2**32, text.encode(), 2166136261)
        while slot % size in slots:
            slot += 1
        slots[slot % size] = text
    return Spellings(size, [(slot, text, table[text]) for slot, text in slots.items()])
