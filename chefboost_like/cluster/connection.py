"""Starts or reaches a cluster, and waits on it without hanging when it is gone."""

import logging
import signal
import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from multiprocessing import resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import dask
from dask.utils import parse_timedelta
from distributed import Client, KilledWorker, LocalCluster, SchedulerPlugin, get_client

from chefboost_like.errors import ClusterError
from chefboost_like.threads import usable_threads

_log = logging.getLogger(__name__)
_POLL_SECONDS = 0.01  # between looks at unfinished work
_CHECK_SECONDS = 0.5  # between checks that there are workers to finish it
_NOTICE_SECONDS = 5  # a longer wait for a worker is explained
# A cloud or a job queue takes minutes to start a worker. With Dask's defaults this makes ten.
_TIMEOUTS_TO_START = 20


class _KeepActors(SchedulerPlugin):  # type: ignore[misc]
    """Stops an adaptive cluster from closing the workers that train.

    Calls to actors are not tasks, so to the scheduler these workers look idle. The plugin stays
    after a run, since other runs may share the scheduler.
    """

    name = "chefboost-like-keep-actors"
    idempotent = True

    def valid_workers_downscaling(self, scheduler: Any, workers: list[Any]) -> list[Any]:
        return [worker for worker in workers if not worker.actors]


@contextmanager
def connected(address: str | None, threads: int | None) -> Iterator[Client]:
    """A client for "local", for a scheduler's address, or with None the current one."""
    with ExitStack() as stack:
        client = _current_client() if address is None else _new_client(address, threads, stack)
        current_workers(client)  # raises if the scheduler is gone
        client.register_plugin(_KeepActors())
        try:
            yield client
        except KilledWorker as error:
            raise lost("a task killed worker after worker, likely for want of memory") from error
        except CancelledError as error:
            raise lost("its scheduler is gone, or rows that it cannot compute again") from error


def _current_client() -> Client:
    try:
        return get_client()
    except OSError, ValueError:
        raise ClusterError(
            "A Dask DataFrame needs a cluster. Make a distributed.Client first, or pass "
            "cluster='local'."
        ) from None


def _new_client(address: str, threads: int | None, stack: ExitStack) -> Client:
    """The stack closes the client, and the cluster if it is started here."""
    try:
        cluster = _local_cluster(usable_threads(threads), stack) if address == "local" else address
        client = Client(cluster, set_as_default=False)
    except (OSError, ValueError) as error:
        raise ClusterError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    stack.callback(client.close)
    return client


def _local_cluster(workers: int, stack: ExitStack) -> LocalCluster:
    """Worker processes on loopback, which answer only the holder of a temporary TLS key."""
    # Dask's usual scratch folder is shared by all users. Rows spill into it, and workers import
    # from it. This one is its owner's alone.
    parent = dask.config.get("temporary-directory", None)
    if parent:
        Path(parent).mkdir(parents=True, exist_ok=True)
    settings = {
        "temporary-directory": stack.enter_context(TemporaryDirectory(prefix="boost-", dir=parent)),
        # The scheduler and workers always serve HTTP, with no key. So they get no pages.
        "distributed.scheduler.http.routes": [],
        "distributed.worker.http.routes": [],
    }
    with dask.config.set(settings), _children_ignore_interrupts():
        cluster = LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            security=True,
            dashboard_address=None,
            scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
            silence_logs=logging.CRITICAL,
        )
        return stack.enter_context(cluster)


@contextmanager
def _children_ignore_interrupts() -> Iterator[None]:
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


def current_workers(client: Client) -> dict[str, int]:
    """Each worker's address and threads. It is an error if the scheduler does not answer."""
    with suppress(OSError, RuntimeError):
        if client.status == "running":
            return dict(sorted(client.nthreads().items()))
    raise lost("its scheduler is gone")


def _seconds_to_wait(client: Client) -> float:
    """How many seconds a cluster may have work and no worker."""
    timeout = parse_timedelta(dask.config.get("distributed.comm.timeouts.connect"))
    # A cluster object lists the workers that it has asked for. Behind an address, there may be any.
    may_be_starting = getattr(client.cluster, "plan", True)
    return _TIMEOUTS_TO_START * timeout if may_be_starting else timeout


def wait_for_workers(client: Client) -> dict[str, int]:
    """Each worker's address and threads, once there is at least one.

    Submit work first: an adaptive cluster starts no worker until it has some.
    """
    start = time.monotonic()
    explained = False
    while True:
        workers = current_workers(client)
        if workers:
            return workers
        waited = time.monotonic() - start
        limit = _seconds_to_wait(client)
        if waited > limit:
            raise lost(f"it has had no worker for {waited:.0f} seconds")
        if waited > _NOTICE_SECONDS and not explained:
            _log.warning("The cluster has no worker. Waiting up to %g seconds for one.", limit)
            explained = True
        time.sleep(_CHECK_SECONDS)


def finished(client: Client, futures: Sequence[Any]) -> Sequence[Any]:
    """The futures once all are done, or the error of the first that failed, in their order."""
    checked = time.monotonic()
    for future in futures:
        while future.status not in ("finished", "error", "cancelled"):
            time.sleep(_POLL_SECONDS)
            if time.monotonic() - checked > _CHECK_SECONDS:
                wait_for_workers(client)
                checked = time.monotonic()
        if future.status != "finished":
            future.result()
    return futures


def results(client: Client, tasks: Sequence[Any]) -> list[Any]:
    current_workers(client)  # raises if the scheduler is gone
    return client.gather(finished(client, client.compute(list(tasks))))
