"""Is "converged" true? Default runs on hard targets with exact answers.

    python -m benchmarks.samplers.battery mixwell|plain|emcee [--seeds 20] [--first-seed 0] [--only WORD]

A run is wrong if it is called converged, and the mean or the 5%, 50% or 95% quantile of any coordinate is over
4 stated Monte Carlo errors from the truth. "mixwell" compiles the densities, and "plain" does not.

emcee has the compiled density, its default move and 32 walkers, which start in a small ball about the same
point. It runs as its tutorial on monitoring convergence does: until it is 100 autocorrelation times long, or
here to at most 16,000 steps, when the 50 times that its own estimator demands will do. It drops two of those
times, and its errors come from the autocorrelation time of each statistic.
"""

import time

import numpy as np
from numba import njit

import mixwell as mw
from benchmarks.common import new_parser, print_header, print_row
from benchmarks.samplers.targets import PROBABILITIES, TARGETS

N_WALKERS, MOST_STEPS = 32, 16_000
MOST_ERRORS = 4


def run_mixwell(log_density, start, seed):
    """Whether it converged, and the statistics with their errors, (statistic, value | error, coordinate)."""
    found = mw.sample(log_density, start, random_state=seed, progress=False)
    return found.converged, np.array([found.mean(), *map(found.quantile, PROBABILITIES)])


def run_emcee(log_density, start, seed):
    import emcee

    def times(series):
        return emcee.autocorr.integrated_time(series, tol=0)

    def error(series):
        return series.std(axis=(0, 1)) * np.sqrt(times(series) / series[..., 0].size)

    noise = np.random.default_rng(seed).normal(size=(N_WALKERS, len(start)))
    walkers = start + 1e-4 * np.where(start, np.abs(start), 1) * noise
    state = emcee.State(walkers, random_state=np.random.RandomState(seed).get_state())
    sampler = emcee.EnsembleSampler(*walkers.shape, log_density, vectorize=True)
    while sampler.iteration < MOST_STEPS:
        state = sampler.run_mcmc(state, max(sampler.iteration, 2000), skip_initial_state_check=True)
        if sampler.iteration > 100 * (slowest := times(sampler.get_chain()).max()):
            break
    if not sampler.iteration > 50 * slowest:
        return False, None
    draws = sampler.get_chain(discard=int(2 * slowest), thin=max(int(slowest / 10), 1))
    statistics = [(draws.mean(axis=(0, 1)), error(draws))]
    for p in PROBABILITIES:
        value = np.quantile(draws, p, axis=(0, 1))
        # A walker that never crosses the quantile has no autocorrelation time, so pool the walkers.
        reach = 2 * error((draws <= value).mean(axis=1, keepdims=True))
        ends = np.clip(p + np.outer(reach, [-1, 1]), 0, 1)
        statistics.append(
            (value, [np.ptp(np.quantile(draws[..., k], end)) / 4 for k, end in enumerate(ends)])
        )
    return True, np.array(statistics)


def for_all_walkers(log_density):
    return njit(lambda walkers: np.array([log_density(x) for x in walkers]))


def main(sampler, seeds, only):
    print_header("target", "converged", "of those, wrong", "rms z", "worst z", "CPU seconds a run")
    totals = np.zeros(3, int)
    for name, target in TARGETS.items():
        if only not in name:
            continue
        log_density, run = target.log_density if sampler == "plain" else njit(target.log_density), run_mixwell
        if sampler == "emcee":
            log_density, run = for_all_walkers(log_density), run_emcee
        truth, scores, seconds = target.truth(), [], []
        for seed in seeds:
            started = time.process_time()
            converged, found = run(log_density, np.array(target.start, float), seed)
            seconds.append(time.process_time() - started)
            if converged:
                scores.append(np.abs(found[:, 0] - truth) / found[:, 1])
        n_wrong = sum(not z.max() <= MOST_ERRORS for z in scores)
        sizes = (
            (f"{np.sqrt(np.mean(np.square(scores))):.2f}", f"{np.max(scores):.1f}") if scores else ("", "")
        )
        print_row(name, f"{len(scores)} of {len(seeds)}", n_wrong, *sizes, f"{np.median(seconds):.2f}")
        totals += len(scores), len(seeds), n_wrong
    print_row("all", f"{totals[0]} of {totals[1]}", totals[2], "", "", "")


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("sampler", choices=["mixwell", "plain", "emcee"])
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--only", default="", help="run only the targets whose names hold this")
    given = parser.parse_args()
    main(given.sampler, range(given.first_seed, given.first_seed + given.seeds), given.only)
