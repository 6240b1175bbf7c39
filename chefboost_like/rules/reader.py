"""The reader: the code at the end of a rule file that lets it stand alone.

It holds only what the file's own columns need. It reads a cell as the package does or refuses it,
and it has no other column, which only an edit can test.
"""

import inspect
import re
import sys
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import cache, cached_property, lru_cache, partial
from math import inf
from typing import Any, NamedTuple
from unicodedata import normalize

from chefboost_like.codegen.languages.python import literal, literals
from chefboost_like.codegen.outline import formula_of
from chefboost_like.codegen.templating import environment
from chefboost_like.model.ensemble import Ensemble
from chefboost_like.rules.edits.source import FixedCode, code_of, parse, prose_of
from chefboost_like.runtime.cells import PER_SECOND
from chefboost_like.runtime.features import DATE_PARTS, IDEOGRAPHS, SEPARATORS, words
from chefboost_like.table.schema import Column

# The short reader compares a cell with each text of the rules, so it suits only a few.
_FEW_LEVELS = 40
_ANY_DATE = "1970-01-01"  # rules name dates too, and each looks like any level without letters
# What the short reader drops from a text to compare it: all but its letters and digits, and then
# either the whole of a number or, where levels are numbers, its zeros and its exponent.
_ROUGH_FOR_WORDS = r"^[\d\We]+$|\W"
_ROUGH_FOR_NUMBERS = r"[\W0]|e[\W\d]*$"

_WORD_PATTERN = (re.findall(r".{1,76}(?=\\|$)", SEPARATORS), IDEOGRAPHS)  # in lines that fit

type Spellings = dict[str, list[tuple[str, str]]]  # texts and their levels, by column


class Needs(NamedTuple):
    """What a reader's code must be able to do."""

    only: str  # the name of a table's only column, for which a short function will do
    numbers: bool
    decimal_commas: bool
    limits: bool  # on the size of a bare number
    dates: bool
    categories: bool
    many_levels: bool
    numeric_levels: bool
    spellings: bool
    times: bool
    durations: bool
    per_second: bool  # for timestamps
    texts: bool  # of which only the words are used
    words: bool
    date_parts: bool
    zones: bool
    days_between: bool

    @property
    def quantities(self) -> bool:
        return self.numbers or self.dates or self.times or self.durations


@dataclass(frozen=True)
class Reader:
    name: str  # of what reads a raw row
    imports: str
    opening: str  # findDecision, as far as its call of the reader
    parts: tuple[str, ...]  # whole statements. Files share most, so each is compiled only once.

    @cached_property
    def text(self) -> str:
        return "".join(self.parts)

    @cached_property
    def prose(self) -> list[bytes]:
        return [piece for part in self.parts for piece in _prose_of_part(part)]

    @cached_property
    def record(self) -> FixedCode:
        """What model.json keeps of it."""
        parts = map(fixed_code, (self.opening, *self.parts))
        statements = tuple(digest for part in parts for digest in part.statements)
        return FixedCode(fixed_code(self.imports).imports, statements)


@lru_cache(maxsize=4096)
def fixed_code(text: str) -> FixedCode:
    module = parse(text)
    return FixedCode.of(module, code_of(module))


@lru_cache(maxsize=4096)
def _prose_of_part(text: str) -> list[bytes]:
    return prose_of(text.encode())


class Readers:
    """Makes the readers of one model's files."""

    def __init__(self, model: Ensemble) -> None:
        self._schema = model.schema
        self._columns = model.schema.columns
        # What rules can name, beside the columns and their levels.
        self._other_texts = {label for label in model.leaf_labels if isinstance(label, str)}
        for feature in model.schema.derived:
            self._other_texts.update([feature.word] if feature.word else ())
            self._other_texts.update(feature.levels if feature.kind == "category" else ())
        self._macros: Any = environment("python").get_template("reader.py.jinja").module
        self._made: dict[Hashable, Reader] = {}
        self._code: dict[Needs, str] = {}

    def of(self, tested: Sequence[int], isnan: bool, is_table: bool) -> Reader:
        """The reader for some features. With `isnan`, it imports that for the rules."""
        key = (tuple(tested), isnan, is_table)
        if key not in self._made:
            self._made[key] = self._reader(*key)
        return self._made[key]

    def _reader(self, tested: tuple[int, ...], isnan: bool, is_table: bool) -> Reader:
        formulas = {formula_of(self._schema.features[index]) for index in tested}
        sources = {source for index in tested for source in self._schema.sources_of(index)}
        columns = [self._columns[index] for index in sorted(sources)]
        only = columns[0].name if is_table and len(columns) == 1 else ""
        has_words = not formulas.isdisjoint({"word", "words"})
        has_parts = not formulas.isdisjoint(DATE_PARTS)
        numbers = [column for column in columns if column.kind == "number" and not column.form]
        dates = [column for column in columns if column.kind == "date"]
        categories = [column for column in columns if column.kind == "category"]
        texts = [column for column in columns if column.kind == "text"]
        if "words" in formulas:  # a table of words needs no level
            texts = columns
            categories = []
        many_levels = sum(len(column.known) for column in categories) > _FEW_LEVELS
        numeric_levels = many_levels or any(map(_has_numeric_level, categories))
        if numeric_levels and dates:
            many_levels = True  # the short reader could take a level for a date in the rules
        rough = _ROUGH_FOR_NUMBERS if numeric_levels else _ROUGH_FOR_WORDS
        if many_levels:
            spellings = self._all_spellings
        else:
            spellings = self._spellings(columns, partial(rough_likeness, rough))
        kinds = {
            "NUMBERS": _names(numbers),
            "DATES": _names(dates),
            "CATEGORIES": _names(categories),
            "TEXTS": _names(texts),
            "TIMES": _names(column for column in columns if column.form == "time"),
            "DURATIONS": _names(column for column in columns if column.form == "duration"),
            "DECIMAL_COMMAS": _names(column for column in numbers if column.decimal == ","),
        }
        details = {
            "LIMITS": [f"{literal(c.name)}: {_limit(c)!r}" for c in numbers if _limit(c) < inf],
            "SPELLINGS": [
                f"({literal(column.name)}, {literal(text)}): {literal(level)}"
                for column in categories
                for text, level in spellings[column.name]
                if not has_words or words(text) == words(level)  # `words` is given the level
            ],
            "PER_SECOND": [
                f"{literal(c.name)}: {PER_SECOND[c.form]}" for c in dates if c.form in PER_SECOND
            ],
            "ZONES": [f"{literal(c.name)}: {c.zone}" for c in dates if c.zone],
        }
        flags = {name.lower(): bool(items) for name, items in (kinds | details).items()}
        needs = Needs(
            only,
            **flags,
            many_levels=many_levels,
            numeric_levels=numeric_levels,
            words=has_words,
            date_parts=has_parts,
            days_between="days_between" in formulas,
        )
        if needs not in self._code:
            self._code[needs] = self._macros.code(needs, rough, _likeness_source(), _WORD_PATTERN)
        constants = details if only else kinds | details
        filled = {name: items for name, items in constants.items() if items}
        sets = (self._macros.constant(name, items, "{}") for name, items in filled.items())
        parts = (self._code[needs], self._column_order, *sets)
        name = "read_row" if only else "Row"
        return Reader(name, self._macros.imports(needs, isnan), self._macros.opening(name), parts)

    @cached_property
    def _column_order(self) -> str:
        return self._macros.constant("COLUMNS", _names(self._columns), "[]")

    @cached_property
    def _all_spellings(self) -> Spellings:
        return self._spellings(self._columns, likeness)

    def _spellings(self, columns: Sequence[Column], key: Callable[[str], Hashable]) -> Spellings:
        """Each spelling that training saw, and each level that has a look-alike.

        Alone, a file refuses a cell that only looks like a text in its rules, as "sunny" looks like
        "Sunny". A known text must not be refused, so the few that look like another are listed.
        """
        texts = set(self._other_texts)
        for column in columns:
            texts.update([column.name], column.levels, column.spellings)
            if column.kind == "date":
                texts.add(_ANY_DATE)
        keys = dict(zip(texts, map(key, texts), strict=True))
        counts = Counter(keys.values())
        entries = {}
        for column in columns:
            alike = {level: level for level in column.levels if counts[keys[level]] > 1}
            entries[column.name] = sorted({**alike, **column.spellings}.items())
        return entries


def _names(columns: Iterable[Column]) -> list[str]:
    return literals(column.name for column in columns)


def _limit(column: Column) -> float:
    """The largest size of a bare number that the package reads as itself."""
    return min(column.bare_limit, sys.float_info.max if column.finite else inf)


def _has_numeric_level(column: Column) -> bool:
    return any(isinstance(likeness(text), Decimal) for text in column.known)


# Texts that `cells.level_reader` can take for one level must have one likeness, by either function.


def rough_likeness(dropped: str, text: str) -> str:
    """As the short reader works it out."""
    return re.sub(dropped, "", normalize("NFKD", text).casefold())


def likeness(text: str) -> str | Decimal:
    """What is left of a text without its case, spaces and style, or else its number."""
    text = re.sub(r"[\s'\u2019\u200b-\u200f\ufeff]", "", normalize("NFKD", text).casefold())
    text = text.replace("\u2212", "-").replace("\u2013", "-").rstrip(".")
    return Decimal(text) if re.fullmatch(r"[+-]?(\d+\.?|\d*\.\d+)(e[+-]?\d{1,3})?", text) else text


@cache
def _likeness_source() -> str:
    """The long reader holds a copy of `likeness`."""
    return inspect.getsource(likeness)
