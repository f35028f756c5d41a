"""Files that are still being written, and the removal of those whose writer was killed."""

import os
import platform
import re
import secrets
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import psutil

_DESCRIPTORS = "/proc/self/fd"
_NAME = re.compile(r"\.mixwell-(?P<machine>[0-9a-f]{8})-(?P<pid>\d{1,9})-[0-9a-f]{8}\.partial")
_ABANDONED_SECONDS = 24 * 3600


def partial_beside(target: Path) -> Path:
    """A new name that says which process writes it."""
    return target.with_name(f".mixwell-{_machine()}-{os.getpid()}-{secrets.token_hex(4)}.partial")


@contextmanager
def creating(partial: Path, mode: int) -> Iterator[BinaryIO]:
    """On Linux the file gets its name only as the block ends, so a kill leaves nothing."""
    unnamed = _open_unnamed(partial.parent, mode)
    if unnamed is None:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
    else:
        with open(unnamed, "wb") as file:
            yield file
            # Python follows the link only if it is given some folder's descriptor, which is then unused.
            os.link(f"{_DESCRIPTORS}/{unnamed}", partial, src_dir_fd=unnamed)


def remove_abandoned(target: Path) -> None:
    """Delete the partial files in the target's folder that nobody will finish."""
    older_name = re.compile(rf"\.{re.escape(target.name[:50])}\.[0-9a-f]{{8}}\.partial")  # as 0.1.0 wrote it
    for path in target.parent.glob(".*.partial"):
        if (writer := _NAME.fullmatch(path.name)) or older_name.fullmatch(path.name):
            with suppress(OSError):
                has_died = (
                    writer and writer["machine"] == _machine() and not psutil.pid_exists(int(writer["pid"]))
                )
                if has_died or time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                    path.unlink()


def _open_unnamed(folder: Path, mode: int) -> int | None:
    if hasattr(os, "O_TMPFILE") and os.path.isdir(_DESCRIPTORS):
        with suppress(OSError):  # NFS, for one, cannot
            return os.open(folder, os.O_TMPFILE | os.O_WRONLY, mode)
    return None


def _machine() -> str:
    """A process id means nothing on another host, or in another container, that shares the folder."""
    place = platform.node()
    with suppress(OSError):
        place += os.readlink("/proc/self/ns/pid")
    return f"{zlib.crc32(os.fsencode(place)):08x}"
