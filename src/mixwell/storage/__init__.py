"""Atomic writes, and versioned archives of JSON and arrays."""

from .archive import MAX_UNPACKED_BYTES, Archive, read_archive, write_archive
from .atomic import atomic_write, require_writable

__all__ = [
    "MAX_UNPACKED_BYTES",
    "Archive",
    "atomic_write",
    "read_archive",
    "require_writable",
    "write_archive",
]
