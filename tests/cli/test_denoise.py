import io
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from typer.testing import CliRunner

from mixwell.cli import app
from mixwell.dyadic import denoise
from mixwell.plots.signals import plot_denoised

Y = np.repeat([0.0, 6.0, 2.0], [37, 50, 14]) + np.random.default_rng(0).normal(size=101)


@pytest.fixture
def signal(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pl.DataFrame({"t": range(101), "volts": Y}).write_csv("signal.csv")
    return "signal.csv"


def run(*arguments):
    return CliRunner().invoke(app, ["denoise", *arguments], catch_exceptions=False)


def test_no_setting_is_needed(signal):
    result, expected = run(signal), denoise(Y)
    table = pl.read_csv(io.StringIO(result.stdout))
    assert table.columns == ["reading", "estimate", "lower", "upper"]
    assert table.to_numpy() == pytest.approx(np.column_stack([Y, expected.estimate, expected.band()]))
    assert f"{expected.noise_sd:.4g} (estimated)" in result.stderr


def test_settings_reach_the_result_and_files_are_written(signal, tmp_path):
    name = tmp_path / r"$\bad{$.csv"
    pl.DataFrame({"a": -Y, "b": Y}).write_csv(name)
    settings = ["--column", "b", "--level", "0.5", "--noise-sd", "2"]
    assert run(str(name), *settings, "--out", "out.csv", "--plot", "out.png").stdout == ""
    assert pl.read_csv("out.csv")["lower", "upper"].to_numpy() == pytest.approx(denoise(Y, 2).band(0.5))
    assert (tmp_path / "out.png").read_bytes().startswith(b"\x89PNG")


def test_the_kind_of_noise_is_said_and_can_be_overruled(tmp_path):
    pl.DataFrame({"y": np.random.default_rng(0).poisson(0.1, 500)}).write_csv(tmp_path / "counts.csv")
    assert "taken for counts" in run(str(tmp_path / "counts.csv")).stderr
    assert "counts" not in run(str(tmp_path / "counts.csv"), "--independent").stderr


def test_gaps_keep_their_rows_and_a_clean_signal_is_remarked_on(tmp_path):
    (tmp_path / "gaps.csv").write_text("y\n1\n1\nNA\n1\n1\n")
    result = run(str(tmp_path / "gaps.csv"))
    assert result.stdout.splitlines()[2:5] == ["1.0,1.0,1.0,1.0", ",,,", "1.0,1.0,1.0,1.0"]
    assert "Missing readings: 1" in result.stderr
    assert "No noise was found" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "./signal.csv"], "overwrite"),
        (["--plot", "signal.csv"], "kind of picture"),
        (["--plot", "figure.doc"], r"\.png"),
        (["--plot", "a.png", "--out", "a.png"], "same file"),
        (["--out", "nowhere/a.csv"], "does not exist"),
        (["--level", "90"], "--level"),
        (["--noise-sd", "-1"], "above 0|between 0"),
        (["--column", "amps"], "amps"),
    ],
)
def test_mistakes_are_refused_and_nothing_is_written(signal, tmp_path, options, message):
    before = (tmp_path / signal).read_bytes()
    with pytest.raises(ValueError, match=message):
        run(signal, *options)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


def test_a_mistake_gets_one_line(tmp_path):
    (tmp_path / "short.csv").write_text("y\n1\n2\n")
    command = [sys.executable, "-m", "mixwell", "denoise", str(tmp_path / "short.csv")]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)


def test_a_long_signal_is_thinned_without_losing_a_spike():
    y = np.zeros(200_000)
    y[123_457] = 9
    (line,) = plot_denoised(y, y, np.column_stack([y - 1, y + 1])).axes[0].lines
    assert len(line.get_ydata()) <= 10_000
    assert line.get_ydata().max() == 9


def test_counts_can_be_declared(signal):
    pl.DataFrame({"events": [0] * 30 + [1] + [0] * 30}).write_csv(signal)
    result = run(signal, "--counts")
    assert "taken for counts" in result.stderr
    assert pl.read_csv(io.StringIO(result.stdout))["estimate"].is_between(0.001, 0.2).all()
    with pytest.raises(ValueError, match="--counts cannot go with"):
        run(signal, "--counts", "--independent")
