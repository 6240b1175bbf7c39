"""Decision: tree 2 of 5.

It returns an amount of Decision. The prediction is the sum of all trees.
"""


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["Wind"] == "Strong":
        if row["Temperature"] == "Cool":
            return -3.375  # 2 rows
        if row["Temperature"] == "Hot":
            return 2.5  # 1 row
        if row["Temperature"] == "Mild":
            return 5.25  # 3 rows
        return 1.9166666666666667  # any other Temperature, or a gap
    if row["Wind"] == "Weak":
        if row["Temperature"] == "Cool":
            return 2.166666666666668  # 2 rows
        if row["Temperature"] == "Hot":
            return -1.6666666666666667  # 3 rows
        if row["Temperature"] == "Mild":
            return -3.6111111111111094  # 3 rows
        return -1.4374999999999991  # any other Temperature, or a gap
    return 0.0  # any other Wind, or a gap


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


COLUMNS = {
    "Outlook": category, "Temperature": category, "Humidity": category, "Wind": category,
}
SPELLINGS = {}
