"""Exports of trees that give whole answers."""

import pytest
from support import mixed_table

from chefboost_like import train


@pytest.mark.parametrize(
    ("classes", "settings"),
    [
        (3, {"algorithm": "c4.5", "max_depth": 4}),
        (2, {"ensemble": "forest", "trees": 4, "max_depth": 3}),
        (0, {"ensemble": "forest", "trees": 3, "max_depth": 3}),
        (3, {"ensemble": "adaboost", "trees": 6}),
    ],
)
def test_votes(agrees, classes, settings):
    model = train(mixed_table(150, levels=5, classes=classes), **settings)
    agrees(model, mixed_table(60, seed=1, levels=7, classes=classes))
