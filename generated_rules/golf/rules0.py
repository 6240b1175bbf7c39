"""Decision: tree 1 of 5.

It returns an amount of Decision. The prediction is the sum of all trees.
"""

import re
from decimal import Decimal
from functools import lru_cache
from unicodedata import normalize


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


class Row(dict):
    """A row by column name, or a list in the order of COLUMNS. A cell is read when it is tested."""

    def __init__(self, obj):
        if hasattr(obj, "keys"):
            self.cells = obj
        elif len(obj) == len(COLUMNS) and not isinstance(obj, str):
            self.cells = dict(zip(COLUMNS, obj, strict=True))
        else:
            raise ValueError(f"a row needs one value for each of {list(COLUMNS)}, not {obj!r}")
        if isinstance(obj, dict) and "".join(obj.get(None, ())).strip():  # from csv.DictReader
            raise ValueError(f"the row has more fields than the header: {obj[None]!r}")

    def __missing__(self, name):
        try:
            cell = self.cells[name]
            if not isinstance(cell, str) and str(cell) in ("None", "nan", "NaN", "<NA>", "NaT"):
                cell = ""
            return self.setdefault(name, COLUMNS[name](name, cell))
        except (KeyError, OverflowError, TypeError, ValueError) as error:
            problem = "the row lacks it" if isinstance(error, KeyError) else error
            advice = "Use predict of this file's folder, which reads cells as training did."
            raise ValueError(f"column {name!r}: {problem}. {advice}") from None


def category(name, cell):
    """A gap is None. 7, 7.0 and "7" are one level."""
    text = re.sub(r"^([+-]?[0-9]+)\.0$", r"\1", str(cell).strip())
    if not text or (name, text) in SPELLINGS:
        return SPELLINGS.get((name, text))
    for other in texts_in_rules().get(likeness(text), ()):
        if other != text:
            raise ValueError(f"{text!r} may be a spelling of {other!r}")
    return text


@lru_cache(maxsize=4096)
def likeness(text):
    """What is left of a text without its case, spaces and style, or else its number."""
    signs = str.maketrans("\u2212\u2013\u2019", "--'", "\u200b\u200e\u200f\ufeff")
    text = "".join(normalize("NFKD", text).casefold().translate(signs).split()).rstrip(".")
    try:
        return Decimal(text) if Decimal(text).is_finite() else text
    except ArithmeticError:
        return text


@lru_cache
def texts_in_rules():
    """The texts that the rules name, even after an edit, by their likeness."""
    code = findDecision.__code__
    values = [code.co_consts, *map(globals().get, code.co_names), *SPELLINGS]
    texts = {}
    for value in values:
        if isinstance(value, str):
            texts.setdefault(likeness(value), set()).add(value)
        elif isinstance(value, set | frozenset | tuple | list):
            values.extend(value)
    return texts


COLUMNS = {
    "Outlook": category, "Temperature": category, "Humidity": category, "Wind": category,
}
SPELLINGS = {}
