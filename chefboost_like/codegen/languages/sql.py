"""SQL literals and names, in any of the dialects."""

import math
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import groupby

from chefboost_like.codegen.languages import python
from chefboost_like.codegen.languages.dialects import Dialect
from chefboost_like.codegen.outline import short
from chefboost_like.table.schema import Label


def comment(text: str) -> str:
    return python.comment(text)


def name(text: str, dialect: Dialect) -> str:
    return dialect.quote_name(text)


def text(value: str, dialect: Dialect) -> str:
    """Unprintable characters go by their codes, which no editor or checkout can alter."""
    if "\0" in value and not dialect.holds_nul:
        return "NULL"  # no cell can match
    parts = text_parts(value, dialect)
    return dialect.concatenate(parts) if len(parts) > 1 else parts[0]


def text_parts(value: str, dialect: Dialect) -> list[str]:
    parts = []
    for printable, run in groupby(value, str.isprintable):
        if printable:
            parts.append(dialect.quote_text("".join(run)))
        else:
            parts += [f"{dialect.character}({ord(character)})" for character in run]
    return parts or [dialect.quote_text("")]


def texts(values: Iterable[str | None], dialect: Dialect) -> list[str]:
    return [text(value, dialect) for value in values if value is not None]


def double(value: float, dialect: Dialect) -> str:
    return dialect.double(float(value))


def threshold(value: float, dialect: Dialect) -> str:
    """A number that the engine reads to the last bit."""
    if math.isinf(value):
        return dialect.infinity if value > 0 else f"-{dialect.infinity}"
    number = short(value)
    return repr(number) if isinstance(number, int) else dialect.exact_double(number)


def classes(labels: Sequence[Label], dialect: Dialect) -> list[str]:
    """Labels of one SQL type: their own, or text if they are of several."""
    kinds = set(map(type, labels))
    if kinds == {float}:
        return [double(float(label), dialect) for label in labels]
    if kinds == {bool} or (kinds == {int} and max(abs(int(x)) for x in labels) < 2**63):
        return [str(label).upper() for label in labels]
    return [text(str(label), dialect) for label in labels]


def nested(terms: Sequence[str], dialect: Dialect, separator: str, opening: str = "(") -> str:
    """Many terms joined, in brackets of a few at a time."""
    terms = list(terms)
    size = dialect.most_terms
    while len(terms) > size:
        groups = [terms[at : at + size] for at in range(0, len(terms), size)]
        terms = [f"{opening}{separator.join(g)})" if len(g) > 1 else g[0] for g in groups]
    return separator.join(terms)


def codes(value: str) -> list[str]:
    return [str(ord(character)) for character in value]


def coded(value: str, dialect: Dialect) -> str:
    """Text by its codes if an editor might recode it, as it might an accent after its letter."""
    if unicodedata.is_normalized("NFC", value):
        return text(value, dialect)
    parts = [f"{dialect.character}({ord(character)})" for character in value]
    return dialect.concatenate(parts) if len(parts) > 1 else parts[0]
