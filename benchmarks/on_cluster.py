"""Training on two Dask worker processes, against LightGBM's Dask interface and two threads.

python benchmarks/on_cluster.py [ROWS]
"""

import logging
import sys
import time
from functools import partial

import dask.dataframe as dd
import learners
import pandas as pd
from data import large
from distributed import Client, LocalCluster, wait
from speed import MATCHED
from timing import duration, head, race, row

import chefboost_like

PARTITIONS = 20
MEMORY_LIMIT = 1_200_000_000  # bytes for each worker, when the raw frame is not to fit
QUIET = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": logging.ERROR}


class Traffic(logging.Handler):
    """Keeps the counts that a run logs last."""

    def emit(self, record: logging.LogRecord) -> None:
        self.counts = record.args


def against_peers(rows: int) -> None:
    import lightgbm

    table, traffic = large(rows), Traffic()
    log = logging.getLogger("chefboost_like.cluster.rows")
    log.addHandler(traffic)
    log.setLevel(logging.DEBUG)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as cluster,
        Client(cluster) as client,
    ):
        whole, size = table.x.assign(y=table.y), -(-rows // PARTITIONS)
        homes = list(client.nthreads())
        parts = [
            client.scatter(whole[at : at + size].copy(), workers=[homes[2 * at // rows]])
            for at in range(0, rows, size)
        ]
        frame = dd.from_delayed(parts, meta=whole[:0]).persist()
        wait(frame)
        x, y = frame.drop(columns="y"), frame["y"]
        chefboost_like.train(frame.partitions[[0, -1]], epochs=1)  # loads the kernels
        # Row-wise is LightGBM's faster layout on this table.
        peer = partial(lightgbm.DaskLGBMRegressor(verbose=-1, force_row_wise=True).fit, x, y)
        ours = partial(chefboost_like.BoostRegressor(**MATCHED).fit, x, y)
        (spread, alone, theirs), _ = race(
            ours, partial(learners.ours, table, **MATCHED), peer, rounds=1
        )
    head(f"100 trees on {rows:,} rows", "time", "our cluster's time over it")
    for name, seconds in (
        ("ours, 2 workers", spread),
        ("ours, 2 threads", alone),
        ("LightGBM, 2 workers", theirs),
    ):
        row(name, duration(seconds), f"{spread / seconds:.2f}")
    head("round trips a tree", "KB a tree and worker")
    row(traffic.counts["round_trips"] / 100, f"{traffic.counts['bytes'] / 1e5:.0f}")


def as_text(rows: int, seed: int) -> pd.DataFrame:
    """A partition whose levels are long text, as raw tables hold them."""
    table = large(rows, seed=seed)
    texts = {
        name: table.x[name].cat.rename_categories(lambda level: f"a long level called {level}")
        for name in table.categories
    }
    return table.x.assign(
        **{name: text.astype("string[pyarrow]") for name, text in texts.items()}, y=table.y
    )


def beyond_memory(rows: int) -> None:
    count = rows // 100_000
    raw = as_text(100_000, 0).memory_usage(deep=True).sum() * count
    frame = dd.from_map(partial(as_text, 100_000), range(count), meta=as_text(9, 0)[:0])
    limited = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=MEMORY_LIMIT, **QUIET)
    with limited, Client(limited):
        start = time.perf_counter()
        chefboost_like.train(frame, **MATCHED)
    head("raw frame", "workers' memory limits together", "time, with making the rows")
    row(
        f"{raw / 1e9:.1f} GB",
        f"{2 * MEMORY_LIMIT / 1e9:.1f} GB",
        duration(time.perf_counter() - start),
    )


if __name__ == "__main__":
    size = int(sys.argv[1]) if sys.argv[1:] else 10_000_000
    against_peers(size)
    beyond_memory(size)
