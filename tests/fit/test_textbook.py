"""The recursive textbook tree: its worked example, and its equality with the batched tree."""

import numpy as np
import pandas as pd
import pytest
from support import GOLF, boost, mixed_table

from chefboost_like import train
from chefboost_like.fit import textbook, textbook_grower
from chefboost_like.fit.classic.builder import BatchedBuilder
from chefboost_like.fit.textbook_grower import MAX_RECURSIVE_ROWS

TARGETS = {
    "plain": lambda y: y,
    "tied": np.round,
    "far from zero": lambda y: np.round(y, 1) + 1e9,
    "tiny": lambda y: y * 1e-30,
    "with an outlier": lambda y: np.where(y == y.max(), 1e7, y),
}


def random_case(seed):
    """A table with every kind of column, and options to boost on it."""
    random = np.random.default_rng(seed)
    rows = random.integers(12, 60)
    classes = random.choice([0, 0, 0, 2, 3])
    frame = mixed_table(rows, seed, levels=random.integers(2, 12), classes=classes)
    frame.insert(0, "twin", -frame["floor"])  # ties with `floor` at every node
    frame.insert(0, "far", random.choice([-np.inf, 0.1, 0.2, np.inf, np.nan], rows))
    options = {
        "epochs": 3,
        "learning_rate": random.choice([1, 0.3]),
        "max_depth": int(random.choice([2, 4, 64])),
        "min_rows": int(random.choice([1, 5, 10])),
        "feature_fraction": random.choice([1, 0.5]),
    }
    if not classes:
        frame["y"] = TARGETS[random.choice(list(TARGETS))](frame["y"])
        options["task"] = "regression"
        options["loss"] = str(random.choice(["squared", "squared", "huber", "poisson"]))
        if options["loss"] == "poisson":
            frame["y"] = frame["y"].abs()
    if random.random() < 0.5:
        frame.insert(0, "w", random.uniform(0.2, 3, rows))
        options["weight"] = "w"
    if random.random() < 0.3:
        options["validation"] = frame.iloc[::3]
    return frame, options


@pytest.fixture
def only(monkeypatch):
    """Makes one builder grow every tree, whatever the table's size."""

    def choose(builder):
        rows = {"recursive": 10**9, "batched": 0}[builder]
        monkeypatch.setattr(textbook_grower, "MAX_RECURSIVE_ROWS", rows)

    return choose


@pytest.mark.parametrize("seed", range(40))
def test_both_builders_grow_the_same_trees_to_the_last_bit(seed, only):
    frame, options = random_case(seed)
    found = []
    for builder in ("recursive", "batched"):
        only(builder)
        trees = train(frame, "y", method="textbook", **options).ensemble.trees
        found.append([(tree.nodes.tolist(), tree.members.tolist()) for tree in trees])
    assert found[0] == found[1]


@pytest.mark.parametrize("classes", [0, 2, 3])
def test_both_builders_give_the_same_trace(classes, only):
    mixed_table(60, levels=5, classes=classes).to_csv("t.csv", index=False)
    shown = []
    for builder in ("recursive", "batched"):
        only(builder)
        shown.append(boost("t.csv", "--method", "textbook", "--trace", "--out", "r").output)
    assert shown[0] == shown[1]


def test_the_recursion_grows_the_trees_of_a_small_table(monkeypatch):
    monkeypatch.delattr(BatchedBuilder, "grow")
    assert len(train(GOLF).ensemble.trees) == 5
    assert (
        len(train(mixed_table(MAX_RECURSIVE_ROWS), method="textbook", epochs=1).ensemble.trees) == 1
    )


def test_a_large_table_or_a_limit_on_leaves_is_left_to_the_batched_builder(monkeypatch):
    monkeypatch.delattr(textbook.RecursiveBuilder, "grow")
    assert len(train(GOLF, max_leaves=4).ensemble.trees) == 5
    assert (
        len(train(mixed_table(MAX_RECURSIVE_ROWS + 1), method="textbook", epochs=1).ensemble.trees)
        == 1
    )


def test_the_worked_example_is_right():
    frame = pd.read_csv(GOLF)
    words = " ".join(textbook.__doc__.split())

    def sums(y):
        return np.array([len(y), y.sum(), (y**2).sum()], float)

    for level, y in frame.groupby("Outlook")["Decision"]:
        targets = " ".join(map(str, y))
        assert f"{level} {targets} deviation {textbook.deviation(sums(y)):.2f}" in words
    for name in frame.columns[:-1]:
        branches = [sums(y) for _, y in frame.groupby(name)["Decision"]]
        assert f" {textbook.reduction(*branches):.2f}" in words
