"""All that differs between SQL engines in literals, names and limits."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from chefboost_like.runtime.cells import ascii_lower

_LARGEST_SHIFT = 62  # the largest power of two that is an SQL integer
_SAFE_ERROR = 0.495  # in last bits: SQLite can misread a decimal that is further from its double
_POSTGRES_NAME_BYTES = 63  # it cuts a name here


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """No field has a default, so a new dialect cannot inherit quoting that is unsafe in it."""

    name: str  # also that of its template
    quote_name: Callable[[str], str]
    quote_text: Callable[[str], str]  # of printable characters
    character: str  # the function from a code point to its character
    concatenate: Callable[[list[str]], str]
    holds_nul: bool  # whether its text can have a NUL character
    double: Callable[[float], str]  # that very number, of that type
    operand: Callable[[float], str]  # that very number, where it stands beside a double
    infinity: str
    identity: Callable[[str], str | bytes]  # what it tells a name by
    dropped_names: tuple[str, ...]  # that a subquery's column cannot have, even in quotes
    hidden_columns: tuple[str, ...]  # that each table has without declaring them
    booleans_are_integers: bool
    deepest_case: int  # of nested CASEs
    most_terms: int  # in one sum or call


def _in_double_quotes(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _in_single_quotes(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"


def _postgres_text(text: str) -> str:
    """Only after an E does a backslash mean the same under each setting of the server."""
    if "\\" in text:
        return "E" + _in_single_quotes(text.replace("\\", "\\\\"))
    return _in_single_quotes(text)


def _with_bars(parts: list[str]) -> str:
    return f"({' || '.join(parts)})"


def _with_exponent(value: float) -> str:
    """Without one, DuckDB would take it for a decimal."""
    digits = repr(value)
    return digits if "e" in digits else f"{digits}e0"


def _sqlite_double(value: float) -> str:
    """SQLite can misread a decimal that lies nearly halfway between two doubles.

    Such a number is written as a whole number times a power of two.
    """
    error = abs(Fraction(repr(value)) - Fraction(value)) / Fraction(math.ulp(value))
    if not value or (1e-20 < abs(value) < 1e20 and error < _SAFE_ERROR):
        return repr(value)
    fraction, exponent = math.frexp(value)
    operator = "*" if exponent > 53 else "/"
    whole_shifts, last_shift = divmod(abs(exponent - 53), _LARGEST_SHIFT)
    shifts = [_LARGEST_SHIFT] * whole_shifts + [last_shift]
    scale = "".join(f" {operator} {1 << shift}" for shift in shifts)
    return f"({int(fraction * 2**53)} * 1.0{scale} /* {value!r} */)"


SQLITE = Dialect(
    name="sqlite",
    quote_name=_in_double_quotes,
    quote_text=_in_single_quotes,
    character="char",
    concatenate=_with_bars,
    holds_nul=True,
    double=_sqlite_double,
    operand=_sqlite_double,
    infinity="1e999",
    identity=ascii_lower,
    dropped_names=("true", "false"),
    hidden_columns=("rowid", "oid", "_rowid_"),
    booleans_are_integers=True,
    deepest_case=5,  # its parser takes about a dozen, less any brackets around them
    most_terms=32,  # it takes 127 arguments and 1,000 terms
)
DUCKDB = Dialect(
    name="duckdb",
    quote_name=_in_double_quotes,
    quote_text=_in_single_quotes,
    character="chr",
    concatenate=_with_bars,
    holds_nul=True,
    double=_with_exponent,
    operand=_with_exponent,
    infinity="CAST('inf' AS DOUBLE)",
    identity=ascii_lower,
    dropped_names=(),
    hidden_columns=("rowid",),
    booleans_are_integers=False,
    deepest_case=5,
    most_terms=32,  # it plans longer sums slowly
)
POSTGRES = Dialect(
    name="postgres",
    quote_name=_in_double_quotes,
    quote_text=_postgres_text,
    character="chr",
    concatenate=_with_bars,
    holds_nul=False,
    double=lambda value: f"{value!r}::float8",
    operand=repr,
    infinity="'Infinity'::float8",
    identity=lambda name: name.encode()[:_POSTGRES_NAME_BYTES],
    dropped_names=(),
    hidden_columns=("ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"),
    booleans_are_integers=False,
    deepest_case=5,
    most_terms=32,  # it takes 100 arguments
)
BY_NAME = frozendict({dialect.name: dialect for dialect in (SQLITE, DUCKDB, POSTGRES)})
