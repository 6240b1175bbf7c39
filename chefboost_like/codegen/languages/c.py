"""C literals and names."""

import re
import unicodedata
from collections.abc import Iterable, Sequence

from chefboost_like.codegen.languages import python
from chefboost_like.table.schema import Label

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


def _octal(text: str) -> str:
    return "".join(f"\\{byte:03o}" for byte in text.encode())


def _word(text: str) -> str:
    letters = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode()
    return "_".join(re.findall("[A-Za-z0-9]+", letters[:40]))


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


def bit(constant: str) -> str:
    return f"BIT({constant})"


def entry(spelling: tuple[int, str, str]) -> str:
    slot, text, constant = spelling
    return f"[{slot}] = {{{literal(text)}, {constant}}}"
