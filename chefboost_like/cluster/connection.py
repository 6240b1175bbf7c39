"""Reaching a cluster, and waiting on it without hanging when it is gone."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, LocalCluster, get_client

from chefboost_like.compiled.threads import usable_threads
from chefboost_like.errors import ClusterError

_LOOK = 0.01  # seconds between looks at unfinished work


@contextmanager
def connected(address: str | None, threads: int | None) -> Iterator[Client]:
    """A client for "local", for a scheduler's address, or with None the current one."""
    with ExitStack() as stack:
        try:
            if address == "local":
                address = stack.enter_context(_local_cluster(usable_threads(threads)))
            client = get_client() if address is None else Client(address, set_as_default=False)
        except (OSError, ValueError) as error:
            if address is None:
                raise ClusterError(
                    "A Dask DataFrame needs a cluster. Make a distributed.Client first, or pass "
                    "cluster='local'."
                ) from None
            raise ClusterError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
        if address is not None:
            stack.callback(client.close)
        try:
            yield client
        except KilledWorker as error:
            raise lost("a task killed worker after worker, likely for want of memory") from error
        except CancelledError as error:
            raise lost("its scheduler is gone") from error


def _local_cluster(workers: int) -> LocalCluster:
    with _deaf_children():
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},  # it serves HTTP even so
            silence_logs=logging.CRITICAL,
        )


@contextmanager
def _deaf_children() -> Iterator[None]:
    """Processes started from here never hear Ctrl-C. This one does, and closes them."""
    if sys.platform == "win32":
        yield
        return
    resource_tracker.ensure_running()  # starting it later would lift the block
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def lost(why: str) -> ClusterError:
    return ClusterError(f"The cluster was lost: {why}. No rule folder was changed.")


def patience() -> float:
    """How many seconds to wait for a worker: as long as Dask waits for a connection."""
    return parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))


def workers_of(client: Client) -> dict[str, int]:
    """Each worker's address and threads, once there is at least one."""
    deadline = time.monotonic() + patience()
    while True:
        try:
            workers = client.nthreads() if client.status == "running" else None
        except OSError, RuntimeError:
            workers = None
        if workers is None:
            raise lost("its scheduler is gone")
        if workers:
            return dict(sorted(workers.items()))
        if time.monotonic() > deadline:
            raise lost(f"it has had no worker for {patience():g} seconds")
        time.sleep(10 * _LOOK)


def finished(client: Client, futures: Sequence[Any]) -> Sequence[Any]:
    """The futures once all are done, or the error of the first that failed, in their order."""
    looks = 0
    for future in futures:
        while future.status not in ("finished", "error", "cancelled"):
            time.sleep(_LOOK)
            if (looks := looks + 1) % 50 == 0:
                workers_of(client)
        if future.status != "finished":
            future.result()
    return futures


def results(client: Client, tasks: Sequence[Any]) -> list[Any]:
    workers_of(client)
    return client.gather(finished(client, client.compute(list(tasks))))
