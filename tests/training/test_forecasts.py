"""The error on the latest rows, trends, and --time."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import boost, contents

from chefboost_like import BoostRegressor, load, train
from chefboost_like.errors import OptionError
from chefboost_like.training.callbacks import Callback

T = np.arange(800)
DAYS = pd.date_range("2022-01-01", periods=800)
SEASON = 20 * np.sin(2 * np.pi * T / 365.25)
NOISE = np.random.default_rng(0).normal(size=800)


def series(signal, **columns):
    """700 days to learn from, and the next 100. The noise has a deviation of 1."""
    frame = pd.DataFrame({"day": DAYS, **columns, "y": signal + NOISE})
    return frame[:700], frame[700:]


def rmse(model, rows):
    return model.evaluate(rows)["rmse"]


def rise(model, rows):
    """From the last row to the same row 28 years on, which has the same calendar."""
    last = rows[-1:]
    later = last.assign(day=last["day"] + pd.DateOffset(years=28))
    return (model.scores(later) - model.scores(last)).sum()


@pytest.mark.parametrize("options", [{}, {"time": "day"}, {"monotone": {"day": "up"}}])
def test_a_steady_trend_continues(options, caplog):
    past, future = series(100 + T / 2)
    assert rmse(train(past, **options), future) < 1.2
    assert "Its trend is continued" in caplog.text


def test_a_trend_is_told_from_the_seasons():
    past, future = series(100 + T / 10 + SEASON)
    assert rmse(train(past), future) < 1.4


def test_a_trend_is_whole_when_trees_follow():
    a, b, c = np.random.default_rng(1).integers(2, size=(3, 800))
    past, future = series(100 + T / 2 + 30 * (a ^ b ^ c), a=a, b=b, c=c)
    model = train(past)
    assert model.history.table_share < 1
    assert rise(model, future) == pytest.approx((350 - 100) / 2, rel=0.05)  # it ends 350 days on


def test_growth_continues_when_the_rules_multiply():
    past, future = series(100 * np.exp(T / 250))
    model = train(past, time="day")
    assert model.ensemble.link == "exp"
    assert model.predict(future) == pytest.approx(future["y"], rel=0.02)


@pytest.mark.parametrize(
    "signal",
    [
        np.random.default_rng(2).normal(size=800).cumsum() * 3,
        np.minimum(T, 560) / 2,
        np.minimum(T, 660) / 2,
        -np.abs(T - 600) / 2,
        SEASON,
    ],
    ids=["walk", "flattened", "lately flattened", "turned", "season"],
)
def test_anything_else_stays_level(signal):
    past, future = series(signal)
    assert rise(train(past, method="tables"), future) == 0


def test_a_trend_never_goes_against_a_monotone_column():
    past, future = series(-T / 2)
    assert rise(train(past, method="tables", monotone={"day": "up"}), future) == 0


def test_a_trend_keeps_to_a_budget():
    past, future = series(T / 2)
    model = train(past, method="tables", max_rules=5)
    assert model.n_rules <= 5
    assert rmse(model, future) < 1.2


def test_the_trend_of_a_number_goes_half_as_far_again_as_training_did():
    past, future = (rows.drop(columns="day") for rows in series(T / 2, step=T))
    model = train(past, time="step", out="rules")
    assert rmse(load("rules"), future) < 1.2
    far = model.predict(pd.DataFrame({"step": [1040, 1050, np.inf]}))
    assert far == pytest.approx([522] * 3, abs=3)
    assert far[0] <= far[1] == far[2]


def test_what_may_be_a_season_goes_on_only_for_a_quarter_of_its_span(caplog):
    past, _ = series(T / 2)
    model = train(past[:201], method="tables", out="rules")
    assert model.predict(past.iloc[[230, 250, 600]]) == pytest.approx([115, 125, 125], abs=1)
    assert "Its trend is continued up to 2022-09-08" in caplog.text
    rules = "".join(path.read_text() for path in Path("rules").rglob("*.py"))
    assert "# the trend, continued past the training rows" in rules


@pytest.mark.parametrize(("start", "lowest"), [(380, 0), (340, -184)])
def test_a_trend_passes_zero_only_if_the_target_has(start, lowest):
    past, future = series(start - T / 2)
    model = train(past, method="tables")
    far = model.predict(future.assign(day=pd.Timestamp("2030-01-01")))
    assert lowest - 2 * bool(lowest) <= far.min() < lowest + 5


@pytest.mark.parametrize(("rises", "continues"), [((1, 0, -0.3), False), ((1, 0.9, 0.8), True)])
def test_a_trend_must_hold_for_each_shop(rises, continues):
    shops = [series(300 + each * T, shop=f"s{each}")[0][:400] for each in rises]
    assert train(pd.concat(shops), method="tables").history.continues_trend == continues


@pytest.mark.parametrize("own_month", [False, True])
def test_an_odd_last_day_does_not_set_the_future(own_month):
    """It is the first of a month, so the month and the date together could single it out."""
    signal = np.where(T == 699, 30, 100) + SEASON / 4
    past, future = series(signal, **({"month": DAYS.month_name()} if own_month else {}))
    errors = train(past).predict(future[:30]) - future["y"][:30]
    assert abs(errors.mean()) < 7


def test_no_tree_splits_the_last_dates():
    past, future = series(np.where(T == 699, 30, 100))
    assert train(past, epochs=30, learning_rate=1).predict(future).mean() > 95


@pytest.mark.parametrize("stray", ["9999-12-31", "2032-04-11", "1900-01-01"])
def test_a_stray_date_is_named_and_spoils_nothing(stray, caplog):
    past, future = series(100 + T / 2)
    past = past.assign(day=past["day"].astype(str).mask(past.index == 100, stray))
    assert rmse(train(past), future) < 1.2
    assert f"far from all others, such as {stray}." in caplog.text
    assert "in training (2022-01-01 to 2023-12-01)" in caplog.text


@pytest.mark.parametrize("options", [{}, {"epochs": 5, "learning_rate": 1}])
def test_a_far_date_that_many_rows_have_keeps_its_meaning(options, caplog):
    past, _ = series(50 * (T % 25 == 0))
    past = past.assign(day=past["day"].astype(str).mask(past.index % 25 == 0, "2099-12-31"))
    assert train(past, **options).predict(past[:1]) == pytest.approx(50, abs=5)
    assert "They are kept" in caplog.text


def test_both_figures_are_named_and_saved():
    past, _ = series(np.minimum(T, 560) / 2 - np.maximum(T - 560, 0))
    past.to_csv("sales.csv", index=False)
    printed = boost("sales.csv", "--method", "tables", "--out", "rules").stdout
    history = load("rules").history
    latest = "the latest 140 rows by 'day', from 2023-07-15 on"
    assert history.latest_on == latest
    assert "on rows spread through the table" in printed
    assert f"{history.latest:.3f}, on {latest}." in printed
    assert latest in Path("rules/README.md").read_text()
    later = past["y"][560:].to_numpy()
    assert history.latest == pytest.approx(np.sqrt(np.mean((later - 280) ** 2)), 0.01)
    constant = past["y"][:560].mean()
    assert history.latest_constant == pytest.approx(np.sqrt(np.mean((later - constant) ** 2)))


class Stages(Callback):
    def __init__(self):
        self.names = []

    def on_stage(self, name, steps):
        self.names.append(name)


def test_a_date_that_no_rule_uses_costs_no_fit():
    past, _ = series(T % 2 * 9, odd=T % 2)
    stages = Stages()
    model = train(past, method="tables", callback=stages)
    assert model.history.latest is None
    assert stages.names[-1] == "Training"


def test_the_clock_is_no_date_of_birth_or_of_a_refund():
    born = DAYS - pd.to_timedelta(np.random.default_rng(3).integers(7000, 25000, 800), "D")
    past, _ = series(T / 2, born=born, refunded=DAYS.where(T % 10 == 0))
    model = train(past[["born", "refunded", "day", "y"]], method="tables")
    assert "by 'day'" in model.history.latest_on


def test_later_rows_drop_an_effect_that_has_turned():
    x = np.random.default_rng(4).normal(size=800)
    past, _ = series(np.where(T < 560, 5, -5) * x + T % 2 * 9, x=x, odd=T % 2)
    model = train(past, time="day")
    assert model.schema.columns[1].name == "x"
    assert 1 not in model.ensemble.used_columns
    assert model.history.latest is None


def test_each_fold_by_time_learns_from_the_past_and_is_measured_on_the_next_stretch():
    frame = pd.DataFrame({"year": np.repeat([1, 2, 3, 4], 10), "y": np.repeat([0, 10, 30, 60], 10)})
    frame.loc[40] = [np.nan, 0]
    model = train(frame[::-1], time="year", cv=3, method="textbook", task="regression")
    assert model.history.held_out[-1] == pytest.approx(np.mean([10, 20, 30]))
    assert model.history.held_out_on.startswith(
        "the latest 30 rows by 'year', from 2 on, in 3 folds"
    )


@pytest.mark.parametrize(
    "options", [{"method": "tuned"}, {"epochs": 3}, {"max_rules": 8}, {"algorithm": "regression"}]
)
def test_every_method_reports_its_error_on_the_latest_rows(options):
    past, _ = series(T / 2)
    history = train(past, time="day", **options).history
    assert history.held_out_on == "the latest 140 rows by 'day', from 2023-07-15 on"
    assert history.held_out[-1] > 30  # since trees stay level


def test_a_continued_model_is_measured_only_on_rows_later_than_it_has_seen():
    past, _ = series(T / 2)
    first = train(past[:400], method="tables")
    assert train(past, init=first, time="day", method="tables").history.held_out[-1] < 1.3
    assert train(past[:450], init=first, method="tables").history.latest is None
    with pytest.raises(OptionError, match="may have seen"):
        train(past[:450], init=first, time="day")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "dy"}, "but the columns are"),
        ({"time": "shop"}, "needs dates or numbers"),
        ({"time": "day", "ignore": "day"}, "ignored as asked"),
        ({"time": "half", "cv": 2}, "at least 3 different values"),
        ({"time": "day", "group": "shop"}, "--group and --time"),
        ({"time": "day", "validation": "x.csv"}, "--time and --validation"),
    ],
)
def test_what_cannot_go_with_time_is_refused(options, message):
    past, _ = series(T, shop=np.where(T % 2, "a", "b"), half=T // 400 * 2)
    with pytest.raises(OptionError, match=message):
        train(past, **options)


def test_an_estimator_takes_the_time_by_position():
    model = BoostRegressor(time=0, method="tables").fit(T[:700, None], T[:700] / 2 + NOISE[:700])
    assert model.predict([[799]]) == pytest.approx(399.5, abs=1)


@pytest.mark.parametrize("time", [None, "day"])
def test_the_folder_has_the_trend_at_any_thread_count(time):
    past, future = series(T / 2 + SEASON)
    for threads in (1, 2):
        model = train(past, time=time, threads=threads, out=f"on{threads}")
    assert contents("on1") == contents("on2")
    assert rise(load("on1"), future) == rise(model, future) > 0
