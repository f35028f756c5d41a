"""A run on Dask keeps its data on every worker, and gives the local draws whichever workers die."""

import os
import signal

import dask
import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

from mixwell.running import rounds, run_chains, spawn_generators


@pytest.fixture(scope="module")
def cluster():
    with (
        dask.config.set({"distributed.scheduler.active-memory-manager.start": False}),  # The tests call it.
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
    ):
        yield cluster


@pytest.fixture
def client(cluster, monkeypatch):
    monkeypatch.setattr(rounds, "_MOST_GROWTH", 1)
    with Client(cluster) as client:
        client.wait_for_workers(2)
        yield client


def draws(after_round=None, on_worker=lambda: None, n_chains=3):
    def walk(table, rng, n_steps):
        steps = rng.choice(table, n_steps)
        on_worker()
        return rng, steps

    run = run_chains(walk, np.arange(1e4), spawn_generators(0, n_chains), 8, after_round=after_round)
    return [np.concatenate(pieces).tolist() for pieces in run.draws]


def holders(client, prefix):
    return sorted(address for key, at in client.who_has().items() if key.startswith(prefix) for address in at)


def test_no_worker_loses_its_copy_when_dask_drops_replicas(client):
    found = []

    def drop_replicas(run):
        client.amm.run_once()
        found.append(holders(client, "_hold_data"))

    with joblib.parallel_config("dask"):
        draws(drop_replicas)
    assert found[1:] == [sorted(client.nthreads())] * 7


@pytest.mark.parametrize("victims", ["the first holder", "the other", "both"])
def test_workers_die_between_rounds(client, victims):
    killed = []

    def kill(run):
        client.amm.run_once()
        if run.n_steps == 5:
            pids, first = client.run(os.getpid), holders(client, "ndarray")[0]
            for address, pid in pids.items():
                if victims == "both" or (address == first) == (victims == "the first holder"):
                    os.kill(pid, signal.SIGKILL)
                    killed.append(pid)

    with joblib.parallel_config("dask"):
        remote = draws(kill)
    assert killed
    assert remote == draws()


def test_the_only_holder_dies_within_a_round(client, tmp_path):
    fuse = tmp_path / "fuse"

    def die_once():
        if fuse.exists():
            fuse.unlink()
            os._exit(1)

    with joblib.parallel_config("dask"):
        remote = draws(lambda run: run.n_steps == 5 and fuse.touch(), die_once, n_chains=1)
    assert not fuse.exists()
    assert remote == draws(n_chains=1)


@pytest.mark.parametrize("kind", [ValueError, FileNotFoundError])
def test_a_chain_s_own_error_reaches_the_caller(client, kind):
    def fail():
        raise kind("of the user's")

    with joblib.parallel_config("dask"), pytest.raises(kind, match="of the user's"):
        draws(on_worker=fail)


def test_runs_may_be_nested_in_tasks_that_fill_the_cluster(client):
    def task():
        run = run_chains(lambda data, state, n: (state + data * n, None), 2, [0, 1], 3)
        return run.states

    with joblib.parallel_config("dask"):
        assert joblib.Parallel()(joblib.delayed(task)() for _ in range(2)) == [[6, 7]] * 2
