"""Checkpoints, interruption and clusters. However a run is broken up, its draws are the same."""

import copyreg
import errno
import gc
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn.base import clone

import mixwell as mw
from mixwell.fitting import choices, limits, plan, sampling
from mixwell.fitting.chain import Snapshot
from mixwell.fitting.checkpoint import Checkpoint
from mixwell.forest.table import Table
from mixwell.running import rounds
from mixwell.storage import read_archive, write_archive
from tests.cli.running import run
from tests.models.editing import edited
from tests.models.families import FAMILIES, PENGUINS, X, Y


def fit_until(n_saves, model, arguments, path):
    """Save after every round, and stop as a user would after so many."""
    saves, save = iter(range(n_saves - 1, -1, -1)), Checkpoint.save

    def save_then_stop(*given):
        save(*given)
        if next(saves) == 0:
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            sampling._Saver,
            "__call__",
            lambda self: self._path and self._checkpoint.save(self._path),
        )
        patch.setattr(rounds, "_MOST_GROWTH", 4)
        patch.setattr(Checkpoint, "save", save_then_stop)
        try:
            return clone(model).fit(X, **arguments, checkpoint=path)
        except KeyboardInterrupt:
            return None


@pytest.mark.parametrize("name", FAMILIES)
def test_a_resumed_fit_equals_an_unbroken_one(name, tmp_path):
    model, arguments = FAMILIES[name]
    assert fit_until(2, model, arguments, tmp_path / "progress") is None
    assert fit_until(3, model, arguments, tmp_path / "progress") is None
    resumed = clone(model).fit(X, **arguments, checkpoint=tmp_path / "progress")
    assert_array_equal(resumed.mean_draws(X), clone(model).fit(X, **arguments).mean_draws(X))


def test_so_does_an_automatic_run_that_is_stopped_at_every_stage(tmp_path, monkeypatch):
    monkeypatch.setattr(
        plan, "_SMALL_TREES", plan._SMALL_TREES._replace(most_visits=(83 * 15_000,) * 4, hopeful_rhat=1.0)
    )
    model, n_stops = mw.BARTRegressor(n_trees=3, smooth=False, random_state=0, n_jobs=1), 0
    while (resumed := fit_until(7, model, {"y": Y}, tmp_path / "progress")) is None:
        n_stops += 1
    assert n_stops >= 2
    assert resumed.diagnostics_.function.n_chains > 4
    assert_array_equal(resumed.mean_draws(X), model.fit(X, Y).mean_draws(X))


def test_a_checkpoint_of_format_1_still_goes_on(tmp_path):
    (model, arguments), path = FAMILIES["varying"], tmp_path / "progress"
    shutil.copy(Path(__file__).with_name("format-1") / "varying.checkpoint", path)
    kept = read_archive(path).arrays["kept0_scales"]
    assert fit_until(1, model, arguments, path) is None  # which writes it again, in today's format
    resumed = clone(model).fit(X, **arguments, checkpoint=path)
    assert 0 < len(kept) < model.n_draws
    assert_array_equal(resumed._posterior.draws.parameters["sigma"][: len(kept)], kept[:, :1])


def test_a_checkpoint_is_private_and_spares_the_pilot_runs(tmp_path, monkeypatch):
    (model, arguments), path = FAMILIES["student"], tmp_path / "progress"
    fit_until(1, model, arguments, path)
    assert path.stat().st_mode & 0o077 == 0
    monkeypatch.setattr(choices, "Trials", None)
    assert clone(model).fit(X, **arguments, checkpoint=path).diagnostics_.n_sweeps == 24


def test_a_full_disk_leaves_the_last_checkpoint_whole(tmp_path, monkeypatch):
    (model, arguments), path = FAMILIES["varying"], tmp_path / "progress"
    fit_until(2, model, arguments, path)
    before = path.read_bytes()

    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="space"):
        fit_until(1, model, arguments, path)
    assert path.read_bytes() == before
    assert list(tmp_path.iterdir()) == [path]


def test_another_fit_s_file_is_neither_used_nor_overwritten(tmp_path):
    (model, arguments), path = FAMILIES["student"], tmp_path / "progress"
    fit_until(1, model, arguments, path)
    for other, y in ((clone(model).set_params(random_state=1), Y), (clone(model), Y[::-1])):
        with pytest.raises(ValueError, match="other data or other settings"):
            other.fit(X, y, checkpoint=path)
    clone(model).fit(X, Y).save(path)
    with pytest.raises(ValueError, match="holds a 'tree model'"):
        clone(model).fit(X, Y, checkpoint=path)


@pytest.fixture(scope="module", params=["normal", "varying", "student", "count", "classes", "survival"])
def checkpoint(request, tmp_path_factory):
    path = tmp_path_factory.mktemp("progress") / request.param
    fit_until(3, *FAMILIES[request.param], path)
    return path


@settings(max_examples=15)
@given(st.data())
@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_an_edited_checkpoint_gives_an_error_or_a_working_model(checkpoint, data):
    (model, arguments), path = FAMILIES[checkpoint.name], checkpoint.with_name("edited")
    write_archive(path, *edited(read_archive(checkpoint), data))
    try:
        fitted = clone(model).fit(X, **arguments, checkpoint=path)
    except ValueError:
        return
    assert fitted.mean_draws(X).shape[:3] == (2, 4, len(X))


def command(folder, *options):
    PENGUINS.write_csv(folder / "table.csv")
    fit = ["fit", folder / "table.csv", "--target", "body_mass_g", "--seed", 0, "--chains", 2, "--draws", 50]
    return list(map(str, [*fit, "--warmup", 100, *options]))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGINT], ids=lambda how: how.name)
def test_the_command_goes_on_after_it_is_killed(how, tmp_path):
    path, fit = tmp_path / "progress", command(tmp_path, "--thin", 400, "--jobs", 1)
    assert run(*fit, "--out", tmp_path / "unbroken").error is None
    fit += ["--out", str(tmp_path / "resumed"), "--checkpoint", str(path)]
    process = subprocess.Popen([sys.executable, "-m", "mixwell", *fit], stderr=subprocess.PIPE, text=True)
    while not path.exists() and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(how)
    assert "Traceback" not in process.communicate()[1]
    assert not (tmp_path / "resumed").exists()
    assert "Going on from" in run(*fit).stderr
    assert not path.exists()
    assert_array_equal(*(mw.load(tmp_path / name).mean_draws(PENGUINS) for name in ("unbroken", "resumed")))


@pytest.fixture(scope="module")
def client():
    with (
        dask.config.set({"distributed.admin.low-level-log-length": 0}),  # which would hold on to messages
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.mark.parametrize("name", ["varying", "tree_of_classes"])
def test_a_cluster_gives_the_local_draws(name, client):
    model, arguments = FAMILIES[name]
    with joblib.parallel_config("dask"):
        remote = clone(model).fit(X, **arguments)
    assert_array_equal(remote.mean_draws(X), clone(model).fit(X, **arguments).mean_draws(X))


def test_the_table_is_not_sent_with_each_round(client, monkeypatch):
    packings, rounds_done = [], []
    monkeypatch.setitem(
        copyreg.dispatch_table, Table, lambda table: packings.append(1) or (Table, tuple(table))
    )
    monkeypatch.setattr(rounds, "_MOST_GROWTH", 1)
    monkeypatch.setattr(sampling._Saver, "__call__", lambda _: rounds_done.append(1))
    with joblib.parallel_config("dask"):
        mw.BARTRegressor(n_trees=3, n_chains=2, n_warmup=10, n_draws=10).fit(X, Y)
    assert len(rounds_done) == 20
    assert 1 <= len(packings) <= 3  # to name it, and to send it


def test_old_states_do_not_pile_up(client, monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_GROWTH", 1)
    gc.collect()
    gc.disable()  # as good as it is in a command
    try:
        with joblib.parallel_config("dask"):
            mw.BARTRegressor(n_trees=3, n_chains=2, n_warmup=20, n_draws=4).fit(X, Y)
        assert sum(type(each) is Snapshot for each in gc.get_objects()) < 24
    finally:
        gc.enable()


def test_the_command_gives_the_local_draws_when_a_worker_is_killed_on_the_way(client, tmp_path):
    fit, victim = command(tmp_path, "--thin", 600), next(iter(client.run(os.getpid).values()))

    def n_done():
        return sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values())

    def kill_when_busy(n_before):
        while n_done() < n_before + 9:
            time.sleep(0.02)
        os.kill(victim, signal.SIGKILL)

    killer = threading.Thread(target=kill_when_busy, args=[n_done()], daemon=True)
    killer.start()
    assert run(*fit, "--out", tmp_path / "remote", "--scheduler", client.scheduler.address).error is None
    assert not killer.is_alive()
    run(*fit, "--out", tmp_path / "local")
    assert_array_equal(*(mw.load(tmp_path / name).mean_draws(PENGUINS) for name in ("local", "remote")))


def test_a_fit_too_large_for_memory_is_refused_at_once():
    with pytest.raises(ValueError, match="could hold about"):
        limits.require_room_for_table(10**8, 10**4)
    with pytest.raises(ValueError, match="chains would fit"):
        mw.BARTRegressor(n_trees=100_000, n_chains=1000, n_draws=1).fit(
            np.arange(1e5)[:, None], np.arange(1e5)
        )
