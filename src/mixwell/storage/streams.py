"""Outputs that are written to and never replaced: pipes, devices and names such as /dev/stdout."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from mixwell.aliases import FilePath

from .failures import naming_failures

_MOST_LINKS = 40


def is_stream(path: FilePath) -> bool:
    """Whether `path` is a pipe, a terminal or the like, or names one of this process's open descriptors."""
    return descriptor_of(path) is not None or Path(path).is_fifo() or Path(path).is_char_device()


@contextmanager
def open_stream(path: FilePath) -> Iterator[BinaryIO]:
    """Open a path for which `is_stream` holds. What is written follows whatever the stream was sent before."""
    descriptor = descriptor_of(path)
    with naming_failures(path):
        for standard in filter(None, (sys.stdout, sys.stderr)):
            standard.flush()
        # Opening /dev/stdout anew would empty a file that the shell has opened with >>.
        with open(path if descriptor is None else os.dup(descriptor), "wb") as stream:
            yield stream


def descriptor_of(path: FilePath) -> int | None:
    """1 for /dev/stdout, and so on. Links are followed one by one, since the last leads to the shell's file."""
    name = os.fspath(path)
    for _ in range(_MOST_LINKS):
        folder, last = os.path.split(name)
        name = os.path.join(os.path.realpath(folder), last)
        if found := re.fullmatch(rf"(?:/dev|/proc/{os.getpid()}(?:/task/\d+)?)/fd/(\d+)", name):
            return int(found[1])
        if not os.path.islink(name):
            break
        name = os.path.join(os.path.dirname(name), os.readlink(name))
    return None
