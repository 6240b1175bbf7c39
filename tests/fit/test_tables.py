"""The tables that training fits: true to the data, and no longer than it needs."""

import re
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest
from support import (
    chance_table,
    contents,
    files_total,
    mixed_table,
    ordered_table,
    rule_functions,
    rule_paths,
)

from chefboost_like import BoostError, load, train
from chefboost_like.model.tree import LEAF
from chefboost_like.trained import Model

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

TOWNS = {"Ayr": 10, "Bath": 10, "Cork": -10, "Derry": -10} | dict.fromkeys("EFGH", 0)


@pytest.fixture(params=["auto", "tables"])
def method(request):
    return request.param


def tables(frame, **options):
    return train(frame, method="tables", **options)


def columns_of(model):
    """The names of the columns that each table or tree tests."""
    names = [column.name for column in model.schema.columns]
    return [{names[index] for index in tree.columns} for tree in model.ensemble.trees]


def rmse(model, frame, truth):
    return np.sqrt(np.mean(np.square(model.predict(frame) - truth)))


def digits(number):
    """How many significant digits a number is written with."""
    return len(re.sub(r"e.*|\D", "", repr(float(number))).strip("0"))


def additive_table(rows=3000, seed=0, noise=3.0):
    """`age` counts from 40 on, and then `town` and `rooms`. `size` and `tag` do not matter."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "size": random.normal(size=rows),
            "rooms": random.integers(1, 5, rows),
            "town": random.choice(list(TOWNS), rows),
            "age": random.uniform(18, 70, rows),
            "tag": random.choice(list("pqrs"), rows),
        }
    )
    return frame.assign(y=additive_truth(frame) + random.normal(0, noise, rows))


def additive_truth(frame):
    return 100 + 3 * (frame["age"] - 40).clip(0) + frame["town"].map(TOWNS) + 2 * frame["rooms"]


@pytest.mark.parametrize("seed", range(3))
def test_a_sum_of_effects_gives_their_tables_and_the_strongest_is_first(method, seed):
    model = train(additive_table(seed=seed), method=method)
    new = additive_table(seed=9)
    assert columns_of(model) == [{"age"}, {"town"}, {"rooms"}]
    assert model.ensemble.link == "identity"
    assert rmse(model, new, additive_truth(new)) < 0.4  # the noise is 3


@pytest.mark.parametrize("seed", range(3))
def test_tables_have_few_lines_round_knots_and_short_values(seed):
    age, town, rooms = tables(additive_table(seed=seed)).ensemble.trees
    assert len(age.leaves) <= 10  # the truth needs 4, with those beyond 70 and for a missing age
    assert len(town.leaves) <= 5  # 3
    assert len(rooms.leaves) <= 5  # 4
    for tree in (age, town, rooms):
        assert max(map(digits, tree.nodes["threshold"])) <= 2
        assert max(map(digits, tree.nodes["value"])) <= 5
        assert all(digits(slope.rise) <= 4 for slope in tree.slopes.values())


def test_a_straight_line_is_one_slope():
    frame = additive_table()
    frame["y"] += 5 * frame["age"] - additive_truth(frame)
    (tree,) = tables(frame).ensemble.trees
    assert [slope.rise for slope in tree.slopes.values()] == pytest.approx([5], abs=0.02)


def test_a_date_has_whole_days_for_knots_and_a_slope_per_day():
    random = np.random.default_rng(0)
    days = random.uniform(0, 700, 1000)
    when = (pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")).floor("s")
    model = tables(pd.DataFrame({"when": when, "y": 2 * days + random.normal(0, 30, 1000)}))
    tree = model.ensemble.trees[0]
    assert not (tree.nodes["threshold"] % 86400).any()
    assert [slope.rise for slope in tree.slopes.values()] == pytest.approx([2, 2], abs=0.03)


@pytest.mark.parametrize("classes", [False, True])
def test_five_hundred_columns_of_noise_get_hardly_a_table(classes):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.normal(size=(600, 251))).add_prefix("x")
    levels = pd.DataFrame(random.choice(list("abcde"), (600, 250))).add_prefix("c")
    y = 2 * frame["x0"] + random.normal(size=600)
    frame = pd.concat([frame, levels], axis=1).assign(y=y > 0 if classes else y)
    used = columns_of(tables(frame, cv=2))
    assert used[0] == {"x0"} and len(used) <= 3


@pytest.mark.parametrize("seed", range(3))
def test_a_target_of_noise_stays_near_its_mean(method, seed):
    frame = mixed_table(1000, seed).assign(y=np.random.default_rng(seed + 7).normal(size=1000))
    model = train(frame, method=method)
    assert model.epochs <= 2
    assert model.predict(frame).std() < 0.1


def test_alike_levels_share_a_line_and_slight_ones_go_to_the_default():
    random = np.random.default_rng(0)
    shop = random.integers(40, size=2000)
    effects = np.repeat([8.0, -8.0, 0.0], [5, 5, 30])
    frame = pd.DataFrame({"shop": [f"shop {number}" for number in shop]})
    model = tables(frame.assign(y=effects[shop] + random.normal(size=2000)))
    (tree,) = model.ensemble.trees
    assert len(tree.leaves) <= 10
    assert len(tree.members) <= 25
    assert rmse(model, frame, effects[shop]) < 0.2
    assert model.predict([{"shop": "new"}]) == pytest.approx(0, abs=0.15)


def test_a_level_of_one_row_is_shrunk_more_than_a_common_one():
    random = np.random.default_rng(0)
    shop = random.integers(30, size=900)
    y = random.normal(size=30)[shop] + random.normal(0, 2, 900)
    frame = pd.DataFrame({"shop": [f"s{number}" for number in shop], "y": y})
    frame.loc[0] = "rare", 4.0
    frame.loc[1:60] = "common", 4.0
    rare, common = tables(frame).predict([["rare"], ["common"]])
    assert rare < 2 and 3.5 < common < 4


@pytest.mark.parametrize("kinds", ["levels, levels", "levels, number", "number, number"])
def test_a_pair_is_found_though_neither_column_matters_alone(kinds):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.uniform(-1, 1, (2000, 5)), columns=list("vawbx"))
    for name, kind in zip("ab", kinds.split(", "), strict=True):
        frame[name] = np.sign(frame[name]) if kind == "levels" else frame[name]
    truth = 3 * frame["a"] * frame["b"]
    frame["y"] = truth + random.normal(0, 0.5, 2000)
    model = tables(frame, categorical=list("ab"[: kinds.count("levels")]))
    assert columns_of(model)[0] == {"a", "b"} and model.epochs <= 3
    assert rmse(model, frame, truth) < 0.25 * truth.std()


def test_two_classes_get_their_log_odds(method):
    model = train(chance_table(4000), method=method)
    rows = pd.DataFrame(np.zeros((3, 6))).add_prefix("x").assign(x0=[-1, 0, 2])
    assert columns_of(model)[0] == {"x0"} and model.epochs <= 3
    assert model.scores(rows).ravel() == pytest.approx([-3, -2, 0], abs=0.3)


def test_many_classes_get_their_shares_in_each_level(method):
    random = np.random.default_rng(0)
    shares = random.dirichlet(np.ones(8), size=4)
    kind = random.integers(4, size=4000)
    y = (random.random((4000, 1)) > shares[kind].cumsum(axis=1)).sum(axis=1)
    frame = pd.DataFrame({"kind": kind, "y": y}).map("no. {}".format)
    model = train(frame, method=method)
    assert model.epochs == 1
    found = model.predict_proba([[f"no. {number}"] for number in range(4)])
    assert found == pytest.approx(shares, abs=0.05)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_rare_class_keeps_its_share_and_is_found_in_its_level(method, classes):
    random = np.random.default_rng(0)
    frame = additive_table(4000).assign(y=random.choice(["a", "b"][: classes - 1], 4000))
    is_ayr = frame["town"] == "Ayr"
    is_rare = random.random(4000) < np.where(is_ayr, 0.06, 0.001)
    frame.loc[is_rare, "y"] = "rare"
    chances = train(frame, method=method).predict_proba(frame)[:, -1]
    assert chances.mean() == pytest.approx(is_rare.mean(), rel=0.2)
    assert chances[is_ayr].mean() > 10 * chances[~is_ayr].mean()


@pytest.mark.parametrize("classes", [2, 5])
def test_classes_that_a_column_settles_are_all_right(method, classes):
    frame = pd.DataFrame({"x": np.arange(500.0), "y": np.arange(500) * classes // 500})
    scores = train(frame, method=method, task="classification").evaluate(frame)
    assert scores["accuracy"] > 0.98 and scores["log_loss"] < 0.12


def groups_table(rows=4000, seed=0, scales=(1, 1, 1)):
    """In each group, `y` is its scale times 10 plus normal noise of its scale."""
    random = np.random.default_rng(seed)
    group = random.integers(len(scales), size=rows)
    frame = pd.DataFrame({"group": [f"g{number}" for number in group], "x": random.random(rows)})
    return frame.assign(y=np.array(scales)[group] * (10 + random.normal(size=rows)))


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
@pytest.mark.parametrize("scales", [(1, 2, 3), (1, 10, 100)])
def test_a_quantile_covers_its_share_of_each_group(method, level, scales):
    model = train(groups_table(scales=scales), method=method, loss="quantile", quantile=level)
    new = groups_table(20_000, seed=1, scales=scales)
    covered = (new["y"] <= model.predict(new)).groupby(new["group"]).mean()
    assert covered.tolist() == pytest.approx([level] * 3, abs=0.05 if level == 0.5 else 0.025)


@pytest.mark.parametrize("level", [0.05, 0.5, 0.95])
def test_a_quantile_follows_a_spread_that_grows(method, level):
    frame, new = groups_table(), groups_table(20_000, seed=1)
    for table in (frame, new):
        table["y"] = 20 * table["x"] + (table["y"] - 10) * (0.5 + 5 * table["x"])
    model = train(frame, method=method, loss="quantile", quantile=level)
    covered = (new["y"] <= model.predict(new)).groupby(new["x"] > 0.5).mean()
    assert covered.tolist() == pytest.approx([level] * 2, abs=0.04 if level == 0.5 else 0.02)


@pytest.mark.parametrize(("rows", "level"), [(40, 0.9), (200, 0.99), (200, 0.01), (6000, 0.999)])
def test_a_far_quantile_is_near_the_true_one(rows, level):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.normal(size=rows)})
    frame["y"] = 5 * frame["x"] + random.normal(size=rows)
    truth = 5 * frame["x"] + NormalDist().inv_cdf(level)
    assert rmse(train(frame, loss="quantile", quantile=level), frame, truth) < 1


@pytest.mark.parametrize("loss", ["absolute", "huber"])
@pytest.mark.parametrize("wild", [1e3, 1e9])
def test_a_robust_loss_is_not_moved_by_wild_rows(method, loss, wild):
    frame = additive_table(2000)
    frame.loc[::25, "y"] = wild
    model = train(frame, method=method, loss=loss)
    assert rmse(model, frame, additive_truth(frame)) < 1


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_a_robust_loss_suits_groups_of_any_scale(method, loss):
    model = train(groups_table(scales=(1, 100, 10_000)), method=method, loss=loss)
    rows = [[f"g{number}", 0.5] for number in range(3)]
    assert model.predict(rows) == pytest.approx([10, 1000, 100_000], rel=0.03)


@pytest.mark.parametrize("rate", [0.05, 3, 10_000])
def test_poisson_recovers_rates_of_any_size(method, rate):
    frame = groups_table(6000)
    truth = rate * frame["group"].map({"g0": 0.25, "g1": 1, "g2": 4}) * np.exp(frame["x"])
    frame["y"] = np.random.default_rng(1).poisson(truth)
    model = train(frame, method=method, loss="poisson", task="regression")
    assert columns_of(model) == [{"group"}, {"x"}]
    assert np.abs(np.log(model.predict(frame) / truth)).mean() < 0.04 / np.sqrt(rate) + 0.001


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [2, 10, 70]),
        ({"loss": "poisson"}, [2, 10, 70]),
        ({"loss": "absolute"}, [0, 0, 100]),
        ({"loss": "quantile", "quantile": 0.95}, [0, 100, 100]),
    ],
)
def test_a_target_that_is_mostly_zero(method, options, expected):
    frame = groups_table()
    chance = frame["group"].map({"g0": 0.02, "g1": 0.1, "g2": 0.7})
    frame["y"] = 100.0 * (np.random.default_rng(1).random(len(frame)) < chance)
    model = train(frame, method=method, **options)
    assert model.predict([[f"g{n}", 0.5] for n in range(3)]) == pytest.approx(expected, abs=3)


@pytest.mark.parametrize("unit", [1e-200, 1, 1e200])
def test_weights_decide_between_rows_that_disagree(method, unit):
    frame = groups_table(2000)
    is_heavy = np.arange(2000) % 2 == 0
    frame["y"] += np.where(is_heavy, 10, -10) * frame["x"]
    model = train(frame.assign(w=np.where(is_heavy, 9, 1) * unit), "y", weight="w", method=method)
    assert model.predict([["g0", 0.1], ["g0", 0.9]]) == pytest.approx([10.8, 17.2], abs=0.4)


def test_rows_of_no_weight_teach_nothing(method):
    frame = additive_table(2000).assign(w=np.arange(2000) % 2)
    frame.loc[::2, "y"] = 100 + 30 * frame["size"]
    model = train(frame, "y", weight="w", method=method)
    assert rmse(model, frame, additive_truth(frame)) < 0.8


def test_uneven_weights_do_not_make_noise_look_real():
    frame = additive_table().assign(w=np.random.default_rng(50).lognormal(0, 1.5, 3000))
    assert columns_of(tables(frame, target="y", weight="w")) == [{"age"}, {"town"}, {"rooms"}]


def test_balanced_classes_shift_the_log_odds(method):
    frame = chance_table(4000)
    model = train(frame, method=method, class_weight="balanced")
    shift = np.log((~frame["y"]).sum() / frame["y"].sum())
    assert np.abs(model.scores(frame).ravel() - (frame["x0"] - 2 + shift)).mean() < 0.2


def wavy_table(rows=1500):
    """`y` mostly rises with the first four columns, but each has a dip. They also interact."""
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, rows)
    day = random.integers(400, size=rows)
    grade = random.choice([0, 1, 3, 4, 5], rows)
    flag = random.random(rows) < 0.5
    other = random.normal(size=rows)
    y = x / 3 + np.sin(2 * x) + day / 200 + np.sin(day / 30) + np.array([0, 2, 9, 1, 3, 4])[grade]
    y += flag * (0.5 + 2 * other) + x * (other > 0) / 2 + random.normal(0, 0.3, rows)
    columns = {
        "x": np.where(random.random(rows) < 0.05, np.nan, x),
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
        "grade": pd.Categorical.from_codes(grade, list("ABCDEFG"), ordered=True),
        "flag": flag,
    }
    return pd.DataFrame(columns).assign(other=other, y=y)


def around_thresholds(model, column):
    """Each threshold of a column, the floats on both sides of it, and many points between."""
    nodes = np.concatenate([tree.nodes for tree in model.ensemble.trees])
    knots = nodes["threshold"][(nodes["test"] != LEAF) & (nodes["column"] == column)]
    between = np.linspace(knots.min() - 1, knots.max() + 1, 50)
    return np.unique(
        [*knots, *np.nextafter(knots, -np.inf), *np.nextafter(knots, np.inf), *between]
    )


@pytest.mark.parametrize(
    ("target", "sign"), [("sum", 1), ("sum", -1), ("product", 1), ("class", -1), ("median", 1)]
)
def test_monotone_holds_to_the_last_bit(method, target, sign):
    frame = wavy_table()
    y = sign * frame["y"]
    frame["y"] = {"product": np.exp(y / 4), "class": y > y.median()}.get(target, y)
    monotone = dict.fromkeys(["x", "day", "grade", "flag"], "up" if sign > 0 else "down")
    loss = "absolute" if target == "median" else "squared"
    model = train(frame, method=method, monotone=monotone, loss=loss)
    assert (model.ensemble.link == "exp") == (target == "product")
    assert model.history.method == method
    seconds = around_thresholds(model, 1)
    grids = {
        "x": [-np.inf, *around_thresholds(model, 0), np.inf],
        "day": pd.to_datetime(np.unique([np.floor(seconds), np.ceil(seconds)]), unit="s"),
        "grade": list("ABCDEFG"),
        "flag": [False, True],
    }
    for name, grid in grids.items():
        rows = frame.loc[frame.index[:10].repeat(len(grid))].assign(**{name: list(grid) * 10})
        steps = np.diff(model.scores(rows).reshape(10, -1)) * sign
        assert steps.min() >= 0 and steps.max() > 0, name


def test_a_monotone_column_that_goes_the_other_way_gets_no_table():
    model = tables(additive_table(), monotone={"rooms": "down"})
    assert columns_of(model) == [{"age"}, {"town"}]


def test_an_ordered_level_with_no_rows_lies_between_its_neighbours(method):
    model = train(ordered_table(), method=method)
    a, b, c = model.predict([[grade, True] for grade in "ABC"])
    assert [a, c] == pytest.approx([0, 20], abs=0.4)
    assert a <= b <= c


def test_a_missing_cell_has_its_own_value(method):
    frame = additive_table()
    truth = additive_truth(frame)
    for name, step, effect in (("age", 7, 30), ("town", 11, -20), ("size", 13, 15)):
        is_missing = frame.index % step == 0
        frame[name] = frame[name].mask(is_missing)
        truth += effect * is_missing
    truth += additive_truth(frame.fillna({"age": 0, "town": "E"})) - additive_truth(
        additive_table()
    )
    frame["y"] = truth + np.random.default_rng(1).normal(0, 3, len(frame))
    assert rmse(train(frame, method=method), frame, truth) < 0.5


def test_odd_columns_do_no_harm(method):
    frame = additive_table(1000)
    truth = additive_truth(frame)
    frame.loc[frame["age"] < 25, "age"] = -np.inf
    frame.loc[::3, "size"] = np.inf
    odd = {"one": 1.0, "same": "a", "empty": np.nan, "infinite": np.inf, "copy": frame["rooms"]}
    odd["lone"] = np.where(frame.index == 5, 1.0, np.nan)
    odd["extreme"] = np.resize([-1.7e308, 5e-324, 0.0, 1.7e308], 1000)
    frame = frame.assign(**odd)
    assert rmse(train(frame, "y", method=method, out="rules"), frame, truth) < 0.9


@pytest.mark.parametrize("value", [0.0, 7.25, -1e-30, 1e30, 1 / 3])
@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
def test_a_constant_target_is_one_rule(method, value, loss):
    frame = mixed_table(100).assign(y=value)
    model = train(frame, method=method, loss=loss, task="regression")
    assert model.n_rules == 1
    assert model.predict(frame) == pytest.approx(value, rel=1e-12, abs=0)


def test_columns_that_never_vary_give_the_mean(method):
    frame = pd.DataFrame({"x": 1.0, "kind": "a", "y": np.arange(100.0)})
    assert train(frame, method=method).predict(frame) == pytest.approx(49.5, abs=0.5)


@pytest.mark.parametrize("loss", ["squared", "absolute", "huber"])
def test_a_price_list_with_no_noise_is_recovered(method, loss):
    frame = additive_table(1000).drop(columns="age")
    frame["y"] = 99.95 + frame["town"].map(TOWNS) + 2.5 * frame["rooms"]
    model = train(frame, method=method, loss=loss)
    assert columns_of(model) == [{"town"}, {"rooms"}]
    assert model.predict(frame) == pytest.approx(frame["y"], abs=0.005)


@pytest.mark.parametrize(
    ("column", "target", "offset"),
    [(1e200, 1, 0), (1e-200, 1, 0), (1, 1e-100, 0), (1, 1e100, 0), (1e200, 1e100, 0), (1, 1, 1e12)],
)
def test_the_units_do_not_matter(method, column, target, offset):
    frame = additive_table(1000)
    truth = additive_truth(frame)
    frame["age"] *= column
    frame["y"] = frame["y"] * target + offset
    model = train(frame, method=method, out="rules")
    assert columns_of(model)[:3] == [{"age"}, {"town"}, {"rooms"}]
    assert np.std((model.predict(frame) - offset) / target - truth) < 0.7
    assert np.mean((model.predict(frame) - offset) / target - truth) == pytest.approx(0, abs=0.3)


@pytest.mark.parametrize("rows", [30, 40, 100])
@pytest.mark.parametrize("classes", [0, 2, 3])
def test_a_small_table_gets_a_few_short_files(rows, classes):
    frame = additive_table(rows)
    if classes:
        frame["y"] = pd.qcut(frame["y"], classes, labels=list("abc"[:classes])).astype(str)
    model = train(frame, out="rules")
    paths = rule_paths("rules")
    assert len(paths) <= 10
    assert sum(len(path.read_text("utf-8").splitlines()) for path in paths) <= 300
    assert model.history.held_out[-1] < 0.8 * model.history.constant


def test_a_column_of_a_hundred_thousand_levels_is_one_lookup():
    random = np.random.default_rng(0)
    codes = np.arange(300_000) % 100_000
    truth = random.normal(0, 3, 100_000)[codes]
    frame = pd.DataFrame({"code": pd.Categorical(codes), "y": truth + random.normal(size=300_000)})
    model = tables(frame, out="rules", hold_out="rows")
    (path,) = rule_paths("rules")
    assert path.stat().st_size < 3_000_000 and model.n_rules < 300
    assert rmse(model, frame, truth) < 0.6  # the mean of a level's three rows is off by 0.58


@pytest.mark.parametrize("options", [{}, {"classes": 3}, {"loss": "huber"}, {"weight": "floor"}])
def test_each_line_counts_the_rows_that_reach_it(options):
    options = dict(options)
    frame = mixed_table(1500, classes=options.pop("classes", 0))
    frame["floor"] += 1
    model = tables(frame, **options)
    assert any(len(tree.columns) == 2 for tree in model.ensemble.trees)
    for tree in model.ensemble.trees:
        numbered = replace(tree.with_values(np.arange(len(tree.nodes))), slopes={}, output=0)
        alone = replace(model.ensemble, trees=(numbered,))
        leaves = Model(alone).scores(frame).reshape(len(frame), -1)[:, 0].astype(int)
        counts = np.bincount(leaves, minlength=len(tree.nodes))
        assert tree.nodes["rows"][tree.leaves].tolist() == counts[tree.leaves].tolist()
        assert tree.nodes["rows"][0] == len(frame)


def test_the_counts_in_a_files_comments_come_to_all_rows():
    tables(mixed_table(1500), out="rules")
    for path in rule_paths("rules"):
        counts = re.findall(r"# (?:.* levels with )?([\d,]+) rows?\b", path.read_text("utf-8"))
        assert sum(int(count.replace(",", "")) for count in counts) == 1500, path


@pytest.mark.parametrize("multiplies", [False, True])
def test_the_training_error_is_that_of_the_saved_files(method, multiplies):
    frame = mixed_table(400)
    frame["y"] = np.exp(frame["y"] / 2) if multiplies else frame["y"]
    model = train(frame, method=method, out="rules")
    functions = rule_functions("rules")
    totals = np.array([files_total(functions, row) for row in frame.to_dict("records")])
    predictions = np.exp(totals) if multiplies else totals
    assert model.predict(frame) == pytest.approx(predictions, rel=1e-14)
    error = np.sqrt(np.mean(np.square(predictions - frame["y"])))
    assert model.history.training[-1] == pytest.approx(error, rel=1e-6)
    assert len(model.history.training) == model.epochs


@pytest.mark.parametrize("classes", [0, 3])
def test_the_folder_does_not_depend_on_the_threads(classes):
    frame = mixed_table(4100, classes=classes)
    for threads in (1, 2):
        train(frame, threads=threads, out=f"with{threads}")
    assert contents("with1") == contents("with2")


@pytest.mark.parametrize("first", ["auto", "tables", "tuned", "textbook"])
@pytest.mark.parametrize("second", ["auto", "tables", "tuned", "textbook"])
def test_any_method_continues_any_other_and_learns_new_levels(first, second):
    def options(method):
        return {"method": method} | {"tuned": {"epochs": 20}, "textbook": {"epochs": 1}}.get(
            method, {}
        )

    newer = additive_table(300, seed=1, noise=1)
    older = additive_table(300, noise=1).query("town != 'Ayr'")
    earlier = train(older, out="rules", **options(first))
    model = train(newer, init="rules", out="rules", **options(second))
    assert model.unseen(newer) == {}
    assert model.evaluate(newer)["mse"] < 0.7 * earlier.evaluate(newer)["mse"]
    count = len(earlier.ensemble.trees)
    kept = Model(replace(model.ensemble, trees=model.ensemble.trees[:count]))
    assert kept.predict(older).tolist() == earlier.predict(older).tolist()
    assert load("rules").predict(newer).tolist() == model.predict(newer).tolist()


def test_continuing_on_the_same_rows_changes_little(method):
    frame = additive_table()
    first = train(frame, method=method)
    model = train(frame, method=method, init=first)
    assert model.epochs <= first.epochs + 1
    assert rmse(model, frame, first.predict(frame)) < 0.2


@pytest.mark.parametrize(
    "options", [{}, {"method": "tables"}, {"epochs": 30}, {"method": "textbook"}]
)
def test_rules_that_multiply_go_on_multiplying(options):
    older = groups_table(1000, scales=(1, 3, 9))
    newer = groups_table(1000, seed=1, scales=(1, 3, 9, 27))
    for frame in (older, newer):
        frame["y"] *= np.exp(2 * frame["x"])
    first = tables(older, out="rules")
    model = train(newer, init="rules", **options)
    assert first.ensemble.link == model.ensemble.link == "exp"
    assert model.predict([["g0", 0.5], ["g3", 0.5]]) == pytest.approx([27.2, 734], rel=0.2)
    with pytest.raises(BoostError, match="cannot be negative"):
        train(newer.assign(y=newer["y"] - 50), init="rules", **options)


def test_a_rare_level_with_a_large_effect_gets_only_its_share_of_the_gain():
    random = np.random.default_rng(0)
    rare = random.choice(["usual", "rare"], 2000, p=[0.96, 0.04])
    common = random.choice(["this", "that"], 2000)
    effects = {"rare": 10.0 * (rare == "rare"), "common": 6.0 * (common == "this")}
    y = sum(effects.values()) + random.normal(size=2000)
    model = train(pd.DataFrame({"rare": rare, "common": common, "y": y}), method="tables")
    variances = pd.DataFrame(effects).var()
    assert model.feature_importances_.tolist() == pytest.approx(
        variances / variances.sum(), abs=0.02
    )
