"""A target that is far from all others does not hide the signal."""

import numpy as np
import pandas as pd
import pytest
from support import boost

from chefboost_like import train


def signal_table(rows=2000):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=rows), "kind": random.choice(list("abc"), rows)})
    return frame.assign(y=3 * frame["x"] + random.normal(0, 0.5, rows))


@pytest.mark.parametrize("options", [{}, {"epochs": 50}, {"max_rules": 40}])
@pytest.mark.parametrize("outliers", [[1e4], [-9999, -9999, 1e9], [1e4, 500, 60]])
def test_the_signal_is_learnt_and_the_rows_are_named(outliers, options, caplog):
    clean, frame = signal_table(), signal_table()
    frame.loc[0, "y"] = np.nan
    frame.loc[100 : 99 + len(outliers), "y"] = outliers
    model = train(frame, **options)
    assert np.median(np.abs(model.predict(clean) - clean["y"])) < 0.6
    assert f"row 101: {outliers[0]:.0f}" in caplog.text


def test_a_mistyped_price_is_found_in_a_long_tail(caplog):
    frame = signal_table()
    frame["y"] = np.exp(frame["y"] / 3)
    frame.loc[7, "y"] = 1e6
    assert train(frame, epochs=20).predict(frame).mean() < 2 and "row 8: 1000000" in caplog.text


def test_the_command_names_the_line_and_can_keep_the_target():
    frame = signal_table()
    frame.loc[100, "y"] = 1e4
    frame.to_csv("table.csv", index=False)
    assert "table.csv, line 102: 10000" in boost("table.csv", "--epochs", 1).stdout
    assert train(frame, outliers="keep").predict(frame).mean() == pytest.approx(5, abs=1)


@pytest.mark.parametrize(("column", "cell"), [("kind", "yacht"), ("x", 500.0)])
def test_far_targets_that_a_column_explains_are_learnt(column, cell):
    frame = signal_table()
    frame.loc[[5, 600, 900, 1500], [column, "y"]] = cell, 1e4
    assert train(frame).predict(frame.loc[[5]]) == pytest.approx(1e4, rel=0.1)


@pytest.mark.parametrize("seed", range(4))
def test_the_largest_claims_of_a_long_tail_keep_their_size(seed, caplog):
    random = np.random.default_rng(seed)
    claims = random.lognormal(0, 3, 2000) * (random.random(2000) < [0.003, 0.01, 0.1, 1][seed])
    model = train(signal_table().assign(y=claims), epochs=1, learning_rate=1e-6)
    assert model.predict([[0, "a"]]) == pytest.approx(claims.mean(), rel=0.01)
    assert "far from all others" not in caplog.text
