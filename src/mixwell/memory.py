"""Refuse a request that the free memory cannot hold, before any of it is taken."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

_ALWAYS_FREE = 1e7  # Asking the system costs more than allocating this.
_PROCESS = Path("/proc/self")


class TooLargeError(ValueError, MemoryError):
    """A request that needs more memory, time or range than there is."""


def free_bytes() -> int:
    """The least that the machine, the container, the Slurm job and `ulimit -v` leave to this process."""
    by_cgroups = (room for folder in _cgroup_folders() for room in _room_in_cgroup(folder))
    return max(0, min([int(psutil.virtual_memory().available), *by_cgroups, *_room_for_process()]))


def fits_in_memory(n_values: float, bytes_each: float = 8) -> bool:
    return n_values * bytes_each < _ALWAYS_FREE or n_values * bytes_each < free_bytes()


def require_memory(n_values: float, request: str, remedy: str, bytes_each: float = 8) -> None:
    if not fits_in_memory(n_values, bytes_each):
        raise TooLargeError(
            f"{request} needs {n_values * bytes_each / 1e9:,.1f} GB of memory, and "
            f"{free_bytes() / 1e9:,.1f} GB is free; {remedy}"
        )


def _cgroup_folders() -> Iterator[Path]:
    """This process's control groups and their ancestors, any of which may hold the limit."""
    try:
        groups, mounts = (os.fsdecode((_PROCESS / name).read_bytes()) for name in ("cgroup", "mountinfo"))
    except OSError:
        return
    for controllers, group in re.findall(r"^\d+:([^:]*):(.*)$", groups, re.MULTILINE):
        if controllers and "memory" not in controllers.split(","):
            continue
        kind = r"cgroup \S+ \S*\bmemory\b" if controllers else "cgroup2 "
        for fields in re.findall(rf"^\S+ \S+ \S+ (\S+) (\S+) .* - {kind}", mounts, re.MULTILINE):
            root, mount = (
                re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), each) for each in fields
            )
            # A container sees only its own part of the tree.
            path = PurePosixPath(group)
            if path.is_relative_to(root) and ".." not in path.parts:
                below = path.relative_to(root)
                yield from (Path(mount, each) for each in (below, *below.parents))


def _room_in_cgroup(folder: Path) -> Iterator[int]:
    """Cached files count as used, but the kernel gives them up on demand."""
    statistics = {}
    with suppress(OSError, ValueError):
        lines = (folder / "memory.stat").read_text().splitlines()
        statistics = {name: int(value) for name, value in map(str.split, lines)}
    for limit_file, usage_file, prefix in (
        ("memory.max", "memory.current", ""),
        ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ):
        with suppress(OSError, ValueError):  # It is the other version, or its limit is "max".
            limit, usage = (int((folder / name).read_text()) for name in (limit_file, usage_file))
            cached = sum(statistics.get(f"{prefix}{state}_file", 0) for state in ("active", "inactive"))
            yield min(limit, statistics.get("hierarchical_memory_limit", limit)) - max(0, usage - cached)


def _room_for_process() -> Iterator[int]:
    """Where Slurm uses no control groups, it measures a job now and then, and kills one that is too large."""
    process = psutil.Process()
    per_node, per_cpu, n_cpus = (
        int(text) if (text := os.environ.get(f"SLURM_{name}", "")).isdecimal() else 0
        for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE")
    )
    if mebibytes := per_node or per_cpu * n_cpus:
        yield mebibytes * 2**20 - process.memory_info().rss
    if (
        hasattr(psutil, "RLIMIT_AS")
        and (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY
    ):
        yield limit - process.memory_info().vms
