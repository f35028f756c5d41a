"""Keep machine code on disk for as long as none of the package's sources change.

Numba stamps a function's cache with that function's file alone, though the code holds all that it calls and
every constant that it reads. Only our own dispatchers are given this cache, so a user's are left as they are.
"""

import hashlib
import pickle
import secrets
from collections.abc import Iterator
from contextlib import suppress
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from typing import Any

from numba.core import caching, config

_PREFIX = "mixwell-"
_UNREADABLE = (OSError, EOFError, pickle.UnpicklingError, ImportError)  # An index names its types' modules.


def _sources(folder: Traversable) -> Iterator[bytes]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.name.endswith(".py") and entry.is_file():
            yield entry.name.encode() + b"\0" + entry.read_bytes()
        elif entry.name != "__pycache__" and entry.is_dir():
            yield from _sources(entry)


def _current_stamp() -> str:
    return _PREFIX + hashlib.sha256(b"\0".join(_sources(files("mixwell")))).hexdigest()[:16]


_STAMP = _current_stamp()


class _ReadOnlyLocator:
    """The last resort. A container's image may hold a cache that was filled as it was built."""

    @staticmethod
    def from_function(function: Any, file: str) -> Any:
        kind = caching.UserProvidedCacheLocator if config.CACHE_DIR else caching.InTreeCacheLocator
        return kind(function, file)


class _StampedFiles(caching.CompileResultCacheImpl):
    _locator_classes = (*caching.CompileResultCacheImpl._locator_classes, _ReadOnlyLocator)

    def get_filename_base(self, fullname: str, abiflags: str) -> str:
        # In the name and not the index, so that two versions running at once never share a file.
        checked = "checked-" if config.BOUNDSCHECK else ""
        return f"{_STAMP}-{checked}{super().get_filename_base(fullname, abiflags)}"


class _UniqueFiles(caching.IndexDataCacheFile):
    """Numba numbers a function's files in turn, so two processes that compile at once could swap their code."""

    def _data_name(self, number: int) -> str:
        return str(super()._data_name(secrets.randbits(48)))


class _PackageCache(caching.FunctionCache):
    """A full disk or a damaged file costs a compilation, and never the run."""

    _impl_class = _StampedFiles

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _UniqueFiles(self.cache_path, self._impl.filename_base, stamp)

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except _UNREADABLE:
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(*_UNREADABLE):
            # After an upgrade under a running process, what it compiles may mix the two versions.
            if _current_stamp() == _STAMP:
                self._remove_stale_files()
                super().save_overload(signature, compiled)

    def _remove_stale_files(self) -> None:
        for path in Path(self.cache_path).glob(f"{_PREFIX}*.nb[ic]*"):
            if not path.name.startswith(_STAMP):
                with suppress(OSError):
                    path.unlink()


def _cache_for(function: Any) -> Any:
    try:
        return _PackageCache(function)
    except OSError, RuntimeError:  # It has no source file, or the user's own locators found no folder.
        return caching.NullCache()


def cached(dispatcher: Any) -> Any:
    """What `njit` returned, with the package's cache. This takes the place of `cache=True`."""
    if not config.DISABLE_JIT:
        dispatcher._cache = _cache_for(dispatcher.py_func)
    return dispatcher


def cached_ufunc(ufunc: Any) -> Any:
    """Likewise for what `vectorize` returned."""
    ufunc._dispatcher.cache = _cache_for(ufunc._dispatcher.py_func)
    return ufunc


def lacks_folder(dispatcher: Any) -> bool:
    """Whether its code should be saved, and there is nowhere to save it."""
    if isinstance(dispatcher._cache, _PackageCache):
        try:
            dispatcher._cache._impl.locator.ensure_cache_path()
        except OSError:
            return True
    return False
