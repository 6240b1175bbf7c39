"""How kernels are compiled.

Every kernel is serial and releases the GIL. Numba's own thread pools are not used: one kills a
forked child and the other aborts under several Python threads.
"""

import logging
from collections.abc import Callable
from typing import Any, cast

import numba
import numpy as np
from numba.core import event

from chefboost_like.compiled.cache import NO_REFERENCE_COUNTS, enable_caching

_OPTIONS = frozendict(NO_REFERENCE_COUNTS, nogil=True, error_model="numpy", no_cfunc_wrapper=True)
_BOUND: dict[Any, Callable[..., Any]] = {}


class _CompileNotice(event.Listener):  # type: ignore[misc]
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


event.register("numba:compile", _CompileNotice())


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it wherever Numba can write."""
    compiled = numba.njit(**_OPTIONS)(function)
    enable_caching(compiled)
    return cast(F, compiled)


def bound(compiled: Any, *arguments: Any) -> Callable[..., Any]:
    """The kernel for arguments of just these types. It does not check them at each call."""
    key = (compiled, _type_key(arguments))
    if key not in _BOUND:
        _BOUND[key] = compiled.compile(tuple(map(numba.typeof, arguments)))
    return _BOUND[key]


def _type_key(value: Any) -> Any:
    """All that decides a value's Numba type, which takes Numba itself long to work out."""
    if isinstance(value, tuple):
        return type(value), *map(_type_key, value)
    if isinstance(value, np.ndarray):
        return value.dtype, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return type(value)


def subroutine[F: Callable[..., Any]](function: F, **options: Any) -> F:
    """Compile a function that only kernels call. It is cached as part of them."""
    return cast(F, numba.njit(no_cpython_wrapper=True, **_OPTIONS, **options)(function))


def inline_subroutine[F: Callable[..., Any]](function: F) -> F:
    """A subroutine that is merged into its caller, since a call would cost more than its work."""
    return subroutine(function, forceinline=True)


def fastmath_subroutine[F: Callable[..., Any]](function: F) -> F:
    """A subroutine whose float sums may be reordered, so that they use vector instructions."""
    return subroutine(function, fastmath={"reassoc", "nsz"})
