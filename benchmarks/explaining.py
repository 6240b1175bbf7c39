"""SHAP contributions against LightGBM's `pred_contrib`, on models of the same size.

python benchmarks/explaining.py
"""

from functools import partial

from data import Bench, large, suite
from learners import lightgbm_model, ours_model
from timing import duration, head, race, row

EPOCHS = 100
ROWS = (1, 2000)


def compare(table: Bench) -> None:
    ours = ours_model(table, epochs=EPOCHS, learning_rate=0.1, max_leaves=31)
    peer = lightgbm_model(table, n_estimators=EPOCHS)
    leaves = sum(tree["num_leaves"] for tree in peer.booster_.dump_model()["tree_info"])
    ours.contributions(table.x[:100])  # lays the trees out, and loads the kernel
    for rows in ROWS:
        x = table.x[:rows]
        sides = partial(ours.contributions, x), partial(peer.predict, x, pred_contrib=True)
        (mine, theirs), _ = race(*sides, rounds=3)
        sizes = f"{ours.n_rules_:,} / {leaves:,}"
        row(table.name, len(x), sizes, duration(mine), duration(theirs), f"{theirs / mine:.1f}x")


if __name__ == "__main__":
    head("table", "rows", "leaves, ours / LightGBM", "ours", "LightGBM", "speed-up")
    for bench in (*suite("main", ("ames", "diamonds", "insteval")), large(20_000, classes=3)):
        compare(bench)
