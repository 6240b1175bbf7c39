"""Derived features in every export, on generated dates and text."""

import random
import unicodedata
from dataclasses import replace
from datetime import date, timedelta
from functools import cache

import numpy as np
import pandas as pd
import pytest
from feature_models import feature_model, sales
from handmade import model_of, staircase, trend

from chefboost_like import Model
from chefboost_like.codegen.verify import engines
from chefboost_like.errors import OptionError
from chefboost_like.model.tree import ABOVE, AT_MOST, ONE_OF, TreeBuilder, WordValues
from chefboost_like.runtime.features import DATE_PARTS, DAY, words
from chefboost_like.table.schema import Column, Derived

model_for = cache(feature_model)


def with_derived(columns, derived, trees):
    model = model_of(columns, trees).ensemble
    return Model(replace(model, schema=replace(model.schema, derived=tuple(derived))))


def dates_model(zones):
    """A column for each name in `zones`, with every part, and the days from first to last."""
    numbers = np.random.default_rng(0)
    columns = [Column(name, "date", zone=zone) for name, zone in zones.items()]
    sources = range(len(columns))
    derived = [Derived.of(part, [source], columns) for source in sources for part in DATE_PARTS]
    derived.append(Derived.of("days_between", [0, sources[-1]], columns))
    trees = [trend(0, DAY, 1e-4)]
    for index, feature in enumerate(derived, len(columns)):
        tests = [(ONE_OF, index, [code]) for code in range(len(feature.levels))]
        trees.append(staircase(tests, numbers) if tests else trend(index, 1.0, numbers.normal()))
    return with_derived(columns, derived, trees)


def generated_date(draw):
    year = draw.choice([1, 4, 100, 400, 1582, 1900, 1969, 1970, 2000, 2024, 2100, 9998])
    month, day = draw.choice([(1, 1), (2, 28), (12, 30), (draw.randint(1, 12), 15)])
    start = date(draw.choice([year, draw.randint(1, 9998)]), month, day)
    start += timedelta(draw.choice([0, 1, 2, draw.randrange(300)]))
    part = draw.choice(["", ".5", ".999999"]) if 1700 < start.year < 2250 else ""
    clock = draw.choice(["00:00", f"23:59:59{part}", f"{draw.randrange(24):02}:{day:02}:07{part}"])
    zone = draw.choice(["", "Z", "+05:45", "-11:00", "+14:00"])
    return draw.choice([f"{start}", f"{start} {clock}", *[f"{start}T{clock}{zone}"] * 6, "", None])


@pytest.mark.parametrize("zones", [(0, 20_700), (-39_600, 50_400)])
def test_generated_dates(agrees, zones):
    draw = random.Random(zones[0])
    edges = ["0001-01-01", "0001-01-01T00:00+01:00", "9999-12-31 23:59:59", "1969-12-31 23:59:59.5"]
    edges += ["9999-12-31 23:59:59.999999", "0300-03-01"]
    cells = {name: edges + [generated_date(draw) for _ in range(600)] for name in ("start", "end")}
    agrees(dates_model(dict(zip(cells, zones, strict=True))), pd.DataFrame(cells))


def test_a_trend_goes_on_to_the_last_date(agrees, engine):
    model = model_for(0, 3600).ensemble
    rows = sales(rows=3).assign(sold=["2030-01-01", "9999-12-31 23:59", "9999-12-31T23:00-05:00"])
    agrees(Model(replace(model, trees=(model.trees[8],))), rows[: 2 if engine == "sqlite" else 3])


@pytest.mark.parametrize("names", [("x", "Month of x"), ("é" * 28 + "a", "é" * 28 + "b")])
def test_features_whose_names_an_engine_would_confuse(agrees, names):
    cells = dict(zip(names, (["2024-02-29 12:30"], ["2023-07-01"]), strict=True))
    agrees(dates_model(dict.fromkeys(names, 0)), pd.DataFrame(cells))


def word_table(index, feature, numbers):
    builder = TreeBuilder()
    builder.leaf(0.25)
    codes = np.arange(len(feature.levels))
    values = numbers.normal(size=len(codes)) * 10.0 ** numbers.integers(-3, 4, len(codes))
    return replace(builder.build(is_table=True), words=WordValues(index, codes, values, codes))


def words_model(vocabulary, kind="text"):
    numbers = np.random.default_rng(0)
    columns = [Column("x", kind, ("Café", "7") if kind == "category" else ())]
    derived = [Derived.of("words", [0], columns, vocabulary)]
    derived += [Derived.of("word", [0], columns, [word]) for word in sorted(vocabulary)[::5][:30]]
    trees = [word_table(1, derived[0], numbers)]
    for index in range(2, len(derived) + 1):
        trees.append(staircase([((ABOVE, AT_MOST)[index % 2], index, 0.5)], numbers))
    if kind == "category":
        trees.append(staircase([(ONE_OF, 0, [code]) for code in range(3)], numbers))
    return with_derived(columns, derived, trees)


_PIECES = """
    cafe Café e é Việt Straße STRAẞE ΟΔΟΣ σοφός ᾠδή ΐ İstanbul istanbul ılık Iğdır ǰ
    Возврат йод ёж 経理 部長 がっこう ガス 한국어 한 하 مرحبا שָׁלוֹם क़लम கொடு ＡＢＣ ﬁn
    𐐀𐐁 𠮷 ǅ 5 7.0 0 5Ω Å k u0000 null NA true __proto__ constructor word total
"""
PIECES = _PIECES.split()
UNLISTED = ["J\u030c", "\u2126", "\u212a", "\u212b", "\uf900", "\ufa0e", "\u0301", "ж", "x", "丁"]
JOINTS = [
    *[" "] * 8,
    *("", "", "  ", "\t", "\r\n", "\xa0", "\u3000", "\u200d", "\u1680", "\x7f", "\ufeff"),
    *"'\"\\,.-_%[]^`{}?*$—。、！،।😀×≠≮¨\u037e\u0387\u2adc",
    *("\\\\", "--", "*/", "❤️", "👩‍👩‍👧", "🇹🇷"),
]
VOCABULARY = {word for piece in PIECES for word in words(piece)}


def generated_text(draw, joints):
    text = draw.choice(["", "", draw.choice(joints)])
    for _ in range(draw.choice([0, 1, 1, 2, 3, 5, 12])):
        piece = draw.choice(PIECES + UNLISTED) + draw.choice(joints)
        piece = draw.choice([str, str, str.upper, str.lower, str.title])(piece)
        form = draw.choice(["NFC", "NFD", None])
        text += unicodedata.normalize(form, piece) if form else piece
    return text


def generated_texts(count, holds_nul):
    draw = random.Random(0)
    joints = [*JOINTS, "\0"] if holds_nul else JOINTS
    texts = [generated_text(draw, joints) for _ in range(count)]
    return [*PIECES, *UNLISTED, "", f"7.0{joints[-1]}cafe", *texts]


@pytest.mark.parametrize("kind", ["text", "category"])
def test_generated_text(agrees, engine, kind):
    holds_nul = engine not in ("c", "postgres")
    texts = generated_texts(1000, holds_nul)
    agrees(words_model(VOCABULARY, kind), pd.DataFrame({"x": [*texts, None]}))


def longest_table():
    draw = random.Random(0)
    vocabulary = sorted({*VOCABULARY, *(f"w{number}" for number in range(2000 - len(VOCABULARY)))})
    texts = [" ".join(draw.choices(vocabulary, k=8)) + " w1x zz 0a" for _ in range(50)]
    texts.append(", ".join(reversed(vocabulary)))
    return words_model(vocabulary), texts


def test_the_longest_table_of_words(agrees):
    model, texts = longest_table()
    agrees(model, pd.DataFrame({"x": texts}))


def test_features_in_an_older_sqlite(older_sqlite_agrees):
    draw = random.Random(0)
    older_sqlite_agrees(dates_model({"x": 3600}), [generated_date(draw) or "" for _ in range(200)])
    older_sqlite_agrees(*longest_table())
    older_sqlite_agrees(words_model(VOCABULARY), generated_texts(200, holds_nul=True))


@pytest.mark.parametrize(("classes", "zone"), [(0, 3600), (3, 0)])
def test_every_kind_of_feature_at_once(agrees, classes, zone):
    agrees(model_for(classes, zone), sales(seed=1))


@pytest.mark.parametrize("engine", ["c"], indirect=True)
@pytest.mark.parametrize("number", [0, 2, 6, 9])
def test_c_has_no_unused_code_for_one_kind_of_feature(agrees, monkeypatch, number):
    monkeypatch.setattr(engines, "C_FLAGS", (*engines.C_FLAGS, "-O2", "-pedantic"))
    model = model_for(0, 3600).ensemble
    agrees(Model(replace(model, trees=(model.trees[number],))), sales(seed=1))


@pytest.mark.parametrize("engine", ["sqlite", "duckdb", "postgres"])
def test_a_stored_number_has_the_words_that_training_saw(engine, database):
    model = words_model(["0", "1", "5", "7"])
    for literal, cell in (("1", 1), ("CAST(7 AS DOUBLE PRECISION)", 7.0), ("7.5", 7.5)):
        code = model.export("sql", dialect=engine).replace('"data"', f"(SELECT {literal} AS x)")
        assert database.execute(code).fetchall() == [(model.predict([[cell]])[0],)]


@pytest.mark.parametrize("engine", ["duckdb"])
def test_words_ignore_a_default_collation(database):
    model = words_model(VOCABULARY)
    texts = generated_texts(100, holds_nul=False)
    database.execute("SET default_collation = 'nocase.noaccent'")
    database.execute("CREATE TABLE data AS SELECT unnest(?) AS x", [texts])
    found = dict(database.execute(model.export("sql", dialect="duckdb", keep="x")).fetchall())
    assert [found[text] for text in texts] == model.predict([[x] for x in texts]).tolist()


@pytest.mark.parametrize("language", ["c", "sql"])
def test_a_word_with_too_many_accents_is_refused(language):
    with pytest.raises(OptionError, match="over 4 accents"):
        words_model(["q\u0300\u0301\u0302\u0303\u0304"]).export(language)
