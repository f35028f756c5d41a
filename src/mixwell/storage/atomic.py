"""Replace a file in one step, or not at all."""

import errno
import io
import itertools
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from mixwell.aliases import FilePath
from mixwell.interrupts import tidying_up

from .failures import naming_failures
from .partials import creating, partial_beside, remove_abandoned
from .streams import descriptor_of, is_stream, open_stream

_OPEN_FILES_ARE_LOCKED = os.name == "nt"
_PAUSES = (0.05, 0.1, 0.2, 0.4, 0.8)  # seconds: a virus scanner or an indexer soon lets go of a file


def require_writable(path: FilePath, *, allow_stream: bool = False) -> None:
    """Raise now if `atomic_write(path)` would fail: call it before long work.

    Parameters
    ----------
    path : str or path
    allow_stream : bool, default False
        Accept a pipe, a terminal or /dev/stdout. Leave it off for a file that will be read back or rewritten.

    Raises
    ------
    ValueError
        With the reason and the remedy.
    """
    if allow_stream and is_stream(path):
        _require_open(path)
        return
    _require_replaceable(path)
    if _OPEN_FILES_ARE_LOCKED and os.path.exists(path):
        try:
            os.close(os.open(path, os.O_WRONLY))
        except PermissionError as error:
            raise ValueError(f"cannot write {path}: another program has it open. Close it there.") from error


@contextmanager
def atomic_write(path: FilePath, *, private: bool = False) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` only if the block ends without an error.

    When the block is left, the file and its name are both on the disk. A pipe, a terminal or /dev/stdout is
    not replaced, but is sent the whole contents then.

    Parameters
    ----------
    path : str or path
        A link is written through.
    private : bool, default False
        Let only the owner read the file, from its creation on. Otherwise it keeps the permissions of the file
        that it replaces. On Windows, the folder's permissions apply in either case.

    Raises
    ------
    ValueError
        If no file can be written there.
    OSError
        If the write fails. If only the replacement does, as while Excel holds the old file, the message
        says where the new one was kept.
    """
    if is_stream(path) and not private:
        contents = io.BytesIO()  # Writers such as zipfile go back to fill in headers.
        yield contents
        with open_stream(path) as stream:
            stream.write(contents.getvalue())
        return
    _require_replaceable(path)
    target = Path(os.path.realpath(path))
    partial = partial_beside(target)
    with tidying_up(), naming_failures(path):
        remove_abandoned(target)
        mode = 0o600 if private else stat.S_IMODE(target.stat().st_mode) if target.exists() else None
        try:
            with creating(partial, 0o666 if mode is None else mode) as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if mode is not None:
                with suppress(OSError):  # The umask may have narrowed it, and some disks have no modes.
                    partial.chmod(mode)
            _replace(partial, target)
            _sync_folder(target.parent)
        finally:
            partial.unlink(missing_ok=True)


def _require_open(path: FilePath) -> None:
    descriptor = descriptor_of(path)
    with suppress(OSError):
        if os.access(path, os.W_OK) if descriptor is None else os.write(descriptor, b"") == 0:
            return
    raise ValueError(f"cannot write {path}: it is closed or read-only. Choose another place.")


def _require_replaceable(path: FilePath) -> None:
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder. Give a file name.")
    if is_stream(path) or (target.exists() and not target.is_file()):
        raise ValueError(f"cannot write {path}: it is a device or a pipe. Give the name of an ordinary file.")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: it or its folder is read-only. Choose another place.")


def _replace(partial: Path, target: Path) -> None:
    """If the old file will not give way, the new one is kept beside it."""
    for pause in _PAUSES if _OPEN_FILES_ARE_LOCKED else ():
        with suppress(PermissionError):
            os.replace(partial, target)
            return
        time.sleep(pause)
    try:
        os.replace(partial, target)
    except OSError as error:
        names = (target.with_stem(f"{target.stem} ({number})") for number in itertools.count(2))
        kept = partial.rename(next(name for name in names if not os.path.lexists(name)))
        reason = "another program has it open" if _OPEN_FILES_ARE_LOCKED else error.strerror
        raise OSError(
            error.errno, f"{reason}. It is unchanged, and the new file was saved as {kept}"
        ) from error


def _sync_folder(folder: Path) -> None:
    """Until then a power cut can undo the renaming, though the caller has deleted its checkpoint."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
    except PermissionError:  # as always on Windows
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP, errno.EBADF):  # Some file systems cannot.
            raise
    finally:
        os.close(descriptor)
