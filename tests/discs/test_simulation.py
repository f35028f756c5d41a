"""Running, stopping, saving and exporting, and what is refused."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from mixwell.discs import Box, Configuration, chain, lattice, load, simulate
from mixwell.discs.plan import METHODS
from mixwell.storage import read_archive, write_archive

ROOT = Path(__file__).parents[2]
SAVED = Path(__file__).with_name("version_1.mixwell")


def assert_same(first, second):
    np.testing.assert_array_equal(first.draws, second.draws)
    np.testing.assert_array_equal(first.pair_correlation, second.pair_correlation)
    for ours, theirs in zip(first.configurations, second.configurations, strict=True):
        np.testing.assert_array_equal(ours.positions, theirs.positions)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("walls", [False, True])
def test_a_saved_and_resumed_run_equals_an_unbroken_one(method, walls, tmp_path):
    settings = {"n": 9, "packing": 0.5, "walls": walls, "method": method, "n_bins": 3, "random_state": 3}
    part = simulate(**settings, n_sweeps=1234)
    part.save(tmp_path / "run")
    whole = simulate(**settings, n_sweeps=30_000, n_jobs=2)  # long enough for the table's rows to merge
    assert_same(load(tmp_path / "run").resume(30_000 - 1234), whole)
    assert_same(part.resume(30_000 - 1234), whole)
    assert_same(part, load(tmp_path / "run"))


def test_merging_rows_loses_nothing():
    run = simulate(3, 0.2, method="metropolis", n_sweeps=2 * chain.N_ROWS * chain.SWEEPS_PER_LOOK + 7)
    assert run.n_moves == 4 * 3 * run.n_sweeps
    assert run.draws.shape == (4, 192, 5)


def test_a_file_from_the_first_version_opens_and_resumes():
    run = load(SAVED)
    assert (run.configuration.n, run.method, run.n_sweeps) == (12, "metropolis", 1000)
    assert run.configuration.box == Box.holding(12, 0.5, aspect=1.5, walls=True)
    assert run.pressure.value == pytest.approx(3.3605111)
    assert run.resume(500).n_sweeps == 1500


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda saved, arrays: arrays["positions"][0, 0].fill(np.nan), "NaN"),
        (lambda saved, arrays: arrays["positions"][0, 0].fill(1e6), "crosses a wall"),
        (
            lambda saved, arrays: np.copyto(arrays["positions"][0, 0], arrays["positions"][0, 1]),
            "same position",
        ),
        (lambda saved, arrays: arrays.update(tables=arrays["tables"][:, :5]), "wrong shape"),
        (lambda saved, arrays: arrays.update(tables=arrays["tables"][:1]), "shorter"),
        (lambda saved, arrays: arrays.update(tables=-arrays["tables"]), "negative"),
        (lambda saved, arrays: arrays.pop("positions"), "positions"),
        (lambda saved, arrays: saved.update(n_sweeps=10**6), "number of sweeps"),
        (lambda saved, arrays: saved.update(step=1e9), "step"),
        (lambda saved, arrays: saved.update(n_bins=7), "wrong shape"),
        (lambda saved, arrays: saved["box"].update(width=1e9), "width"),
        (lambda saved, arrays: saved["generators"][0]["state"].update(inc=0), "generator"),
    ],
)
def test_a_file_that_makes_no_sense_is_refused(edit, message, tmp_path):
    kind, version, saved, arrays = read_archive(SAVED)
    edit(saved, arrays)
    write_archive(tmp_path / "run", kind, version, saved, arrays)
    with pytest.raises(ValueError, match=f"is damaged .*{message}"):
        load(tmp_path / "run")


@pytest.mark.parametrize(
    ("change", "message"), [({"kind": "model"}, "not a hard-disc"), ({"version": 2}, "Upgrade")]
)
def test_other_kinds_and_versions_are_named(change, message, tmp_path):
    write_archive(tmp_path / "run", *read_archive(SAVED)._replace(**change))
    with pytest.raises(ValueError, match=message):
        load(tmp_path / "run")


def test_a_run_goes_on_until_it_is_precise_enough():
    rough, fine = (simulate(10, 0.4, precision=goal, random_state=0) for goal in (0.01, 0.0007))
    assert rough.n_sweeps < fine.n_sweeps
    assert fine.pressure.error <= 0.0007 * fine.pressure.value
    assert simulate(10, 0.4, n_chains=1, precision=0.01, random_state=0).n_sweeps < 200_000


def test_a_crystal_that_keeps_its_orientation_has_not_converged():
    with pytest.warns(RuntimeWarning, match="limit of 12,000 sweeps, before they converged"):
        run = simulate(56, 0.8, max_sweeps=12_000, random_state=0)
    assert run.diagnostics.rhat[0] < 1.05  # The pressure alone would have passed.
    assert not run.converged
    assert "that crystal alone" in run.verdict


def test_a_start_of_ones_own_is_wrapped_and_left_untouched():
    positions = np.array([[-1e-20, 0], [6.5, -2], [3, 1]])
    start = Configuration(positions, Box(5, 4))
    run = simulate(start=start, n_sweeps=250, random_state=0)
    np.testing.assert_array_equal(start.positions, [[0, 0], [1.5, 2], [3, 1]])
    assert positions[1, 0] == 6.5
    assert len({discs.positions.tobytes() for discs in [start, *run.configurations]}) == 5


def test_a_jammed_ring_ends_with_an_error():
    ring = Configuration([[x, y] for x in range(3) for y in range(3)], Box(3, 3))
    with pytest.raises(ValueError, match="jammed"):
        simulate(start=ring, n_sweeps=250)


def test_a_box_too_small_for_a_pair_correlation_still_has_a_pressure():
    run = simulate(2, 0.5, n_sweeps=500, random_state=0)
    assert len(run.pair_correlation.r) == 0
    assert run.compressibility_factor.value > 1


def test_xyz_keeps_every_digit(tmp_path):
    discs = simulate(20, 0.5, aspect=2, n_sweeps=250, random_state=0).configuration
    discs.write_xyz(tmp_path / "discs.xyz")
    count, comment, *lines = (tmp_path / "discs.xyz").read_text().splitlines()
    table = np.loadtxt(lines, usecols=range(1, 7))
    assert count == "20"
    assert f'Lattice="{discs.box.width} 0 0 0 {discs.box.height} 0 0 0 1"' in comment
    np.testing.assert_array_equal(table[:, :2], discs.positions)
    np.testing.assert_allclose(table[:, 4] * np.exp(1j * table[:, 5]), discs.local_order(), atol=2e-4)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"n": 1}, "from 2 to"),
        ({"n": 7.5}, "whole number"),
        ({"n": 10**9}, "to 2,000,000"),
        ({"n": None}, "Give the number"),
        ({"n": 10**6, "packing": 0.01}, "must lie between"),
        ({"n": 10**6, "packing": 0.02}, "over the limit"),
        ({"packing": 65}, "such as 0.65"),
        ({"packing": float("nan")}, "finite number above 0"),
        ({"packing": 1e-4}, "at least 0.001"),
        ({"packing": 0.95}, "densest start"),
        ({"aspect": 1000}, "height"),
        ({"walls": "no"}, "True or False"),
        ({"method": "gibbs"}, "'event_chain', 'metropolis'"),
        ({"step": 0.1}, "Only Metropolis"),
        ({"method": "metropolis", "step": 50}, "half the box"),
        ({"n_sweeps": 10}, "250 or more"),
        ({"n_sweeps": 300, "max_sweeps": 400}, "not both"),
        ({"n_chains": 0}, "number of chains"),
        ({"precision": 0}, "precision"),
        ({"r_max": 0.5}, "r_max"),
        ({"n_bins": 10**6}, "n_bins"),
        ({"start": [[0, 0], [2, 2]]}, "must be a Configuration"),
        ({"start": lattice(4, 0.1)}, "leave out"),
    ],
)
def test_bad_settings_are_refused(change, message):
    with pytest.raises(ValueError, match=message):
        simulate(**{"n": 72, "packing": 0.5} | change)


@pytest.mark.parametrize(
    ("positions", "message"),
    [
        ([[0.2, 1], [3.9, 1]], "Discs 0 and 1 overlap"),
        ([[1, 1, 0], [3, 3, 0]], "shape"),
        ([["1", "2"]], "numbers"),
    ],
)
def test_bad_positions_are_refused(positions, message):
    with pytest.raises(ValueError, match=message):
        Configuration(positions, Box(4, 4))


def test_pictures_show_every_disc_and_its_images():
    discs = Configuration([[0.1, 0.1], [2, 2], [3.8, 2]], Box(4, 4))
    assert len(discs.plot().axes[0].collections[0].get_offsets()) == 4 + 1 + 2
    image = lattice(150**2, 0.7, aspect=2 / np.sqrt(3)).plot("order").axes[0].images[0].get_array()
    np.testing.assert_allclose(image[..., 0], 0.993, atol=0.01)  # the top of the colour map
    with pytest.raises(ValueError, match="'order', 'orientation'"):
        discs.plot("red")


def test_the_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "hard_discs.py"))["main"](n=72, n_sweeps=300)
    assert "72 discs at packing 0.72" in capsys.readouterr().out
    assert {"discs-0.48.png", "discs-0.72.png"} <= {path.name for path in tmp_path.iterdir()}
