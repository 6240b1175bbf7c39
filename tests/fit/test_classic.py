"""Single trees, forests and AdaBoost, against known values and scikit-learn."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import AdaBoostClassifier
from sklearn.tree import DecisionTreeClassifier
from support import GOLF, ROOT, boost, csv_file, mixed_table, package, python, rule_functions

from chefboost_like import BoostError, load, train
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.classic import algorithms
from chefboost_like.fit.classic.builder import BatchedBuilder
from chefboost_like.fit.classic.criteria import RegressionCriterion
from chefboost_like.fit.classic.splitter import Splitter
from chefboost_like.options import Options
from chefboost_like.table.options import Format
from chefboost_like.training.rows import LocalRows

PLAY = ROOT / "datasets" / "play.csv"
KINDS = {
    "id3": (3, {"algorithm": "id3", "max_depth": 3}),
    "c4.5": (2, {"algorithm": "c4.5"}),
    "chaid": (3, {"algorithm": "chaid", "max_leaves": 12}),
    "regression": (0, {"algorithm": "regression", "max_depth": 3}),
    "forest": (3, {"ensemble": "forest", "trees": 4, "max_depth": 3}),
    "forest of amounts": (0, {"ensemble": "forest", "trees": 3, "max_depth": 3}),
    "adaboost": (2, {"ensemble": "adaboost", "trees": 5}),
}


def numbers(classes, rows=300):
    random = np.random.default_rng(1)
    x = random.normal(size=(rows, 3)).astype(np.float32).astype(float)
    y = x[:, 0] + x[:, 1] * x[:, 2] + 0.5 * random.normal(size=rows)
    y = np.searchsorted(np.quantile(y, np.arange(1, classes) / classes), y)
    return x, y, pd.DataFrame(x, columns=list("abc")).assign(y=y)


@pytest.mark.parametrize(
    ("algorithm", "line"),
    [
        ("id3", "gain by Outlook: 0.247  <- split"),
        ("c4.5", "gain ratio by Outlook: 0.156  <- split"),
        ("cart", "reduction by Outlook: 0.116  <- split"),
        ("chaid", "chi-square by Outlook: 3.547  <- split"),
    ],
)
def test_quinlans_table(algorithm, line):
    assert line in boost(PLAY, "--algorithm", algorithm, "--trace", "--out", "play").output
    (find,) = rule_functions("play")
    frame = pd.read_csv(PLAY)
    assert Path("play/rules.py").exists()
    assert [find(row[:4]) for row in frame.to_numpy()] == frame["Decision"].tolist()
    assert find(["Fog", None, None, None]) == "Yes"
    assert load("play").predict_proba([["Fog", None, None, None]])[0] == pytest.approx(
        [5 / 14, 9 / 14]
    )


@pytest.mark.parametrize("name", ["information_gain", "gain_ratio", "gini_reduction", "chi_square"])
def test_an_empty_branch_or_class_changes_no_score(name):
    sums = np.array([[2.0, 4, 3], [3, 0, 2]])
    score = getattr(algorithms, name)
    assert score(np.pad(sums, 1)) == pytest.approx(score(sums))


@pytest.mark.parametrize(("algorithm", "criterion"), [("cart", "gini"), ("id3", "entropy")])
def test_trees_equal_scikit_learns(algorithm, criterion):
    x, y, frame = numbers(3)
    weight = np.random.default_rng(2).uniform(0.2, 2, len(y))
    settings = {"task": "classification", "max_depth": 3, "weight": "w"}
    ours = train(frame.assign(w=weight), "y", algorithm=algorithm, **settings)
    theirs = DecisionTreeClassifier(criterion=criterion, max_depth=3, random_state=0).fit(
        x, y, weight
    )
    assert ours.predict_proba(frame) == pytest.approx(theirs.predict_proba(x))
    assert ours.feature_importances_[:3].tolist() == pytest.approx(theirs.feature_importances_)


@pytest.mark.parametrize("classes", [2, 3])
def test_adaboost_equals_scikit_learns(classes):
    x, y, frame = numbers(classes)
    ours = train(frame, ensemble="adaboost", trees=15, task="classification")
    theirs = AdaBoostClassifier(n_estimators=15, random_state=0).fit(x, y)
    assert ours.ensemble.weights == pytest.approx(theirs.estimator_weights_)
    assert (ours.predict(frame) == theirs.predict(x)).all()


@pytest.mark.parametrize("rows", ["a,y / p,on / q,off", "a,y / p,on / p,off"])
def test_adaboost_stops_at_a_perfect_or_a_useless_tree(rows):
    model = train(csv_file(rows, 6), ensemble="adaboost", cv=2, out="rules")
    assert len(load("rules").ensemble.trees) == 1
    assert np.isfinite(model.evaluate("table.csv")["log_loss"])


@pytest.mark.parametrize("kind", KINDS)
def test_files_package_and_explanations_agree_with_the_model(kind):
    classes, settings = KINDS[kind]
    trained = train(mixed_table(150, levels=5, classes=classes), out="rules", **settings)
    model = load("rules")
    rules = package("rules")
    new = mixed_table(40, seed=1, levels=7, classes=classes)
    rows = new.drop(columns="y").to_dict("records")
    scores = model.scores(new)
    assert (trained.scores(new) == scores).all()
    assert list(map(rules.predict, rows)) == model.predict(new).tolist()
    why = model.contributions(new)
    if classes:
        chances = [list(rules.predict_proba(row).values()) for row in rows]
        assert chances == pytest.approx(model.predict_proba(new))
        assert np.isfinite(model.evaluate(new)["log_loss"])
        why = why[model.labels[0]]
    assert why.sum(axis=1).tolist() == pytest.approx(scores[:, 0])
    reasons = dict(rules.reasons(rows[0], *model.labels[:1]))
    assert reasons == pytest.approx(why.iloc[0, :-1].to_dict())


@pytest.mark.parametrize("kind", ["id3", "forest of amounts", "adaboost"])
def test_commands(kind):
    classes, settings = KINDS[kind]
    mixed_table(80, levels=4, classes=classes).to_csv("t.csv", index=False)
    flags = [part for key, x in settings.items() for part in ("--" + key.replace("_", "-"), x)]
    assert "Held-out" in boost("t.csv", *flags, "--trace", "--cv", 3, "--out", "r").output
    assert "prediction" in boost("predict", "r", "t.csv").output
    assert json.loads(boost("evaluate", "r", "t.csv", "--json").output)["rows"] == 80
    assert "If " in boost("explain", "r", "t.csv").output
    assert "Rules that fired" in boost("explain", "r", "t.csv", "--row", 2).output
    boost("report", "r", "t.csv", "-o", "page.html")
    assert "Method" in Path("page.html").read_text("utf-8")


def test_a_forest_beats_its_trees_and_follows_its_seed():
    learn, held = (mixed_table(300, seed, levels=4) for seed in (0, 1))
    first, again, other = (
        train(learn, ensemble="forest", trees=8, seed=seed, validation=held) for seed in (0, 0, 1)
    )
    assert first.history.held_out[-1] == pytest.approx(first.evaluate(held)["mae"])
    assert first.history.held_out[-1] < 0.9 * first.history.held_out[0]
    assert (first.predict(held) == again.predict(held)).all()
    assert (first.predict(held) != other.predict(held)).any()


def test_whole_weights_count_as_repeated_rows():
    frame = mixed_table(60, levels=3, classes=2).assign(w=np.arange(60) % 3 + 1)
    repeated = frame.loc[frame.index.repeat(frame["w"])]
    weighed = train(frame, "y", algorithm="c4.5", weight="w", max_depth=3)
    plain = train(repeated, "y", algorithm="c4.5", ignore="w", max_depth=3)
    assert weighed.predict_proba(frame) == pytest.approx(plain.predict_proba(frame))


def test_many_levels_in_many_nodes():
    random = np.random.default_rng(0)
    a, b = random.integers(150, size=(2, 900))
    frame = pd.DataFrame({"a": a, "b": b, "y": (a * b + a) % 7 < 3})
    model = train(frame, algorithm="id3", categorical=["a", "b"])
    assert model.predict(frame).tolist() == frame["y"].tolist()


def test_a_column_with_too_many_branches_gives_way_to_the_next_best():
    shown = boost(PLAY, "--algorithm", "id3", "--max-leaves", 2, "--trace", "--out", "r").output
    assert "gain by Outlook: 0.247  (its 3 branches would pass --max-leaves)" in shown
    assert "gain by Humidity: 0.152  <- split" in shown
    assert load("r").ensemble.trees[0].columns == [2]


@pytest.mark.parametrize(
    "settings",
    [
        {"algorithm": "id3"},
        {"ensemble": "adaboost", "trees": 1},
        {"ensemble": "forest", "trees": 4},
        {"method": "textbook", "epochs": 1, "max_leaves": 2000},
    ],
)
def test_thousands_of_levels_do_not_leave_a_tree_empty(settings, caplog):
    random = np.random.default_rng(0)
    x = random.random(6000)
    y = (x > 0.5) ^ (random.random(6000) < 0.2)
    frame = pd.DataFrame({"zip": random.integers(4000, size=6000), "x": x, "y": y})
    model = train(frame, categorical="zip", max_depth=1, **settings)
    assert all(tree.columns == [1] for tree in model.ensemble.trees)
    assert model.evaluate(frame)["accuracy"] > 0.78
    assert ("raise --max-leaves" in caplog.text) == ("method" not in settings)


def test_the_trace_says_why_the_best_gain_ratio_lost():
    pure = "rare,a,y / u,p,on / u,p,on / v,q,on / v,r,on / v,s,on"
    table = csv_file(pure + " / v,t,off / v,u,off / v,v,off / v,w,off / v,x,off / v,y,off", 2)
    shown = boost(table, "--algorithm", "c4.5", "--trace", "--out", "r").output
    assert re.search(r"ratio by rare: \S+  \(its gain is below the average\)", shown)


def test_each_node_of_a_batch_gets_the_best_of_all_its_splits():
    data = LocalRows(mixed_table(400, levels=30), Options(), Format(), None).data
    ones = np.ones(len(data))
    splitter = Splitter(data, algorithms.REGRESSION)
    criterion = RegressionCriterion(ones, data.target, ones, 0.0)
    builder = BatchedBuilder(splitter, criterion, TreeParams(4, len(data), 0), lambda: range(5))
    nodes = [builder.grow(np.arange(len(data)))]

    def reduction(y, branches):
        parts = [y[branches == branch] for branch in np.unique(branches)]
        return y.std() - sum(len(part) * part.std() for part in parts) / len(y)

    for node in nodes:
        nodes += node.branches.values()
        for column, split in node.candidates.items():
            y = data.target[node.rows]
            cells = data.features[column][node.rows]
            ways = [cells]
            if data.schema.columns[column].kind != "category":
                ways = [side for at in np.unique(cells) for side in (cells <= at, cells > at)]
            branch_of_row = np.zeros(len(data))
            for key, rows in split.partition(data, node.rows).items():
                branch_of_row[rows] = key
            made = branch_of_row[node.rows]
            best = max(reduction(y, way) for way in ways)
            assert (split.gain, reduction(y, made)) == pytest.approx((best, best), abs=1e-6)
    assert len(nodes) > 100


def test_an_edited_label_is_followed_and_other_leaves_keep_their_shares():
    train(PLAY, algorithm="id3", max_depth=1, out="play")
    path = Path("play/rules.py")
    written = path.read_text()
    path.write_text(written.replace('"Yes"  # 4 rows', '"No"'))
    rows = [[outlook, "Hot", "High", "Weak"] for outlook in ("Overcast", "Rain", "Sunny")]
    assert load("play").predict_proba(rows)[:, 0] == pytest.approx([1, 0.4, 0.6])
    assert package("play").predict(rows[0]) == "No"
    load("play").save("copy")
    assert package("copy").predict_proba(rows[0]) == {"No": 1, "Yes": 0}
    path.write_text(written.replace('"Yes"  # 4 rows', '"Maybe"'))
    with pytest.raises(BoostError, match=r"rules\.py, line \d+: .* not one of the labels"):
        load("play")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([PLAY, "--algorithm", "id3", "--epochs", 3], "--trees sets"),
        ([PLAY, "--ensemble", "forest", "--learning-rate", 0.5], "--learning-rate is for gradient"),
        ([PLAY, "--algorithm", "id3", "--max-rules", 4], "--max-rules is for gradient"),
        ([PLAY, "--algorithm", "id3", "--cluster", "local"], "--cluster is for gradient"),
        ([PLAY, "--algorithm", "id3", "--init", "tree"], "--init is for gradient"),
        ([PLAY, "--algorithm", "id3", "--feature-fraction", 0.5], "tries every column"),
        ([PLAY, "--init", "tree"], "--init continues gradient boosting"),
        ([PLAY, "--trees", 3], "--trees goes with --ensemble"),
        ([GOLF, "--algorithm", "id3"], "--task classification"),
        ([GOLF, "--ensemble", "adaboost"], "is for classes"),
    ],
)
def test_options_that_do_not_go_together(arguments, message):
    train(PLAY, algorithm="id3", out="tree")
    assert message in boost(*arguments, fails=True).output


def test_no_compiler_is_loaded():
    code = f"""
import sys, pandas
from chefboost_like import Chefboost as chef
for key in ("enableParallelism", "enableRandomForest", "enableAdaboost", "enableGBM"):
    chef.fit(pandas.read_csv({str(PLAY)!r}), {{key: True}}, silent=True)
print({{"numba", "sklearn"}} & set(sys.modules))
"""
    assert python(code) == "set()\n"


def test_gain_is_the_fall_in_squared_error():
    frame = pd.read_csv(GOLF)
    y = frame["Decision"]
    root = train(GOLF).ensemble.trees[0].nodes[0]
    within = y - y.groupby(frame["Outlook"]).transform("mean")
    assert root["gain"] == pytest.approx(len(y) * y.var(ddof=0) - (within**2).sum())
