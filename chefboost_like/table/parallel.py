"""Work on the columns of a long text file side by side. Arrow's kernels release the GIL."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from chefboost_like.table.table import Table

_LONG = 50_000  # rows


def map_columns[Item, Result](
    table: Table, work: Callable[[Item], Result], columns: Sequence[Item]
) -> list[Result]:
    """The results in order. If several columns fail, the first one's error is raised."""
    if not table.separator or len(table) < _LONG:
        return list(map(work, columns))
    import pyarrow as pa

    pool = ThreadPoolExecutor(pa.cpu_count())
    try:
        return list(pool.map(work, columns))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
