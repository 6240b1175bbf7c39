"""The clock that a column's dates were written on, and on which they are all read."""

import re
from collections import Counter

import numpy as np
import pandas as pd

from chefboost_like.arrays import Floats
from chefboost_like.runtime.cells import zone_of
from chefboost_like.table.distinct import Distinct
from chefboost_like.table.infer.quantities import Parsed
from chefboost_like.table.schema import DAY
from chefboost_like.table.table import Cells, as_cells
from chefboost_like.table.vectorized import has_zone, stored_dates

_NAMES_ZONE = re.compile(r"(?::|[0-9]t).*(?:[-+−][0-9]|z|utc|gmt)", re.IGNORECASE).search
_BEFORE_ZONE = r"^[^:]*:[0-9:.]*"


def offsets(cells: Cells, parsed: Parsed) -> Floats | None:
    """The seconds by which each row's clock is ahead of UTC, for dates that were read in UTC.

    They are NaN for a row that names no zone, or None if no row does.
    """
    if parsed.readings:
        distinct = parsed.readings.distinct
        texts = list(map(str, distinct.values))
        if not any(map(_NAMES_ZONE, texts)):
            return None
        return distinct.per_row(list(map(zone_of, texts)), None, float)
    if cells.dtype.kind == "M":
        if not has_zone(cells):
            return None
        on_the_clock = pd.Series(cells).dt.tz_localize(None)
        return np.round(stored_dates(as_cells(on_the_clock)) - parsed.values)
    # This is ISO text, in which all cells have a zone or none has.
    first_date = cells[int(np.isnan(parsed.values).argmin())]
    if zone_of(first_date) is None:
        return None
    endings = Distinct.of(pd.Series(cells).str.replace(_BEFORE_ZONE, "", regex=True).array)
    return endings.per_row([zone_of(f"T00:00{text}") for text in endings.values], None, float)


def usual_zone(rows: Counter[int], has_times: bool) -> int:
    """The commonest offset. For midnights, the largest: none then falls on the day before."""
    possible = [zone for zone in +rows if abs(zone) < DAY]
    return max(possible, key=lambda zone: (rows[zone] if has_times else 0, zone), default=0)
