"""C has no sets and no free choice of names: levels become constants, and sets become bits."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from chefboost_like.codegen.languages import python
from chefboost_like.codegen.outline import Predicate, Step
from chefboost_like.codegen.program import Program, TreeCode
from chefboost_like.codegen.slopes import sloped_value
from chefboost_like.table.schema import Label

_WORD_BITS = 64
_NAME_LETTERS = 40  # of a user's text in a C name: enough to recognise it
_FNV_BASIS = 2166136261  # of the 32-bit FNV-1a hash, which the template's `find` uses too
_FNV_PRIME = 16777619
# Wrong guesses at branches take most of a row's time. Up to this many leaves, it is quicker to make
# every test and pick the value without a branch.
_PICKED_LEAVES = 6
_SPARE_KEY_BYTES = 400  # for the zeros that a number loses only once all of it is read
# Keywords of C and C++, and the lower-case macros of compilers and standard headers.
_RESERVED = """
    alignas alignof and and_eq asm assert auto bitand bitor bool break case catch char class compl
    complex const constexpr continue default delete do double else enum errno explicit export extern
    false far float for friend goto i386 if imaginary inline int linux long math_errhandling mutable
    namespace near new noreturn not not_eq nullptr operator or or_eq private protected public
    register restrict return short signed sizeof static static_assert stderr stdin stdout struct sun
    switch template this thread_local throw true try typedef typeid typename typeof typeof_unqual
    union unix unsigned using virtual void volatile while xor xor_eq
"""


def comment(text: str) -> str:
    """Text that opens no comment, ends none, and holds no trigraph."""
    return re.sub(r"(?<=\*)(?=/)|(?<=/)(?=\*)|(?<=\?)(?=\?)", " ", python.comment(text))


def literal(value: Label) -> str:
    if not isinstance(value, str):
        return repr(float(value)).replace("inf", "INFINITY")
    text = value.replace("\\", "\\\\").replace('"', '\\"').replace("??", "\\?\\?")
    return f'"{"".join(c if c.isprintable() else _octal(c) for c in text)}"'


def replacement(pair: tuple[str, str]) -> str:
    """The old text goes by its codes if an editor might recode it."""
    old, new = pair
    if unicodedata.is_normalized("NFC", old):
        return f"{{{literal(old)}, {literal(new)}}}"
    return f'{{"{_octal(old)}", {literal(new)}}}'


def strings(values: Iterable[Label]) -> list[str]:
    return [literal(str(value)) for value in values]


def code_range(bounds: tuple[int, int]) -> str:
    return "{{0x{:X}, 0x{:X}}}".format(*bounds)


def bit(constant: str) -> str:
    return f"BIT({constant})"


def _octal(text: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in text.encode())


FILTERS = (comment, literal, replacement, strings, code_range, bit)


def template_values(program: Program, prefix: str) -> dict[str, Any]:
    # The row's own fields are named first, so that no feature changes their names.
    inputs = [each.name for each in program.inputs]
    features = [feature.name for feature in program.features]
    own_names = field_names(inputs)
    names = own_names + field_names(own_names + features)[len(inputs) :]
    name_of = dict(zip(inputs + features, names, strict=True))
    fields = {x.name: Field(name_of[x.name], x.levels, x.spellings) for x in program.inputs}
    fields |= {x.name: Field(name_of[x.name], x.levels, {}) for x in program.features}
    words = program.word_folding
    if words:
        words.require_few_accents("C")
    keys = [key for folding in program.foldings.values() for key in folding.keys]
    return {
        "prefix": prefix,
        "fields": fields,
        "returned": partial(returned, fields),
        "with_expressions": with_expressions,
        "foldings": program.foldings,
        "word_folding": words,
        "word_size": words and _longest(words.keys),
        "longest_coding": words and _longest(words.replacements),
        "key_size": _longest(keys) + _SPARE_KEY_BYTES,
    }


def _longest(texts: Iterable[str]) -> int:
    """In bytes."""
    return max((len(text.encode()) for text in texts), default=0)


def returned(fields: Mapping[str, Field], step: Step) -> str:
    if not step.slope:
        return literal(step.value)
    cell = f"row->{fields[step.slope.column.name].name}"
    return sloped_value(step, cell, literal, literal, "unfused({})")


def constants(field: str, levels: Sequence[str]) -> list[str]:
    """A name for each level, followed by its text if the name does not show all of it."""
    words = _distinct(levels, [_word(x) or f"level{n}" for n, x in enumerate(levels, 1)])
    return [
        f"{field}__{word}" + ("" if word == level.replace(" ", "_") else f" /* {comment(level)} */")
        for level, word in zip(levels, words, strict=True)
    ]


def field_names(names: Sequence[str]) -> list[str]:
    reserved = set(_RESERVED.split())
    words = [
        word if word[:1].isalpha() and word not in reserved else f"column_{word or number}"
        for number, word in enumerate((_word(name).lower() for name in names), 1)
    ]
    return _distinct(names, words)


def _word(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[A-Za-z0-9]+", letters[:_NAME_LETTERS]))


def _distinct(texts: Sequence[str], words: Sequence[str]) -> list[str]:
    """A text that is its own word keeps it, so that no other text can be taken for that one."""
    taken = {word for text, word in zip(texts, words, strict=True) if text == word}
    found = []
    for number, (text, word) in enumerate(zip(texts, words, strict=True), 1):
        if text != word:
            while word in taken:
                word = f"{word}_{number}"
            taken.add(word)
        found.append(word)
    return found


class Field:
    """A column or feature in a struct, with the constants and hash table of its levels or words."""

    def __init__(self, name: str, levels: Sequence[str], spellings: Mapping[str, str]) -> None:
        self.name = name
        self.constants: dict[str | None, str] = {None: "MISSING"}
        self.constants |= zip(levels, constants(name, levels), strict=True)
        # Code 0 is for any other text.
        self._codes = {level: code for code, level in enumerate(self.constants, 1)}
        self.words = len(self._codes) // _WORD_BITS + 1  # in a bit set of its levels
        self._exact = {"": None, **{level: level for level in levels}, **spellings}

    @property
    def exact(self) -> tuple[int, list[str]]:
        return self.hash_table(self._exact)

    def lists_apart(self, step: Step, tree: TreeCode) -> bool:
        """Whether a step has a set that is too long, or of too many words, to stand in its test."""
        several = step.test is not None and len(step.test.levels) > 1
        return several and (self.words > 1 or step.node in tree.set_names)

    def bits(self, test: Predicate) -> list[tuple[int, list[str]]]:
        """The constants that each word of a test's bit set holds."""
        levels = sorted(test.levels, key=self._codes.__getitem__)
        by_word = groupby(levels, lambda level: self._codes[level] // _WORD_BITS)
        return [(word, [self.constants[level] for level in some]) for word, some in by_word]

    def hash_table(self, levels: Mapping[str, str | None]) -> tuple[int, list[str]]:
        """The size and the initialisers of a table from texts to constants."""
        texts = [text for text in levels if "\0" not in text]  # no C string holds a NUL
        size = 1 << (2 * len(texts) - 1).bit_length()  # at most half full
        slots: dict[int, str] = {}
        for text in texts:
            slot = _FNV_BASIS
            for byte in text.encode():
                slot = (slot ^ byte) * _FNV_PRIME % 2**32
            while slot % size in slots:
                slot += 1
            slots[slot % size] = f"{{{literal(text)}, {self.constants[levels[text]]}}}"
        return size, [f"[{slot}] = {entry}" for slot, entry in slots.items()]


class Argument(NamedTuple):
    """A line of nested IF_ELSEs: a test that opens one, or a value."""

    depth: int
    step: Step
    ending: str  # of a value: the brackets that it closes, and a comma or semicolon


def with_expressions(steps: Sequence[Step]) -> tuple[list[Step], dict[int, list[Argument]]]:
    """The steps with each small subtree as one "return", and what each such node returns."""
    statements = []
    expressions = {}
    index = 0
    while index < len(steps):
        step = steps[index]
        subtree = _small_subtree(steps, index)
        if len(subtree) > 1:
            expressions[step.node] = _arguments(subtree)
            step = step._replace(kind="return", test=None)
        statements.append(step)
        index += len(subtree) or 1
    return statements, expressions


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
