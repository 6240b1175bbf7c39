"""Decision: tree 1 of 5.

It returns an amount of Decision. The prediction is the sum of all trees.
"""


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["Outlook"] == "Overcast":
        return 46.25  # 4 rows
    if row["Outlook"] == "Rain":
        if row["Wind"] == "Strong":
            return 26.5  # 2 rows
        if row["Wind"] == "Weak":
            return 47.666666666666664  # 3 rows
        return 39.2  # any other Wind, or a gap
    if row["Outlook"] == "Sunny":
        if row["Temperature"] == "Cool":
            return 38.0  # 1 row
        if row["Temperature"] == "Hot":
            return 27.5  # 2 rows
        if row["Temperature"] == "Mild":
            return 41.5  # 2 rows
        return 35.2  # any other Temperature, or a gap
    return 39.785714285714285  # any other Outlook, or a gap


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
