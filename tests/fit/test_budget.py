"""Training within a budget of rules. What holds only of tables is in test_budget_tables.py."""

import os

import numpy as np
import pandas as pd
import pytest
from support import GOLF, boost, contents, files_total, mixed_table, python, rule_functions

import chefboost_like
from chefboost_like.errors import OptionError
from chefboost_like.fit.budget import fitting
from chefboost_like.fit.budget.cuts import CUT_PARAMS, MAX_LEVELS
from chefboost_like.fit.budget.linear import add_leaf_values, inverse, sum_by_node
from chefboost_like.fit.budget.splitter import GrowingNode, Splitter
from chefboost_like.model.tree import LEAF
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.options import Format, Roles
from chefboost_like.table.read.source import as_table


def fit(frame, rules=32, **options):
    return chefboost_like.train(frame, "y", max_rules=rules, **options)


def predicted(model, frame):
    return np.asarray(model.predict(frame), float)


def typed(frame):
    return learn(as_table(frame, Format(), None), Roles("y", "auto", None, [], [], []), Format())


@pytest.mark.parametrize("classes", [0, 2, 3])
@pytest.mark.parametrize("rules", [3, 4, 7, 16, 41])
def test_the_budget_is_kept_and_every_node_is_filled_in(rules, classes):
    frame = mixed_table(1500, classes=classes)
    model = fit(frame, rules, method="tuned")
    ensemble = model.ensemble
    assert min(rules - 3, 20) <= model.n_rules <= rules
    outputs = [tree.output for tree in ensemble.trees]
    assert outputs == list(range(ensemble.outputs)) * ensemble.epochs
    assert len(ensemble.history.training) == ensemble.epochs
    nodes = ensemble.walker.nodes
    reached = ensemble.walker.leaves(typed(frame).features, np.arange(len(frame)))
    is_leaf = nodes["test"] == LEAF
    assert (np.bincount(reached.ravel()) == nodes["rows"])[is_leaf].all()
    assert nodes["rows"].all()
    splits = nodes[~is_leaf]
    assert (splits["gain"] > 0).all()
    assert (nodes["rows"][splits["yes"]] + nodes["rows"][splits["no"]] == splits["rows"]).all()


def test_one_rule_is_the_mean_and_classes_need_one_each():
    frame = mixed_table()
    assert predicted(fit(frame, 1), frame) == pytest.approx(frame.y.mean(), abs=0.1)
    with pytest.raises(OptionError, match="at least 4"):
        fit(mixed_table(classes=4), 3)


def test_more_rules_fit_new_rows_better():
    frame = mixed_table(5000)
    new = mixed_table(2000, seed=1)
    errors = [np.mean((predicted(fit(frame, n), new) - new.y) ** 2) for n in (8, 24, 64)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.15 * new.y.var()


def test_a_large_budget_is_spent_in_batches(monkeypatch):
    frame = mixed_table(5000)
    new = mixed_table(2000, seed=1)
    monkeypatch.setattr(fitting, "_BATCH", 20)
    for options in ({"method": "tuned"}, {"max_depth": 1}):
        assert 30 < fit(frame, 70, **options).n_rules <= 70
    assert np.mean((predicted(fit(frame, 70), new) - new.y) ** 2) < 0.2 * new.y.var()


def test_a_table_without_noise_gets_just_its_own_rules():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"a": random.integers(9, size=400), "b": random.choice([*"xyz"], 400)})
    frame["y"] = 10 + 2.5 * (frame.a > 4) + 7 * (frame.b == "y")
    model = fit(frame, 50)
    assert model.n_rules == 4
    assert predicted(model, frame) == pytest.approx(frame.y, abs=1e-4)
    assert [tree.columns for tree in model.ensemble.trees] == [[1], [0]]  # the strongest first


@pytest.mark.parametrize("values", [(0, 1), ("p", "q"), (None, "q"), (np.nan, 2.5)])
def test_columns_that_matter_only_together_are_found(values):
    pairs = [(a, b, 10.0 * (a is b)) for a in values for b in values] * 50
    frame = pd.DataFrame(pairs, columns=[*"aby"])
    model = fit(frame, 16)
    assert model.n_rules == 4
    assert predicted(model, frame) == pytest.approx(frame.y, abs=0.01)
    assert fit(frame.assign(y=frame.y > 0), 4).evaluate(frame.assign(y=frame.y > 0))["auc"] == 1
    for limit in ({"max_depth": 1}, {"max_leaves": 2}, {"min_rows": 51}, {"rules": 2}):
        assert fit(frame, **limit).n_rules == 1


def test_a_product_of_two_numbers_is_found():
    x = np.random.default_rng(0).normal(size=(5000, 4))
    frame = pd.DataFrame(x, columns=[*"abcd"]).assign(y=x[:, 1] * x[:, 3])
    assert fit(frame[:4000]).evaluate(frame[4000:])["r2"] > 0.7


@pytest.mark.parametrize(("columns", "effect"), [(40, 2.0), (4, 0.2)])
def test_a_crossing_is_found_among_many_columns_or_in_much_noise(columns, effect):
    random = np.random.default_rng(0)
    bits = random.integers(2, size=(20_000, columns))
    signal = effect * (bits[:, 1] ^ bits[:, -1])
    frame = pd.DataFrame(bits).add_prefix("x").assign(y=signal + random.normal(size=len(bits)))
    assert np.corrcoef(predicted(fit(frame, 200), frame), signal)[0, 1] > 0.7


def test_a_crossing_is_found_in_a_small_table():
    x = np.random.default_rng(0).normal(size=(1150, 5))
    frame = pd.DataFrame(x[:, :4], columns=[*"abcd"])
    frame["y"] = np.sign(x[:, 1] * x[:, 3]) + x[:, 4] / 2
    assert fit(frame[:150]).evaluate(frame[150:])["r2"] > 0.4


def test_a_rare_class_gets_its_rule():
    frame = pd.DataFrame({"x": np.arange(3000), "y": np.arange(3000) >= 2993})
    assert fit(frame, 8).evaluate(frame)["auc"] > 0.99


def test_noise_ends_the_search_early():
    frame = mixed_table(3000).assign(y=np.random.default_rng(1).normal(size=3000))
    model = fit(frame, 5000)
    assert model.n_rules < 16
    assert predicted(model, mixed_table(seed=2)).var() < 0.01


@pytest.mark.parametrize("classes", [0, 2])
def test_a_column_of_many_meaningless_levels_stays_out(classes):
    frame = mixed_table(8000, classes=classes)
    frame.insert(0, "noise", [f"n{n}" for n in np.random.default_rng(5).integers(3000, size=8000)])
    model = fit(frame, 64, categorical="noise")
    assert not any(0 in tree.columns for tree in model.ensemble.trees)


def test_sets_are_short():
    nodes = fit(mixed_table(10_000, levels=300), method="tuned").ensemble.walker.nodes
    assert (nodes["stop"] - nodes["start"]).max() == MAX_LEVELS


@pytest.mark.parametrize(("scale", "offset"), [(1e-100, 0), (1e100, 0), (1, 1e9), (1e-3, -5e3)])
def test_values_keep_the_digits_that_matter_at_any_scale(scale, offset):
    frame = mixed_table()
    model = fit(frame.assign(y=frame.y * scale + offset))
    plain = predicted(fit(frame), frame)
    assert (predicted(model, frame) - offset) / scale == pytest.approx(plain, abs=0.02)
    for tree in model.ensemble.trees[1:]:
        assert all(value == float(f"{value:.3e}") for value in tree.nodes["value"])


@pytest.mark.parametrize(
    ("options", "best"),
    [
        ({"loss": "absolute"}, np.median),
        ({"loss": "quantile", "quantile": 0.9}, lambda y: np.quantile(y, 0.9)),
        ({"loss": "quantile", "quantile": 0.1}, lambda y: np.quantile(y, 0.1)),
        ({"loss": "poisson"}, np.mean),
    ],
)
def test_each_loss_finds_its_own_centre(options, best):
    random = np.random.default_rng(0)
    group = random.integers(3, size=9000)
    y = random.gamma(2, size=9000) * np.array([1, 4, 30])[group]
    frame = pd.DataFrame({"group": np.array([*"abc"])[group], "y": y})
    wanted = frame.groupby("group").y.transform(lambda own: best(own.to_numpy()))
    assert predicted(fit(frame, 8, **options), frame) == pytest.approx(wanted, rel=0.1)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_robust_losses_ignore_wild_rows(loss):
    frame = mixed_table(3000)
    wild = frame.assign(y=frame.y.mask(frame.index % 50 == 0, 1e9))
    assert np.mean((predicted(fit(wild, loss=loss), frame) - frame.y) ** 2) < 0.3 * frame.y.var()


def test_weights_count():
    frame = pd.DataFrame({"x": [*"aabb"] * 200, "w": [3, 1, 1, 3] * 200, "y": [0, 4, 10, 14] * 200})
    assert predicted(fit(frame, weight="w"), frame)[1:3] == pytest.approx([1, 13], abs=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_monotone_columns_never_turn_back(seed):
    frame = mixed_table(3000, seed)
    frame["y"] += np.sin(3 * frame["size"].fillna(0)) - frame.floor * (frame.kind == "żółć")
    model = fit(frame, 64, monotone={"size": "up", "floor": "down"})
    for name, values, sign in (("size", np.linspace(-3, 3, 60), 1), ("floor", range(5), -1)):
        sweep = pd.concat([frame[:200].assign(**{name: value}) for value in values])
        changes = sign * np.diff(predicted(model, sweep).reshape(len(values), -1), axis=0)
        assert changes.min() >= 0
        assert changes.max() > 0


def test_limits_on_trees_hold():
    frame = mixed_table(3000)
    for options, most in (({"max_depth": 1}, 2), ({"max_leaves": 3}, 3)):
        assert max(len(tree.leaves) for tree in fit(frame, **options).ensemble.trees) == most
    assert fit(frame, min_rows=400).ensemble.walker.nodes["rows"].min() >= 400


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber", "poisson"])
@pytest.mark.parametrize(
    "columns",
    [
        {"x": [1, 2], "y": [3.5, 4]},
        {"x": [1, 2, 3, 4], "y": [2.5] * 4},
        {"x": [*"aabb"] * 30, "y": [0, 0, 0, 7.5] * 30},
    ],
)
def test_degenerate_tables_give_finite_values(columns, loss):
    frame = pd.DataFrame(columns)
    found = predicted(fit(frame, loss=loss, cv=2), frame)
    assert ((frame.y.min() - 0.1 <= found) & (found <= frame.y.max() + 0.1)).all()


def test_the_held_out_error_is_that_of_the_whole_model():
    frame = mixed_table()
    new = mixed_table(seed=1)
    model = fit(frame, validation=new)
    history = model.ensemble.history
    error = np.std(predicted(model, new) - new.y)
    assert history.held_out[-1] == pytest.approx(error, rel=0.02)
    folded = fit(frame, cv=3).ensemble.history
    assert folded.held_out_on == "rows spread through the table (3 folds)"
    assert folded.training == history.training
    assert folded.training[-1] < folded.held_out[-1] < frame.y.std()


def test_the_files_are_the_model(tmp_path):
    boost("train", GOLF, "--max-rules", 6, "--out", tmp_path / "rules")
    model = chefboost_like.load(tmp_path / "rules")
    golf = pd.read_csv(GOLF)
    assert 1 < model.n_rules <= 6
    functions = rule_functions(tmp_path / "rules")
    totals = [files_total(functions, row) for row in golf.to_dict("records")]
    assert totals == predicted(model, golf).tolist()


def test_threads_do_not_change_a_byte(tmp_path):
    mixed_table(2000, classes=3).to_csv(tmp_path / "table.csv", index=False)
    fit(tmp_path / "table.csv", 64, threads=3, out=tmp_path / "a")
    code = "import chefboost_like as c; c.train('table.csv', max_rules=64, threads=1, out='b')"
    python(code, cwd=tmp_path, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"})
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_scan_finds_what_trying_every_cut_finds():
    frame = mixed_table(300, levels=7)
    random = np.random.default_rng(0)
    data = typed(frame)
    rows = np.arange(0, 300, 2, dtype=np.uint32)
    gradients = data.target
    hessians = random.uniform(0.5, 2, 300)
    by_row = np.column_stack([gradients, hessians, gradients**2, np.ones(300)])

    def gain(side):
        parts = (rows[side], rows[~side], rows)
        left, right, both = (gradients[p].sum() ** 2 / (hessians[p].sum() or 1) for p in parts)
        return left + right - both

    splitter = Splitter(data, {}, 1)
    cuts = splitter.best_cuts(rows, by_row, np.array([(1e-9, 1.0, 1)], CUT_PARAMS)[0])
    for index, feature in enumerate(splitter.features):
        values = data.features[feature["column"]][rows]
        if feature["is_category"]:
            sides = [(bits >> values.astype(int)) & 1 == 1 for bits in range(256)]
        else:
            sides = [side for at in values for side in (values <= at, values > at)]
        best = max(map(gain, sides))
        split = splitter.split(GrowingNode(rows), index, cuts[index])
        assert cuts[index]["gain"] == pytest.approx(gain(np.isin(rows, split.yes.rows)))
        assert cuts[index]["gain"] == pytest.approx(
            best, rel=0.05 if feature["size"] > 200 else 1e-6
        )


def test_the_algebra_agrees_with_numpy():
    random = np.random.default_rng(0)
    design = random.normal(size=(40, 9))
    ridges = random.random(9)
    gram = design.T @ design
    assert inverse(gram, ridges) == pytest.approx(np.linalg.inv(gram + np.diag(ridges)))

    parents = np.array([0, 0, 1, 1, 0, 4, 4, 3, 3])
    leaves = np.column_stack([random.choice([2, 7, 8], 40), random.choice([5, 6], 40)])
    leaves = leaves.astype(np.uint32)
    rows = np.arange(0, 40, 3, dtype=np.uint32)
    amounts = random.random(40)
    sums = np.zeros(9)
    scores = np.zeros(40)
    slow = np.zeros(9)
    sum_by_node(rows, leaves, amounts, parents, sums)
    for row in rows:
        for node in leaves[row]:
            while node:
                slow[node] += amounts[row]
                node = parents[node]
    assert sums[1:] == pytest.approx(slow[1:])
    add_leaf_values(leaves, ridges, scores)
    assert scores == pytest.approx(ridges[leaves].sum(axis=1))
