"""Each kernel beside a slow, obvious twin."""

import itertools

import numba
import numpy as np
import pytest
from support import mixed_table

from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import histogram, layout
from chefboost_like.fit.histogram.binning import bin_table
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.histogram.partition import partition, spread_to_codes
from chefboost_like.fit.losses import Squared
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.thresholds import between
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.options import Roles
from chefboost_like.table.read.source import as_table


def checked(subroutine):
    """A subroutine that Python can call, with every index checked."""
    return numba.njit(boundscheck=True, error_model="numpy")(subroutine.py_func)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def test_bins_count_the_edges_below(random):
    for count in (0, 1, 7, 8, 254):
        edges = np.sort(random.normal(size=count))
        values = np.concatenate([random.normal(size=1500), edges, [np.nan, 1e308, -1e308]])
        bins = np.empty(len(values), np.uint32)
        find_bins(frozen(values), padded(edges), 1, bins)
        assert bins.tolist() == [0 if np.isnan(v) else 1 + (edges < v).sum() for v in values]


def test_thresholds_are_the_shortest_decimals_between(random):
    pairs = [(72, 73, 72.5), (-5, 5, 0), (0.1, 0.3, 0.2), (95, 130, 100), (1e-9, 3e-9, 2e-9)]
    pairs += [(np.float32(0.1), np.float32(0.2), 0.15), (np.float32(0.7), np.float32(0.8), 0.75)]
    low, high, expected = np.array(pairs).T
    assert between(low, high).tolist() == expected.tolist()
    values = random.normal(size=2000) * 10.0 ** random.integers(-300, 300, 2000)
    values = np.unique([*values, *np.nextafter(values, np.inf), -1.7e308, 1.7e308])
    found = between(values[:-1], values[1:])
    assert ((values[:-1] <= found) & (found < values[1:])).all()


@pytest.mark.parametrize("size", [1e-200, 1, 1e140])
def test_packed_sums_cannot_overflow_and_keep_the_totals(random, size):
    rows = 50_000
    gradient = np.abs(random.standard_cauchy(rows)) * size
    hessian = random.random(rows)
    sums = np.empty((rows // layout.BLOCK + 1, 2))
    checked(histogram.sum_blocks)(gradient, hessian, sums)
    scales = [histogram.scale_for.py_func(column) for column in sums.T]
    context = np.zeros(1, layout.CONTEXT)
    context["gradient_scale"], context["hessian_scale"] = scales
    packed = np.empty(rows, np.int64)
    checked(histogram.quantise)(gradient, hessian, context[0], 0, packed)
    halves = packed >> 32, packed & layout.HESSIAN_MASK
    for half, exact, scale in zip(halves, (gradient, hessian), scales, strict=True):
        assert layout.MAX_SUM / 3 < half.sum() < layout.MAX_SUM + rows
        assert np.abs(half - exact * scale).max() < 1
        assert half.sum() == pytest.approx(exact.sum() * scale, abs=3 * rows**0.5)


def test_histograms_are_plain_sums(random):
    build = checked(histogram.build_histogram)
    codes = random.integers(9, size=(200, 3)).astype(np.uint8)
    packed = random.integers(-(2**50), 2**50, 200)
    bundles = np.array([[2, 0], [0, 9]], np.uint32)
    for size in (0, 3, 4, 27, 29, 35, 36, 150):
        rows = random.permutation(200)[:size].astype(np.uint32)
        expected = [0] * 18
        for row, (position, offset) in itertools.product(rows, bundles.T):
            expected[offset + codes[row, position]] += packed[row]
        sums = np.zeros(18, np.int64)
        totals = build(codes, bundles, rows, packed, sums)
        assert sums.tolist() == expected
        assert totals == (packed[rows].sum(), ((packed[rows] >> 32) ** 2).sum())


def test_a_feature_is_unbundled_and_spread_back(random):
    unbundle = checked(histogram.unbundle)
    spread = checked(spread_to_codes)
    by_code = random.integers(99, size=60)
    for stride, size in ((1, 3), (3, 4), (12, 5)):
        bins = np.arange(60) // stride % size
        by_bin = np.empty(size, np.int64)
        unbundle(by_code, stride, by_bin)
        assert by_bin.tolist() == np.bincount(bins, by_code).tolist()
        goes_yes = random.integers(2, size=60).astype(np.uint8)
        expected = goes_yes[bins].tolist()
        spread(stride, size, goes_yes)
        assert goes_yes.tolist() == expected


def test_the_sibling_is_the_parent_less_the_child():
    sums, child, parent = np.array([[1, 0, 4], [9, 9, 9], [3, 5, 10]])
    checked(histogram.store_and_subtract)(sums, True, child, parent)
    assert [sums.tolist(), child.tolist(), parent.tolist()] == [[0, 0, 0], [1, 1, 5], [2, 4, 5]]


def test_partition_keeps_every_row_on_its_side(random):
    codes = random.integers(4, size=99).astype(np.uint8)
    marks = np.array([1, 0, 0, 1], np.uint8)
    divide = checked(partition)
    for size in (0, 1, 50):
        rows = random.permutation(99)[:size].astype(np.uint32)
        target = np.empty_like(rows)
        count = divide(codes, marks, rows, target)
        assert target[:count].tolist() == [row for row in rows if marks[codes[row]]]
        assert target[count:].tolist() == [row for row in rows[::-1] if not marks[codes[row]]]


def passes(tree, node, value):
    test, threshold = tree.nodes[["test", "threshold"]][node]
    if test in (AT_MOST, ABOVE):
        return value <= threshold if test == AT_MOST else value > threshold
    return np.isnan(value) if test == IS_MISSING else value in tree.members_of(node)


def leaf_of(tree, features, row):
    index = 0
    while tree.nodes[index]["test"] != LEAF:
        node = tree.nodes[index]
        index = node["yes"] if passes(tree, index, features[node["column"]][row]) else node["no"]
    return index


def best_gain(features, gradient, rows):
    """Of every threshold on every column, with the missing values on either side."""
    best = 0.0
    centred = gradient[rows] - gradient[rows].mean()
    for values in features:
        here = values[rows]
        for threshold, missing_left in itertools.product(np.unique(here), (False, True)):
            left = (here <= threshold) | (missing_left & np.isnan(here))
            if 0 < left.sum() < len(rows):
                best = max(best, centred[left].sum() ** 2 * (1 / left.sum() + 1 / (~left).sum()))
    return best


@pytest.mark.parametrize("threads", [1, 3])
def test_without_noise_or_shrinking_the_tree_is_the_greedy_one(threads):
    frame = mixed_table(5000)[["size", "floor", "day", "y"]].round({"size": 1})
    data = learn(as_table(frame.assign(day=frame["day"].dt.month)), Roles())
    is_training = np.arange(5000) % 5 > 0
    gradient = data.target
    scores = Scores(gradient, None, Squared(), RowRange.whole(5000), is_training)
    binned = bin_table(data.schema.columns, data.features, 5000, 5000, 1)
    grower = HistogramGrower(binned, scores, TreeParams(4, 12, 1), [0], threads)
    tree = grower.grow(scores.relabel(), 0, 1.0)
    grower.add_to_scores(tree)
    grower.close()
    leaves = np.array([leaf_of(tree, data.features, row) for row in range(5000)])
    assert scores.values[0].tolist() == tree.nodes["value"][leaves].tolist()
    rows = {leaf: np.flatnonzero(is_training & (leaves == leaf)) for leaf in tree.leaves}
    assert len(rows) == 12
    for index, node in reversed(list(enumerate(tree.nodes))):
        if node["test"] != LEAF:
            rows[index] = np.concatenate([rows[node["yes"]], rows[node["no"]]])
            best = best_gain(data.features, gradient, rows[index])
            assert node["gain"] == pytest.approx(best, rel=1e-3)
        assert node["rows"] == len(rows[index])
        assert node["value"] == pytest.approx(gradient[rows[index]].mean(), abs=1e-4)
