"""The site builds with no broken link, holds the whole API, and loads nothing from elsewhere."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import mixwell


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    pytest.importorskip("mkdocstrings")
    folder = tmp_path_factory.mktemp("site")
    command = [sys.executable, "-m", "mkdocs", "build", "--site-dir", folder]
    built = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    return {path.stem: path.read_text("utf-8") for path in folder.rglob("*.html")}


def test_the_reference_has_shared_parameters_inherited_methods_and_results(pages):
    assert "Sweeps for each kept draw" in pages["BARTRegressor"]
    assert 'BARTRegressor.predict_summary"' in pages["BARTRegressor"]
    assert all(f'.{name}"' in pages["Results"] for name in ("FitDiagnostics", "Scores", "Dependence"))
    assert all(f'.{name}"' in pages["mixwell.chains"] for name in mixwell.chains.__all__)


def test_no_page_loads_anything_from_elsewhere(pages):
    loaded = re.compile(r"<(?:script|link|img|iframe)\b[^>]*\b(?:src|href)=\"((?:https?:)?//[^\"]*)")
    assert [address for text in pages.values() for address in loaded.findall(text)] == []
