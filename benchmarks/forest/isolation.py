"""Run a function in a fresh process, pinned to as many cores as it may use."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

T = TypeVar("T")


def isolated(function: Callable[..., T], *arguments: object, n_cores: int = 1) -> T:
    """Use the last of the cores allowed to this process, so `taskset` chooses others. Linux only."""
    allowed = os.sched_getaffinity(0)
    if len(allowed) < n_cores:
        raise ValueError(f"this measurement needs {n_cores} cores, and the process may use {len(allowed)}")
    # The child inherits the pinning, so its libraries size their thread pools to it on import.
    os.sched_setaffinity(0, sorted(allowed)[-n_cores:])
    try:
        with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, allowed)
