"""Every export finds the level that the model finds, however it is spelt, or refuses the cell."""

import math
import random
import unicodedata

import numpy as np
import pandas as pd
import pytest
from handmade import model_of, staircase

from chefboost_like.codegen.verify.verifier import Verifier
from chefboost_like.model.tree import ONE_OF
from chefboost_like.table.schema import Column

LEVELS = [
    *("Weak", "New York", "U.S.", "etc..", "A1", "Mb", "MB", "cook's", "a-b", "Straße", "Ångström"),
    *("Zürich", "Việt Nam", "Ẹ́kọ́", "İzmir", "Isparta", "Москва", "Йошкар-Ола", "ǅem", "Kelvin"),
    *("Οδός", "Θεσ.νίκη", "ΟΣ Σ", "Νήσσος", "μάσσ", "東京", "ガス", "서울", "क़िला", "น้ำปู่", "مُحَمَّد"),
    *("00501", "7.50", "8.00", "-0.5", "1.1", "1.10", "100", "0", "1e3", "+44", "ＡＢＣ"),
]
UNSEEN = ["Strong", "Wea", "Weak..", "A1.", "mb", "Zurich", "Київ", "Йорк", "ΣΟΦΟΣ", "大阪", "부산"]
UNSEEN += ["😀", "Zùrich", "x" * 2000, "501x", "5010", "7.500001", "--0.5", "7.", "\u200b"]
SIGNS = [" ", "  ", "\u00a0", "\u3000", "\t", "\r\n", "\u200b", "\ufeff", ".", "．", "0", "\u0301"]


def wide(text):
    return "".join(chr(ord(c) + 0xFEE0) if "!" <= c <= "~" else c for c in text)


def decomposed(text):
    return unicodedata.normalize("NFD", text)


EVERYDAY = [
    *(str.upper, str.lower, str.title, str.swapcase, decomposed, wide),
    *("{}.".format, " {}\t".format, "0{}".format, "{}0".format, "{}.0".format),
    lambda text: text.replace(" ", "  "),
    lambda text: text.replace(" ", "\u00a0"),
    lambda text: text.replace("'", "’").replace("-", "–"),
    lambda text: text.replace("K", "\u212a").replace("Å", "\u212b").replace("ό", "\u1f79"),
    lambda text: text.strip("0"),
]


def mutated(text, chance):
    """A few changes, each to a random part of the text."""
    for _ in range(chance.randint(1, 3)):
        start = chance.choice([0, chance.randint(0, len(text))])
        stop = chance.choice([len(text), chance.randint(start, len(text))])
        change = chance.choice(
            [
                *EVERYDAY[:6] * 3,
                *EVERYDAY,
                lambda part: part + chance.choice(SIGNS),
                lambda part: decomposed(part)[:-2] + decomposed(part)[-2:][::-1],
            ]
        )
        text = text[:start] + change(text[start:stop]) + text[stop:]
    return text


def telling_apart(levels, exact_case=False):
    column = Column("x", "category", tuple(levels), exact_case=exact_case)
    tests = [(ONE_OF, 0, [code]) for code in range(len(levels) + 1)]
    return model_of([column], [staircase(tests, np.random.default_rng(0))])


@pytest.mark.parametrize("exact_case", [False, True])
def test_everyday_spellings_and_unseen_levels(agrees, exact_case):
    cells = [change(level) for level in LEVELS + UNSEEN for change in EVERYDAY]
    agrees(telling_apart(LEVELS, exact_case), pd.DataFrame({"x": cells}))


def test_spellings_in_an_older_sqlite(older_sqlite_agrees):
    cells = [change(level) for level in LEVELS + UNSEEN for change in EVERYDAY]
    older_sqlite_agrees(telling_apart(LEVELS), cells)


@pytest.mark.parametrize("seed", range(3))
def test_mutated_cells(agrees, seed):
    chance = random.Random(seed)
    levels = chance.sample(LEVELS, len(LEVELS) // (1 + 2 * seed))
    cells = [mutated(chance.choice(levels), chance) for _ in range(3000)]
    agrees(telling_apart(levels), pd.DataFrame({"x": cells}))


def test_the_variants_are_the_level_and_not_merely_alike(agrees):
    model = telling_apart(["Weak", "Москва", "00501", "7.50"])
    cells = ["ＷＥＡＫ.", "МОСКВА", "501", "7.5"]
    right = model.predict([[level] for level in model.schema.columns[0].levels])
    assert model.predict([[cell] for cell in cells]).tolist() == right.tolist()
    agrees(model, pd.DataFrame({"x": cells}))


@pytest.mark.parametrize(
    ("level", "cell"),
    [
        ("KAYSERİ", "KAYSERİ."),
        ("z\u0316\u0327\u0334\u0345\u0363", "z\u0363\u0316\u0327\u0334\u0345"),
    ],
)
def test_a_rare_spelling_is_read_or_refused(engine, server, level, cell):
    model = telling_apart([level, "other"])
    assert model.predict([[cell]]) == model.predict([[level]])
    verdict = Verifier(model.ensemble, model.read(pd.DataFrame({"x": [cell]})), server).check(
        engine
    )
    if engine in ("python", "javascript") or verdict.outcome == "agrees":
        assert verdict.outcome == "agrees"
    elif engine == "c":
        assert f"the export gives {math.nan}" in verdict.detail
    else:
        assert "column x has a cell that may be a level in another spelling" in verdict.detail
