"""Each kernel beside a slow, obvious twin."""

import itertools

import numba
import numpy as np
import pytest
from support import mixed_table

from chefboost_like import train
from chefboost_like.compiled.bins import find_bins, frozen, padded
from chefboost_like.fit.base import TreeParams
from chefboost_like.fit.histogram import cells, layout
from chefboost_like.fit.histogram.binning import bin_table
from chefboost_like.fit.histogram.branching import spread_to_codes
from chefboost_like.fit.histogram.grower import HistogramGrower
from chefboost_like.fit.histogram.histogram import fold, settle, tally
from chefboost_like.fit.histogram.partition import partition
from chefboost_like.fit.losses import Squared
from chefboost_like.fit.scores import Scores
from chefboost_like.fit.thresholds import between
from chefboost_like.model.masks import Masks
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, LEAF, ONE_OF, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.dataset import RowRange
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.options import Roles
from chefboost_like.table.read.source import as_table
from chefboost_like.training.folds import class_ranks, deal


def checked(step):
    """A step that Python can call, with every index checked."""
    return numba.njit(boundscheck=True, error_model="numpy")(step.py_func)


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
def test_cells_cannot_overflow_and_keep_the_sums(random, size):
    rows = 50_000
    gradient, hessian = np.abs(random.standard_cauchy(rows)) * size, random.random(rows)
    blocks, rules = np.array([[0, 999, 0], [999, rows, 999]]), np.zeros(1, layout.RULES)
    sums, packed = np.empty((len(blocks), 2)), np.empty(rows, np.int64)
    checked(cells.measure)(gradient, hessian, blocks, sums)
    scales = [cells.scale_for.py_func(column) for column in sums.T]
    rules["gradient_scale"], rules["hessian_scale"] = scales
    checked(cells.quantise)(gradient, hessian, rules[0], blocks, packed)
    halves = packed >> 32, packed & layout.HESSIAN_MASK
    for half, exact, scale in zip(halves, (gradient, hessian), scales, strict=True):
        assert layout.MAX_SUM / 3 < half.sum() < layout.MAX_SUM + rows
        assert np.abs(half - exact * scale).max() < 1
        assert half.sum() == pytest.approx(exact.sum() * scale, abs=3 * rows**0.5)


def test_tallies_are_plain_sums(random):
    codes = random.integers(9, size=(200, 3)).astype(np.uint8)
    packed, count = random.integers(-(2**50), 2**50, 200), checked(tally)
    slots, offsets = np.array([[2, 0], [0, 9]], np.uint32)
    for size in (0, 3, 4, 27, 29, 150):
        rows = random.permutation(200)[:size].astype(np.uint32)
        counts, expected = np.zeros(18, np.int64), [0] * 18
        for row, (slot, offset) in itertools.product(rows, zip(slots, offsets, strict=True)):
            expected[offset + codes[row, slot]] += packed[row]
        totals = count(codes, slots, offsets, rows, packed, counts)
        assert counts.tolist() == expected
        assert totals == (packed[rows].sum(), ((packed[rows] >> 32) ** 2).sum())


def test_a_packed_feature_is_folded_out_and_spread_back(random):
    counts, fold_out, spread = random.integers(99, size=60), checked(fold), checked(spread_to_codes)
    for stride, size in ((1, 3), (3, 4), (12, 5)):
        digits, bins = np.arange(60) // stride % size, np.empty(size, np.int64)
        fold_out(counts, stride, bins)
        assert bins.tolist() == np.bincount(digits, counts).tolist()
        marks = random.integers(2, size=60).astype(np.uint8)
        expected = marks[digits].tolist()
        spread(stride, size, marks)
        assert marks.tolist() == expected


def test_the_sibling_is_the_parent_less_the_child():
    counts, child, parent = np.array([[1, 0, 4], [9, 9, 9], [3, 5, 10]])
    checked(settle)(counts, True, child, parent)
    assert [counts.tolist(), child.tolist(), parent.tolist()] == [[0, 0, 0], [1, 1, 5], [2, 4, 5]]


def test_partition_keeps_every_row_on_its_side(random):
    codes, marks = random.integers(4, size=99).astype(np.uint8), np.array([1, 0, 0, 1], np.uint8)
    divide = checked(partition)
    for size in (0, 1, 50):
        rows = random.permutation(99)[:size].astype(np.uint32)
        target = np.empty_like(rows)
        count = divide(codes, marks, rows, target)
        assert target[:count].tolist() == [row for row in rows if marks[codes[row]]]
        assert target[count:].tolist() == [row for row in rows[::-1] if not marks[codes[row]]]


def passes(tree, at, cell):
    test, threshold = tree.nodes[at]["test"], tree.nodes[at]["threshold"]
    if test in (AT_MOST, ABOVE):
        return cell <= threshold if test == AT_MOST else cell > threshold
    return np.isnan(cell) if test == IS_MISSING else cell in tree.members_of(at)


def leaf_of(tree, features, row):
    at = 0
    while (node := tree.nodes[at])["test"] != LEAF:
        at = node["yes"] if passes(tree, at, features[node["column"]][row]) else node["no"]
    return at


def best_gain(features, gradient, rows):
    """Of every threshold on every column, with the gaps on either side."""
    best, centred = 0.0, gradient[rows] - gradient[rows].mean()
    for values in features:
        here = values[rows]
        for threshold, gaps in itertools.product(np.unique(here), (False, True)):
            left = (here <= threshold) | (gaps & np.isnan(here))
            if 0 < left.sum() < len(rows):
                best = max(best, centred[left].sum() ** 2 * (1 / left.sum() + 1 / (~left).sum()))
    return best


@pytest.mark.parametrize("threads", [1, 3])
def test_without_noise_or_shrinking_the_tree_is_the_greedy_one(threads):
    frame = mixed_table(5000)[["size", "floor", "day", "y"]].round({"size": 1})
    data = learn(as_table(frame.assign(day=frame["day"].dt.month)), Roles())
    is_training, gradient = np.arange(5000) % 5 > 0, data.target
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
    for at, node in reversed(list(enumerate(tree.nodes))):
        if node["test"] != LEAF:
            rows[at] = np.concatenate([rows[node["yes"]], rows[node["no"]]])
            best = best_gain(data.features, gradient, rows[at])
            assert node["gain"] == pytest.approx(best, rel=1e-3)
        assert node["rows"] == len(rows[at])
        assert node["value"] == pytest.approx(gradient[rows[at]].mean(), abs=1e-4)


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
    features = encode(as_table(mixed_table(rows, seed=1, levels=50)), model.schema).features
    expected = np.zeros((model.outputs, rows))
    for tree, row in itertools.product(model.trees, range(rows)):
        expected[tree.output, row] += tree.nodes["value"][leaf_of(tree, features, row)]
    masks = Masks(model.walker, model.schema.columns, model.outputs)
    assert masks.scores(features, rows, 2).tolist() == expected.tolist()
    assert model.walker.scores(features, rows, model.outputs).tolist() == expected.tolist()


def test_a_chain_of_set_tests_is_walked_as_its_tests_are(random):
    builder = TreeBuilder()
    for column in (0, 0, 0, 0, 0, 1, 0, 0):
        builder.split(ONE_OF, column, members=random.permutation(12)[:3].tolist())
        builder.leaf(0.0)
    builder.leaf(0.0)
    tree, features = builder.build(), list(random.integers(-1, 14, size=(2, 500)))
    expected = [leaf_of(tree, features, row) for row in range(500)]
    walker = Walker([tree, tree])
    found = walker.leaves(features, np.arange(500)) - walker.roots[:, None]
    assert found.tolist() == [expected, expected]


def test_folds_share_out_each_class_evenly(random):
    target = random.choice(3, 1000, p=[0.9, 0.08, 0.02]).astype(float)
    counts = np.bincount(target.astype(int))
    folds = deal(class_ranks(target, counts.cumsum() - counts), 5, 0).astype(int)
    for label, count in enumerate(counts):
        assert np.abs(np.bincount(folds[target == label]) - count / 5).max() < 2
