"""Whole `fit` calls, files and evaluation included, against ChefBoost's.

    python benchmarks/chefboost_peer.py PYTHON [NAME ...]

PYTHON is an interpreter that has chefboost and pandas 2.2. Each side runs in a process of its own,
on one core, in an empty folder. Imports are not timed.
"""

import sys
from importlib import import_module

import numpy as np
import pandas as pd
from remote import remote

ROWS, LARGE = 2000, 1_000_000
LEVELS = (4, 4, 4, 3, 3, 3)
CASES = {
    **{name: ("classes", {"algorithm": name}) for name in ("ID3", "C4.5", "CART", "CHAID")},
    "Regression": ("amounts", {"algorithm": "Regression"}),
    "Forest": ("classes", {"enableRandomForest": True}),
    "AdaBoost": ("signs", {"enableAdaboost": True}),
}


def table(kind: str, rows: int) -> pd.DataFrame:
    """Six categories and a noisy target. ChefBoost's AdaBoost takes only numbers."""
    random = np.random.default_rng(0)
    codes = {f"c{at}": random.integers(count, size=rows) for at, count in enumerate(LEVELS)}
    y = sum(random.normal(size=4)[cells] for cells in codes.values())
    y += (codes["c0"] == codes["c3"]) + 0.3 * random.normal(size=rows)
    if kind == "signs":
        return pd.DataFrame(codes | {"Decision": np.where(y > np.median(y), 1, -1)})
    words = np.array(["low", "fair", "good", "high"], object)
    if kind == "classes":
        y = words[np.searchsorted(np.quantile(y, [0.6, 0.85, 0.95]), y)]
    return pd.DataFrame({name: words[cells] for name, cells in codes.items()} | {"Decision": y})


class Side:
    """ChefBoost or this package, in the process that `remote` starts."""

    def __init__(self, package: str) -> None:
        sys.path.insert(0, "")  # ChefBoost imports its rules from the current folder
        self.chef = import_module(f"{package}.Chefboost")

    def prepare(self, kind: str, rows: int) -> None:
        """The table is made on this side, whose pandas may be older."""
        self.frame = table(kind, rows)

    def fit(self, config: dict) -> None:
        self.chef.fit(self.frame, config | {"enableParallelism": False}, silent=True)


def measured(python: str, package: str, name: str, rows: int, rounds: int) -> list[float]:
    kind, config = CASES[name]
    seconds = []
    with remote(python, "chefboost_peer", "Side", package) as side:
        for _ in range(rounds):
            side("prepare", kind, rows)
            seconds.append(side("fit", config).seconds)
    return seconds


def main(peer: str, *names: str) -> None:
    from timing import duration, head, row  # not for the peer's older Python

    head("algorithm", "ChefBoost", "ours", "speed-up", "our first call", "speed-up")
    for name in names or CASES:
        (theirs,) = measured(peer, "chefboost", name, ROWS, 1)
        first, *later = measured(sys.executable, "chefboost_like", name, ROWS, 6)
        ours = [(duration(s), f"{theirs / s:.0f}x") for s in (float(np.median(later)), first)]
        row(name, duration(theirs), *ours[0], *ours[1])
    (large,) = measured(sys.executable, "chefboost_like", "C4.5", LARGE, 1)
    print(f"\nC4.5 on {LARGE:,} rows: {duration(large)}")


if __name__ == "__main__":
    main(*sys.argv[1:] or sys.exit(__doc__))
