"""Atomic writes, and versioned archives of JSON and arrays."""

from .archive import MAX_UNPACKED_BYTES, Archive, arrays_under, read_archive, read_kind, typed, write_archive
from .atomic import atomic_write, require_writable
from .streams import is_stream, open_stream

__all__ = [
    "MAX_UNPACKED_BYTES",
    "Archive",
    "arrays_under",
    "atomic_write",
    "is_stream",
    "open_stream",
    "read_archive",
    "read_kind",
    "require_writable",
    "typed",
    "write_archive",
]
