"""Held-out rows tell the truth about new rows, also where rows repeat."""

import numpy as np
import pandas as pd
import pytest
from support import boost, chance_table, customer_table

from chefboost_like import BoostClassifier, BoostError, train


def log_loss(model, frame):
    return model.evaluate(frame)["log_loss"]


def is_grouped(model):
    return "kept together" in model.history.held_out_on


@pytest.mark.parametrize("times", [2, 5])
def test_a_table_many_times_over_gives_the_model_of_the_table_once(times, caplog):
    frame, new = chance_table(), chance_table(20_000, seed=1)
    once = train(frame)
    repeated = train(pd.concat([frame] * times))
    assert log_loss(repeated, new) == pytest.approx(log_loss(once, new), rel=0.03)
    assert repeated.history.held_out[-1] == pytest.approx(once.history.held_out[-1], rel=0.05)
    assert caplog.text.count("Copies are held out together") == 1


def test_copies_of_a_rare_class_are_found_beside_row_numbers():
    frame = chance_table()
    frame = pd.concat([frame, *[frame[frame["y"]]] * 3], ignore_index=True)
    frame.insert(0, "position", np.random.default_rng(0).permutation(len(frame)) + 0.5)
    assert train(frame).history.held_out[-1] > 0.55  # 0.6 is the least that x0 allows


def test_a_name_that_is_copied_with_its_row_is_still_an_identifier():
    frame = chance_table(300)
    frame.insert(0, "title", [f"film {number}" for number in range(300)])
    assert train(pd.concat([frame] * 2)).schema.columns[0].kind == "unused"


def test_copies_are_found_among_rows_that_also_match_by_chance():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(8, size=(800, 3))).assign(y=random.normal(size=800))
    assert not is_grouped(train(frame))
    assert train(pd.concat([frame] * 3)).history.held_out[-1] > 0.95  # the noise is 1


def test_copies_side_by_side_are_found_in_a_sample_of_a_large_table():
    frame = chance_table(30_000)
    model = train(frame.loc[frame.index.repeat(2)], epochs=3)
    assert "copies kept together" in model.history.held_out_on


@pytest.mark.parametrize("levels", [0, 5, 30])
@pytest.mark.parametrize("name", [None, "customer", "c"])
def test_the_rows_of_one_entity_are_held_out_together(name, levels):
    frames = customer_table(levels=levels), customer_table(5000, 1, seed=1, levels=levels)
    frame, new = (
        each.rename(columns={"customer": name}) if name else each.drop(columns="customer")
        for each in frames
    )
    model = train(frame)
    assert log_loss(model, new) < 0.6  # a constant gives 0.693
    assert model.history.held_out[-1] == pytest.approx(log_loss(model, new), rel=0.15)
    assert model.unseen(new) == {}


def test_a_column_named_for_a_person_needs_no_traits_beside_it():
    model = train(customer_table()[["amount", "customer", "y"]])
    assert model.history.held_out[-1] == pytest.approx(0.693, abs=0.02)


@pytest.mark.parametrize("noise", [0, 1])
@pytest.mark.parametrize("one_hot", [False, True])
def test_rows_that_repeat_by_chance_are_not_copies(noise, one_hot):
    random = np.random.default_rng(0)
    codes, effects = random.integers(4, size=(3, 6000)), random.normal(size=(4, 4, 4))
    frame = pd.DataFrame(codes.T).map("level {}".format)
    frame = pd.get_dummies(frame) if one_hot else frame
    model = train(frame.assign(y=effects[*codes] + noise * random.normal(size=6000)))
    assert not is_grouped(model)
    assert np.mean((model.predict(frame) - effects[*codes]) ** 2) < 0.03


@pytest.mark.parametrize("noise", [0.1, 1])
def test_known_levels_are_learnt_though_they_settle_another_column(noise):
    random = np.random.default_rng(0)
    city, effects = random.integers(200, size=4000), random.normal(size=200)
    frame = pd.DataFrame({"city": city, "state": city % 10}).map("no. {}".format)
    frame["size"] = random.normal(size=4000)
    model = train(frame.assign(y=effects[city] + noise * random.normal(size=4000)))
    assert not is_grouped(model)
    assert np.mean((model.predict(frame) - effects[city]) ** 2) < 0.15


@pytest.mark.parametrize(("name", "stores"), [("store", 60), ("store", 400), ("customer", 60)])
def test_known_levels_are_learnt_though_they_have_a_place_and_a_strong_effect(name, stores):
    random = np.random.default_rng(0)
    store = random.integers(stores, size=2400)
    latitudes, longitudes, effects = random.normal(0, 10, (3, stores))
    frame = pd.DataFrame({name: [f"no. {number}" for number in store], "x": random.random(2400)})
    frame = frame.assign(latitude=latitudes[store], longitude=longitudes[store])
    model = train(frame.assign(y=effects[store] + random.normal(size=2400)), epochs=200)
    assert not is_grouped(model)
    assert np.mean((model.predict(frame) - effects[store]) ** 2) < 1


def test_two_traits_are_enough_to_tell_an_entity():
    model = train(customer_table()[["amount", "trait0", "trait1", "y"]])
    assert is_grouped(model) and model.history.held_out[-1] > 0.45


def test_an_entity_is_found_though_some_of_its_labels_vary():
    frame = customer_table()
    frame["y"] ^= np.random.default_rng(0).random(len(frame)) < 0.1
    assert is_grouped(train(frame, epochs=20))


def test_hold_out_rows_takes_each_row_alone():
    model = train(customer_table(), hold_out="rows", epochs=100)
    assert not is_grouped(model) and model.history.held_out[-1] < 0.2


@pytest.mark.parametrize("group", [None, "customer"])
@pytest.mark.parametrize(
    "options", [{"epochs": 60}, {"max_rules": 100}, {"algorithm": "cart"}, {"method": "textbook"}]
)
def test_cross_validation_keeps_an_entity_together_in_every_method(options, group):
    frame = customer_table(150)
    frame["y"] = frame.groupby("customer")["amount"].transform("first") > 0  # nothing tells it
    model = train(frame.drop(columns="amount"), cv=3, group=group, **options)
    assert is_grouped(model)
    assert model.history.held_out[-1] > (0.35 if "algorithm" in options else 0.65)


def visits():
    """Each ward has an effect of its own, and a size that gives it away."""
    random = np.random.default_rng(0)
    ward = random.integers(30, size=900)
    y = random.normal(size=30)[ward] + random.normal(0, 0.7, 900)
    names = np.where(np.arange(900) % 2, "Ward ", " ward  ") + ward.astype(str)
    return pd.DataFrame({"ward": names, "size": random.normal(size=30)[ward], "y": y})


def test_group_names_the_entity_and_is_no_predictor():
    visits().to_csv("visits.csv", index=False)
    said = boost("visits.csv", "--group", "Ward", "--out", "rules").stdout
    assert "not used: its rows are held out together" in said
    assert "with the rows of each 'Ward' kept together" in said
    assert train(visits(), group="ward").history.held_out[-1] > 0.9 * visits()["y"].std()
    assert train(visits(), ignore="ward").history.held_out[-1] < 0.8
    assert is_grouped(train(visits(), init="rules"))


def test_rows_with_no_group_or_no_target_do_not_shift_the_others():
    frame = visits()
    frame.loc[::50, "ward"] = None
    frame.loc[::7, "y"] = np.nan
    assert train(frame, group="ward").history.held_out[-1] > 0.9 * frame["y"].std()


def test_an_estimator_takes_the_group_by_position():
    frame = customer_table(60)
    fitted = BoostClassifier(group=7).fit(frame.drop(columns="y").to_numpy(), frame["y"])
    assert "'x7' kept together" in fitted.model_.history.held_out_on


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"group": "ward", "cv": 31}, "makes 30 groups, but 31"),
        ({"group": "y"}, "is the target"),
        ({"group": "wart"}, "Did you mean 'ward'"),
        ({"group": "ward", "weight": "ward"}, "both --weight and --group"),
        ({"group": "ward", "hold_out": "rows"}, "contradict"),
    ],
)
def test_a_group_that_cannot_be_used_is_refused(options, words):
    with pytest.raises(BoostError, match=words):
        train(visits(), **options)
