"""Test loss for each budget of rules, as a ratio to LightGBM's best with 128 leaves.

    python benchmarks/budget.py [main|more|unseen|time]... [--figs PYTHON] [--catboost PYTHON]

CatBoost's losses are read from peers.json. With --catboost they are measured and saved again.
The FIGS column needs --figs.
"""

import json
import time
from functools import partial
from itertools import product
from statistics import geometric_mean, mean, median

import click
import pandas as pd
from accuracy import PEER_LOSSES, peer_losses
from data import SUITES, Bench, large, suite
from learners import Predict, catboost_option, lightgbm, ours, ours_model, peer_option
from remote import Call
from timing import duration, head, row

BUDGETS = (16, 32, 64, 128)
ALONE = {"trees 64": "tuned", "tables 64": "tables"}  # the methods that spend a budget on one kind
FIGS_LEAVES = 64
FIGS_LEVELS = 32  # the commonest levels of a category get a column each
FIGS_ROWS = 50_000  # it takes many minutes on more


def mean_loss(table: Bench, fit) -> float:
    return mean(test.loss(fit(train)(test.x)) for train, test in table.splits())


def lightgbm_best(table: Bench, leaves: int) -> float:
    """The best size of tree and rate, judged on the test rows, which flatters LightGBM."""
    saved = json.loads(PEER_LOSSES.read_text()).get(table.name, {})
    name = f"lightgbm_{leaves}_leaves"
    if name in saved:
        return saved[name]
    outputs = table.classes if table.classes > 2 else 1
    settings = (
        {"num_leaves": size, "n_estimators": leaves // (size * outputs), "learning_rate": rate}
        for size, rate in product((2, 4, 8, 16), (0.2, 0.3, 0.5, 0.7, 1.0))
        if size * outputs <= leaves
    )
    return min(mean_loss(table, partial(lightgbm, **options)) for options in settings)


def fit_figs(peer: Call, table: Bench) -> Predict:
    """FIGS takes only numbers, and counts splits. Each further tree gives it a leaf to spare."""
    table = table.take(slice(FIGS_ROWS))
    common = {name: table.x[name].value_counts().index[:FIGS_LEVELS] for name in table.categories}
    medians = table.x.median(numeric_only=True)

    def numbers(x: pd.DataFrame):
        flags = [x[name] == level for name, levels in common.items() for level in levels]
        return pd.concat([x[medians.index].fillna(medians), *flags], axis=1).to_numpy(float)

    peer("fit", numbers(table.x), table.y, table.classes, splits=FIGS_LEAVES - 1)
    return lambda x: peer("predict", numbers(x)).result


def compare(name: str, figs: Call | None, catboost: Call | None) -> None:
    rivals = ["LightGBM 64", "FIGS 64", "CatBoost"] if figs else ["LightGBM 64", "CatBoost"]
    head(name, "rows", *(f"{budget} rules" for budget in BUDGETS), *ALONE, *rivals)
    ratios = []
    for table in suite(name):
        losses = [mean_loss(table, partial(ours, max_rules=budget)) for budget in BUDGETS]
        for method in ALONE.values():
            losses.append(mean_loss(table, partial(ours, max_rules=64, method=method)))
        losses.append(lightgbm_best(table, 64))
        if figs:
            losses.append(mean_loss(table, partial(fit_figs, figs)))
        losses.append(peer_losses(table, catboost)["catboost"])
        unit = lightgbm_best(table, 128)
        ratios.append([loss / unit for loss in losses])
        row(table.name, f"{len(table.y):,}", *(f"{ratio:.3f}" for ratio in ratios[-1]))
    for label, average in (("geometric mean", geometric_mean), ("median", median)):
        row(label, "", *(f"**{average(column):.3f}**" for column in zip(*ratios, strict=True)))


def time_large() -> None:
    ours_model(large(1000), max_rules=8)  # loads the kernels
    head("rows", "classes", "budget", "rules", "time")
    cases = ((250_000, 0, 64), (250_000, 2, 64), (1_000_000, 0, 64), (250_000, 0, 5000))
    for rows, classes, budget in cases:
        table = large(rows, classes)
        start = time.perf_counter()
        model = ours_model(table, max_rules=budget)
        seconds = time.perf_counter() - start
        row(f"{rows:,}", classes or "", f"{budget:,}", f"{model.n_rules_:,}", duration(seconds))


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice([*SUITES, "time"]))
@peer_option("figs", "Figs", "imodels, six and scikit-learn 1.9")
@catboost_option
def main(names: tuple[str, ...], figs: Call | None, catboost: Call | None) -> None:
    for name in names or [*SUITES, "time"]:
        if name == "time":
            time_large()
        else:
            compare(name, figs, catboost)


if __name__ == "__main__":
    main()
