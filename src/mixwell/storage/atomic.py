"""Replace a file in one step, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mixwell.aliases import FilePath
from mixwell.interrupts import tidying_up


def require_writable(path: FilePath) -> None:
    """Raise now if `atomic_write(path)` could not start: call it before long work."""
    target = Path(os.path.realpath(path))
    if target.is_dir():
        raise ValueError(f"cannot write {path}: it is a folder. Give a file name.")
    if target.exists() and not target.is_file():
        raise ValueError(f"cannot write {path}: it is a device or a pipe. Give the name of an ordinary file.")
    if not target.parent.is_dir():
        raise ValueError(f"cannot write {path}: the folder {target.parent} does not exist. Create it first.")
    if not os.access(target.parent, os.W_OK) or (target.exists() and not os.access(target, os.W_OK)):
        raise ValueError(f"cannot write {path}: it or its folder is read-only. Choose another place.")


@contextmanager
def atomic_write(path: FilePath) -> Iterator[BinaryIO]:
    """Give a binary file that takes the place of `path` only if the block ends without an error."""
    require_writable(path)
    target = Path(os.path.realpath(path))  # Write through a link instead of replacing it.
    partial = target.with_name(f".{target.name[:50]}.{secrets.token_hex(4)}.partial")
    with tidying_up():
        try:
            with open(partial, "xb") as file:
                if target.exists():
                    shutil.copymode(target, partial)
                yield file
                file.flush()
                os.fsync(file.fileno())
            os.replace(partial, target)
        finally:
            partial.unlink(missing_ok=True)
