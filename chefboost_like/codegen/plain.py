"""The text that every export reads as a number or a date. The model reads more forms than these.

The patterns mean the same in Python, JavaScript, DuckDB and PostgreSQL.
"""

import math
import re

from chefboost_like.runtime.cells import MISSING_WORDS, ascii_lower
from chefboost_like.table.schema import Column

SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))  # what str.strip() removes
NUMBER = "^[+-]?([0-9]+[.]?[0-9]*|[.][0-9]+)([eE][+-]?[0-9]+)?$"
DATE = (
    "^([0-9]{4}-[0-9]{2}-[0-9]{2})"
    "(?:[T ]([0-9]{2}:[0-9]{2}(?::[0-9]{2}(?:[.][0-9]+)?)?)"
    "(?:Z|([+-])([0-9]{2}):([0-9]{2}))?)?$"
)
INFINITIES = {
    sign + word: -math.inf if sign == "-" else math.inf
    for sign in ("", "+", "-")
    for word in ("inf", "infinity", "∞")
}
STRAY = "^[ -/:-~]*$"  # ASCII without a digit, in which the model can find no quantity
BEYOND_LIMIT = "is far beyond the trained percents. Give 45% as 0.45"


def is_plain(column: Column, cell: str) -> bool:
    """Whether the exports read a text that the model accepts in a number or date column."""
    text = cell.strip()
    if ascii_lower(text) in MISSING_WORDS or (column.lenient and re.match(STRAY, text)):
        return True
    if column.kind == "date":
        return bool(re.match(DATE, text))
    if ascii_lower(text) in INFINITIES:
        return True
    if column.decimal == ",":
        return "." not in text and bool(re.match(NUMBER, text.replace(",", ".")))
    return bool(re.match(NUMBER, text))
