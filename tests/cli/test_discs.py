import polars as pl
import pytest

from mixwell.discs import load, simulate
from tests.cli.running import run

SMALL = ["discs", "--n", 20, "--packing", 0.5, "--seed", 0]


def test_the_command_matches_the_library_and_writes_its_files(tmp_path):
    files = {"--out": "run.mixwell", "--pairs": "g.csv", "--xyz": "discs.xyz", "--plot": "discs.svg"}
    outputs = [word for option, name in files.items() for word in (option, tmp_path / name)]
    result = run(*SMALL, "--walls", "--aspect", 2, "--method", "metropolis", "--sweeps", 500, *outputs)
    expected = simulate(20, 0.5, walls=True, aspect=2, method="metropolis", n_sweeps=500, random_state=0)
    assert (result.error, result.stdout) == (None, f"{expected}\n")
    assert load(tmp_path / "run.mixwell").pressure == expected.pressure
    assert pl.read_csv(tmp_path / "g.csv")["g"].to_list() == expected.pair_correlation.value.tolist()
    assert (tmp_path / "discs.xyz").read_text().startswith("20\n")
    assert "<svg" in (tmp_path / "discs.svg").read_text()


def test_resuming_equals_running_on(tmp_path):
    saved = tmp_path / "run.mixwell"
    first = run(*SMALL, "--sweeps", 300, "--out", saved)
    assert run("discs", "--resume", saved, "--sweeps", 0).stdout == first.stdout
    assert run("discs", "--resume", saved, "--sweeps", 200).stdout == run(*SMALL, "--sweeps", 500).stdout
    assert "overwrite" in run("discs", "--resume", saved, "--out", saved).error


def test_a_missed_goal_is_remarked_on():
    result = run(*SMALL, "--max-sweeps", 20_000, "--precision", 1e-6)
    assert "Converged." in result.stdout
    assert "before the pressure's error fell to 0.0001%" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["discs"], "give --n and --packing"),
        (["discs", "--n", 7, "--packing", 0.8], "densest start available is 0.6858"),
        (["discs", "--resume", __file__], "not saved by mixwell"),
        (["discs", "--resume", "absent.mixwell"], "absent.mixwell"),
        ([*SMALL, "--resume", __file__], "Leave those options out"),
        ([*SMALL, "--plot", "discs.txt"], "kind of picture"),
        ([*SMALL, "--out", "same", "--xyz", "same"], "same file"),
        ([*SMALL, "--out", "no/such/folder"], "does not exist"),
        ([*SMALL, "--jobs", 0], "--jobs"),
    ],
)
def test_mistakes_get_one_line(arguments, message):
    result = run(*arguments)
    assert message in result.error
    assert "\n" not in result.error
    assert not result.stdout
