"""Settings that must be in place before NumPy is imported."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

ROOT = Path(__file__).parent.parent

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # The tests already run side by side.
os.environ["PYTHONPATH"] = str(ROOT / "src")

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


@pytest.fixture
def brief_verdict(monkeypatch):
    """Judging 128 rows is half of a tiny fit's time, so tests of other things judge 8."""
    monkeypatch.setattr("mixwell.fitting.watched.N_WATCHED", 8)
