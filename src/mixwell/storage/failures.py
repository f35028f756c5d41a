"""Say which file a failed write was for."""

from collections.abc import Iterator
from contextlib import contextmanager

from mixwell.aliases import FilePath


@contextmanager
def naming_failures(path: FilePath) -> Iterator[None]:
    """The system's error names no file, or a temporary one. Its type and `errno` are kept."""
    try:
        yield
    except OSError as error:
        kind = type(OSError(error.errno, ""))
        named = kind(f"cannot write {path}: {error.strerror or error}.")
        named.errno = error.errno
        raise named from error
