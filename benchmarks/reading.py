"""Time reading and typing a table, against `pandas.read_csv` in the same run.

python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from chefboost_like.table.infer.encode import encode
from chefboost_like.table.infer.learn import learn
from chefboost_like.table.options import Roles
from chefboost_like.table.read.source import as_table
from chefboost_like.table.write import write_table

LEVELS = (2, 2, 3, 3, 4, 5, 6, 7, 8, 12, 16, 25, 50, 200)


def make_frame(rows: int, levels: tuple[int, ...] = LEVELS, numbers: int = 6) -> pd.DataFrame:
    """Categories whose level k is drawn in proportion to 1/k, normal numbers, and a target."""
    random = np.random.default_rng(0)
    columns = {}
    for at, count in enumerate(levels):
        shares = 1 / np.arange(1, count + 1)
        codes = random.choice(count, rows, p=shares / shares.sum())
        columns[f"c{at}"] = pd.Categorical.from_codes(codes, [f"v{k}" for k in range(count)])
    columns |= {f"n{at}": random.normal(size=rows) for at in range(numbers)}
    return pd.DataFrame(columns | {"y": random.normal(size=rows)})


def best(call: Callable[[], object], repeats: int = 3) -> float:
    return min(timeit.repeat(call, number=1, repeat=repeats))


def time_files(frame: pd.DataFrame, folder: Path) -> None:
    path = folder / "table.csv"
    for title, saved in (("full floats", frame), ("three decimals", frame.round(3))):
        write_table(dict(saved.items()), path)
        ours = best(lambda: learn(as_table(path), Roles()))
        theirs = best(lambda: pd.read_csv(path))
        print(
            f"CSV, {title}, {path.stat().st_size / 1e6:.0f} MB: read and typed in {ours:.2f} s; "
            f"pandas.read_csv {theirs:.2f} s; ratio {ours / theirs:.2f}"
        )
    scores = {"c0": frame["c0"], "prediction": frame["y"]}
    print(f"write two columns: {best(lambda: write_table(scores, path)):.2f} s")


def time_frame(title: str, frame: pd.DataFrame) -> None:
    schema = learn(as_table(frame), Roles()).schema
    learning = best(lambda: learn(as_table(frame), Roles()), 5)
    encoding = best(lambda: encode(as_table(frame), schema), 5)
    print(
        f"frame, {title}, {len(frame):,} x {frame.shape[1] - 1}: "
        f"learn {learning * 1e3:.1f} ms; encode {encoding * 1e3:.1f} ms"
    )


def main(rows: int) -> None:
    frame = make_frame(rows)
    with tempfile.TemporaryDirectory() as folder:
        time_files(frame, Path(folder))
    fifth = frame.iloc[: rows // 5]
    time_frame("categories", make_frame(200, LEVELS[:7], 3))
    time_frame("categories", frame)
    time_frame("categories", fifth)
    time_frame("raw text", fifth.astype({f"c{at}": str for at in range(len(LEVELS))}))
    time_frame("5,000 levels", make_frame(rows // 5, (5_000,), 1))
    time_frame("100,000 levels", make_frame(rows, (100_000,), 1))
    time_frame("wide", make_frame(rows // 500, (5,) * 1_000, 1_000))


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1_000_000)
