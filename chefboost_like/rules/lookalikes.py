"""The known texts that a lone rule file must list, to read levels without holding them all.

Alone, a file refuses a cell that only looks like a text in its rules, as "sunny" looks like
"Sunny": the package may read it as that level. A known level must not be refused, so the few
that look like another text are listed beside the spellings.
"""

from collections import Counter
from decimal import Decimal
from unicodedata import normalize

from chefboost_like.model.ensemble import Ensemble


# Rule files hold a copy of this function. Texts that `cells.level_reader` can take for one level
# must have one likeness.
def likeness(text):  # type: ignore[no-untyped-def]
    """What is left of a text without its case, spaces and style, or else its number."""
    signs = str.maketrans("\u2212\u2013\u2019", "--'", "\u200b\u200e\u200f\ufeff")
    text = "".join(normalize("NFKD", text).casefold().translate(signs).split()).rstrip(".")
    try:
        return Decimal(text) if Decimal(text).is_finite() else text
    except ArithmeticError:
        return text


def known_spellings(model: Ensemble) -> list[tuple[str, str, str]]:
    """A column, a text and its level: for each spelling, and each level that has a look-alike."""
    columns = model.schema.columns
    texts = {label for label in model.leaf_labels if isinstance(label, str)}
    for column in columns:
        texts.update([column.name], column.levels, column.spellings)
    likenesses = dict(zip(texts, map(likeness, texts), strict=True))
    counts = Counter(likenesses.values())
    known = []
    for column in columns:
        alike = {level: level for level in column.levels if counts[likenesses[level]] > 1}
        for text, level in sorted({**alike, **column.spellings}.items()):
            known.append((column.name, text, level))
    return known
