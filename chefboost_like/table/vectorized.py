"""Whole columns turned to floats at once. Each gives exactly what `cells` gives, or None."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
lazy import pyarrow as pa
lazy import pyarrow.compute as pc

from chefboost_like.arrays import Array, Floats
from chefboost_like.runtime.cells import EARLIEST, LATEST, MISSING_WORDS, PER_SECOND
from chefboost_like.table.table import Cells

_HEAD = 1_000  # cells that show what a long column is like
_SHORT = 100  # fewer cells are read sooner one at a time
_REPEATS = 4  # so are distinct values that fill this many rows each
_FAR_OFF = 2**62  # microseconds, to which a zone can be added with no overflow
_MISSING = [form for word in MISSING_WORDS for form in {word, word.upper(), word.title()}]


def stored_numbers(cells: Cells) -> Floats | None:
    """The values of a column whose type is numeric already. Float columns are not copied."""
    kind = cells.dtype.kind
    if kind == "m":
        return (pd.Series(cells) / pd.Timedelta(seconds=1)).to_numpy(float, na_value=np.nan)
    if kind not in "fiub":
        return None
    if isinstance(cells, np.ndarray):
        return np.ascontiguousarray(cells, np.float64)
    return np.ascontiguousarray(cells.to_numpy(np.float64, na_value=np.nan))


def stored_hours(cells: Cells) -> Floats:
    """The hours of a column whose type is a duration already."""
    seconds = pd.Series(cells).to_numpy("timedelta64[us]", na_value=np.timedelta64("NaT", "us"))
    return seconds.astype("timedelta64[s]") / np.timedelta64(1, "s") / 3600


def timestamps(cells: Cells, form: str) -> Floats | None:
    """The seconds since 1970 of a column in which every cell is missing or a timestamp."""
    numbers = stored_numbers(cells)
    text = varied_text(cells)
    if text is not None and not matches(text, r"[0-9][eE]|^\s*[+0]|[0-9]\.\s*$"):
        numbers = plain_numbers(text, ".")
    if numbers is None or cells.dtype.kind == "m":
        return None
    seconds = numbers / PER_SECOND[form]
    return None if ((seconds < 1e8) | (seconds >= 1e10)).any() else seconds


def has_zone(cells: Cells) -> bool:
    """Whether the type of a column of dates has a zone."""
    return bool(getattr(getattr(cells.dtype, "pyarrow_dtype", cells.dtype), "tz", None))


def stored_dates(cells: Cells, zone: int = 0) -> Floats:
    """The seconds since 1970 on the clock of `zone`, of a column whose type is a date already."""
    shift = zone if has_zone(cells) else 0
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = cells.__arrow_array__().to_numpy()
    elif not isinstance(cells, np.ndarray):
        cells = cells.tz_convert(None).to_numpy() if cells.tz else cells.to_numpy()
    return _seconds(cells, shift)


def _seconds(dates: Array, shift: int) -> Floats:
    moments = dates.astype("datetime64[us]")
    microseconds = moments.view(np.int64)
    if shift:
        microseconds = microseconds.clip(-_FAR_OFF, _FAR_OFF) + shift * 1_000_000
    seconds = microseconds / 1e6
    seconds.clip(EARLIEST, LATEST, out=seconds)  # databases store "infinity" as a far-off date
    return np.where(np.isnat(moments), np.nan, seconds)


def varied_text(cells: Cells) -> Any:
    """The column as Arrow text, if it is long and too varied to read one value at a time."""
    if len(cells) < _SHORT or cells.dtype.kind not in "OU" or isinstance(cells, pd.Categorical):
        return None
    try:
        sample = cells[:: len(cells) // _HEAD + 1]
        if _REPEATS * len(pd.unique(sample)) < len(sample):
            return None
        text = pa.array(cells, from_pandas=True)
    except pa.ArrowException, TypeError, OverflowError:
        return None
    if text.type not in (pa.string(), pa.large_string()):
        return None
    return text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])


def plain_numbers(text: Any, decimal: str) -> Floats | None:
    """Text in which every cell is missing, or bare digits with at most this decimal mark."""
    if decimal == ",":
        if matches(text, r"\.|,\D*$"):
            return None
        text = pc.replace_substring(text, ",", ".")
    for cast in _casts(text, "float64"):
        numbers = cast.to_numpy()
        if np.count_nonzero(np.isnan(numbers)) == cast.null_count:
            return numbers
    return None


def iso_dates(text: Any, zone: int = 0) -> Floats | None:
    """Text in which every cell is missing, or an ISO date. All must have a zone, or none."""
    casts = (cast for tz in (None, "UTC") for cast in _casts(text, pa.timestamp("us", tz)))
    cast = next(casts, None)
    # Arrow also takes the year 0, and an hour with no minutes.
    if cast is None or matches(text, r"^\s*0000|\d[T ]\d\d($|[^:])"):
        return None
    return _seconds(cast.to_numpy(), zone if cast.type.tz else 0)


def _casts(text: Any, kind: Any) -> Iterator[Any]:
    """The text cast as it stands, and then trimmed and with nulls for NA, where that works."""
    for tidy in (False, True):
        try:
            for part in (text[:_HEAD], text):  # a cast runs to the end before it fails
                cast = (_with_nulls(part) if tidy else part).cast(kind)
        except pa.ArrowInvalid:
            continue
        yield cast


def _with_nulls(text: Any) -> Any:
    text = pc.ascii_trim_whitespace(text)
    return pc.if_else(pc.is_in(text, pa.array(_MISSING, text.type)), None, text)


def contains(text: Any, part: str) -> bool:
    return bool(pc.any(pc.match_substring(text, part)).as_py())


def matches(text: Any, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())
