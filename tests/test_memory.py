"""The free memory is the least that any limit leaves."""

from types import SimpleNamespace

import psutil
import pytest

from mixwell import memory

GB = 2**30


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """One with 64 GB free, where this process holds 1 GB."""
    monkeypatch.setattr(memory, "_PROCESS", tmp_path)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * GB))
    monkeypatch.setattr(psutil.Process, "memory_info", lambda _: SimpleNamespace(rss=GB, vms=2 * GB))
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (psutil.RLIM_INFINITY,) * 2, raising=False)
    for name in ("MEM_PER_NODE", "MEM_PER_CPU", "CPUS_ON_NODE"):
        monkeypatch.delenv(f"SLURM_{name}", raising=False)


def mount(folder, version, group, root, groups):
    """`groups` has the limit, the use and the cached files of each visible group, in GB."""
    point = str(folder / "c groups").replace(" ", r"\040")
    kind, line = ("cgroup2 cgroup2 rw", "0:") if version == 2 else ("cgroup cgroup rw,memory", "4:memory")
    (folder / "cgroup").write_text(f"5:cpu:/other\n{line}:{group}\n")
    (folder / "mountinfo").write_text(f"36 27 0:32 {root} {point} rw,relatime shared:9 - {kind}\n")
    names = ("max", "current") if version == 2 else ("limit_in_bytes", "usage_in_bytes")
    prefix, unlimited = ("", "max") if version == 2 else ("total_", 2**63 - 4096)
    for name, (limit, used, cached) in groups.items():
        place = folder / "c groups" / name
        place.mkdir(parents=True, exist_ok=True)
        (place / f"memory.{names[0]}").write_text(f"{limit * GB if limit else unlimited}\n")
        (place / f"memory.{names[1]}").write_text(f"{used * GB}\n")
        (place / "memory.stat").write_text(f"{prefix}inactive_file {cached * GB}\n{prefix}active_file 0\n")


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize(
    ("group", "root", "groups", "free"),
    [
        pytest.param("/", "/", {"": (4, 1, 0)}, 3, id="container"),
        pytest.param(
            "/docker/a1", "/docker/a1", {"": (4, 1, 0)}, 3, id="container that sees the host's names"
        ),
        pytest.param("/job/step", "/", {"job": (8, 6, 0), "job/step": (None, 1, 0)}, 2, id="limit above"),
        pytest.param("/job/step", "/", {"job": (8, 7, 0), "job/step": (4, 1, 0)}, 1, id="busy sibling"),
        pytest.param("/", "/", {"": (4, 4, 3)}, 3, id="full of cached files"),
        pytest.param("/", "/", {"": (4, 5, 0)}, 0, id="over its limit"),
        pytest.param("/", "/", {"": (None, 1, 0)}, 64, id="no limit"),
        pytest.param("/mine", "/other", {"": (4, 1, 0)}, 64, id="another's group"),
    ],
)
def test_control_groups(tmp_path, version, group, root, groups, free):
    mount(tmp_path, version, group, root, groups)
    assert memory.free_bytes() == free * GB


@pytest.mark.parametrize(
    ("variables", "free"),
    [
        ({"MEM_PER_NODE": "4096"}, 3),
        ({"MEM_PER_CPU": "2048", "CPUS_ON_NODE": "3"}, 5),
        ({"MEM_PER_NODE": "0"}, 64),
        ({}, 64),
    ],
)
def test_a_slurm_job_without_control_groups(variables, free, monkeypatch):
    for name, value in variables.items():
        monkeypatch.setenv(f"SLURM_{name}", value)
    assert memory.free_bytes() == free * GB


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_AS"), reason="this system does not enforce it")
def test_a_request_past_ulimit_is_refused(monkeypatch):
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (3 * GB, 3 * GB))
    with pytest.raises(MemoryError, match=r"needs 2\.0 GB of memory, and 1\.1 GB is free; use less"):
        memory.require_memory(2e9, "It", "use less", bytes_each=1)
