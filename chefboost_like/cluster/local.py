"""The cluster of `--cluster local`, which other users of the machine cannot use or read."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from multiprocessing import resource_tracker
from pathlib import Path
from tempfile import TemporaryDirectory

import dask
from distributed import LocalCluster


@contextmanager
def local_cluster(workers: int) -> Iterator[LocalCluster]:
    """Worker processes on loopback, which answer only the holder of a temporary TLS key."""
    with ExitStack() as stack:
        # Dask's usual scratch folder is shared by all users. Rows spill into it, and workers
        # import from it. This one is its owner's alone.
        parent = dask.config.get("temporary-directory", None)
        if parent:
            Path(parent).mkdir(parents=True, exist_ok=True)
        scratch = stack.enter_context(TemporaryDirectory(prefix="boost-", dir=parent))
        settings = {
            "temporary-directory": scratch,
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
            stack.enter_context(cluster)
        yield cluster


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
