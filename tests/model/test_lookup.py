"""Tables are looked up, and any mix of tables and trees is added up, as the walker does it."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from table_models import people, table_model

from chefboost_like.model.lookup import table_values
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF, Slope, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.read.source import as_table

NUMBERS = [np.nan, -np.inf, np.inf, -1e308, 1e308, *np.arange(-4, 4, 0.25), 0.1, 1 / 3]


def random_tree(random, depth):
    """Columns 0 and 1 are categories, and 2 and 3 numbers. Sets overlap, and tests repeat."""
    builder = TreeBuilder()

    def grow(depth):
        column = int(random.integers(4))
        if not depth or random.random() < 0.1:
            builder.leaf(random.normal())
        elif column < 2:
            builder.split(ONE_OF, column, members=random.permutation(9)[:3].tolist())
            grow(depth - 1)
            grow(depth - 1)
        elif random.random() < 0.5:
            test = random.choice([AT_MOST, ABOVE, IS_MISSING])
            builder.split(test, column, threshold=random.choice(NUMBERS[1:]))
            grow(depth - 1)
            grow(depth - 1)
        else:
            builder.split(AT_MOST, column, threshold=-2)
            grow(depth - 1)
            builder.split(AT_MOST, column, threshold=3)
            builder.leaf(random.normal(), slope=Slope(column, -2, random.normal(), column**2, 0))
            grow(depth - 1)

    grow(depth)
    return builder.build()


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [0, 1, 200, 1500])
@pytest.mark.parametrize("most_work", [0, 1 << 25])
def test_any_tree_is_looked_up_as_it_is_walked(monkeypatch, rows, most_work):
    pytest.importorskip("numba")  # once it is loaded, many rows are binned by a kernel
    monkeypatch.setattr("chefboost_like.model.lookup._MOST_WORK", most_work)
    monkeypatch.setattr("chefboost_like.model.lookup._ROWS", 1024)
    random = np.random.default_rng(rows)
    codes = random.choice([*range(-1, 11), 127], (2, rows)).astype(np.int8)
    features = [*codes, *random.choice(NUMBERS, (2, rows))]
    some = random.permutation(rows)[: rows // 2]
    for depth in [0, *[1, 2, 3, 4] * 6]:
        tree = random_tree(random, depth)
        expected = Walker([tree]).values(features, rows)[0]
        assert table_values(tree, features, rows).tolist() == expected.tolist()
        assert table_values(tree, features, some).tolist() == expected[some].tolist()


def test_a_table_of_100_000_levels():
    random = np.random.default_rng(0)
    builder = TreeBuilder()
    expected = np.full(100_002, -1.0)
    for line, codes in enumerate(np.split(random.permutation(100_001)[:90_000], 300)):
        builder.split(ONE_OF, 0, members=codes.tolist())
        builder.leaf(line)
        expected[codes] = line
    builder.leaf(-1.0)
    codes = np.arange(-1, 100_001, dtype=np.int32)
    assert (table_values(builder.build(), [codes], len(codes)) == expected[codes]).all()


@pytest.mark.parametrize("classes", [0, 3])
@pytest.mark.parametrize("worth_masks", [0, 10**9])
def test_tables_and_trees_in_any_order_add_up_as_the_files_do(monkeypatch, classes, worth_masks):
    monkeypatch.setattr("chefboost_like.model.scorer._WORTH_MASKS", worth_masks)
    monkeypatch.setattr("chefboost_like.model.lookup._ROWS", 128)
    model = table_model(classes).ensemble
    random = np.random.default_rng(0)
    trees = [replace(tree, is_table=random.random() < 0.4) for tree in model.trees * 3]
    mixed = replace(model, trees=tuple(trees[index] for index in random.permutation(len(trees))))
    features = encode(as_table(people(300, seed=1)), model.schema).features
    for each in (model, mixed):
        expected = np.zeros((each.outputs, 300))
        for tree, values in zip(each.trees, each.walker.values(features, 300), strict=True):
            expected[tree.output] += values
        for rows, threads in ((1, 1), (99, 1), (300, 1), (300, 2)):
            assert each.scores(features, rows, threads).tolist() == expected[:, :rows].tolist()


def test_scoring_tables_does_not_load_numba(tmp_path):
    table_model().save(tmp_path / "rules")
    people(5000).to_csv(tmp_path / "new.csv", index=False)
    code = (
        "import sys, chefboost_like as c; c.load('rules').predict('new.csv'); print(*sys.modules)"
    )
    found = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert "numba" not in found.split()
