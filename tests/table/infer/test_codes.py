"""Whole numbers that only name things are levels."""

import numpy as np
import pandas as pd
import pytest

import chefboost_like

ROWS = 1200


def stores(effect="random", count=40, seed=0, name="store"):
    random = np.random.default_rng(seed)
    store = random.integers(count, size=ROWS)
    effects = {
        "random": random.normal(size=count),
        "none": np.zeros(count),
        "rising": np.linspace(-1, 1, count),
        "wave": np.sin(np.linspace(0, 9, count)),
    }
    return pd.DataFrame({name: 300 + store, "y": effects[effect][store] + random.normal(size=ROWS)})


def kind(tables, frame, **options):
    return tables.learn(frame, **options).schema.columns[0].kind


@pytest.mark.parametrize("count", [8, 40, 300])
@pytest.mark.parametrize("effect", ["random", "none", "rising", "wave"])
def test_the_target_decides(tables, effect, count):
    if (effect, count) == ("wave", 8):
        count = 16  # a wave needs more points to show
    expected = "category" if effect in ("random", "none") else "number"
    frame = stores(effect, count)
    assert kind(tables, frame) == expected
    assert kind(tables, frame.assign(y=pd.qcut(frame["y"], 3, labels=list("abc")))) == expected


def test_only_the_name_of_a_code_counts(tables):
    for name in ("Store", "zip", "ZIP Code", "region_id", "dept_code", "StoreNo", "storeID"):
        assert kind(tables, stores(name=name)) == "category", name
    for name in ("stores", "num_stores", "sales_per_store", "lines_of_code", "week_id", "paid"):
        assert kind(tables, stores(name=name)) == "number", name


def test_codes_are_whole_and_repeat(tables):
    assert kind(tables, stores(count=1000)) == "number"
    assert kind(tables, stores().assign(store=lambda frame: frame["store"] / 2)) == "number"


def test_the_run_says_so_and_options_override(tables):
    frame = stores()
    assert "'store' is read as levels" in tables.learn(frame).notes[0]
    assert kind(tables, frame, numeric="store") == "number"
    model = chefboost_like.train(frame, monotone={"Store": "up"}, method="tuned", epochs=1)
    assert model.ensemble.schema.columns[0].kind == "number"
