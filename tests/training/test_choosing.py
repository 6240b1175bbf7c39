"""What the default method settles on held-out rows: whether rules multiply, and which trees pay."""

import numpy as np
import pandas as pd
import pytest
from support import crossed_table, customer_table, mixed_table

from chefboost_like import BoostError, train

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def are_tables(model):
    return [tree.is_table for tree in model.ensemble.trees]


def prices(multiplies, rows=1000, seed=0):
    """Three skewed, positive effects, which multiply or add up."""
    random = np.random.default_rng(seed)
    town = random.integers(6, size=rows)
    size = random.lognormal(0, 0.7, rows)
    age = random.uniform(0, 3, rows)
    effects = np.array([1.7**town, 3 * size, np.exp(age)])
    truth = effects.prod(axis=0) if multiplies else effects.sum(axis=0)
    frame = pd.DataFrame({"town": [f"no. {number}" for number in town], "size": size, "age": age})
    return frame.assign(y=truth * random.normal(1, 0.05, rows))


def parity_table(rows=1000, seed=0):
    """`y` needs three columns together, which no table can hold."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(rows, 4)), columns=list("abcd"))
    joint = (frame[["a", "b", "c"]] > 0).sum(axis=1) == 2
    return frame.assign(y=3 * joint + 2 * frame["d"] + random.normal(0, 0.3, rows))


@pytest.mark.parametrize("method", ["auto", "tables"])
@pytest.mark.parametrize("multiplies", [False, True])
def test_a_product_gives_rules_that_multiply_and_a_sum_does_not(method, multiplies):
    model = train(prices(multiplies), method=method)
    new = prices(multiplies, seed=1)
    assert model.ensemble.link == ("exp" if multiplies else "identity")
    assert model.history.loss == "squared" and all(are_tables(model))
    assert np.median(np.abs(model.predict(new) / new["y"] - 1)) < 0.045  # the noise gives 0.034


def test_rules_never_multiply_if_a_target_is_negative():
    frame = prices(multiplies=True)
    frame.loc[5, "y"] = -1
    assert train(frame, method="tables").ensemble.link == "identity"


def test_rules_that_multiply_keep_the_mean_of_a_target_with_zeros():
    frame = prices(multiplies=True)
    frame.loc[frame["town"] == "no. 0", "y"] = 0
    model = train(frame)
    assert model.ensemble.link == "exp"
    assert model.predict(frame).mean() == pytest.approx(frame["y"].mean(), rel=0.02)
    assert model.predict(frame.query("y == 0")).mean() < 1


def test_trees_follow_the_tables_where_they_pay():
    new = parity_table(seed=1)
    alone = train(parity_table(), method="tables")
    model = train(parity_table())
    kinds = are_tables(model)
    assert all(are_tables(alone))
    assert kinds[0] and not kinds[-1] and kinds == sorted(kinds, reverse=True)
    assert model.evaluate(new)["rmse"] < 0.6 * alone.evaluate(new)["rmse"]
    assert model.history.held_out[-1] == pytest.approx(model.evaluate(new)["rmse"], rel=0.2)


def test_trees_do_not_come_for_a_slight_gain():
    frame = parity_table(3000)
    frame["y"] += np.random.default_rng(1).normal(0, 12, 3000)
    assert all(are_tables(train(frame)))


def test_the_options_for_trees_hold_after_tables():
    model = train(parity_table(), max_leaves=7, learning_rate=0.5)
    trees = [tree for tree in model.ensemble.trees if not tree.is_table]
    assert max(len(tree.leaves) for tree in trees) == 7
    assert model.history.learning_rate == 0.5


@pytest.mark.parametrize("option", ["epochs", "max_leaves", "learning_rate"])
def test_tables_alone_refuse_the_options_for_trees(option):
    with pytest.raises(BoostError, match="grows no trees"):
        train(parity_table(), method="tables", **{option: 2 if option == "max_leaves" else 1})


@pytest.mark.parametrize(
    ("rows", "options", "method"),
    [(29, {}, "textbook"), (30, {}, "tables"), (30, {"epochs": 2}, "tuned")],
)
def test_the_rows_and_the_epochs_settle_the_method(rows, options, method):
    assert train(prices(False, rows), **options).history.method == method


@pytest.mark.parametrize("rows", [2, 3, 10])
def test_tables_can_be_asked_for_on_very_few_rows(rows):
    frame = prices(False, rows)
    predicted = train(frame, method="tables").predict(frame)
    assert predicted.mean() == pytest.approx(frame["y"].mean(), rel=0.2)


def test_a_large_crossing_is_left_to_trees():
    model = train(crossed_table().sort_values("y"))
    assert model.evaluate(crossed_table(seed=1))["mse"] < 0.1  # it is 1 without the crossing
    assert not any(0 in tree.columns for tree in model.ensemble.trees if tree.is_table)
    assert model.feature_importances_["noise"] < 0.001


@pytest.mark.parametrize("options", [{}, {"cv": 3}, {"method": "tables", "cv": 3}])
@pytest.mark.parametrize("classes", [0, 3])
def test_the_held_out_error_is_that_of_new_rows(classes, options):
    frame = mixed_table(5000, levels=150, classes=classes)
    model = train(frame[:1500], **options)
    error = model.evaluate(frame[1500:])["log_loss" if classes else "rmse"]
    assert 0.92 * error < model.history.held_out[-1] < 1.25 * error  # a fold learns from fewer rows
    constant = np.log(3) if classes else frame["y"][:1500].std()
    assert model.history.constant == pytest.approx(constant, rel=0.02)


@pytest.mark.parametrize("method", ["auto", "tables"])
@pytest.mark.parametrize("table", [parity_table, lambda seed: prices(True, seed=seed)])
def test_validation_rows_measure_the_final_model_and_teach_it_nothing(table, method):
    held_out = table(seed=1)
    model = train(table(seed=0), method=method, validation=held_out)
    # The validation rows' gradients can change the unit that a trial's trees round theirs to.
    tolerance = 1e-6 if all(are_tables(model)) else 0.01
    error = model.evaluate(held_out)["rmse"]
    assert model.history.held_out[-1] == pytest.approx(error, rel=tolerance)
    assert len(model.history.held_out) == model.epochs
    assert all(tree.nodes["rows"][0] == 1000 for tree in model.ensemble.trees)


@pytest.mark.parametrize("group", [None, "customer"])
def test_tables_do_not_memorise_the_rows_of_one_entity(group):
    new = customer_table(3000, 1, seed=1, levels=30)
    model = train(customer_table(levels=30), method="tables", group=group)
    error = model.evaluate(new)["log_loss"]
    assert "kept together" in model.history.held_out_on
    assert error < 0.6  # a constant gives 0.693
    assert model.history.held_out[-1] == pytest.approx(error, rel=0.15)


def test_validation_rows_do_not_let_tables_memorise_an_entity():
    new = customer_table(1000, 1, seed=1, levels=30)
    assert train(customer_table(levels=30), validation=new).history.held_out[-1] < 0.6


def test_trees_leave_a_noise_column_alone_where_the_noise_is_uneven():
    random = np.random.default_rng(0)
    a, b, c = random.normal(size=(3, 6000))
    y = np.exp(a + np.sign(a * b * c) * 0.6 + 0.2 * random.normal(size=6000))
    noise = random.integers(1500, size=6000).astype(str)
    model = train(pd.DataFrame({"n": noise, "a": a, "b": b, "c": c, "y": y}), categorical="n")
    assert not model.ensemble.trees[-1].is_table
    assert not any(0 in tree.columns for tree in model.ensemble.trees)
