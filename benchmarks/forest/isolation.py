"""Run a function or a module in a fresh process, pinned to as many cores as it may use."""

import multiprocessing
import os
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor


def isolated[T](function: Callable[..., T], *arguments: object, n_cores: int = 1) -> T:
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


def run_module(python: str | None, module: str, words: list[str], variables: dict | None = None) -> str:
    """Its output, on one core. Another interpreter than this one must find its own mixwell, so it has no PYTHONPATH."""
    inherited = {name: value for name, value in os.environ.items() if not (python and name == "PYTHONPATH")}
    return subprocess.check_output(
        [python or sys.executable, "-m", module, *words],
        env=inherited | (variables or {}),
        text=True,
        preexec_fn=lambda: os.sched_setaffinity(0, [max(os.sched_getaffinity(0))]),
    )
