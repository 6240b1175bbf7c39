"""SQL literals and names, for SQLite, DuckDB and PostgreSQL."""

import math
from collections.abc import Iterable, Sequence
from fractions import Fraction
from itertools import groupby

from chefboost_like.rules.languages import python
from chefboost_like.rules.outline import short
from chefboost_like.table.schema import Label

_LARGEST_SHIFT = 62  # the largest power of two that is an SQL integer
_TERMS = 32  # in one bracket: SQLite takes 127 arguments and 1,000 terms, and DuckDB plans slowly


def comment(text: str) -> str:
    return python.comment(text)


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def text(value: str, dialect: str) -> str:
    """Unprintable characters go by their codes, which no editor or checkout can alter."""
    if "\0" in value and dialect == "postgres":
        return "NULL"  # its text cannot hold a NUL, so no cell can match
    parts = []
    for printable, run in groupby(value, str.isprintable):
        if printable:
            parts.append("'" + "".join(run).replace("'", "''") + "'")
        else:
            parts += [f"{'char' if dialect == 'sqlite' else 'chr'}({ord(c)})" for c in run]
    return f"({' || '.join(parts)})" if len(parts) > 1 else "".join(parts) or "''"


def texts(values: Iterable[str | None], dialect: str) -> list[str]:
    return [text(value, dialect) for value in values if value is not None]


def double(value: float, dialect: str) -> str:
    """Without a mark, DuckDB and PostgreSQL would take it for a decimal."""
    digits = repr(float(value))
    if dialect == "postgres":
        return f"{digits}::float8"
    return f"{digits}e0" if dialect == "duckdb" and "e" not in digits else digits


def threshold(value: float, dialect: str) -> str:
    """A number that the engine reads to the last bit."""
    if isinstance(short(value), int) or dialect == "postgres":
        return repr(short(value))
    if dialect != "sqlite" or _survives_two_roundings(value):
        return double(value, dialect)
    fraction, exponent = math.frexp(value)
    shift, sign = abs(exponent - 53), "*" if exponent > 53 else "/"
    steps = [_LARGEST_SHIFT] * (shift // _LARGEST_SHIFT) + [shift % _LARGEST_SHIFT]
    scale = "".join(f" {sign} {1 << step}" for step in steps)
    return f"({int(fraction * 2**53)} * 1.0{scale} /* {value!r} */)"


def _survives_two_roundings(value: float) -> bool:
    """SQLite reads decimals through a wider float, and can miss those halfway between doubles."""
    error = abs(Fraction(repr(value)) - Fraction(value)) / Fraction(math.ulp(value))
    return 1e-20 < abs(value) < 1e20 and error < 0.495


def classes(labels: Sequence[Label], dialect: str) -> list[str]:
    """Labels of one SQL type: their own, or text if they are of several."""
    kinds = set(map(type, labels))
    if kinds == {float}:
        return [double(float(label), dialect) for label in labels]
    if kinds == {bool} or (kinds == {int} and max(abs(int(x)) for x in labels) < 2**63):
        return [str(label).upper() for label in labels]
    return [text(str(label), dialect) for label in labels]


def nested(terms: Sequence[str], separator: str, opening: str = "(") -> str:
    """Many terms joined, in brackets of a few at a time."""
    terms = list(terms)
    while len(terms) > _TERMS:
        groups = [terms[at : at + _TERMS] for at in range(0, len(terms), _TERMS)]
        terms = [f"{opening}{separator.join(g)})" if len(g) > 1 else g[0] for g in groups]
    return separator.join(terms)


def codes(value: str) -> list[str]:
    return [str(ord(character)) for character in value]


def call(argument: str, function: str) -> str:
    return f"{function}({argument})"
