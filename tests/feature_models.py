"""A small model, built by hand, that uses every kind of derived feature."""

from dataclasses import replace

import numpy as np
import pandas as pd
from table_models import counted, pieces

from chefboost_like import train
from chefboost_like.model.tree import (
    ABOVE,
    AT_MOST,
    IS_MISSING,
    ONE_OF,
    Slope,
    TreeBuilder,
    WordValues,
    listed_words,
)
from chefboost_like.runtime.features import DATE_PARTS, DAY
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import Column, Derived
from chefboost_like.trained import Model

SOLD, SHIPPED, TITLE, MEMO, SIZE = range(5)
WEEKDAY, MONTH, DAY_OF_MONTH, DAY_OF_YEAR, HOUR, WAIT, TITLE_WORDS, MEMO_WORDS = range(5, 13)
MANAGER, REFUND = 13, 14
TITLES = ["Sales Manager", "Senior Clerk", "Clerk II", "Café manager", "経理 部長", None]
NOTES = ["refund asked", "Paid, thanks", "ÜBER-late", "возврат"]
LAST_KNOT = 1_735_689_600.0  # 2025-01-01


def sales(rows=200, seed=0, classes=0):
    random = np.random.default_rng(seed)
    minutes = pd.to_timedelta(random.integers(800 * 24 * 60, size=rows), "min")
    sold = pd.Series(pd.Timestamp("2023-01-01") + minutes).mask(random.random(rows) < 0.05)
    frame = pd.DataFrame(
        {
            "sold": sold,
            "shipped": sold.dt.floor("D") + pd.to_timedelta(random.integers(20, size=rows), "D"),
            "title": random.choice(TITLES, rows),
            "memo": [f"{random.choice(NOTES)} #{row}" for row in range(rows)],
            "size": random.normal(size=rows).round(2),
        }
    )
    y = random.normal(size=rows)
    return frame.assign(y=pd.qcut(y, classes, list("abc")[:classes]).astype(str) if classes else y)


def with_features(schema, zone):
    columns = list(schema.columns)
    columns[SOLD] = replace(columns[SOLD], zone=zone)
    columns[MEMO] = Column("memo", "text")
    derived = [Derived.of(part, [SOLD], columns) for part in DATE_PARTS]
    derived += [
        Derived.of("days_between", [SOLD, SHIPPED], columns),
        Derived.of("words", [TITLE], columns, ["café", "clerk", "ii", "manager", "senior", "長"]),
        Derived.of("words", [MEMO], columns, ["late", "paid", "refund", "über", "возврат"]),
        Derived.of("word", [TITLE], columns, ["manager"]),
        Derived.of("word", [MEMO], columns, ["refund"]),
    ]
    return replace(schema, columns=tuple(columns), derived=tuple(derived))


def builders(scale):
    """Seven tables, and last a tree."""
    weekday, month, day, season, wait, hour_by_weekday, trend, tree = (
        TreeBuilder() for _ in range(8)
    )
    for builder, feature, lines in (
        (weekday, WEEKDAY, ([6, 7], [1])),
        (month, MONTH, ([2], [1, 12])),
    ):
        for members, value in zip(lines, (0.5, -0.25), strict=True):
            builder.split(ONE_OF, feature, members=members)
            builder.leaf(value * scale)
        builder.leaf(0.0)
    pieces(day, DAY_OF_MONTH, [1, 28, 31], [0.25 * scale, 0.0, 0.75], 0.0)
    pieces(season, DAY_OF_YEAR, [1, 60, 200, 366], [-0.5, -0.25, 0.5 * scale, -0.5], 0.125)
    pieces(wait, WAIT, [0, 7.5], [0.0, 1.5 * scale], 0.0)
    hour_by_weekday.split(ONE_OF, WEEKDAY, members=[6, 7])
    pieces(hour_by_weekday, HOUR, [6, 12.5, 23], [0.0, 0.5 * scale, -0.25], 0.0)
    hour_by_weekday.leaf(0.0)
    trend.split(AT_MOST, SOLD, threshold=LAST_KNOT)
    trend.leaf(0.0)
    trend.split(ABOVE, SOLD, threshold=LAST_KNOT)
    trend.leaf(0.0, slope=Slope(SOLD, LAST_KNOT, 0.002 * scale, DAY, LAST_KNOT + 30 * DAY))
    trend.leaf(0.0)
    tree.split(ABOVE, MANAGER, threshold=0.5)
    tree.split(AT_MOST, REFUND, threshold=0.5)
    tree.leaf(0.3 * scale)
    tree.leaf(-0.2)
    tree.split(IS_MISSING, WAIT)
    tree.leaf(0.05)
    tree.split(ONE_OF, TITLE, members=[1, 2])
    tree.split(AT_MOST, SIZE, threshold=0.1)
    tree.leaf(0.15)
    tree.leaf(-0.05)
    tree.split(AT_MOST, SOLD, threshold=LAST_KNOT - 300 * DAY)
    tree.leaf(0.1)
    tree.leaf(-0.1)
    return [weekday, month, day, season, wait, hour_by_weekday, trend, tree]


def word_table(features, column, values, constant, output):
    bits = features[column]
    builder = TreeBuilder()
    builder.leaf(constant, len(bits))
    codes = np.flatnonzero(values)
    rows = np.bincount(listed_words(bits)[1], minlength=len(values))
    words = WordValues(column, codes, np.array(values)[codes], rows[codes], 1.0)
    return replace(builder.build(output, is_table=True), words=words)


def feature_model(classes=0, zone=0):
    """Two tables of words, seven other tables and a tree for each output. Its rows are `sales`."""
    frame = sales(classes=classes)
    grown = train(frame, method="textbook", epochs=1, max_depth=1)
    schema = with_features(grown.schema, zone)
    features = encode(grown.read(frame), schema).features
    by_output = []
    for output in range(grown.ensemble.outputs):
        scale = 1 - 0.75 * output
        *tables, tree = builders(scale)
        own = [builder.build(output, is_table=True) for builder in tables] + [tree.build(output)]
        by_output.append(
            [
                word_table(features, TITLE_WORDS, [0.1, -0.3, 0.2, scale, 0.2, 0.7], 1.5, output),
                word_table(features, MEMO_WORDS, [0.1, 0, -scale, 0.2, -0.4], 0.0, output),
                *(counted(each, features) for each in own),
            ]
        )
    trees = tuple(tree for epoch in zip(*by_output, strict=True) for tree in epoch)
    errors = tuple(np.linspace(1.4, 1.0, len(by_output[0])).round(3).tolist())
    history = replace(grown.history, method="auto", training=errors)
    return Model(replace(grown.ensemble, schema=schema, trees=trees, history=history))
