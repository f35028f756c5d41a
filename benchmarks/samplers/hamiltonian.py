"""The no-U-turn sampler beside BlackJAX's: effective draws for each gradient and each second.

    python -m benchmarks.samplers.hamiltonian FOLDER [--draws 2000] [--seed 0]

Both run four chains in turn, in double precision, after 1,000 steps of warm-up, with a dense mass. BlackJAX
differentiates its density itself, and its warm-up and draws are compiled as one function. Times include
warm-up and exclude compilation, which is shown apart. ESS is the bulk ESS of the worst parameter.
"""

from functools import partial

import blackjax
import jax
import jax.numpy as jnp
import numpy as np
from numba import njit

import mixwell as mw
from benchmarks.common import new_parser, print_header
from benchmarks.samplers.posteriors import POSTERIORS
from benchmarks.samplers.speed import N_CHAINS, timed, worst_ess

jax.config.update("jax_enable_x64", True)


def eight_schools(x, y, sigma):
    z, mu, tau = x[:8], x[8], jnp.exp(x[9])
    errors = (y - mu - tau * z) / sigma
    return -0.5 * (z @ z + errors @ errors + mu * mu / 25) - jnp.log1p(tau * tau / 25) + x[9]


def kidiq(x, score, iq):
    errors, variance = score - x[0] - x[1] * iq, jnp.exp(2 * x[2])
    return -0.5 * (errors @ errors) / variance - (score.size - 1) * x[2] - jnp.log1p(variance / 6.25)


def garch(x, y, first_sd):
    alpha1, share, squares = jax.nn.sigmoid(x[2]), jax.nn.sigmoid(x[3]), (y - x[0]) ** 2
    beta1, shocks = (1 - alpha1) * share, jnp.exp(x[1]) + alpha1 * squares
    _, variances = jax.lax.scan(
        lambda variance, shock: (shock + beta1 * variance, variance), first_sd**2, shocks
    )
    log_jacobian = x[1] + jnp.log(alpha1 * (1 - alpha1) ** 2 * share * (1 - share))
    return log_jacobian - 0.5 * jnp.sum(jnp.log(variances) + squares / variances)


def blackjax_chain(log_density, n_draws, key, start):
    warmup_key, key = jax.random.split(key)
    warmup = blackjax.window_adaptation(blackjax.nuts, log_density, is_mass_matrix_diagonal=False)
    (state, settings), _ = warmup.run(warmup_key, start, num_steps=1000)
    step = blackjax.nuts(log_density, **settings).step

    def draw(state, key):
        state, info = step(key, state)
        return state, (state.position, info.num_integration_steps)

    return jax.lax.scan(draw, state, jax.random.split(key, n_draws))[1]


def run_blackjax(chain, starts, seed):
    keys = jax.random.split(jax.random.key(seed), len(starts))
    draws, n_steps = zip(*map(chain, keys, starts, strict=True), strict=True)
    return np.array(draws), np.mean(n_steps)


def run_mixwell(log_density, gradient, args, starts, n_draws, seed):
    given = {"gradient": gradient, "args": args, "starts": starts, "n_warmup": 1000, "thin": 1}
    found = mw.sample(
        log_density, None, n_draws, kernel=mw.samplers.Hamiltonian(), random_state=seed, **given
    )
    return found.draws, found.tuning["n_steps"].mean()


def main(folder, n_draws, seed):
    print_header("posterior", "sampler", "ESS a gradient", "ESS a second", "compiling, s")
    for (name, posterior), in_jax in zip(POSTERIORS.items(), (eight_schools, kidiq, garch), strict=True):
        args = posterior.read(folder)[0]
        starts = np.random.default_rng(seed).uniform(-2, 2, (N_CHAINS, posterior.dimension))
        np.testing.assert_allclose(in_jax(starts[0], *args), posterior.log_density(starts[0], *args))
        chain = jax.jit(partial(blackjax_chain, lambda x, f=in_jax, args=args: f(x, *args), n_draws))
        functions = njit(posterior.log_density), njit(posterior.gradient)
        for sampler, run in (
            ("mixwell", partial(run_mixwell, *functions, args, starts, n_draws, seed)),
            ("BlackJAX", partial(run_blackjax, chain, starts, seed)),
        ):
            first_seconds, ((draws, n_steps), seconds) = timed(run)[1], timed(run)
            ess = worst_ess(posterior.parameters(draws))
            cells = f"{ess / (N_CHAINS * n_draws * n_steps):.3f} | {ess / seconds:,.0f}"
            print(f"| {name} | {sampler} | {cells} | {first_seconds - seconds:.1f} |", flush=True)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("folder")
    parser.add_argument("--draws", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    main(arguments.folder, arguments.draws, arguments.seed)
