"""Each loss has the right slope, and leads to the right optimum."""

import numpy as np
import pandas as pd
import pytest
from support import boost, csv_file

from chefboost_like import train
from chefboost_like.fit.losses import Residuals, make_loss


@pytest.mark.parametrize(
    ("name", "classes", "factor", "curvature"),
    [
        ("squared", 0, 0.5, None),
        ("poisson", 0, 0.5, 1),
        ("log", 2, 1, 1),
        ("log", 4, 1, 4 / 3),
        ("quantile", 0, 1, None),
    ],
)
def test_derivatives_match_finite_differences(name, classes, factor, curvature):
    loss, random, step = make_loss(name, classes, 0.8), np.random.default_rng(0), 1e-4
    target = random.integers(classes or 6, size=50).astype(float)
    scores = random.normal(size=(loss.outputs, 50))
    residuals = Residuals(np.empty_like(scores), np.empty_like(scores))
    loss.relabel(target, scores, residuals)
    for output, nudge in enumerate(np.eye(loss.outputs)[:, :, None] * step):
        low, here, high = (factor * loss.errors(target, scores + k * nudge) for k in (-1, 0, 1))
        assert residuals.gradients[output] == pytest.approx((low - high) / (2 * step), abs=1e-6)
        if curvature:
            bend = curvature * (low + high - 2 * here) / step**2
            assert residuals.hessians[output] == pytest.approx(bend, abs=1e-5)


def skewed(scale=1.0):
    random = np.random.default_rng(0)
    size = random.choice([1.0, 5.0, 40.0], 6000)
    return pd.DataFrame({"size": size, "y": random.exponential(size) * scale})


@pytest.mark.parametrize("scale", [1e-6, 1e6])
@pytest.mark.parametrize(
    ("options", "optimum"),
    [
        ({"loss": "absolute"}, np.median),
        ({"loss": "quantile", "quantile": 0.9}, lambda y: np.quantile(y, 0.9)),
        ({"loss": "quantile", "quantile": 0.1}, lambda y: np.quantile(y, 0.1)),
        ({"loss": "poisson"}, np.mean),
    ],
)
def test_each_loss_finds_its_own_optimum_in_any_unit(method, options, optimum, scale):
    frame = skewed(scale)
    model = train(frame, method=method, epochs=100, learning_rate=0.2, **options)
    best = frame.groupby("size")["y"].apply(optimum)
    assert model.predict(best.index.to_frame()) == pytest.approx(best.to_numpy(), rel=0.15)


@pytest.mark.parametrize("loss", ["absolute", "huber"])
def test_robust_losses_ignore_wild_targets(loss):
    random = np.random.default_rng(0)
    x = random.uniform(0, 10, 3000)
    y = np.where(random.random(3000) < 0.03, 1e6, 3 * x + random.normal(size=3000))
    predicted = train(pd.DataFrame({"x": x, "y": y}), loss=loss).predict(x[:, None])
    assert np.abs(predicted - 3 * x).mean() < 0.4


def test_a_target_that_is_mostly_zero_is_still_learnt():
    frame = pd.DataFrame({"x": ["a"] * 950 + ["b"] * 50, "y": [0.0] * 950 + [70.0] * 50})
    assert train(frame, loss="absolute").predict([["a"], ["b"]]) == pytest.approx([0, 70], abs=1)


def test_poisson_refuses_a_negative_target():
    assert "holds -2" in boost(csv_file("x,y / a,3 / b,-2"), "--loss", "poisson", fails=True).stderr


def test_a_quantile_is_found_beyond_a_mass_of_ties(method):
    frame = pd.DataFrame({"a": ["p"] * 100 + ["q"] * 900, "y": [100.0] * 40 + [0.0] * 960})
    high = train(frame, loss="quantile", quantile=0.9, method=method, epochs=100)
    weighted = frame.assign(w=np.where(frame["y"] > 0, 3.5, 1))
    median = train(weighted, "y", loss="absolute", weight="w", method=method, epochs=100)
    for model in (high, median):
        assert model.predict([{"a": "p"}, {"a": "q"}]) == pytest.approx([100, 0], abs=3)


def test_poisson_fits_small_counts_beside_huge_ones():
    means = np.repeat([1e5, 5, 1], 400)
    frame = pd.DataFrame({"a": list("pqr"), "y": 0}).loc[np.repeat([0, 1, 2], 400)]
    model = train(frame.assign(y=np.random.default_rng(0).poisson(means)), loss="poisson")
    assert model.predict([["p"], ["q"], ["r"]]) == pytest.approx([1e5, 5, 1], rel=0.25)


@pytest.mark.parametrize(("rows", "level"), [(40, 0.9), (200, 0.99), (200, 0.01), (6000, 0.999)])
def test_a_far_quantile_does_not_overshoot(method, rows, level):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.normal(size=rows), "z": random.normal(size=rows)})
    frame["y"] = 5 * frame["x"] + random.normal(size=rows)
    model = train(frame, method=method, loss="quantile", quantile=level)
    predicted = model.predict(random.normal(size=(2000, 2)))
    assert frame["y"].min() - 1 < predicted.min() and predicted.max() < frame["y"].max() + 1
    assert np.mean(frame["y"] <= model.predict(frame) + 1e-9) == pytest.approx(level, abs=0.11)
