"""Small models of tables, built by hand, with every shape that a table can have."""

from dataclasses import replace

import numpy as np
import pandas as pd

from chefboost_like import train
from chefboost_like.model.tree import ABOVE, AT_MOST, ONE_OF, Slope, TreeBuilder
from chefboost_like.model.walker import Walker
from chefboost_like.table.infer.encode import encode
from chefboost_like.table.schema import DAY, MISSING
from chefboost_like.trained import Model

REGION, AGE, HIRED, SMOKER, BMI = range(5)
JANUARY = 1_704_067_200.0  # 2024-01-01


def people(rows=200, seed=0, classes=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "region": random.choice(["east", "north", "south", "west", "isles", None], rows),
            "age": np.where(random.random(rows) < 0.1, np.nan, random.integers(15, 70, rows)),
            "hired": pd.Timestamp("2023-12-01")
            + pd.to_timedelta(random.integers(400, size=rows), "D"),
            "smoker": random.choice(["no", "yes"], rows),
            "bmi": random.normal(28, 5, rows).round(1),
        }
    )
    y = 1 + random.gamma(2, size=rows)
    return frame.assign(y=pd.qcut(y, classes, list("abc")[:classes]).astype(str) if classes else y)


def pieces(builder, column, knots, values, missing, unit=1.0):
    """Flat, straight between the knots, and flat again."""
    builder.split(AT_MOST, column, threshold=knots[0])
    builder.leaf(values[0])
    for index in range(1, len(knots)):
        low, high = knots[index - 1 : index + 1]
        rise = float(f"{(values[index] - values[index - 1]) / (high - low) * unit:.2g}")
        builder.split(AT_MOST, column, threshold=high)
        slope = Slope(column, low, rise, unit, (low + high) / 2) if rise else None
        builder.leaf(values[index - 1], slope=slope)
    builder.split(ABOVE, column, threshold=knots[-1])
    builder.leaf(values[-1])
    builder.leaf(missing)


def tables(schema, scale):
    def codes(column, *levels):
        return [schema.columns[column].code_of(level) if level else MISSING for level in levels]

    def scaled(*values):
        return [round(value * scale, 4) for value in values]

    by_region, by_age, by_date, level_and_number, two_levels, two_numbers = (
        TreeBuilder() for _ in range(6)
    )
    lines = (["north"], ["east", "south"], [None])
    for levels, value in zip(lines, scaled(1.4, 0.9, 0.3), strict=True):
        by_region.split(ONE_OF, REGION, members=codes(REGION, *levels))
        by_region.leaf(value)
    by_region.leaf(*scaled(0.6))
    pieces(by_age, AGE, [18, 40, 50, 64], scaled(-0.52, -0.05, -0.05, 0.68), *scaled(0.1))
    pieces(by_date, HIRED, [JANUARY, JANUARY + 182 * DAY], scaled(0.2, -0.16), 0.0, DAY)
    level_and_number.split(ONE_OF, SMOKER, members=codes(SMOKER, "yes"))
    pieces(level_and_number, BMI, [25, 30, 32.5], scaled(-0.4, -0.3, 0.5), 0.0)
    level_and_number.leaf(0.0)
    for smoker, values in (("yes", scaled(0.2, -0.1)), ("no", scaled(-0.15, 0.05))):
        two_levels.split(ONE_OF, SMOKER, members=codes(SMOKER, smoker))
        for levels, value in zip((["west", "isles"], ["north"]), values, strict=True):
            two_levels.split(ONE_OF, REGION, members=codes(REGION, *levels))
            two_levels.leaf(value)
        two_levels.leaf(0.0)
    two_levels.leaf(0.0)
    for test, values in ((AT_MOST, scaled(0.1, -0.2)), (ABOVE, scaled(-0.1, 0.3))):
        two_numbers.split(test, AGE, threshold=35)
        pieces(two_numbers, BMI, [20, 35], values, 0.0)
    two_numbers.leaf(0.0)
    return [by_region, by_age, by_date, level_and_number, two_levels, two_numbers]


def counted(tree, features):
    """The tree with the true count of rows at each node."""
    nodes = tree.nodes.copy()
    leaves = Walker([tree]).leaves(features, np.arange(len(features[0])))[0]
    nodes["rows"] = np.bincount(leaves, minlength=len(nodes))
    for node in nodes[::-1]:
        if node["test"]:
            node["rows"] = nodes["rows"][node["yes"]] + nodes["rows"][node["no"]]
            node["gain"] = 1.0
    return replace(tree, nodes=nodes)


def table_model(classes=0, loss="squared", epochs=2):
    """Six tables for each output, and then some epochs of trees. Its rows are `people`."""
    frame = people(classes=classes)
    options = {} if classes else {"loss": loss}
    grown = train(frame, method="tuned", epochs=2, learning_rate=0.5, max_leaves=4, **options)
    model = grown.ensemble
    features = encode(grown.read(frame), model.schema).features
    by_output = [tables(model.schema, 1 - 0.75 * output) for output in range(model.outputs)]
    trees = [
        counted(builder.build(output, is_table=True), features)
        for epoch in zip(*by_output, strict=True)
        for output, builder in enumerate(epoch)
    ]
    trees += model.trees[: epochs * model.outputs]
    errors = tuple(np.linspace(1.4, 1.0, len(trees) // model.outputs).round(3).tolist())
    history = replace(
        model.history,
        method="auto" if epochs else "tables",
        training=errors,
        held_out=tuple(error + 0.125 for error in errors),
        held_out_on="6 folds of the rows",
        constant=1.7,
    )
    return Model(replace(model, trees=tuple(trees), history=history))
