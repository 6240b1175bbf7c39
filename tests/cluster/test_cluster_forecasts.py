"""Folds by time give the same rules on a cluster."""

import numpy as np
import pandas as pd
import pytest
from cluster_support import assert_same


@pytest.mark.parametrize(
    "options",
    [
        {"method": "tables"},
        {"time": "day", "cv": 2, "method": "tables"},
        {"time": "day", "epochs": 3},
    ],
)
def test_forecasts_are_the_same(client, options):
    random = np.random.default_rng(0)
    days = random.integers(300, size=400)
    x = random.normal(size=400)
    dates = pd.Timestamp("2024-01-01") + pd.to_timedelta(days, "D")
    y = days / 9 + np.where(days < 120, 3, -1) * x + random.normal(size=400)
    assert_same(pd.DataFrame({"day": dates.where(x < 2), "x": x, "y": y}), **options)
