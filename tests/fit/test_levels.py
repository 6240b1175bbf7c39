"""The kernels that judge a category's levels, alone and crossed with another's."""

import numba
import numpy as np
import pytest

from chefboost_like.fit.histogram import layout
from chefboost_like.fit.histogram.crossing import running_mean_test, subtract_means
from chefboost_like.fit.histogram.levels import sort_levels, variance_of_effects
from chefboost_like.fit.histogram.splitting import NodeStats


def checked(subroutine):
    """A subroutine that Python can call, with every index checked."""
    return numba.njit(boundscheck=True, error_model="numpy")(subroutine.py_func)


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.mark.parametrize("variance", [0.0, 0.25])
def test_the_variance_of_effects_is_what_chance_leaves(random, variance):
    levels = random.integers(2000, size=20_000)
    values = random.normal(0, variance**0.5, 2000)[levels] + random.normal(size=len(levels))
    sums, squares = (np.bincount(levels, amounts) for amounts in (values, values**2))
    counts = np.bincount(levels).astype(float)
    estimate = checked(variance_of_effects)
    for noise in ((counts, None), (squares, counts)):
        observed, by_chance, error = estimate(sums, counts, *noise, values.mean(), 20_000.0, 1.0)
        assert observed - by_chance == pytest.approx(variance, rel=0.1, abs=3 * error)
        assert error < 0.01


def test_one_outlier_is_no_evidence_of_an_effect(random):
    levels = np.arange(2000) % 100
    values = np.append(random.normal(size=1999), 1000.0)
    sums, squares, counts = (np.bincount(levels, values**power) for power in (1, 2, 0))
    figures = checked(variance_of_effects)(sums, counts, squares, counts, 0.5, 2000.0, 1.0)
    observed, by_chance, error = figures
    assert observed - by_chance < error


def test_levels_are_ordered_by_effect_unless_they_differ_by_chance(random):
    order = checked(sort_levels)
    size = 400
    for spread in (0, 1):
        hessian = random.integers(20, size=size) * 1000
        gradient = hessian * random.normal(size=size) * spread
        gradient = (gradient + random.normal(size=size) * (1000 * hessian) ** 0.5).astype(np.int64)
        feature = np.zeros(1, layout.FEATURE)
        mean = gradient.sum() / hessian.sum()
        node = NodeStats(float(hessian.sum()), mean, 1000.0, 0.0, 1.0, 1000.0, 0.0, 0.0, 0)
        levels = np.zeros((3, size), np.int64)
        effects = np.zeros(size)
        sums = np.zeros(48, np.int64)
        count, buckets, _ = order(
            (gradient << 32) + hessian, feature[0], node, np.zeros(256), levels, effects, sums
        )
        assert (buckets > 0, feature["trust"][0]) == (bool(spread), spread)
    present = np.flatnonzero(hessian)
    assert levels[0, :count].tolist() == present.tolist()
    raw = gradient[present] / hessian[present] - mean
    assert ((effects[:count] / raw > 0.3) & (effects[:count] / raw < 1)).all()
    assert (np.diff(levels[2, :count][np.argsort(effects[:count])]) >= 0).all()
    by_bucket = np.bincount(levels[2, :count], hessian[present])
    assert (sums & layout.HESSIAN_MASK).tolist() == by_bucket.cumsum().tolist()


def test_levels_are_centred_only_if_they_explain_enough(random):
    codes = random.integers(9, size=500).astype(np.uint32)
    centre = checked(subtract_means)
    for effect, least, is_taken in ((0, 3.0, False), (0, 0.0, True), (1, 3.0, True)):
        values = random.normal(size=500) + effect * (codes - 4.0)
        means = np.bincount(codes, values) / np.bincount(codes)
        found = values.copy()
        centre(codes, values, least, np.ones((10, 2)), found)
        assert found == pytest.approx(values - is_taken * means[codes])


def test_the_running_mean_uses_only_the_earlier_rows_of_a_pair(random):
    first, second = random.integers([[4], [3]], size=(2, 200)).astype(np.uint32)
    values = random.normal(size=200) + first * second
    earlier = [values[:n][(first[:n] == first[n]) & (second[:n] == second[n])] for n in range(200)]
    terms = values * [each.sum() / (len(each) + 1) for each in earlier]
    expected = terms.sum() / (values**2).sum(), terms.sum() / np.linalg.norm(terms)
    found = checked(running_mean_test)(first, second, 3, values, np.ones((12, 2)))
    assert found == pytest.approx(expected)
