"""A Dask DataFrame, through its own methods alone: Dask is not imported."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import pandas as pd

from chefboost_like.errors import TableError
from chefboost_like.table.source import is_dask


def no_rows(frame: Any) -> pd.DataFrame:
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in frame.dtypes.items()})


def with_columns(frame: Any, names: Sequence[str], added: Mapping[Any, Any]) -> Any:
    """The frame under these names, with the added columns that are not None."""
    added = {name: column for name, column in added.items() if column is not None}
    if not all(is_dask(c) and c.npartitions == frame.npartitions for c in added.values()):
        raise TableError("With a Dask X, y and the weights must be Dask Series partitioned alike.")
    return frame.rename(columns=dict(zip(frame.columns, names, strict=True))).assign(**added)


def by_partition(score: Callable[[Any], Any], frame: Any, labels: Sequence[Any] = ()) -> Any:
    """Lazy scores under the frame's index: a Series, or with labels a column for each."""
    scorer = partial(_indexed, score, labels)
    return frame.map_partitions(scorer, meta=scorer(no_rows(frame)))


def _indexed(score: Callable[[Any], Any], labels: Sequence[Any], part: pd.DataFrame) -> Any:
    if labels:
        return pd.DataFrame(score(part), part.index, list(labels))
    values = score(part)
    return pd.Series(
        values, part.index, object if values.dtype.kind in "OU" else None, "prediction"
    )
