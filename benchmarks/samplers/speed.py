"""Effective draws a second beside emcee and PINTS, all given the same function and number of steps.

    python -m benchmarks.samplers.speed FOLDER [--calls 60000] [--seeds 5]

ESS is the bulk ESS of the worst parameter, and figures are medians over seeds.
CPU times include warm-up and exclude compilation. mixwell starts at
the origin, untuned. The peers are helped: they start within about an sd of the posterior mean, PINTS is told
the posterior's sds, each discards whichever share of its draws leaves the highest ESS, and emcee's walkers
count as independent chains. A slice of mixwell's is one step, though it makes two calls or more.
"""

import time

import emcee
import numpy as np
import pints
from arviz_stats.base import array_stats
from numba import njit

import mixwell as mw
from benchmarks.common import new_parser, print_header
from benchmarks.samplers.posteriors import POSTERIORS

N_CHAINS, N_WALKERS = 4, 32


def timed(function, *arguments):
    """The result and its CPU seconds, which other work on the machine disturbs less than the clock's."""
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def worst_ess(parameters):
    return array_stats.ess(np.moveaxis(parameters, 2, 0)).min()


def run_mixwell(log_density, args, dimension, n_calls, seed):
    n_draws = n_calls // N_CHAINS - mw.samplers.AdaptiveMetropolis().warmup(dimension)
    given = {"args": args, "thin": 1, "progress": False, "random_state": seed}
    return mw.sample(log_density, np.zeros(dimension), n_draws, **given).draws


def run_emcee(log_density, args, starts, n_calls, seed, move):
    sampler = emcee.EnsembleSampler(*starts.shape, log_density, args=args, moves=move)
    state = emcee.State(starts, random_state=np.random.RandomState(seed).get_state())
    sampler.run_mcmc(state, n_calls // N_WALKERS)
    return sampler.get_chain().swapaxes(0, 1)


def run_pints(log_density, args, starts, n_calls, seed):
    class Density(pints.LogPDF):
        def n_parameters(self):
            return starts.shape[1]

        def __call__(self, x):
            return log_density(x, *args)

    np.random.seed(seed)  # noqa: NPY002  (PINTS has no other seed)
    controller = pints.MCMCController(Density(), N_CHAINS, starts[:N_CHAINS], np.diag(starts.var(axis=0)))
    controller.set_max_iterations(n_calls // N_CHAINS)
    controller.set_log_to_screen(False)
    return controller.run()


def ess_per_second(posterior, log_density, args, starts, n_calls, seed):
    """For mixwell, and then for each peer."""
    draws, seconds = timed(run_mixwell, log_density, args, posterior.dimension, n_calls, seed)
    rates, given = [worst_ess(posterior.parameters(draws)) / seconds], (log_density, args, starts)
    for draws, seconds in (
        timed(run_emcee, *given, n_calls, seed, emcee.moves.StretchMove()),
        timed(run_emcee, *given, n_calls, seed, emcee.moves.DEMove()),
        timed(run_pints, *given, n_calls, seed),
    ):
        kept = (draws[:, int(share * draws.shape[1]) :] for share in (0.02, 0.1, 0.25, 0.5))
        rates.append(max(worst_ess(posterior.parameters(part)) for part in kept) / seconds)
    return rates


def main(folder, n_calls, n_seeds):
    print_header(
        "posterior", "density", "mixwell", "emcee, stretch", "emcee, DE", "PINTS", "ratio to the best"
    )
    for name, posterior in POSTERIORS.items():
        args, compiled = posterior.read(folder)[0], njit(posterior.log_density)
        pilot = run_mixwell(compiled, args, posterior.dimension, 40_000, n_seeds)
        noise = np.random.default_rng(0).normal(size=(N_WALKERS, posterior.dimension))
        starts = pilot.mean(axis=(0, 1)) + noise * pilot.std(axis=(0, 1))
        for kind, log_density in (("plain", posterior.log_density), ("compiled", compiled)):
            runs = [ess_per_second(posterior, log_density, args, starts, n_calls, s) for s in range(n_seeds)]
            rates = np.median(runs, axis=0)
            cells = " | ".join(f"{rate:,.0f}" for rate in rates)
            print(f"| {name} | {kind} | {cells} | {rates[0] / max(rates[1:]):.1f} |", flush=True)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("folder")
    parser.add_argument("--calls", type=int, default=60_000)
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.calls, arguments.seeds)
