"""Asking for help, or importing the package, loads no numerical library."""

import subprocess
import sys

import pytest

HEAVY = {"arviz_stats", "joblib", "llvmlite", "matplotlib", "narwhals", "numba", "numpy", "polars", "scipy"}


@pytest.mark.parametrize(
    "arguments",
    [
        ["-c", "import mixwell"],
        ["-c", "import mixwell.io"],
        ["-m", "mixwell", "--help"],
        ["-m", "mixwell", "fit", "--help"],
        ["-m", "mixwell", "predict", "--help"],
    ],
    ids=" ".join,
)
def test_nothing_heavy_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", *arguments]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in log.splitlines()}
    assert "mixwell" in imported
    assert not imported & HEAVY
