"""`cells.level_key` as a list of replacements, for SQL and C, which know little of Unicode.

A cell's key matters only if it is one of the model's. So the list needs only the characters that
can end up in those: É and the É of two characters are on it if some key has an é.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, permutations, product
from string import ascii_uppercase

from chefboost_like.runtime.cells import PLAIN_SIGNS, ascii_lower, level_key

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what str.strip() removes
_LAST_FOLDED = 0x2FFFF  # no later character has a case or another coding
_MOST_MARKS = 4  # on one letter. Each order of them is listed, and no script needs more.
_DOT_ABOVE = "\u0307"  # İ is a letter, but its lower case ends in this mark, which is none


def with_full_stop(key: str, exact_case: bool) -> list[str]:
    """The texts that the replacements can make of a key's cells. They leave a last full stop."""
    return [key, f"{key}."] if level_key(f"{key}.", exact_case) == key else [key]


@dataclass(frozen=True)
class Folding:
    """Replace `sequences`, `characters` and `sigmas` in turn, and then collapse the spaces."""

    keys: Collection[str]  # each also with its full stop
    exact_case: bool
    has_numbers: bool  # whether zeros must be dropped too, as from 007 and 7.50

    @property
    def suffix(self) -> str:
        """The ending of its names in the generated code."""
        return "_cased" if self.exact_case else ""

    @cached_property
    def sequences(self) -> dict[str, str]:
        """The other codings of letters with accents, longest first. NFC would do their work.

        Their ASCII letters are lowered beforehand.
        """
        found = {}
        for letter in self._letters:
            for coding in self._codings(letter):
                if len(coding) > 1 and "".join(map(self._fold, coding)) != letter:
                    found[coding if self.exact_case else ascii_lower(coding)] = letter
        ordered = sorted(found.items(), key=lambda pair: (-len(pair[0]), pair))
        return {old: new for old, new in ordered if old != new}

    @cached_property
    def characters(self) -> dict[str, str]:
        """What each character becomes, but for the ASCII capitals."""
        alphabet = {" ", *"".join(self.keys)}
        if self.has_numbers:
            alphabet |= {"0", "."}
        folded = {old: self._fold(old) for old in _changeable() if not "A" <= old <= "Z"}
        return {old: new for old, new in folded.items() if old != new and set(new) <= alphabet}

    @cached_property
    def sigmas(self) -> dict[str, str]:
        """Σ is ς at the end of a word. A space is put after the cell to stand for its end."""
        if self.exact_case:
            return {}
        endings = {}
        others = {}
        for key in self.keys:
            for match in re.finditer("[σς]", key):
                others["Σ"] = "σ"
                before = re.findall(r"(?:[^\W_]| |^)(?:_|[^\w ])*$", key[: match.start()])[0]
                after = re.findall(r"^(?:_|[^\w ])*[\w ]", key[match.end() :] + " ")[0]
                if f"{before}Σ{after}".lower() == f"{before}ς{after}":
                    for start, end in product(_sigma_cases(before), _sigma_cases(after)):
                        endings[f"{start}Σ{end}"] = f"{start}ς{end}"
        return dict(sorted(endings.items())) | others

    @property
    def replacements(self) -> dict[str, str]:
        return self.sequences | self.characters | self.sigmas

    @property
    def translation(self) -> tuple[str, str]:
        """For an engine that has NFC, the two texts that its translate() takes."""
        capitals = "" if self.exact_case else ascii_uppercase
        kept = {old: old.lower() for old in capitals}
        kept |= {old: new for old, new in self.characters.items() if len(new) == 1}
        kept = {old: new for old, new in kept.items() if old == _composed(old)}
        dropped = [old for old, new in self.characters.items() if not new]
        return "".join([*kept, *dropped]), "".join(kept.values())

    @property
    def after_translation(self) -> dict[str, str]:
        """The replacements that translate() cannot make."""
        return {old: new for old, new in self.characters.items() if len(new) > 1} | self.sigmas

    @cached_property
    def doubts(self) -> list[str]:
        """An unmatched cell that holds one of these may yet be a level, so it is refused."""
        found = {letter[-1] for letter in self._letters if len(_marks(letter)) > _MOST_MARKS}
        if not self.exact_case:
            found |= {f"{key[-3:]}." for key in self.keys if _DOT_ABOVE in key[-2:]}
        return sorted(found)

    @cached_property
    def _letters(self) -> set[str]:
        """Each character of the keys, with the accents that follow it."""
        found = set()
        for key in self.keys:
            if key.isascii():
                continue
            starts = [index for index, c in enumerate(key) if not unicodedata.combining(c)]
            bounds = sorted({0, *starts, len(key)})
            found |= {key[start:stop] for start, stop in pairwise(bounds)}
        return found

    def _fold(self, text: str) -> str:
        """What `level_key` does to a character wherever it stands."""
        text = _composed(text).translate(PLAIN_SIGNS)
        text = "".join(" " if c in SPACES else c for c in text)
        return text if self.exact_case or text == "Σ" else text.lower()

    def _codings(self, letter: str) -> Iterator[str]:
        """Every run of characters that folds to a letter."""
        marks = _marks(letter)
        if len(marks) > _MOST_MARKS:
            return
        base = "".join(c for c in _decomposed(letter) if not unicodedata.combining(c))
        for cased, order in product({base, base.upper()}, set(permutations(marks))):
            for coding in _compositions(cased + "".join(order)):
                if self._fold(coding) == letter:
                    yield coding


def _sigma_cases(text: str) -> set[str]:
    return {text, re.sub("[σς]", "Σ", text)}


def _decomposed(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def _marks(letter: str) -> list[str]:
    return list(filter(unicodedata.combining, _decomposed(letter)))


def _compositions(text: str) -> Iterator[str]:
    """Every way to write decomposed text, with some of its runs as one character."""
    if not text:
        yield ""
    for size in range(1, len(text) + 1):
        run = text[:size]
        firsts = _composites().get(_decomposed(run), [])
        if size == 1:
            firsts = [run, *firsts]
        for first, rest in product(firsts, _compositions(text[size:])):
            yield first + rest


@cache
def _changeable() -> list[str]:
    """The characters that folding can change."""
    return [
        c
        for c in map(chr, range(_LAST_FOLDED))
        if c != c.lower() or c in SPACES or ord(c) in PLAIN_SIGNS or c != _composed(c)
    ]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


@cache
def _composites() -> dict[str, list[str]]:
    """The single characters that each decomposed text can be written as."""
    found: dict[str, list[str]] = {}
    for character in map(chr, range(_LAST_FOLDED)):
        parts = _decomposed(character)
        if parts != character:
            found.setdefault(parts, []).append(character)
    return found
