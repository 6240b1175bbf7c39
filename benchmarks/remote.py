"""An object in a process of its own, for a peer that needs another Python or other libraries.

Each call is timed inside that process, so start-up and the transfer of data do not count.
"""

import os
import pickle
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple


class Timed(NamedTuple):
    seconds: float
    result: Any


Call = Callable[..., Timed]  # takes a method's name and its arguments


@contextmanager
def remote(python: str, module: str, class_name: str, *arguments: object) -> Iterator[Call]:
    """Make `module.class_name(*arguments)` under the interpreter `python`, in an empty folder."""
    interpreter = shutil.which(python) or sys.exit(f"There is no interpreter {python}.")
    command = [Path(interpreter).absolute(), Path(__file__).absolute()]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, cwd=folder, **pipes) as process,
    ):

        def exchange(request: object) -> Any:
            try:
                pickle.dump(request, process.stdin)
                process.stdin.flush()
                return pickle.load(process.stdout)
            except (EOFError, BrokenPipeError):
                sys.exit(f"{class_name} failed under {python}. Its error is above.")

        def call(method: str, *arguments: object, **options: object) -> Timed:
            return Timed(*exchange((method, arguments, options)))

        exchange((module, class_name, arguments))
        yield call


def serve() -> None:
    """Answer requests until the input ends."""
    requests = sys.stdin.buffer
    replies = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # what a peer prints is not a reply

    def reply(answer: object) -> None:
        pickle.dump(answer, replies)
        replies.flush()

    module, class_name, arguments = pickle.load(requests)
    peer = getattr(import_module(module), class_name)(*arguments)
    reply("ready")
    while requests.peek(1):
        method, arguments, options = pickle.load(requests)
        start = time.perf_counter()
        result = getattr(peer, method)(*arguments, **options)
        reply((time.perf_counter() - start, result))


if __name__ == "__main__":
    serve()
