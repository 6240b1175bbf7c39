"""y: tree 2 of 3.

It returns points for y being b\".
The trees take the 3 classes in turn. A class's score sums its trees.
A class's probability is exp(score) over the sum of exp(score) for all classes.
"""

from math import isnan, nan  # noqa: F401


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["x"] <= 3.5:
        return -1.0  # 4 rows
    return 0.5  # 8 rows: x > 3.5, or a gap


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


def number(cell):
    """A gap is NaN, of which no comparison is true."""
    return nan if str(cell).strip().lower() in GAPS else float(cell)


GAPS = {
    "", "#div/0!", "#n/a", "#num!", "#ref!", "#value!", "-", "--", "---", "-nan", ".", "..",
    "<na>", "?", "\\n", "missing", "n.a.", "n/a", "na", "nan", "nat", "nil", "none", "null", "–",
    "—",
}
COLUMNS = {
    "x": number,
}
SPELLINGS = {}
