import pytest
from support import mixed_table

# Imported before pytest captures logs, Dask would share caplog's handler and then silence it.
lazy from cluster_support import QUIET
lazy from distributed import Client, LocalCluster

from chefboost_like import train


@pytest.fixture(scope="module")
def cluster():
    train(mixed_table(), epochs=1)  # so that the workers find the kernels compiled
    with LocalCluster(n_workers=2, threads_per_worker=1, **QUIET) as started:
        yield started


@pytest.fixture
def client(cluster):
    with Client(cluster) as connected:
        connected.wait_for_workers(2)
        yield connected
