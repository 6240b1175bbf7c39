"""What the tests of clusters share. It is apart from support.py, which must not import Dask."""

import logging

import dask.dataframe as dd
from support import contents

from chefboost_like import train

QUIET = frozendict(
    host="127.0.0.1",
    dashboard_address=None,
    scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    silence_logs=logging.CRITICAL,
)


def assert_same(frame, partitions=3, **options):
    """Train on one machine and on the current cluster, and compare the folders' bytes."""
    train(frame, out="one", **options)
    model = train(dd.from_pandas(frame, npartitions=partitions, sort=False), out="many", **options)
    one = contents("one")
    many = contents("many")
    differing = [name for name in one | many if one.get(name) != many.get(name)]
    assert not differing, differing
    return model
