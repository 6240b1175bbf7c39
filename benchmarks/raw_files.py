"""Loss, size and time with default settings, on CSV files as their publishers saved them.

    python benchmarks/raw_files.py FOLDER [--catboost PYTHON]

FOLDER holds NAME.csv.gz for each entry of tables_raw.json, with the target last. That file gives
their sources, and the peers' losses. With --catboost, whole fits are also timed.
"""

import json
import logging
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import geometric_mean, mean, median

import click
import numpy as np
import pandas as pd
from data import HERE, Bench
from learners import catboost_option, ours_model, predictor
from remote import Call
from timing import duration, head, race, row

ENTRIES = json.loads((HERE / "tables_raw.json").read_text("utf-8"))
SMALL_SIZES = (40, 70, 100)  # rows
SMALL_COLUMNS = 6


def read(folder: Path, entry: dict) -> Bench:
    """Every cell is text."""
    x = pd.read_csv(folder / f"{entry['name']}.csv.gz", dtype=str, keep_default_na=False)
    y = x.pop(x.columns[-1])
    if entry["task"] == "regression":
        return Bench(entry["name"], x, y.to_numpy(float))
    codes, labels = pd.factorize(y, sort=True)
    return Bench(entry["name"], x, codes, len(labels))


def splits(table: Bench) -> Iterator[tuple[Bench, Bench]]:
    rows = len(table.y)
    return table.splits(seeds=4 if rows < 1500 else 2 if rows < 10_000 else 1)


def prepared(table: Bench, entry: dict) -> pd.DataFrame:
    """The columns as a capable user would give them to CatBoost."""
    columns = {}
    for name, cells in table.x.items():
        numbers = pd.to_numeric(cells, errors="coerce")
        if name in entry.get("dates", ()):
            dates = pd.to_datetime(cells, dayfirst=entry.get("day_first", False), format="mixed")
            columns[name] = dates.astype(np.int64)
            for part in ("month", "day", "day_of_week", "hour"):
                columns[f"{name} {part}"] = getattr(dates.dt, part)
        elif (
            name in entry.get("categorical", ()) or not cells[numbers.isna()].isin(["", "?"]).all()
        ):
            columns[name] = cells.astype("category")
        else:
            columns[name] = numbers
    return pd.DataFrame(columns)


def measure(table: Bench, entry: dict, method: str) -> tuple[float, float, float]:
    """The means, over the splits, of the test loss, the rules and the rule files."""
    results = []
    for train, test in splits(table):
        model = ours_model(train, method=method, categorical=entry.get("categorical", ()))
        loss = test.loss(predictor(model, table)(test.x))
        results.append((loss, model.n_rules_, len(model.model_.ensemble.trees)))
    return tuple(map(mean, zip(*results, strict=True)))


def accuracy(folder: Path) -> None:
    head("file", "over CatBoost", "over the best peer", "rules", "files", "tables alone over EBM")
    formats = ("{:.3f}", "{:.3f}", "{:,.0f}", "{:,.0f}", "{:.3f}")
    lines = []
    for entry in ENTRIES:
        table = read(folder, entry)
        peers = entry["peers"]
        loss, rules, files = measure(table, entry, "auto")
        lines.append([loss / peers["catboost"], loss / min(peers.values()), rules, files, None])
        if "ebm" in peers:
            lines[-1][-1] = measure(table, entry, "tables")[0] / peers["ebm"]
        row(
            table.name,
            *(form.format(x) if x else "" for form, x in zip(formats, lines[-1], strict=True)),
        )
    for name, average in (("geometric mean", geometric_mean), ("median", median)):
        averages = (average(filter(None, column)) for column in zip(*lines, strict=True))
        row(name, *(f"**{form.format(x)}**" for form, x in zip(formats, averages, strict=True)))


def with_files(table: Bench, entry: dict) -> list[str]:
    """Train, and return the text of each rule file."""
    categorical = [name for name in entry.get("categorical", ()) if name in table.x]
    with tempfile.TemporaryDirectory() as scratch:
        ours_model(table, out=scratch, categorical=categorical)
        return [path.read_text("utf-8") for path in Path(scratch).glob("rules*.py")]


def small(folder: Path) -> None:
    """A few rows of each file's first columns."""
    head("rows", "files, median", "most", "lines, median", "most")
    tables = [read(folder, entry) for entry in ENTRIES]
    for size in SMALL_SIZES:
        files = []
        lines = []
        for table, entry in zip(tables, ENTRIES, strict=True):
            some = table.take(np.random.default_rng(0).choice(len(table.y), size, replace=False))
            texts = with_files(
                Bench(some.name, some.x.iloc[:, :SMALL_COLUMNS], some.y, some.classes), entry
            )
            files.append(len(texts))
            lines.append(sum(text.count("\n") for text in texts))
        row(size, median(files), max(files), median(lines), max(lines))


def speed(folder: Path, catboost: Call) -> None:
    for entry in ENTRIES[:2]:  # loads the kernels
        with_files(read(folder, entry), entry)
    head("default fit", "ours, with the rule files", "CatBoost", "times faster")
    speeds = []
    for entry in ENTRIES:
        train, _ = next(splits(read(folder, entry)))
        theirs = partial(catboost, "fit", prepared(train, entry), train.y, train.classes)
        (ours, peer), _ = race(partial(with_files, train, entry), theirs, rounds=1)
        speeds.append(peer / ours)
        row(train.name, duration(ours), duration(peer), f"{speeds[-1]:.1f}")
    row("geometric mean", "", "", f"**{geometric_mean(speeds):.1f}**")
    row("median", "", "", f"**{median(speeds):.1f}**")


@click.command(help=__doc__)
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@catboost_option
def main(folder: Path, catboost: Call | None) -> None:
    logging.getLogger("chefboost_like").setLevel(logging.ERROR)
    accuracy(folder)
    small(folder)
    if catboost:
        speed(folder, catboost)


if __name__ == "__main__":
    main()
