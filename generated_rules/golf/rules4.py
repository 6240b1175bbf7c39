"""Decision: tree 5 of 5.

It returns an amount of Decision. The prediction is the sum of all trees.
"""


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["Temperature"] == "Cool":
        return 0.0  # 4 rows
    if row["Temperature"] == "Hot":
        return 0.0  # 4 rows
    if row["Temperature"] == "Mild":
        if row["Outlook"] == "Overcast":
            return 0.7213541666666714  # 1 row
        if row["Outlook"] == "Rain":
            return -0.1880787037037024  # 3 rows
        if row["Outlook"] == "Sunny":
            return -0.07855902777777857  # 2 rows
        return 0.0  # any other Outlook, or a gap
    return 0.0  # any other Temperature, or a gap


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
