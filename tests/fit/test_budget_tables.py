"""A budget of rules that is spent on tables."""

import numpy as np
import pandas as pd
import pytest
from support import files_total, mixed_table, rule_functions

import chefboost_like
from chefboost_like.errors import OptionError
from chefboost_like.fit.budget.cuts import MAX_LEVELS


def fit(frame, rules, **options):
    return chefboost_like.train(frame, "y", max_rules=rules, **options)


def smooth_table(rows=600, seed=0):
    """Slopes, which suit tables, and a corner of three columns, which needs a tree."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.uniform(size=(rows, 2)), columns=["up", "down"])
    frame[[*"abc"]] = random.integers(2, size=(rows, 3))
    corner = frame.a * frame.b * frame.c
    return frame.assign(y=9 + 8 * frame.up - 6 * frame.down + corner + random.normal(0, 0.2, rows))


def are_tables(model):
    return [tree.is_table for tree in model.ensemble.trees]


def error(model, frame):
    return np.mean((np.asarray(model.predict(frame), float) - frame.y) ** 2)


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rules", [3, 10, 25])
def test_a_scorecard_keeps_to_the_budget(rules, classes):
    model = fit(mixed_table(600, classes=classes), rules, method="tables")
    assert model.n_rules <= rules
    assert all(are_tables(model))


def test_a_longer_scorecard_fits_new_rows_better():
    frame = mixed_table(1500)
    new = mixed_table(2000, seed=1)
    errors = [error(fit(frame, rules, method="tables"), new) for rules in (1, 20, 60)]
    assert errors == sorted(set(errors), reverse=True)
    assert errors[0] == pytest.approx(new.y.var(), rel=0.02)


def test_a_budget_that_is_large_enough_leaves_the_scorecard_as_it_is():
    frame = mixed_table(600)
    whole = chefboost_like.train(frame, "y", method="tables")
    within = fit(frame, whole.n_rules, method="tables")
    assert list(within.predict(frame)) == list(whole.predict(frame))


def test_a_scorecard_needs_a_line_for_each_class():
    with pytest.raises(OptionError, match="at least 4"):
        fit(mixed_table(classes=4), 3, method="tables")


def test_a_short_scorecard_of_classes_that_never_mix_beats_a_constant():
    cells = np.random.default_rng(0).integers(4, size=(1200, 5))
    frame = pd.DataFrame(np.array([*"pqrs"])[cells], columns=[*"abcde"])
    grade = (cells[:, :2].min(axis=1) > 0) * (cells.sum(axis=1) // 4)
    frame["y"] = np.array([*"wxyz"])[grade]
    losses = [fit(frame, n, method="tables").ensemble.history.training[-1] for n in (4, 24, 64)]
    assert losses == sorted(set(losses), reverse=True)


def test_a_budget_goes_to_tables_and_then_trees_where_that_is_better(tmp_path):
    frame = smooth_table()
    new = smooth_table(seed=1)
    model = fit(frame, 16, out=tmp_path / "rules")
    trees_alone = fit(frame, 16, method="tuned")
    assert model.n_rules <= 16
    assert are_tables(model)[:2] == [True, True]
    assert are_tables(model) == sorted(are_tables(model), reverse=True)
    assert not are_tables(model)[-1]
    assert not any(are_tables(trees_alone))
    assert error(model, new) < error(trees_alone, new) / 2
    assert model.ensemble.history.training[-1] == pytest.approx(error(model, frame) ** 0.5)
    functions = rule_functions(tmp_path / "rules")
    totals = [files_total(functions, row) for row in new[:50].to_dict("records")]
    assert totals == list(chefboost_like.load(tmp_path / "rules").predict(new[:50]))


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rules", [3, 5, 16, 41])
def test_tables_and_trees_together_keep_to_the_budget(rules, classes):
    ensemble = fit(mixed_table(500, classes=classes), rules).ensemble
    assert ensemble.n_rules <= rules
    assert [tree.output for tree in ensemble.trees] == [*range(ensemble.outputs)] * ensemble.epochs


@pytest.mark.parametrize("limit", [{"max_depth": 2}, {"max_leaves": 4}, {"min_rows": 20}])
def test_a_limit_on_trees_leaves_tables_out(limit):
    assert not any(are_tables(fit(smooth_table(), 16, **limit)))


def test_tables_list_no_more_levels_than_trees_could():
    random = np.random.default_rng(0)
    shop = random.integers(1500, size=15_000)
    frame = pd.DataFrame({"shop": shop, "y": np.sin(shop) + random.normal(0, 0.1, len(shop))})
    model = fit(frame, 8, categorical="shop")
    assert sum(len(tree.members) for tree in model.ensemble.trees) <= 8 * MAX_LEVELS


@pytest.mark.parametrize("loss", ["absolute", "huber", "quantile", "poisson"])
def test_every_loss_can_have_tables(loss):
    options = {"loss": loss, "quantile": 0.8 if loss == "quantile" else 0.5}
    new = smooth_table(seed=1)
    model = fit(smooth_table(), 24, validation=new, **options)
    trees_alone = fit(smooth_table(), 24, validation=new, method="tuned", **options)
    assert any(are_tables(model))
    assert model.ensemble.history.held_out[-1] < trees_alone.ensemble.history.held_out[-1]


@pytest.mark.parametrize(("loss", "method"), [("absolute", "auto"), ("huber", "tables")])
def test_robust_losses_keep_wild_rows_out_of_tables(loss, method):
    frame = smooth_table()
    wild = frame.assign(y=frame.y.mask(frame.index % 50 == 0, 1e9))
    model = fit(wild, 25, loss=loss, method=method)
    assert any(are_tables(model))
    assert error(model, frame) < 0.2


def test_weights_count_in_tables():
    frame = smooth_table()
    both = pd.concat([frame.assign(w=3), frame.assign(w=1, y=frame.y + 4)])
    model = fit(both, 16, weight="w")
    assert any(are_tables(model))
    assert error(model, frame.assign(y=frame.y + 1)) < 0.2


@pytest.mark.parametrize("method", ["auto", "tables"])
def test_monotone_tables_never_turn_back(method):
    frame = smooth_table()
    frame["y"] += np.sin(15 * frame.up)
    model = fit(frame, 24, method=method, monotone={"up": "up"})
    sweep = pd.concat([frame[:20].assign(up=value) for value in np.linspace(-0.1, 1.1, 200)])
    changes = np.diff(np.asarray(model.predict(sweep)).reshape(200, -1), axis=0)
    assert any(are_tables(model))
    assert changes.min() >= 0


@pytest.mark.parametrize("copies", [1, 4])
def test_held_out_rows_only_measure(copies):
    frame = pd.concat([smooth_table(300)] * copies)
    new = smooth_table(seed=1)
    plain = fit(frame, 40)
    validated = fit(frame, 40, validation=new)
    assert any(are_tables(plain))
    for measured in (validated, fit(frame, 40, cv=2)):
        assert list(measured.predict(new)) == list(plain.predict(new))
    assert validated.ensemble.history.held_out[-1] == pytest.approx(error(plain, new) ** 0.5)
