"""Test loss with default settings, as a ratio to each peer's.

    python benchmarks/accuracy.py [SECTION]... [--rerun-peers] [--catboost PYTHON]

The peers' losses are read from peers.json. Missing ones are measured and saved there. CatBoost
is run only with --catboost, and then on every table.
"""

import json
from dataclasses import replace
from functools import partial
from statistics import geometric_mean, mean, median

import click
import learners
import numpy as np
import pandas as pd
from data import HERE, SUITES, Bench, crossed, suite
from learners import catboost_option, ours_model, predictor
from remote import Call

PEER_LOSSES = HERE / "peers.json"
LOCAL_PEERS = {
    "lightgbm": learners.lightgbm,
    "lightgbm_stopped": learners.lightgbm_stopped,
    "xgboost": learners.xgboost,
}
PEERS = ["catboost", *LOCAL_PEERS]
SECTIONS = [*SUITES, "crossed", "noise"]
EARLY = 10  # the files that count as the early rules


def peer_losses(table: Bench, catboost: Call | None, rerun: bool = False) -> dict[str, float]:
    saved = json.loads(PEER_LOSSES.read_text())
    losses = saved.setdefault(table.name, {})
    to_run = {name: fit for name, fit in LOCAL_PEERS.items() if rerun or name not in losses}
    if catboost:
        to_run["catboost"] = partial(learners.catboost, catboost)
    elif "catboost" not in losses:
        raise click.UsageError(f"No CatBoost loss is saved for {table.name}. Give --catboost.")
    for name, fit in to_run.items():
        loss = mean(test.loss(fit(train)(test.x)) for train, test in table.splits())
        losses[name] = float(f"{loss:.6g}")
        PEER_LOSSES.write_text(json.dumps(saved, indent=1) + "\n")
    return {name: losses[name] for name in PEERS}


def run_ours(table: Bench) -> tuple[float, list]:
    """The mean test loss, and the model for each seed."""
    losses, models = [], []
    for train, test in table.splits():
        models.append(ours_model(train))
        losses.append(test.loss(predictor(models[-1], table)(test.x)))
    return mean(losses), models


def compare(name: str, catboost: Call | None, rerun: bool) -> None:
    print(f"\n| {name} | rows | our loss | {' | '.join(PEERS)} | best peer | rules | files |")
    print("|---" * (len(PEERS) + 6) + "|")
    ratios = []
    for table in crossed() if name == "crossed" else suite(name):
        peers = peer_losses(table, catboost, rerun)
        loss, models = run_ours(table)
        ratios.append([loss / other for other in (*peers.values(), min(peers.values()))])
        shown = " | ".join(f"{ratio:.3f}" for ratio in ratios[-1])
        rules = mean(model.n_rules_ for model in models)
        files = mean(len(model.model_.ensemble.trees) for model in models)
        size = f"{rules:,.0f} | {files:,.0f}"
        print(f"| {table.name} | {len(table.y):,} | {loss:.5g} | {shown} | {size} |", flush=True)
    for title, average in (("geometric mean", geometric_mean), ("median", median)):
        averages = " | ".join(f"**{average(c):.3f}**" for c in zip(*ratios, strict=True))
        print(f"| {title} | | | {averages} | | |")


def add_noise() -> None:
    print("\n| table | loss with 500 levels of noise | with 5,000 | early files that test it |")
    print("|---|---|---|---|")
    for table in suite("main"):
        plain, cells, early = run_ours(table)[0], [], 0
        for levels in (500, 5000):
            noise = np.random.default_rng(levels).integers(levels, size=len(table.y))
            x = table.x.assign(noise=pd.Categorical([f"n{level}" for level in noise]))
            loss, models = run_ours(replace(table, x=x))
            cells.append(f"{loss / plain - 1:+.2%}")
            for model in models:
                trees = model.model_.ensemble.trees[:EARLY]
                early += sum(x.shape[1] - 1 in tree.columns for tree in trees)
        print(f"| {table.name} | {' | '.join(cells)} | {early} |", flush=True)


@click.command(help=__doc__)
@click.argument("names", nargs=-1, type=click.Choice(SECTIONS))
@click.option("--rerun-peers", is_flag=True)
@catboost_option
def main(names: tuple[str, ...], rerun_peers: bool, catboost: Call | None) -> None:
    for name in names or SECTIONS:
        if name == "noise":
            add_noise()
        else:
            compare(name, catboost, rerun_peers)


if __name__ == "__main__":
    main()
