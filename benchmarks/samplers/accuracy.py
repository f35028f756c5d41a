"""Compare untuned runs from the origin with posteriordb's reference means and sds.

python -m benchmarks.samplers.accuracy FOLDER [--seeds 20]
"""

import numpy as np
from numba import njit

import mixwell as mw
from benchmarks.common import new_parser, print_header
from benchmarks.samplers.posteriors import POSTERIORS

N_REFERENCE_DRAWS = 10_000


def errors_in_standard_errors(draws, means, sds):
    """Of each mean and each variance. The reference's own Monte Carlo error counts too."""
    scores = []
    for values, expected in ((draws, means), ((draws - means) ** 2, sds**2)):
        found = mw.diagnose(values)
        scores.append((found.mean - expected) / np.sqrt(found.mcse**2 + found.sd**2 / N_REFERENCE_DRAWS))
    return np.array(scores)


def main(folder, n_seeds):
    print_header("posterior", "kernel", "converged", "means: rms z, worst", "sds: rms z, worst")
    for name, posterior in POSTERIORS.items():
        args, means, sds = posterior.read(folder)
        given = {"gradient": njit(posterior.gradient), "args": args}
        log_density, start = njit(posterior.log_density), np.zeros(posterior.dimension)
        for kernel in (mw.samplers.AdaptiveMetropolis(), mw.samplers.Hamiltonian(), mw.samplers.Langevin()):
            runs = [
                mw.sample(log_density, start, kernel=kernel, random_state=s, **given) for s in range(n_seeds)
            ]
            scores = np.array(
                [errors_in_standard_errors(posterior.parameters(r.draws), means, sds) for r in runs]
            )
            cells = [f"{np.sqrt(np.mean(z**2)):.2f}, {np.abs(z).max():.1f}" for z in scores.swapaxes(0, 1)]
            converged = f"{sum(run.converged for run in runs)} of {n_seeds}"
            print(f"| {name} | {type(kernel).__name__} | {converged} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("folder")
    parser.add_argument("--seeds", type=int, default=20)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.seeds)
