"""`cells.level_key` as a list of replacements, for SQL and C, which know little of Unicode.

A cell's key matters only if it is one of the model's. So the list needs only the characters that
can end up in those: É and the É of two characters are on it if some key has an é.
The same goes for the lower case in which `features.words` compares words.
"""

import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise, permutations, product
from string import ascii_uppercase

from chefboost_like.errors import OptionError
from chefboost_like.runtime.cells import PLAIN_SIGNS, ascii_lower, level_key
from chefboost_like.runtime.features import IDEOGRAPHS, SEPARATORS

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what str.strip() removes
_LAST_FOLDED = 0x2FFFF  # no later character has a case or another coding
_MOST_MARKS = 4  # on one letter. Each order of them is listed, and no script needs more.
_DOT_ABOVE = "\u0307"  # İ is a letter, but its lower case ends in this mark, which is none
_LAST_IDEOGRAPH = 0x3FFFF  # no later character parts words

type Ranges = list[tuple[int, int]]  # of code points, each with its first and last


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

    @property
    def lowers_first(self) -> bool:
        """Whether ASCII letters are lowered before the replacements."""
        return not self.exact_case

    @cached_property
    def sequences(self) -> dict[str, str]:
        """The other codings of letters with accents, longest first. NFC would do their work."""
        found = {}
        for letter in self._letters:
            for coding in self._codings(letter):
                if len(coding) > 1 and "".join(map(self._fold, coding)) != letter:
                    found[ascii_lower(coding) if self.lowers_first else coding] = letter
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
        longer = {old: new for old, new in self.characters.items() if len(new) > 1}
        return {old: new for old, new in longer.items() if old == _composed(old)} | self.sigmas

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


@dataclass(frozen=True)
class WordFolding(Folding):
    """Replace `replacements`, lower the ASCII letters, and then cut the text into words.

    Its keys are the words that the model names.
    """

    exact_case: bool = False
    has_numbers: bool = False

    @property
    def suffix(self) -> str:
        return "_words"

    @property
    def lowers_first(self) -> bool:
        return False  # j and a caron make one letter, but J and a caron do not

    @cached_property
    def sigmas(self) -> dict[str, str]:
        return {}

    @property
    def replacements(self) -> dict[str, str]:
        """With those of signs such as ≠, whose stroke alone would join the next word."""
        found = self.sequences | self.characters
        for parts in _composites():
            if len(parts) > 1 and re.match(f"[{SEPARATORS}]", parts):
                found |= {coding: self._fold(parts) for coding in _compositions(parts)}
        ordered = sorted(found.items(), key=lambda pair: (-len(pair[0]), pair))
        return {old: new for old, new in ordered if old != new}

    def ranges(self, composed: bool) -> dict[str, Ranges]:
        """The separators and the ideographs, in text that is in NFC or else in any coding."""
        return {
            "separators": _ranges(SEPARATORS, composed),
            "ideographs": _ranges(IDEOGRAPHS, composed),
        }

    def require_few_accents(self, engine: str) -> None:
        """An engine without NFC needs each order of a letter's accents to be listed."""
        for letter in sorted(self._letters):
            if len(_marks(letter)) > _MOST_MARKS:
                raise OptionError(
                    f"{engine} cannot match a word with {letter!r}, which has over {_MOST_MARKS} "
                    "accents. Remove the word from the rule files, or export to another language."
                )

    def _fold(self, text: str) -> str:
        return _composed(text).lower().replace("ς", "σ")


@cache
def _ranges(characters: str, composed: bool) -> Ranges:
    """Of a pattern's class. NFC moves a few characters in or out, as from the ohm sign to Ω."""
    everything = map(chr, range(_LAST_IDEOGRAPH + 1))
    text = "".join(everything if composed else (_composed(c)[0] for c in everything))
    return [(run.start(), run.end() - 1) for run in re.finditer(f"[{characters}]+", text)]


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
        if c != c.lower() or c in SPACES or c == "ς" or ord(c) in PLAIN_SIGNS or c != _composed(c)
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
