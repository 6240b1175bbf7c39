"""Dates and text give features that earn their place, and no others."""

import numpy as np
import pandas as pd
import pytest

from chefboost_like import train

FILLERS = ["paid", "late", "order", "call", "north", "south", "box", "cable", "desk", "lamp"]


def days(count, start="2022-01-01"):
    return pd.Series(pd.date_range(start, periods=count))


def noise(count, size=1.0, seed=0):
    return np.random.default_rng(seed).normal(0, size, count)


def memos(count, seed=0):
    random = np.random.default_rng(seed)
    is_refund = random.random(count) < 0.3
    texts = [
        " ".join([*random.choice(FILLERS, 2), *["Refund,"] * refund, f"ref{seed}x{row}"])
        for row, refund in enumerate(is_refund.tolist())
    ]
    return pd.DataFrame({"memo": texts, "y": np.where(is_refund, "back", "kept")})


def names(model):
    return [feature.name for feature in model.schema.derived]


@pytest.mark.parametrize("options", [{}, {"method": "tuned"}, {"epochs": 30}, {"max_rules": 8}])
def test_weekends_are_learnt_from_the_date_alone(options):
    dates = days(400)
    truth = np.where(dates.dt.day_of_week >= 5, 150.0, 100.0)
    frame = pd.DataFrame({"day": dates, "y": truth + noise(400, 3)})
    model = train(frame[:300], **options)
    assert names(model) == ["weekday of day"]
    assert np.abs(model.predict(frame[300:]) - truth[300:]).mean() < 2


def test_a_season_comes_round_again_and_is_not_taken_from_a_trend():
    dates = days(1460)
    season = 10 * np.sin(2 * np.pi * dates.dt.day_of_year / 365)
    frame = pd.DataFrame({"day": dates, "y": season + noise(1460)})
    predicted = train(frame[:1095]).predict(frame[1095:])
    assert np.abs(predicted - season[1095:]).mean() < 1
    rising = frame.assign(y=0.05 * np.arange(1460) + noise(1460))
    assert names(train(rising[:700])) == []


def test_the_hour_is_learnt_together_with_the_weekday():
    moments = pd.Series(pd.date_range("2024-01-01", periods=24 * 70, freq="h"))
    truth = np.sin(moments.dt.hour / 24 * 2 * np.pi) * np.where(moments.dt.day_of_week < 5, 9, -9)
    frame = pd.DataFrame({"at": moments, "y": truth + noise(len(truth))})
    model = train(frame[: 24 * 56])
    assert names(model) == ["weekday of at", "hour of at"]
    assert np.abs(model.predict(frame[24 * 56 :]) - truth[24 * 56 :]).mean() < 0.7


def test_the_days_between_two_dates_are_learnt():
    wait = np.random.default_rng(0).integers(30, size=500)
    frame = pd.DataFrame({"shipped": days(500) + pd.to_timedelta(wait, "D"), "sold": days(500)})
    model = train(frame[:400].assign(y=(2 * wait + noise(500))[:400]))
    assert names(model) == ["days from sold to shipped"]
    assert np.abs(model.predict(frame[400:]) - 2 * wait[400:]).mean() < 1


@pytest.mark.parametrize(
    "options", [{}, {"method": "tables"}, {"method": "tuned"}, {"max_rules": 4}]
)
def test_one_word_of_a_unique_memo_gives_the_label(options, caplog):
    model = train(memos(400), **options)
    assert model.schema.columns[0].kind == "text"
    assert "identifier" not in caplog.text
    new = memos(200, seed=1)
    assert model.predict(new).tolist() == new["y"].tolist()


def test_an_unseen_level_is_scored_by_its_words():
    ranks = {"Junior": 0, "Senior": 20, "Chief": 60}
    jobs = {f"{job} Officer": 3 * number for number, job in enumerate(FILLERS)}
    pay = {f"{rank} {job}": 40 + a + b for rank, a in ranks.items() for job, b in jobs.items()}
    titles = np.random.default_rng(0).choice(list(pay)[:-1], 900)
    frame = pd.DataFrame({"title": titles, "y": [pay[title] for title in titles] + noise(900)})
    unseen = list(pay)[-1]
    assert train(frame).predict([[unseen.upper()]]) == pytest.approx([pay[unseen]], abs=5)


@pytest.mark.parametrize("seed", range(4))
def test_a_table_with_nothing_to_offer_gets_no_feature(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=800)
    frame = memos(800, seed).assign(
        day=random.permutation(days(800)),
        code=[f"{random.integers(16**4):04x}-{row}" for row in range(800)],
        x=x,
        y=x + noise(800, seed=seed + 9),
    )
    model = train(frame, "y", method="tables")
    assert names(model) == []
    assert [column.kind for column in model.schema.columns] == [
        "unused",
        "date",
        "unused",
        "number",
    ]


def test_a_monotone_date_has_no_parts():
    dates = days(300)
    frame = pd.DataFrame({"day": dates, "y": np.arange(300) / 10 + 9 * (dates.dt.day_of_week > 4)})
    assert np.diff(train(frame, monotone={"day": "up"}).predict(frame)).min() >= 0


def test_training_continues_with_the_same_features():
    first = train(memos(200))
    more = train(memos(200, seed=2), init=first)
    assert more.schema.derived == first.schema.derived
    new = memos(100, seed=3)
    assert more.predict(new).tolist() == new["y"].tolist()


def test_validation_rows_get_the_features_too():
    model = train(memos(300), validation=memos(100, seed=1))
    assert model.history.held_out[-1] < 0.05


def test_a_text_alone_gives_amounts_as_well_as_its_noise_allows():
    frame = memos(600)
    truth = 50.0 * (frame["y"] == "back") + 4 * frame["memo"].str.contains("cable")
    model = train(frame[:500].assign(y=(truth + noise(600))[:500]), method="tables")
    assert np.abs(model.predict(frame[500:]) - truth[500:]).mean() < 0.3
    (table,) = model.ensemble.trees
    listed = [model.schema.derived[0].levels[code] for code in table.words.codes]
    assert dict(zip(listed, table.words.rows, strict=True))["refund"] == (truth[:500] >= 50).sum()


@pytest.mark.parametrize("loss", ["absolute", "huber", "poisson"])
def test_words_are_learnt_under_every_loss(loss):
    frame = memos(500)
    truth = 10.0 + 20 * (frame["y"] == "back")
    rows = frame.assign(y=truth + noise(500), w=np.arange(500) % 3 + 1)
    model = train(rows[:400], "y", loss=loss, weight="w", method="tables")
    assert np.abs(model.predict(frame[400:]) - truth[400:]).mean() < 0.6


@pytest.mark.parametrize(("rows", "share"), [(300, 0.3), (1000, 0.01)])
def test_a_label_that_one_word_gives_needs_few_files(rows, share):
    random = np.random.default_rng(0)
    is_refund = np.arange(rows) < share * rows
    texts = [f"{random.choice(FILLERS)} {'refund' * int(x)} r{n}" for n, x in enumerate(is_refund)]
    model = train(pd.DataFrame({"memo": texts, "y": is_refund}))
    assert model.epochs <= 3
    assert model.predict([["a refund"], ["a box"]]).tolist() == [True, False]


@pytest.mark.parametrize(("visits", "group"), [(6, None), (30, "patient")])
def test_names_in_notes_are_not_learnt(visits, group):
    patient = np.repeat(np.arange(900 // visits), visits)
    notes = [f"Visit {row} of name{each}" for row, each in enumerate(patient)]
    y = noise(900, 10, seed=1)[patient] + noise(900)
    frame = pd.DataFrame({"note": notes, "patient": patient, "x": noise(900, seed=2), "y": y})
    assert names(train(frame, group=group, ignore=() if group else "patient")) == []


def test_a_smooth_season_takes_one_feature():
    dates = days(1095)
    y = 30 * np.sin(2 * np.pi * dates.dt.day_of_year / 365.25) + noise(1095, 2)
    assert names(train(pd.DataFrame({"day": dates, "y": y}), method="tables")) == [
        "day of year of day"
    ]


def test_each_days_own_weather_is_not_taken_for_its_weekday():
    moments = pd.Series(pd.date_range("2024-01-01", periods=24 * 200, freq="h"))
    y = np.repeat(noise(200, 5), 24) + np.sin(moments.dt.hour / 4) + noise(4800, seed=1)
    assert names(train(pd.DataFrame({"at": moments, "y": y}), method="tables")) == ["hour of at"]


def test_a_yearly_closure_is_no_outlier(caplog):
    dates = days(1461)
    y = 100 - 90 * ((dates.dt.month == 12) & (dates.dt.day == 25)) + noise(1461, 2)
    model = train(pd.DataFrame({"day": dates, "y": y}))
    assert "far from all others" not in caplog.text
    assert model.predict([["2026-12-25"]])[0] < 90
