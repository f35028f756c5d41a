import subprocess
import sys

import matplotlib.image
import polars as pl
import pytest
from typer.testing import CliRunner

from mixwell.cli import app

WEATHER = ",sun,rain\nsun,0.99,0.01\nrain,0.02,0.98\n"


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def invoke(table, *options):
        (tmp_path / "matrix.csv").write_text(table)
        result = CliRunner().invoke(app, ["chain", "matrix.csv", *options], catch_exceptions=False)
        return " ".join(result.stdout.split())

    return invoke


def test_a_rounded_matrix_is_rescaled_and_that_is_said(run):
    with pytest.warns(UserWarning, match="summed to 0.99"):
        output = run("0.33,0.33,0.33\n0.1,0.3,0.6\n0.5,0.25,0.25\n", "--lazy")
    assert "Rows that missed 1 by rounding were rescaled." in output


def test_the_exact_time_stands_between_its_bounds(run):
    output = run(WEATHER, "--start", "sun")
    assert "2 states: irreducible, aperiodic, reversible" in output
    assert "sun 0.666667 rain 0.333333" in output
    assert "exactly 0.03 " in output
    assert "at least 23 spectral bound at least 21 bottleneck exactly 33 from the worst start, rain" in output
    assert "at most 83 Sinclair's bound from sun 10 exactly" in output


def test_a_tiny_gap(run):
    output = run("1,1e-33\n2e-33,1\n")
    assert "exactly 3e-33" in output
    assert "exactly 3.26943e+32 from the worst start, 2" in output


def test_a_periodic_chain_and_its_lazy_version(run):
    table = "0,1,0\n0,0,1\n1,0,0\n"
    assert "never: the chain has period 3" in run(table)
    assert "exactly 2 from the worst start" in run(table, "--lazy")


def test_an_absorbing_chain(run):
    output = run("1,0,0\n0.3,0.6,0.1\n0,0,1\n", "--out", "laws.csv")
    assert "2 2.5 {1} 0.75; {3} 0.25" in output
    assert "never: where the chain ends up" in output
    assert pl.read_csv("laws.csv").rows() == [(1, 1, 0), (2, 0, 0), (3, 0, 1)]


@pytest.mark.parametrize("table", [WEATHER, "1\n", "1,0,0\n0.3,0.6,0.1\n0,0,1\n", "0,1,0\n0,0,1\n1,0,0\n"])
def test_every_kind_of_chain_can_be_drawn(run, table):
    run(table, "--plot", "chain.png")
    assert matplotlib.image.imread("chain.png").std() > 0.05


def test_labels_stay_text(run):
    output = run("$a^$,[red]\x1b[2J,=1+A1\n0,1,0\n0,0,1\n1,0,0\n", "--plot", "chain.svg", "--out", "law.csv")
    assert "[red]\\x1b[2J" in output
    assert pl.read_csv("law.csv")["state"][2] == "'=1+A1"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--start", "snow"], "'snow' is not a state"),
        (["--eps", "2"], "eps"),
        (["--out", "matrix.csv"], "overwrite"),
        (["--plot", "chain.doc"], r"\.png"),
        (["--plot", "same.png", "--out", "same.png"], "same file"),
    ],
)
def test_bad_options_are_explained(run, options, message):
    with pytest.raises(ValueError, match=message):
        run(WEATHER, *options)


def test_a_transposed_matrix_gets_one_line(tmp_path):
    (tmp_path / "matrix.csv").write_text("0.9,0.2\n0.1,0.8\n")
    command = [sys.executable, "-m", "mixwell", "chain", "matrix.csv"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    assert "matrix.csv: the columns sum to 1" in result.stderr
