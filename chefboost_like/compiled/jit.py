"""How kernels are compiled and cached.

Every kernel is serial and releases the GIL. Numba's own thread pools are not used: one kills a
forked child and the other aborts under several Python threads.
"""

import logging
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache

# Kernels allocate nothing, so they need no reference counts (`_nrt`).
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}
_BOUND: dict[Any, Callable[..., Any]] = {}


def _source_digest() -> int:
    package = Path(__file__).parent.parent
    files = [*package.glob("compiled/*.py"), *package.glob("growers/tuned/*.py")]
    files.append(package / "model" / "tree.py")
    return zlib.crc32(b"".join(file.read_bytes() for file in sorted(files)))


_DIGEST = _source_digest()


class _Announcer(event.Listener):  # type: ignore[misc]
    """Says once that a kernel was not in the cache, since the pause is long."""

    done = False

    def on_start(self, started: Any) -> None:
        module = started.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("chefboost_like") and not self.done:
            self.done = True
            logging.getLogger(__name__).warning(
                "Compiling the kernels. This takes some seconds, once: the result is cached."
            )

    def on_end(self, ended: Any) -> None:
        """There is nothing more to say."""


event.register("numba:compile", _Announcer())


class _Cache(FunctionCache):  # type: ignore[misc]
    """Loads a kernel without first readying the compiler, which takes a quarter of a second.

    Loaded code needs the compiler's tables only for Numba's allocator, which kernels do not use.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it wherever Numba can write."""
    # Numba's cache notices edits to this function's file only. The cache file is named after
    # the function, so a digest in the name makes it notice edits to callees too.
    function.__qualname__ += f"_{_DIGEST:08x}"
    compiled = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # no writable folder: compile in each process
        compiled._cache = _Cache(function)
    return cast(F, compiled)


def bound(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """A kernel for arguments of just these types. It does not check them at each call."""
    key = (compiled, _shape_of(arguments))
    if key not in _BOUND:
        _BOUND[key] = compiled.compile(tuple(map(numba.typeof, arguments)))
    return _BOUND[key]


def _shape_of(value: Any) -> Any:
    """All that decides a value's Numba type, which takes Numba itself long to work out."""
    if isinstance(value, tuple):
        return type(value), *map(_shape_of, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


def step[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function))


def inline_step[F: Callable[..., Any]](function: F) -> F:
    """A step that is merged into its caller, since passing its arrays would cost more than it."""
    return cast(F, numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function))


def summing_step[F: Callable[..., Any]](function: F) -> F:
    """A step whose float sums may be reordered, so that they use vector instructions."""
    options = {**_OPTIONS, "fastmath": {"reassoc", "nsz"}}
    return cast(F, numba.njit(no_cpython_wrapper=True, **options)(function))
