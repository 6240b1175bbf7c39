"""Whole columns turned to floats at once. Each gives exactly what `cells` gives, or None."""

from typing import Any

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats
from chefboost_like.table.cells import GAP_WORDS
from chefboost_like.table.table import Cells

HEAD = 1_000  # cells that show what a long column is like
_GAPS = sorted({form for word in GAP_WORDS for form in (word, word.upper(), word.title())})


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


def stored_dates(cells: Cells) -> Floats | None:
    """The seconds since 1970 of a column whose type is a date already."""
    if cells.dtype.kind != "M":
        return None
    if isinstance(cells.dtype, pd.ArrowDtype):
        cells = cells.__arrow_array__().to_numpy()
    elif not isinstance(cells, np.ndarray):
        cells = cells.tz_convert(None).to_numpy() if cells.tz else cells.to_numpy()
    moments = cells.astype("datetime64[us]")
    return np.where(np.isnat(moments), np.nan, moments.view(np.int64) / 1e6)


def varied_text(cells: Cells) -> Any:
    """The column as Arrow text, if it is long and too varied to read one value at a time."""
    if len(cells) <= HEAD or cells.dtype.kind not in "OU" or isinstance(cells, pd.Categorical):
        return None
    import pyarrow as pa

    try:
        if len(pd.unique(cells[:: len(cells) // HEAD])) < HEAD // 4:
            return None
        text = pa.array(cells, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError):
        return None
    return text if text.type in (pa.string(), pa.large_string()) else None


def plain_numbers(text: Any, decimal: str) -> Floats | None:
    """Text in which every cell is a gap, or bare digits with at most this decimal mark."""
    import pyarrow.compute as pc

    if decimal == ",":
        if contains(text, "."):
            return None
        text = pc.replace_substring(text, ",", ".")
    cast = _cast(text, "float64")
    if cast is None or not pc.all(pc.is_finite(cast)).as_py():
        return None
    return cast.to_numpy(zero_copy_only=False)


def iso_dates(text: Any) -> Floats | None:
    """Text in which every cell is a gap, or an ISO date with no time zone."""
    cast = _cast(text, "timestamp[us]")
    if cast is None or matches(text, r"^0000|[T ]\d\d\s*$"):
        return None
    return stored_dates(cast.to_numpy(zero_copy_only=False))


def _cast(text: Any, kind: str) -> Any:
    import pyarrow as pa
    import pyarrow.compute as pc

    def without_gaps(text: Any) -> Any:
        text = pc.ascii_trim_whitespace(text)
        return pc.if_else(pc.is_in(text, pa.array(_GAPS, text.type)), None, text)

    try:
        # A failing cast is slow, so the first cells are tried before the rest.
        without_gaps(text[:HEAD]).cast(kind)
        bare = not pc.any(pc.is_in(text, pa.array(["", "NA", "nan", "NaN"], text.type))).as_py()
        if bare and text[:HEAD].equals(without_gaps(text[:HEAD])):
            try:
                return text.cast(kind)
            except pa.ArrowInvalid:
                pass
        return without_gaps(text).cast(kind)
    except pa.ArrowInvalid:
        return None


def contains(text: Any, part: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring(text, part)).as_py())


def matches(text: Any, pattern: str) -> bool:
    import pyarrow.compute as pc

    return bool(pc.any(pc.match_substring_regex(text, pattern)).as_py())
