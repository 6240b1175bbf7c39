"""What modellers ask of a training run."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import GOLF, boost, contents, crossed_table, csv_file, mixed_table, package

from chefboost_like import BoostError, load, train


def test_the_epoch_count_is_found_on_held_out_rows():
    model = train(mixed_table(3000), method="tuned")
    error = model.evaluate(mixed_table(3000, seed=1))["rmse"]
    assert 20 < model.epochs <= 1000
    assert error < 0.55  # the noise and what missing cells hide come to about 0.5
    assert model.history.held_out[-1] == pytest.approx(error, rel=0.15)


def test_a_target_of_pure_noise_gets_a_tiny_model():
    frame = mixed_table(2000).assign(y=np.random.default_rng(5).normal(size=2000))
    assert train(frame, method="tuned").epochs < 20


def test_given_epochs_get_a_rate_that_suits_them():
    frame, test = mixed_table(1000), mixed_table(3000, seed=1)
    best = train(frame, method="tuned").evaluate(test)["rmse"]
    few, many = train(frame, epochs=25), train(frame, epochs=1500)
    assert (few.epochs, many.epochs) == (25, 1500)
    assert few.history.learning_rate > 5 * many.history.learning_rate
    assert few.evaluate(test)["rmse"] < 1.3 * best and many.evaluate(test)["rmse"] < 1.05 * best


@pytest.mark.parametrize("classes", [0, 3])
def test_the_validation_error_is_the_final_models(method, classes):
    frame, held_out = mixed_table(classes=classes), mixed_table(seed=1, levels=50, classes=classes)
    frame["floor"], held_out.loc[::7, "floor"] = frame["floor"].astype(float), np.nan
    model = train(frame, method=method, validation=held_out)
    key = model.history.measure.lower().replace(" ", "_")
    assert model.history.held_out[-1] == pytest.approx(model.evaluate(held_out)[key], rel=1e-5)


def test_cross_validation_reports_the_error_on_unseen_rows():
    table = csv_file("x,y / a,1 / a,2 / a,6")
    # Each row is predicted by the mean of the other two.
    assert train(table, cv=3).history.held_out[-1] == pytest.approx((3 + 1.5 + 4.5) / 3)
    assert "Held-out MAE: 3.000, on 3 folds" in boost(table, "--cv", 3).stdout


def test_whole_weights_count_as_repeated_rows_in_the_textbook_method():
    golf = pd.read_csv(GOLF).assign(w=[1, 2, 0, 3, 1, 1, 2] * 2)
    repeated = golf.loc[golf.index.repeat(golf["w"])].drop(columns="w")
    weighted = train(golf, "Decision", weight="w").predict(golf)
    assert weighted == pytest.approx(train(repeated).predict(golf))


@pytest.mark.parametrize("unit", [1e-310, 1, 1e9, 1e307])
def test_weights_move_the_mean_whatever_their_unit(method, unit):
    frame = pd.DataFrame(
        {"x": list("aabb") * 50, "w": [3.0, 1, 1, 3] * 50, "y": [0, 8, 10, 50] * 50}
    )
    model = train(frame.assign(w=frame["w"] * unit), weight="w", method=method, epochs=50)
    assert model.predict([{"x": "a"}, {"x": "b"}]) == pytest.approx([2, 40], abs=0.3)


@pytest.mark.parametrize(("class_weight", "chance"), [("balanced", 0.5), ({"yes": 3}, 0.25)])
def test_class_weights(method, class_weight, chance):
    frame = pd.DataFrame({"x": "same", "y": ["no"] * 180 + ["yes"] * 20})
    model = train(frame, method=method, class_weight=class_weight)
    assert model.predict_proba([["same"]])[0, 1] == pytest.approx(chance, abs=0.01)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_class_of_one_row_trains(method, classes):
    frame = mixed_table(300, classes=2)
    frame["y"] = frame["y"] if classes == 3 else "usual"
    frame.loc[7, "y"] = "rare"
    model = train(frame, method=method)
    chances = model.predict_proba(frame)
    assert len(model.labels) == classes and "rare" in model.labels
    assert chances.sum(axis=1) == pytest.approx(1) and (chances > 0).all()


@pytest.mark.parametrize("options", [{}, {"loss": "poisson"}, {"loss": "huber"}, {"classes": 2}])
def test_monotone_holds_exactly_for_every_row(method, options):
    options = dict(options)
    frame = mixed_table(500, classes=options.pop("classes", 0))
    if options:
        frame["y"] = frame["y"].abs()
    model = train(
        frame, method=method, epochs=25, monotone={"size": "up", "floor": "down"}, **options
    )
    others = mixed_table(40, seed=3, levels=60)
    for name, sign, grid in (("size", 1, np.linspace(-4, 4, 150)), ("floor", -1, range(-1, 7))):
        rows = others.loc[others.index.repeat(len(grid))].assign(**{name: list(grid) * 40})
        steps = np.diff(model.scores(rows).reshape(40, -1)) * sign
        assert steps.min() >= 0
        assert name == "floor" or steps.max() > 0


def test_continuing_the_textbook_method_equals_one_longer_run():
    boost(GOLF, "--epochs", 3, "--out", "rules")
    boost(GOLF, "--epochs", 2, "--out", "rules", "--init", "rules")
    boost(GOLF, "--epochs", 5, "--out", "whole")
    continued, whole = contents("rules"), contents("whole")
    assert {name for name in whole if continued[name] != whole[name]} == {"model.json"}


@pytest.mark.parametrize("classes", [0, 3])
def test_continuing_keeps_the_trees_and_learns_new_levels(classes):
    first = train(mixed_table(2000, levels=10, classes=classes), epochs=20)
    newer = mixed_table(2000, seed=1, levels=30, classes=classes)
    model = train(newer, init=first, out="rules")
    assert model.ensemble.trees[: len(first.ensemble.trees)] == first.ensemble.trees
    assert model.unseen(newer) == {}
    key, test = "log_loss" if classes else "mse", mixed_table(seed=2, levels=30, classes=classes)
    assert model.evaluate(test)[key] < 0.7 * first.evaluate(test)[key]
    assert list(map(package("rules").predict, test.to_dict("records"))) == list(model.predict(test))
    assert load("rules").epochs == model.epochs


def test_continuing_keeps_other_spellings_when_new_levels_differ_only_in_case():
    first = train(csv_file("g,y / Sunny,2 / Rain,5", 9), epochs=1)
    model = train(csv_file("g,y / SUNNY,3 / AA,5 / Aa,7 / aa,9", 5), init=first, out="rules")
    rows = [["Sunny"], ["SUNNY"], ["AA"], ["Aa"], ["aa"]]
    assert model.predict(rows, strict=True) == pytest.approx([3, 3, 5, 7, 9])


def test_continuing_refuses_another_loss():
    with pytest.raises(BoostError, match="--loss cannot change"):
        train(GOLF, init=train(GOLF), loss="poisson")


@pytest.mark.parametrize("levels", [500, 5000])
def test_a_column_of_noise_stays_out_of_the_early_rules(levels):
    frame, test = mixed_table(8000), mixed_table(8000, seed=1)
    plain = train(frame).evaluate(test)["mse"]
    for seed, table in enumerate((frame, test)):
        table.insert(0, "noise", np.random.default_rng(seed + 9).integers(levels, size=8000))
    model = train(frame, categorical="noise")
    assert not any(0 in tree.columns for tree in model.ensemble.trees[:20])
    assert model.evaluate(test)["mse"] < 1.02 * plain


@pytest.mark.parametrize("options", [{"method": "tuned"}, {"epochs": 200, "learning_rate": 0.1}])
def test_two_categories_that_matter_only_together_are_learnt(options):
    model = train(crossed_table().sort_values("y"), **options)
    assert model.evaluate(crossed_table(seed=1))["mse"] < 0.1  # it is 1 without the two
    assert not any(0 in tree.columns for tree in model.ensemble.trees[:20])


def test_two_categories_that_decide_a_class_together_are_learnt():
    frame, test = (crossed_table(seed=seed) for seed in (0, 1))
    for table in (frame, test):
        table["y"] = table["y"] > 5 * np.sin(table["size"])
    assert train(frame, epochs=60).evaluate(test)["accuracy"] > 0.99


@pytest.mark.parametrize("as_text", [False, True])
@pytest.mark.parametrize(
    ("shape", "times"), [((2, 2), 8), ((2, 2), 2000), ((3, 3), 20), ((2, 10), 20), ((4, 4, 4), 12)]
)
def test_an_exactly_balanced_table_where_no_first_split_gains_is_learnt(shape, times, as_text):
    codes = np.tile(np.indices(shape).reshape(len(shape), -1), times)
    frame = pd.DataFrame(codes.T).add_prefix("x")
    frame = frame.map("level {}".format) if as_text else frame
    frame["y"] = codes.sum(axis=0) % shape[0] * 10
    model = train(frame, epochs=100)
    assert model.history.method == "tuned" and model.evaluate(frame)["r2"] > 0.95


def test_a_column_with_more_levels_than_two_bytes_hold():
    codes = np.arange(210_000) % 70_000
    frame = pd.DataFrame({"code": pd.Categorical(codes), "y": codes % 2 * 10.0 + 2})
    model = train(frame, epochs=8, learning_rate=1)
    assert np.abs(model.predict(frame) - frame["y"]).max() < 0.1


@pytest.mark.parametrize(
    "table",
    ["x,y / a,5", "x,y / a,5 / b,5", "x,z,y / ,a,2 / ,a,3", "x,y / 1e-300,2 / 1e300,1e-300"],
)
def test_degenerate_tables_train(method, table):
    model = train(csv_file(table), method=method, out="rules")
    target = pd.read_csv("table.csv")["y"]
    assert all(target.min() - 1e-9 <= p <= target.max() + 1e-9 for p in model.predict("table.csv"))


def test_the_seed_alone_decides_the_bytes():
    frame = mixed_table()
    for name, seed in zip("abc", (1, 1, 2), strict=True):
        train(frame, epochs=5, seed=seed, out=name)
    assert contents("a") == contents("b") != contents("c")


def test_max_leaves_bounds_each_tree(method):
    frame = mixed_table(levels=3)
    for leaves in (2, 7):
        trees = train(frame, method=method, max_leaves=leaves, epochs=3).ensemble.trees
        assert max((tree.nodes["rows"][tree.leaves] > 0).sum() for tree in trees) == leaves


def test_an_unknown_option_is_refused_and_nothing_is_written():
    with pytest.raises(BoostError, match="Did you mean 'epochs'"):
        train(GOLF, epoch=3)
    train(GOLF)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("effect", [1e3, 1e6])
def test_a_dominant_column_does_not_drown_the_others(effect):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.choice(list("pqrst"), 2400), "x": random.normal(size=2400)})
    frame["z"] = random.integers(100, size=2400)
    frame["y"] = 2 * frame["x"] + effect * (frame["a"] == "p") + 0.3 * random.normal(size=2400)
    assert train(frame[:1200]).evaluate(frame[1200:])["rmse"] < 0.4


def test_a_dict_row_scores_the_same_beside_rows_with_other_spellings_of_its_keys():
    model, row = train(GOLF), pd.read_csv(GOLF).iloc[0].to_dict()
    shouted = {name.upper(): cell for name, cell in row.items()}
    assert model.predict([row, shouted]).tolist() == model.predict([shouted]).tolist() * 2


def test_python_callers_hear_what_reading_left_out(caplog):
    caplog.set_level("WARNING", "chefboost_like")
    rows = " / ".join(f"T{n},{'ab'[n % 2]},{n % 2 + 2}" for n in range(20))
    path = csv_file(f"ticket,kind,y / {rows} / T20,a, / Total,,50")
    model = train(path, validation=csv_file("kind,y / c,2", name="held.csv"))
    for words in ("'ticket' is not used", "row of totals", "1 row with no", "1 row of held.csv"):
        assert caplog.text.count(words) == 1
    for call in (model.predict, model.evaluate, model.contributions):
        caplog.clear()
        call(path)
        assert caplog.text.count("row of totals") == 1


def test_a_model_remembers_its_weight_column(caplog):
    table = csv_file("x,w,y / a,9,0 / a,1,10")
    model = train(table, weight="w", out="rules")
    assert load("rules").evaluate(table)["mae"] == pytest.approx(1.8)
    assert "by 'w', as in training" in caplog.text
    assert model.evaluate(table, weight=False)["mae"] == 5
    assert model.evaluate([{"x": "a", "y": 0}, {"x": "a", "y": 10}])["mae"] == 5
    assert "1.800" in boost("evaluate", "rules", table).stdout
    assert "5.000" in boost("evaluate", "rules", table, "--unweighted").stdout
    assert "as in training" in model.report(table)
    assert train(table, init=model).predict([{"x": "a"}]) == pytest.approx([1])


@pytest.mark.parametrize("options", [{"epochs": 5}, {"max_rules": 4}])
def test_the_final_training_error_is_of_all_rows(options):
    random = np.random.default_rng(0)
    x = random.normal(size=30_000)
    claims = (random.random(30_000) < 0.01 + 0.02 * (x > 0)) * random.exponential(1000, 30_000)
    frame = pd.DataFrame({"x": x, "y": claims})
    model = train(frame, **options)
    assert model.history.training[-1] == pytest.approx(model.evaluate(frame)["rmse"], rel=1e-6)


def test_python_callers_hear_of_unseen_levels(caplog):
    train(GOLF).predict([["Fog", "Hot", "High", "Weak"]])
    assert "'Outlook' has a level unseen in training in 1 row" in caplog.text


def test_the_cap_on_a_models_size_does_not_depend_on_its_names(monkeypatch):
    monkeypatch.setattr("chefboost_like.training.tuning.MOST_RULES", 4000)
    frame = mixed_table()
    renamed = frame.assign(shop="a long name " * 30 + frame["shop"]).add_prefix("x" * 500)
    model, other = train(frame, method="tuned"), train(renamed, method="tuned")
    assert 100 < model.epochs < 1000 and 3000 < model.n_rules <= 4000
    assert other.predict(renamed).tolist() == model.predict(frame).tolist()
