"""y: tree 1 of 1.

It returns an amount of log(y).
The prediction is exp(total), where total sums all trees.
"""

from datetime import UTC, datetime
from functools import lru_cache
from math import isnan, nan  # noqa: F401


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["x"] <= date("2024-01-06"):
        return 0.0721317748  # 6 rows
    return 0.7387984414  # 6 rows: a later x, or a gap


class Row:
    """Reads cells from a mapping by name, or from a list in the order of COLUMNS."""

    def __init__(self, obj):
        if not hasattr(obj, "keys") and len(obj) != len(COLUMNS):
            raise ValueError(f"a row needs one value for each of {list(COLUMNS)}, not {obj!r}")
        self.cells = obj if hasattr(obj, "keys") else dict(zip(COLUMNS, obj, strict=True))

    def __getitem__(self, name):
        cell = self.cells[name]
        missing = not isinstance(cell, str) and str(cell) in ("None", "nan", "<NA>", "NaT")
        value = COLUMNS[name]("" if missing else cell)
        return SPELLINGS.get((name, value), value)


@lru_cache(maxsize=4096, typed=True)
def date(cell):
    """Seconds since 1970, from an ISO date. A gap is NaN, of which no comparison is true."""
    text = str(cell).strip()
    if text.lower() in GAPS:
        return nan
    moment = datetime.fromisoformat(text)
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


GAPS = {
    "", "#div/0!", "#n/a", "#num!", "#ref!", "#value!", "-", "--", "---", "-nan", ".", "..",
    "<na>", "?", "\\n", "missing", "n.a.", "n/a", "na", "nan", "nat", "nil", "none", "null", "–",
    "—",
}
COLUMNS = {
    "x": date,
}
SPELLINGS = {}
