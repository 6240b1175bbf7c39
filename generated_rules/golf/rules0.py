"""Decision, rule 1 of 5: a tree. The prediction is the sum of all rules."""

import re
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
        return 39.2  # any other Wind, or missing
    if row["Outlook"] == "Sunny":
        if row["Temperature"] == "Cool":
            return 38.0  # 1 row
        if row["Temperature"] == "Hot":
            return 27.5  # 2 rows
        if row["Temperature"] == "Mild":
            return 41.5  # 2 rows
        return 35.2  # any other Temperature, or missing
    return 39.785714285714285  # any other Outlook, or missing


class Row(dict):  # lets this file stand alone: reads a mapping, or a list in the order of COLUMNS
    def __init__(self, obj):
        self.raw = dict(obj if (named := hasattr(obj, "keys")) else zip(COLUMNS, obj, strict=False))
        if None in self.raw or isinstance(obj, str) or not (named or len(obj) == len(COLUMNS)):
            raise ValueError(f"a row needs one value for each of {COLUMNS}, not {obj!r}")

    def __missing__(self, name):
        cell = self.raw.get(name, ...)
        text = "" if cell is None or str(cell != cell) in ("True", "<NA>") else str(cell).strip()
        parts = [*(code := findDecision.__code__).co_consts, *map(globals().get, code.co_names)]
        parts += [x for v in parts if type(v) in (dict, set, frozenset, tuple, list) for x in v]
        texts = [text, *(x for x in parts if isinstance(x, str) and x != text)]
        key, *keys = (re.sub(r"^[\d\We]+$|\W", "", normalize("NFKD", x).casefold()) for x in texts)
        if name in CATEGORIES and cell is not ... and not (text and key in keys):  # not misspelt
            return self.setdefault(name, text or None)
        raise ValueError(f"cannot read {name!r} in {self.raw}. Use predict of this file's folder.")


COLUMNS = ["Outlook", "Temperature", "Humidity", "Wind"]
CATEGORIES = {"Outlook", "Temperature", "Wind"}
