"""y: tree 1 of 2.

It returns an amount of y. The prediction is the sum of all trees.
"""

from datetime import UTC, datetime
from functools import lru_cache
from math import isnan, nan  # noqa: F401


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["shop"] in LEVELS_1:
        if row["size"] <= -0.35:
            return 0.1062  # 69 rows
        return 1.2836  # 107 rows: size > -0.35, or a gap
    # any other shop, or a gap:
    if row["day"] <= date("2024-08-13"):
        return 1.3121  # 115 rows
    return 2.4184  # 109 rows: a later day, or a gap


LEVELS_1 = {  # of shop
    "shop 0", "shop 10", "shop 11", "shop 12", "shop 4", "shop 5", "shop 6",
}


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


def category(cell):
    """A gap is None. 7, 7.0 and "7" are one level."""
    text = str(cell).strip()
    digits = text.removesuffix(".0")[text.startswith(("+", "-")) :]
    return text.removesuffix(".0") if digits.isascii() and digits.isdigit() else text or None


def number(cell):
    """A gap is NaN, of which no comparison is true."""
    return nan if str(cell).strip().lower() in GAPS else float(cell)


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
    "shop": category, "kind": category, "size": number, "day": date, "floor": number,
}
SPELLINGS = {
    ("shop", "SHOP 1"): "shop 1",
}
