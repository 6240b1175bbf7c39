"""The NumPy walk and its compiled twin, beside a slow, obvious walk."""

import itertools

import numpy as np
import pytest
from support import mixed_table

from chefboost_like import train
from chefboost_like.model.masks import Masks
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.read.source import as_table


def passes(tree, node, cell):
    test = tree.nodes[node]["test"]
    threshold = tree.nodes[node]["threshold"]
    if test in (AT_MOST, ABOVE):
        return cell <= threshold if test == AT_MOST else cell > threshold
    return np.isnan(cell) if test == IS_MISSING else cell in tree.members_of(node)


def leaf_of(tree, features, row):
    index = 0
    while tree.nodes[index]["test"] != LEAF:
        node = tree.nodes[index]
        index = node["yes"] if passes(tree, index, features[node["column"]][row]) else node["no"]
    return index


def new_rows(model, rows):
    """Typed columns with missing cells and unseen levels."""
    return encode(as_table(mixed_table(rows, seed=1, levels=50)), model.schema).features


def plain_scores(model, features, rows):
    scores = np.zeros((model.outputs, rows))
    for tree, row in itertools.product(model.trees, range(rows)):
        scores[tree.output, row] += tree.nodes["value"][leaf_of(tree, features, row)]
    return scores.tolist()


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {"epochs": 150, "max_leaves": 33}),
        (3, {"epochs": 4}),
        (0, {"method": "textbook", "epochs": 2}),
        (0, {"epochs": 2, "min_rows": 9999}),
    ],
)
@pytest.mark.parametrize("kept_bytes", [0, 1 << 28])
def test_both_scorers_equal_a_plain_walk(monkeypatch, classes, options, kept_bytes):
    monkeypatch.setattr("chefboost_like.model.masks._KEPT_BYTES", kept_bytes)
    model = train(mixed_table(classes=classes), learning_rate=0.1, **options).ensemble
    rows = 51
    features = new_rows(model, rows)
    expected = plain_scores(model, features, rows)
    scores = np.zeros((model.outputs, rows))
    Masks(model.walker, model.schema.columns).add_to(scores, features, 2)
    assert scores.tolist() == expected
    assert model.walker.scores(features, rows, model.outputs).tolist() == expected
    for few in (1, 2):
        assert model.scores(features, few).tolist() == [scores[:few] for scores in expected]


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {"ensemble": "forest", "trees": 30}),
        (3, {"ensemble": "adaboost", "trees": 30}),
        (3, {"algorithm": "cart", "max_depth": 3}),
    ],
)
@pytest.mark.parametrize("rows", [1, 2, 51])
def test_votes_score_as_their_additive_trees(classes, options, rows):
    model = train(mixed_table(200, classes=classes), **options).ensemble
    features = new_rows(model, 51)
    assert model.scores(features, rows).tolist() == plain_scores(model.additive(), features, rows)


def test_a_chain_of_set_tests_is_walked_as_its_tests_are():
    random = np.random.default_rng(0)
    builder = TreeBuilder()
    for column in (0, 0, 0, 0, 0, 1, 0, 0):
        builder.split(ONE_OF, column, members=random.permutation(12)[:3].tolist())
        builder.leaf(0.0)
    builder.leaf(0.0)
    tree = builder.build()
    features = list(random.integers(-1, 14, size=(2, 500)))
    expected = [leaf_of(tree, features, row) for row in range(500)]
    walker = Walker([tree, tree])
    found = walker.leaves(features, np.arange(500)) - walker.roots[:, None]
    assert found.tolist() == [expected, expected]
