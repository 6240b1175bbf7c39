"""A tuned tree has no split, and no digit, that a reader would find pointless."""

import numpy as np
import pytest
from support import mixed_table, rule_paths

from chefboost_like import train
from chefboost_like.model.tree import LEAF


@pytest.mark.parametrize(
    ("classes", "options"),
    [
        (0, {}),
        (0, {"loss": "absolute"}),
        (0, {"monotone": {"size": "down", "floor": "up"}}),
        (2, {}),
        (3, {}),
    ],
)
def test_the_two_leaves_of_a_split_differ_by_a_share_of_the_trees_effect(classes, options):
    model = train(mixed_table(300, classes=classes), epochs=60, **options)
    for tree in model.ensemble.trees:
        nodes = tree.nodes
        leaves = nodes[tree.leaves]
        effect = np.sqrt(np.cov(leaves["value"], aweights=leaves["rows"], ddof=0))
        splits = nodes[nodes["test"] != LEAF]
        yes = nodes[splits["yes"]]
        no = nodes[splits["no"]]
        are_leaves = (yes["test"] == LEAF) & (no["test"] == LEAF)
        assert (np.abs(yes["value"] - no["value"])[are_leaves] > 0.05 * effect).all()
        assert leaves["rows"].sum() == 300


@pytest.mark.parametrize("unit", [1e-8, 1, 1e8])
def test_five_epochs_on_forty_rows_have_few_rules_and_short_values(unit):
    frame = mixed_table(40, levels=4)
    model = train(frame.assign(y=frame["y"] * unit), epochs=5, out="rules")
    values = np.concatenate([tree.nodes["value"][tree.leaves] for tree in model.ensemble.trees])
    assert len(rule_paths("rules")) == 5 and model.n_rules <= 35
    assert [float(f"{value:.4g}") for value in values] == values.tolist()
