"""Decision, rule 4 of 5: a tree. The prediction is the sum of all rules."""

import re
from unicodedata import normalize


def findDecision(obj, clean=False):
    row = obj if clean else Row(obj)
    if row["Temperature"] == "Cool":
        return 0.2126736111111125  # 4 rows
    if row["Temperature"] == "Hot":
        return 0.15219907407407263  # 4 rows
    if row["Temperature"] == "Mild":
        if row["Humidity"] == "High":
            return -0.5859374999999982  # 4 rows
        if row["Humidity"] == "Normal":
            return 0.44212962962962976  # 2 rows
        return -0.24324845679012222  # any other Humidity, or missing
    return 0.0  # any other Temperature, or missing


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
CATEGORIES = {"Temperature", "Humidity"}
