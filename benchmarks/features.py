"""Every feature and interface on tables of awkward shapes, to find the slowest.

python benchmarks/features.py [SHAPE]...
"""

import os
import runpy
import sys
import tempfile
from functools import partial
from pathlib import Path

import learners
import numpy as np
import pandas as pd
from data import Bench, large
from speed import BOOST, MATCHED
from timing import duration, head, python, race, row

import chefboost_like


def made_up(rows: int, levels: list[int], numbers: int, text: bool = False) -> Bench:
    random, columns = np.random.default_rng(0), {}
    y = random.normal(size=rows)
    for at in range(numbers):
        columns[f"n{at}"] = random.normal(size=rows)
        y += np.abs(columns[f"n{at}"]) / (1 + at)
    for at, count in enumerate(levels):
        codes = random.integers(count, size=rows)
        y += random.normal(size=count)[codes] / (1 + at)
        column = pd.Categorical.from_codes(codes, [f"level {code}" for code in range(count)])
        columns[f"c{at}"] = np.asarray(column) if text else column
    return Bench("made up", pd.DataFrame(columns), y)


SHAPES = {
    "small": partial(made_up, 300, [3, 5, 8], 3),
    "tall": partial(made_up, 3_000_000, [4, 30], 2),
    "wide": partial(made_up, 3000, [5] * 1000, 1000),
    "levels": partial(made_up, 500_000, [100_000, 5000], 2),
    "duplicates": partial(made_up, 1_000_000, [2, 3, 4, 5], 0),
    "text": partial(made_up, 300_000, [3, 10, 50, 200] * 3, 2, text=True),
}


def as_categories(table: Bench) -> Bench:
    texts = [name for name in table.x if table.x[name].dtype.kind == "O"]
    return Bench(table.name, table.x.astype(dict.fromkeys(texts, "category")), table.y)


def shape(name: str) -> None:
    table = SHAPES[name]()
    sides = (
        partial(learners.ours_model, table, **MATCHED),
        lambda: learners.lightgbm_model(as_categories(table)),
    )
    fit, (ours, peer) = race(*sides, rounds=1)
    score, _ = race(
        lambda: ours.predict(table.x), lambda: peer.predict(as_categories(table).x), rounds=1
    )
    with tempfile.TemporaryDirectory() as scratch:
        data, rules = Path(scratch, "data.csv"), Path(scratch, "rules")
        table.x.assign(y=table.y).to_csv(data, index=False)
        times, _ = race(
            partial(python, *BOOST, data, "--epochs", 100, "--learning-rate", 0.1, "--out", rules),
            partial(chefboost_like.load, rules),
            partial(runpy.run_path, str(rules / "__init__.py")),
            partial(python, *BOOST, "predict", rules, data, "-o", os.devnull),
            partial(learners.ours, table, method="textbook", epochs=1, max_depth=3),
            rounds=1,
        )
    ratios = (f"{duration(mine)} ({theirs / mine:.1f}x)" for mine, theirs in (fit, score))
    row(f"{name}: {len(table.y):,} by {table.x.shape[1]:,}", *ratios, *map(duration, times))


def options() -> None:
    head("100 trees on 200,000 rows", "ours", "times faster than LightGBM")
    table = large(200_000)
    table = Bench(table.name, table.x, table.y - table.y.min())
    weights, up = 1 + np.arange(200_000) % 3, [0] * 14 + [1] + [0] * 5
    pairs = [
        (loss, {"loss": loss}, {"objective": loss}) for loss in ("huber", "poisson", "quantile")
    ]
    pairs += [("absolute", {"loss": "absolute"}, {"objective": "l1"})]
    pairs += [
        ("monotone", {"monotone": {"n0": "up"}}, {"monotone_constraints": up}),
        ("weights", {}, {}),
    ]
    for name, mine, theirs in pairs:
        import lightgbm

        models = (
            chefboost_like.BoostRegressor(**MATCHED, **mine),
            lightgbm.LGBMRegressor(verbose=-1, **theirs),
        )
        weight = weights if name == "weights" else None
        (ours, peer), _ = race(
            *(partial(m.fit, table.x, table.y, weight) for m in models), rounds=1
        )
        row(name, duration(ours), f"{peer / ours:.1f}")


if __name__ == "__main__":
    learners.ours(large(30_000), epochs=2)(large(30_000).x)  # loads or compiles the kernels
    learners.lightgbm(large(1000))
    head(
        "shape",
        "`fit`",
        "`predict`",
        "`boost`",
        "`load`",
        "package import",
        "`boost predict`",
        "a textbook tree",
    )
    for chosen in sys.argv[1:] or SHAPES:
        shape(chosen)
    if not sys.argv[1:]:
        options()
