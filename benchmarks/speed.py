"""Our speed as a ratio to the peers', on the same data and threads, in one run.

python benchmarks/speed.py [SECTION]... [--catboost PYTHON]
"""

import os
import runpy
import tempfile
from functools import partial
from pathlib import Path
from statistics import geometric_mean

import click
import learners
from data import HERE, Bench, large, suite
from remote import Call
from timing import duration, head, python, race, row

MATCHED = {"epochs": 100, "max_leaves": 31, "learning_rate": 0.1, "feature_fraction": 1.0}
XGBOOST = {"n_estimators": 100, "max_leaves": 31, "learning_rate": 0.1, "max_depth": 0}
LAYOUTS = ({"force_row_wise": True}, {"force_col_wise": True})
GOLF = HERE.parent / "datasets" / "golf.csv"
BOOST = ("-m", "chefboost_like")
NO_CATBOOST = "CatBoost needs --catboost PYTHON."

LIGHTGBM_SCRIPT = """
import sys, lightgbm, pandas
x = pandas.read_csv(sys.argv[1])
y = x.pop("y")
x = x.astype({name: "category" for name in x if x[name].dtype.kind == "O"})
settings = {"num_threads": 2, "verbose": -1, sys.argv[3]: True}
lightgbm.train(settings, lightgbm.Dataset(x, y), 100).save_model(sys.argv[2])
"""

# Prints the seconds and the memory that `fit` adds, and the process's whole peak. Linux only.
FIT_SCRIPT = """
import pickle, re, sys, time, learners
def megabytes(key):
    return int(re.search(key + r":\\s+(\\d+)", open("/proc/self/status").read())[1]) / 1024
table = pickle.load(open(sys.argv[1], "rb"))
fit = getattr(learners, sys.argv[2])
fit(table.take(range(2000)), **eval(sys.argv[3]))
before, start = megabytes("VmRSS"), time.perf_counter()
fit(table, **eval(sys.argv[3]))
print(time.perf_counter() - start, megabytes("VmHWM") - before, megabytes("VmHWM"))
"""


def matched_fits(table: Bench) -> list:
    peers = [partial(learners.lightgbm, table, **layout) for layout in LAYOUTS]
    return [partial(learners.ours, table, **MATCHED), *peers]


def matched() -> None:
    head("matched fit", "ours", "LightGBM", "times faster", "our test loss over theirs")
    speeds, losses = [], []
    for table in suite("main"):
        train, test = next(table.splits())
        (ours, *peers), fits = race(*matched_fits(train))
        speeds.append(min(peers) / ours)
        losses.append(test.loss(fits[0](test.x)) / test.loss(fits[1](test.x)))
        row(
            table.name,
            duration(ours),
            duration(min(peers)),
            f"{speeds[-1]:.1f}",
            f"{losses[-1]:.3f}",
        )
    row(
        "geometric mean",
        "",
        "",
        f"**{geometric_mean(speeds):.1f}**",
        f"{geometric_mean(losses):.3f}",
    )


def tall() -> None:
    head(
        "large table", "ours", "times faster than LightGBM", "than XGBoost", "loss over LightGBM's"
    )
    for name, classes in (("regression", 0), ("binary", 2), ("5 classes", 5)):
        table = large(1_100_000, classes)
        train, test = table.take(range(1_000_000)), table.take(range(1_000_000, 1_100_000))
        xgboost = partial(learners.xgboost, train, grow_policy="lossguide", **XGBOOST)
        (ours, *peers), fits = race(*matched_fits(train), xgboost, rounds=1 if classes else 3)
        loss = test.loss(fits[0](test.x)) / test.loss(fits[1](test.x))
        row(
            name,
            duration(ours),
            f"{min(peers[:2]) / ours:.1f}",
            f"{peers[2] / ours:.1f}",
            f"{loss:.3f}",
        )


def command() -> None:
    head("whole command", "ours", "pandas and LightGBM", "times faster")
    table = large()
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "large.csv")
        table.x.assign(y=table.y).to_csv(path, index=False)
        ours = partial(
            python, *BOOST, path, "--epochs", 100, "--threads", 2, "--out", f"{path}.rules"
        )
        script = partial(python, "-c", LIGHTGBM_SCRIPT, path, f"{path}.txt")
        (ours, *peers), _ = race(ours, *(partial(script, *layout) for layout in LAYOUTS))
    row("1,000,000 rows of CSV", duration(ours), duration(min(peers)), f"{min(peers) / ours:.1f}")


def scoring(catboost: Call | None) -> None:
    head("scoring with 100 trees", "ours", "peer", "times faster")
    table = large(200_000)
    ours = learners.ours_model(table, **MATCHED)
    peers = {"LightGBM": partial(learners.lightgbm_model(table).predict, table.x)}
    if catboost:
        catboost("fit", table.x, table.y, table.classes, iterations=100, depth=5)
        peers["CatBoost"] = partial(catboost, "predict_complete", table.x)
    (mine, *times), _ = race(partial(ours.predict, table.x), *peers.values())
    for name, peer in zip(peers, times, strict=True):
        row(f"200,000 rows, against {name}", duration(mine), duration(peer), f"{peer / mine:.1f}")
    if not catboost:
        print(f"\nTwo rows are skipped: {NO_CATBOOST}")
        return
    with tempfile.TemporaryDirectory() as scratch:
        ours.save(Path(scratch, "rules"))
        predict = runpy.run_path(f"{scratch}/rules/__init__.py")["predict"]
    rows = table.x[:2000].to_numpy().tolist()
    sides = (lambda: list(map(predict, rows)), partial(catboost, "predict_each", rows))
    mine, peer = (seconds / len(rows) for seconds in race(*sides)[0])
    row("one row, package against CatBoost", duration(mine), duration(peer), f"{peer / mine:.1f}")


def memory() -> None:
    import pickle

    head("in a new process", "fit", "memory added, MB", "peak, MB")
    runs = [("ours", 1_000_000, MATCHED), *(("lightgbm", 1_000_000, layout) for layout in LAYOUTS)]
    with tempfile.TemporaryDirectory() as scratch:
        for name, rows, options in [*runs, ("ours", 10_000_000, MATCHED)]:
            path = Path(scratch, f"{rows}.pickle")
            if not path.exists():
                path.write_bytes(pickle.dumps(large(rows), protocol=5))
            seconds, added, peak = map(float, python("-c", FIT_SCRIPT, path, name, options).split())
            title = f"{name}{'' if name == 'ours' else ' ' + min(options)}, {rows:,} rows"
            row(title, duration(seconds), f"{added:.0f}", f"{peak:.0f}")


def start() -> None:
    head("command", "time")
    with tempfile.TemporaryDirectory() as scratch:
        golf = partial(python, *BOOST, GOLF, "--out", Path(scratch, "rules"))
        times, _ = race(partial(python, *BOOST, "--help"), golf)
        table = large(2000)
        path = Path(scratch, "table.csv")
        table.x.assign(y=table.y).to_csv(path, index=False)
        cold = {**os.environ, "NUMBA_CACHE_DIR": scratch}
        default = partial(python, *BOOST, path, "--out", Path(scratch, "default"), env=cold)
        times += race(default, default, rounds=1)[0]
    names = ("`boost --help`", "the golf example", "the first default run", "the second")
    for name, seconds in zip(names, times, strict=True):
        row(name, duration(seconds))


SECTIONS = {f.__name__: f for f in (matched, tall, command, scoring, memory, start)}


@click.command(help=__doc__)
@click.argument("sections", nargs=-1, type=click.Choice(list(SECTIONS)))
@learners.catboost_option
def main(sections: tuple[str, ...], catboost: Call | None) -> None:
    warm_up = large(30_000)
    learners.ours(warm_up)(warm_up.x)  # loads or compiles the kernels
    for name in sections or SECTIONS:
        section = SECTIONS[name]
        if section is scoring:
            section(catboost)
        else:
            section()


if __name__ == "__main__":
    main()
