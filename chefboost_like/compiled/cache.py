"""Compiled kernels on disk. A file that cannot be read, trusted or written is a cache miss.

Only this file uses Numba's internals, and pyproject.toml bounds Numba's version for its sake.
The public `cache=True` falls short twice. It raises on a damaged or unwritable file, and hands
damaged machine code to LLVM. And it readies the whole compiler before it loads a kernel, which
doubles the time of a short first fit.
"""

import hashlib
import pickle
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

# Kernels allocate nothing, and counting references makes a fit on 3,000 rows 40% slower. With no
# counts they need no allocator either, which is why they can be loaded with no compiler.
NO_REFERENCE_COUNTS = frozendict(_nrt=False)

# Kernels call functions and read constants of these files. Numba watches only a kernel's own.
_SHARED_SOURCES = ("compiled/*.py", "fit/histogram/*.py", "model/tree.py")
_PACKAGE = Path(__file__).parent.parent
_SHARED_FILES = sorted(file for pattern in _SHARED_SOURCES for file in _PACKAGE.glob(pattern))
_SHARED_DIGEST = hashlib.sha256(b"".join(map(Path.read_bytes, _SHARED_FILES))).hexdigest()
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _KernelFiles:
    """A file for each signature and processor: a checksum, and then the pickled kernel.

    The checksum covers the source's version too, so one comparison finds a file that is stale,
    damaged or half written. There is no index for processes to race over.
    """

    def __init__(self, stem: Path, source_stamp: object) -> None:
        self._stem = stem
        self._version = (numba.__version__, _SHARED_DIGEST, source_stamp)

    def load(self, key: object) -> Any:
        try:
            content = self._path(key).read_bytes()
        except OSError:
            return None
        pickled = content[_CHECKSUM_BYTES:]
        if content[:_CHECKSUM_BYTES] != self._checksum(key, pickled):
            return None
        return pickle.loads(pickled)

    def save(self, key: object, kernel: Any) -> None:
        pickled = dumps(kernel)
        path = self._path(key)
        path.unlink(missing_ok=True)  # a read-only file can still be replaced
        path.write_bytes(self._checksum(key, pickled) + pickled)

    def _path(self, key: object) -> Path:
        name = hashlib.sha256(repr(key).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")

    def _checksum(self, key: object, pickled: bytes) -> bytes:
        return hashlib.sha256(repr((self._version, key)).encode() + pickled).digest()


class _KernelCache(FunctionCache):  # type: ignore[misc]
    """Numba chooses the folder, and turns kernels to data and back."""

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file = _KernelFiles(stem, self._impl.locator.get_source_stamp())

    def load_overload(self, signature: Any, context: Any) -> Any:
        """As Numba's own, but without readying the compiler."""
        return self._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(OSError):
            super().save_overload(signature, compiled)


def enable_caching(dispatcher: Any) -> None:
    with suppress(RuntimeError):  # no folder is writable, so each process compiles
        dispatcher._cache = _KernelCache(dispatcher.py_func)
