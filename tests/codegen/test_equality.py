"""Every export, run on its real engine, gives the model's answers."""

import unicodedata
from dataclasses import replace
from functools import cache
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from handmade import model_of, staircase
from hypothesis import given, settings
from hypothesis import strategies as st
from support import csv_file, mixed_table

from chefboost_like import train
from chefboost_like.codegen.folding import SPACES
from chefboost_like.codegen.outline import iso_date
from chefboost_like.model.tree import ABOVE, AT_MOST, IS_MISSING, ONE_OF, Slope, TreeBuilder
from chefboost_like.runtime.cells import MISSING_WORDS, canonical
from chefboost_like.table.schema import DAY, Column

AWKWARD = [
    *('3" nail', "cook's", "C:\\temp", "end\\", "żółć", "東京", "{{ x }}", '"""', "two\nlines"),
    *("a\r\nb", "*/ /*", "??/", "-- x", "%s ?", "$1", "</script>", "__proto__", "constructor"),
    *("😀\a", "a\u2028b", "\u202eabc", "7", "-7", "007", "7.5", "1e-05", "True", "None", "é a"),
]
NAMES = ["mass, kg", "dose[1]", "a<b", "class", "größe", "obj", "row", "__proto__", "order", "int"]
NAMES += ['say "hi"', "*/", "boost_row", "score", "spaces", "source", "東京", "two\nlines", "True"]
NAMES += ["ctid", "xmin"]


def random_tree(random, columns, edges, depth, output=0, bushy=0.7):
    builder = TreeBuilder()

    def grow(left):
        if not left:
            builder.leaf(random.normal(), int(random.integers(3)))
            return
        index = int(random.integers(len(columns)))
        if columns[index].kind == "category":
            count = len(columns[index].levels) + 1
            members = random.choice(count, random.integers(1, count + 1), replace=False)
            builder.split(ONE_OF, index, members=members.tolist())
        else:
            test = random.choice([AT_MOST, AT_MOST, ABOVE, IS_MISSING])
            builder.split(test, index, threshold=random.choice(edges))
        grow(left - 1)
        grow(left - 1 if random.random() < bushy else 0)

    grow(depth)
    return builder.build(output)


def random_table(random, columns, knots, output):
    """On no column, one or two. `knots` has those of numbers and those of dates."""
    builder = TreeBuilder()

    def grow(indices):
        if not indices:
            builder.leaf(round(random.normal(), int(random.integers(20))))
            return
        index, *inner = indices
        column = columns[index]
        if column.kind == "category":
            for members in np.array_split(random.permutation(len(column.levels) + 1), 3):
                if len(members):
                    builder.split(ONE_OF, index, members=members.tolist())
                    grow(inner)
        else:
            unit = DAY if column.kind == "date" else 1
            for low, high in pairwise([None, *knots[column.kind]]):
                builder.split(AT_MOST, index, threshold=high)
                if inner or low is None or random.random() < 0.2:
                    grow(inner)
                else:
                    rise = random.normal() * unit / (high - low)
                    builder.leaf(random.normal(), slope=Slope(index, low, rise, unit, low))
            builder.split(ABOVE, index, threshold=high)
            grow(inner)
        grow([])

    grow(random.permutation(len(columns))[: random.choice([0, 1, 1, 1, 2, 2])].tolist())
    return builder.build(output, is_table=random.random() < 0.8)


def respelt(levels):
    forms = (str, str.upper, str.lower, str.swapcase, " {}\t".format, "{}.0".format)
    forms += ("\u3000{}\x1f".format, "\ufeff{}".format, lambda x: unicodedata.normalize("NFD", x))
    return [*(form(level) for level in levels for form in forms), None, "", SPACES, "unseen"]


def neighbours(edges):
    with np.errstate(over="ignore"):
        near = np.concatenate([edges, np.nextafter(edges, np.inf), np.nextafter(edges, -np.inf)])
    return np.append(near[np.isfinite(near)], np.nan)


TEXT = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=5)
LEVEL = (TEXT | st.sampled_from(AWKWARD) | st.text("aAbB .07", max_size=3)).map(canonical)


@st.composite
def models(draw):
    random = np.random.default_rng(draw(st.integers(0, 999)))
    edges = draw(st.lists(st.floats(allow_nan=False, allow_infinity=False), max_size=5))
    edges += [random.normal(), round(random.normal(), 2)]
    numbers = np.unique(random.integers(-99, 99, 5) + random.choice([0.5, 0.1, 1 / 3], 5))
    dates = np.unique(random.integers(-9000, 30_000, 4)) * float(DAY)
    knots = {"number": [*numbers.tolist(), 1000.0], "date": dates.tolist()}
    between = random.uniform(-100, 120, 40)
    seconds = random.uniform(dates[0] - DAY, dates[-1] + DAY, 40)
    moments = [*dates, *(dates + 1e-6), *seconds, *seconds.round()]
    columns, cells = [], {}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=4, unique=True)):
        if texts := draw(st.lists(LEVEL.filter(bool), max_size=12, unique=True)):
            levels, others = texts[::3] + texts[1::3], texts[2::3]
            spellings = {text: levels[random.integers(len(levels))] for text in others}
            exact = draw(st.booleans())
            columns.append(Column(name, "category", tuple(levels), spellings, exact_case=exact))
            cells[name] = random.choice(np.array(respelt(texts), object), 300)
        else:
            columns.append(Column(name, "number"))
            cells[name] = random.choice([*neighbours([*edges, *numbers]), *between], 300)
    n_named = len(columns)
    for name, kind in draw(
        st.sets(st.sampled_from([("size", "number"), ("day", "date")])).map(sorted)
    ):
        columns.append(Column(name, kind))
        choices = (
            [*numbers, *between, np.nan] if kind == "number" else [*map(iso_date, moments), None]
        )
        cells[name] = random.choice(choices, 300)
    link = draw(st.sampled_from(["identity", "exp", "logistic", "softmax"]))
    classes = {"logistic": 2, "softmax": 3}.get(link, 0)
    labels = draw(st.sampled_from([["<=50K", "a'*/", "=1+1"], [-1, 0, 7], [0.1, 1.5, 2.5]]))
    outputs = classes if link == "softmax" else 1
    trees = [
        random_table(random, columns, knots, n % outputs)
        if random.random() < 0.5
        else random_tree(random, columns[:n_named], edges, n % 4, n % outputs)
        for n in range(18)
    ]
    return model_of(columns, trees, link, labels[:classes]), pd.DataFrame(cells)


@settings(max_examples=12)
@given(models())
def test_random_models(agrees, case):
    agrees(*case)


@cache
def trained(method, classes=0, loss="squared"):
    frame = mixed_table(300, classes=classes)
    frame = frame if classes else frame.assign(y=frame["y"].abs())
    return train(frame, method=method, epochs=4, loss=loss)


@pytest.mark.parametrize("options", [(0,), (0, "poisson"), (2,), (4,)])
def test_trained_models(agrees, options):
    rows = mixed_table(seed=1, levels=50)
    agrees(trained("textbook", *options), rows)


def test_a_tuned_model_on_a_file(agrees):
    mixed_table(seed=1, levels=50).to_csv("new.csv")
    agrees(trained("tuned"), "new.csv")


@pytest.mark.parametrize("exact_case", [False, True])
def test_awkward_names_and_levels(agrees, exact_case):
    random, texts = np.random.default_rng(0), respelt(AWKWARD)
    columns = [Column(name, "category", tuple(AWKWARD), exact_case=exact_case) for name in NAMES]
    codes = range(len(AWKWARD) + 1)
    trees = [staircase([(ONE_OF, at, [c]) for c in codes], random) for at in range(len(NAMES))]
    agrees(model_of(columns, trees), pd.DataFrame(dict.fromkeys(NAMES, texts)))


@pytest.mark.parametrize("decimal", [None, ".", ","])
def test_values_at_and_next_to_thresholds(agrees, decimal):
    random = np.random.default_rng(1)
    # SQLite 3.40 misreads the first few by one bit.
    edges = [0.002877, 0.005754, 0.011227, -5.0, 0.0, 1e22, 1e-30, 4.999999999999999]
    edges = np.sort([*edges, *np.round(random.normal(size=200), 6), *random.normal(size=100)])
    tree = staircase([(AT_MOST, 0, edge) for edge in edges], random)
    cells = neighbours(edges).tolist()
    if decimal:
        cells = [f" {x}".replace(".", decimal) for x in cells if len(str(x)) < 12]
        cells += [*(word.upper() for word in MISSING_WORDS), "+1E0", f"{decimal}5", f"1{decimal}"]
    model = model_of([Column("x", "number", decimal=decimal or ".")], [tree])
    agrees(model, pd.DataFrame({"x": cells}))


def test_stray_text_is_missing_where_training_had_some(agrees):
    tree = staircase([(IS_MISSING, 0, 0), (AT_MOST, 0, 1)], np.random.default_rng(0))
    rows = pd.DataFrame({"x": ["see note", "inf", "1", "2", None]})
    agrees(model_of([Column("x", "number", lenient=True)], [tree]), rows)


def test_dates(agrees):
    cells = ["1969-12-31 23:59:59.5", "1900-03-01", "2000-02-29", "2024-03-01", "2400-12-31"]
    cells += ["2024-02-29T23:59:59.999999", "2024-02-29 23:59:59.9999999Z", "2024-03-01T00:00Z"]
    cells += ["2024-03-01 00:00:00.000001", "2024-03-01T05:30+05:30", " 2024-02-29 20:30:01-03:30"]
    column = Column("day", "date")
    edges = sorted({pd.to_datetime(cell, utc=True).floor("us").timestamp() for cell in cells[:4]})
    edges = sorted([*edges, edges[-1] - 1e-6, edges[-1] + 0.5, edges[-1] + 1, 13601001600.0])
    tree = staircase([(AT_MOST, 0, edge) for edge in edges], np.random.default_rng(0))
    agrees(model_of([column], [tree]), pd.DataFrame({"day": [*cells, "NaT", "", None]}))


def test_a_model_with_no_split(agrees):
    tree = staircase([], np.random.default_rng(0))
    agrees(model_of([Column("x", "number")], [tree]), pd.DataFrame({"x": [1.0, 2.0]}))


def test_1200_epochs_on_a_column_named_order(agrees):
    agrees(order_model(), pd.DataFrame({"order": ["chef's", "plain", None, "new"]}))


@cache
def order_model():
    table = csv_file("order,y / chef's,9 / plain,1 / ,5", 20)
    return train(table, epochs=1200, method="textbook", learning_rate=0.01)


def test_2000_trees(agrees):
    random = np.random.default_rng(0)
    columns = [Column("x", "number"), Column("c", "category", tuple("abcdefghij"))]
    trees = [random_tree(random, columns, [-1, 0, 1], 1) for _ in range(2000)]
    rows = pd.DataFrame({"x": random.normal(size=30), "c": random.choice(list("abcdez"), 30)})
    agrees(model_of(columns, trees), rows)


def test_depth_64(agrees):
    builder = TreeBuilder()
    for depth in range(64):
        builder.split(ABOVE, 0, threshold=depth)
    for depth in range(65):
        builder.leaf(depth / 7)
    deep = builder.build()
    flat = staircase([], np.random.default_rng(0))
    model = model_of([Column("x", "number")], [deep, *[flat] * 1100], "logistic", [False, True])
    agrees(model, pd.DataFrame({"x": [*range(-1, 66), None]}))


def test_10000_levels(agrees):
    random, levels = np.random.default_rng(0), tuple(f"Shop {n}" for n in range(10_000))
    chain = staircase([(ONE_OF, 0, [code]) for code in range(10_001)], random)
    halves = staircase([(ONE_OF, 0, range(0, 10_001, step)) for step in (3, 2)], random)
    rows = pd.DataFrame({"shop": respelt(random.choice(levels, 20).tolist())})
    agrees(model_of([Column("shop", "category", levels)], [chain, halves]), rows)


def test_1000_classes_and_extreme_scores(agrees):
    random = np.random.default_rng(0)
    stumps = [staircase([(AT_MOST, 0, n % 5)], random) for n in range(1000)]
    trees = [
        replace(tree.with_values(tree.nodes["value"] * 500), output=n)
        for n, tree in enumerate(stumps)
    ]
    model = model_of([Column("x", "number")], trees, "softmax", range(1000))
    agrees(model, pd.DataFrame({"x": [0.0, 2.5, 9.0]}))
