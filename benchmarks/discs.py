"""Hard discs: speed beside HOOMD-blue, cost by size, and agreement with published pressures.

    python -m benchmarks.discs speed PYTHON   # an interpreter that has hoomd, from conda-forge
    python -m benchmarks.discs sizes
    python -m benchmarks.discs published
    python -m benchmarks.discs coverage

Everything runs on one core. Mixwell's times include its measurements; HOOMD-blue's are for moves alone.
"""

import json
import subprocess
import time

import numpy as np

from benchmarks.common import run_job
from mixwell import discs
from mixwell.discs.chain import MOVES, SWEEPS_PER_LOOK, advance, new_chain, set_running
from mixwell.discs.plan import METHODS, make_plan

# Li, Nishikawa, Höllmer, Carillo, Maggs and Krauth (2022): discs, packing, pressure and its error.
PUBLISHED = [(72, 0.65, 6.901074, 0.000071), (870, 0.67, 7.986779, 0.000025)]

HOOMD = """
import json, sys, time
import hoomd, numpy as np

positions, side, step, n_sweeps = json.load(sys.stdin)
simulation = hoomd.Simulation(hoomd.device.CPU(notice_level=0), seed=1)
snapshot = hoomd.Snapshot()
snapshot.configuration.box = [side, side, 0, 0, 0, 0]
snapshot.particles.N, snapshot.particles.types = len(positions), ["disc"]
snapshot.particles.position[:, :2] = np.array(positions) - side / 2
simulation.create_state_from_snapshot(snapshot)
mover = simulation.operations.integrator = hoomd.hpmc.integrate.Sphere(default_d=step)
mover.shape["disc"] = {"diameter": 1.0}
simulation.run(5)
started = time.perf_counter()
simulation.run(n_sweeps // mover.nselect)
seconds = time.perf_counter() - started
accepted, rejected = mover.translate_moves
print(json.dumps([(accepted + rejected) / seconds, accepted / (accepted + rejected)]))
"""


def our_rate(start, method, n_moves):
    """Moves or events a second, over whole rounds of measurement. Also returns the step."""
    plan = make_plan(start.n, start.box, method, step=None, r_max=5.0, n_bins=100)
    chain, _ = advance(plan, set_running(new_chain(start, plan, np.random.default_rng(0))), 1)
    before, started = chain.table[:, MOVES].sum(), time.perf_counter()
    chain, _ = advance(plan, chain, SWEEPS_PER_LOOK * max(1, n_moves // start.n // SWEEPS_PER_LOOK))
    return (chain.table[:, MOVES].sum() - before) / (time.perf_counter() - started), plan.step


def hoomd_rate(python, start, step, n_moves):
    # HOOMD-blue proposes within a circle. One of the same area as our square is accepted about as often.
    task = [start.positions.tolist(), start.box.width, step * 2 / np.sqrt(np.pi), n_moves // start.n]
    done = subprocess.run(
        [python, "-c", HOOMD], input=json.dumps(task), capture_output=True, text=True, check=True
    )
    return json.loads(done.stdout)


def speed(python):
    print(
        "discs  packing  HOOMD-blue (accepted)  Metropolis (accepted, ratio)  events (ratio), millions a second"
    )
    for n, packing in [(1024, 0.48), (1024, 0.70), (16_384, 0.70)]:
        warm = discs.simulate(n, packing, method="metropolis", n_sweeps=500, n_chains=1, random_state=0)
        start, trials = warm.configuration, []
        for _ in range(3):
            moves, step = our_rate(start, "metropolis", 15_000_000)
            events, _ = our_rate(start, "event_chain", 10_000_000)
            trials.append([moves, events, *hoomd_rate(python, start, step, 3_000_000)])
        moves, events, theirs, accepted = np.median(trials, axis=0)
        print(
            f"{n:6,}  {packing:.2f}  {theirs / 1e6:5.2f} ({accepted:.0%})  "
            f"{moves / 1e6:5.1f} ({warm.acceptance_rate:.0%}, {moves / theirs:.1f})  "
            f"{events / 1e6:5.1f} ({events / theirs:.1f})",
            flush=True,
        )


def sizes():
    print("discs      ns a move, ns an event, at packing 0.70")
    for n in (72, 1000, 10_000, 100_000, 1_000_000):
        start = discs.lattice(n, 0.70, random_state=0)
        costs = [1e9 / our_rate(start, method, 20_000_000)[0] for method in ("metropolis", "event_chain")]
        print(f"{n:9,}  {costs[0]:5.1f}  {costs[1]:5.1f}", flush=True)


def published():
    for n, packing, pressure, error in PUBLISHED:
        runs = []
        for seed, method in enumerate(METHODS):
            started = time.process_time()
            run = discs.simulate(
                n, packing, method=method, precision=5e-4, max_sweeps=2_000_000, random_state=seed
            )
            distance = (run.pressure.value - pressure) / np.hypot(run.pressure.error, error)
            gap = min(configuration.smallest_gap for configuration in run.configurations)
            print(run)
            print(
                f"Published {pressure}: {distance:+.1f} errors of {run.pressure.error / pressure:.3%} away. "
                f"Smallest gap {gap:.1e}. {time.process_time() - started:.0f} s\n",
                flush=True,
            )
            runs.append(run.pair_correlation)
        scores = (runs[0].value - runs[1].value) / np.hypot(runs[0].error, runs[1].error)
        print(
            f"The two pair correlations differ by at most {np.abs(runs[0].value - runs[1].value).max():.4f}: "
            f"{np.sqrt(np.mean(scores**2)):.2f} errors on average, {np.abs(scores).max():.1f} at worst.\n"
        )


def coverage(n_runs=100):
    """Errors are honest if the distance from the truth, in errors, has mean 0 and standard deviation 1."""
    n, packing, pressure, _ = PUBLISHED[0]
    for method, precision in zip(METHODS, (1e-3, 3e-3), strict=True):
        runs = (
            discs.simulate(n, packing, method=method, precision=precision, random_state=k)
            for k in range(n_runs)
        )
        scores = np.array([(run.pressure.value - pressure) / run.pressure.error for run in runs])
        print(
            f"{method}: mean {scores.mean():+.2f}, sd {scores.std():.2f}; "
            f"{np.sum(np.abs(scores) < 2)} of {n_runs} within two errors, worst {np.abs(scores).max():.1f}",
            flush=True,
        )


if __name__ == "__main__":
    run_job(__doc__, speed, sizes, published, coverage)
