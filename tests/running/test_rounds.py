import numpy as np
import pytest

from mixwell.running import run_chains, spawn_generators


def walk(step_sd, rng, n_steps):
    return rng, rng.normal(0, step_sd, n_steps)


@pytest.mark.parametrize("n_jobs", [1, 2])
def test_rounds_and_threads_do_not_change_the_draws(n_jobs):
    run = run_chains(walk, 2.0, spawn_generators(5, 3), 1000, n_jobs=n_jobs)
    assert len(run.draws[0]) > 1
    for pieces, rng in zip(run.draws, spawn_generators(5, 4), strict=False):
        assert np.concatenate(pieces).tolist() == rng.normal(0, 2.0, 1000).tolist()


def test_the_stopping_rule_is_asked_when_the_planned_steps_are_done():
    asked = []

    def double(run):
        asked.append(run.n_steps)
        return run.n_steps if run.n_steps < 200 else 0

    run = run_chains(walk, 1.0, spawn_generators(0, 2), 50, more_steps=double)
    assert asked == [50, 100, 200]
    assert sum(map(len, run.draws[1])) == 200


@pytest.mark.parametrize(("terminal", "shown"), [("1", True), ("0", False)])
def test_the_bar_goes_to_a_terminal_s_stderr(terminal, shown, monkeypatch, capsys):
    monkeypatch.setenv("TTY_COMPATIBLE", terminal)
    monkeypatch.setenv("TERM", "xterm")
    run_chains(walk, 1.0, spawn_generators(0, 1), 10, progress="Walking")
    out, err = capsys.readouterr()
    assert (out, "Walking" in err) == ("", shown)


@pytest.mark.parametrize("make", [np.random.default_rng, np.random.RandomState])
def test_a_generator_serves_as_a_seed(make):
    first, again, other = (spawn_generators(make(seed), 1)[0].random() for seed in (1, 1, 2))
    assert first == again != other
