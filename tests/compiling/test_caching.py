"""Machine code is reused until any source changes, and no state of the cache stops a run."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mixwell

FILES = {
    "mixwell/__init__.py": "",
    "mixwell/constants.py": "STEP = 1",
    "mixwell/inner.py": """
from mixwell.compiling import kernel
from mixwell.constants import STEP

@kernel
def stepped(x):
    return x + STEP
""",
    "mixwell/outer.py": """
from mixwell.compiling import entry_point, ufunc
from mixwell.inner import stepped

@entry_point
def scalar(x):
    return stepped(x)

@ufunc
def each(x):
    return stepped(x)
""",
    "users.py": """
import numba
from mixwell.outer import each, scalar

@numba.njit(cache=True)
def own():
    return 0

own()
print(scalar(10), each(20), len(scalar.stats.cache_hits), len(own.stats.cache_hits))
""",
}


@pytest.fixture
def site(tmp_path):
    """A small package with the real `compiling`, beside a user's program."""
    real = Path(mixwell.__file__).parent / "compiling"
    shutil.copytree(real, tmp_path / "mixwell/compiling", ignore=shutil.ignore_patterns("__pycache__"))
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    return tmp_path


def run(site, before="", **settings):
    """The two results, whether ours and the user's code came from the cache, and the notice."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("NUMBA_")}
    environment |= {"PYTHONPATH": str(site), "XDG_CACHE_HOME": str(site / "home"), **settings}
    command = [sys.executable, "-B", "-c", f"{before}\nimport users"]
    done = subprocess.run(command, cwd=site, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return [int(word) for word in done.stdout.split()], done.stderr


def cache_files(site):
    return set((site / "mixwell").rglob("*.nb[ic]"))


def test_an_upgrade_of_any_file_takes_effect_and_leaves_no_stale_code(site):
    assert run(site)[0] == [11, 21, 0, 0]
    assert run(site) == ([11, 21, 1, 1], "")
    old = cache_files(site)
    (site / "mixwell/constants.py").write_text("STEP = 2")
    assert run(site)[0] == [12, 22, 0, 1]
    assert len(cache_files(site)) == len(old) == 4
    assert cache_files(site).isdisjoint(old)


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere the user's cache folder cannot be moved")
def test_it_runs_with_no_folder_to_write_in(site):
    for name in ("mixwell/__pycache__", "home"):
        (site / name).touch()  # Unlike a read-only folder, this stops root too.
    results, notice = run(site)
    assert results[:2] == [11, 21]
    assert "NUMBA_CACHE_DIR" in notice


def test_a_read_only_cache_is_used_and_a_damaged_one_is_mended(site):
    run(site)
    read_only = """
import os, tempfile
real, own = tempfile.TemporaryFile, os.path.abspath("__pycache__")
tempfile.TemporaryFile = lambda dir: open("absent/file") if dir != own else real(dir=dir)
"""
    assert run(site, read_only)[0][:3] == [11, 21, 1]
    for path in cache_files(site):
        path.write_bytes(path.read_bytes()[:20])
    assert run(site)[0][:3] == [11, 21, 0]
    assert run(site)[0][:3] == [11, 21, 1]
    assert run(site, NUMBA_BOUNDSCHECK="1")[0][:3] == [11, 21, 0]
