"""Two classes, by Albert and Chib's latent normals: one latent for each repeat of a row.

A fractional weight is rounded up, and the surplus `b` is taken back exactly. With `p` the chance of the row's
own class, `p**-b` is the series of `C(b + k - 1, k) * (1 - p)**k` over `k`. So the row also gets a negative
binomial number `k` of latents from the other class. So that `k` stays bounded, the series is damped to that
of `(p + 1e-6 * (1 - p))**-b`.
"""

import math

from numpy.random import Generator

from mixwell.compiling import callee, kernel
from mixwell.forest.ensemble import Ensemble
from mixwell.forest.families.rows import sum_at
from mixwell.forest.problem import Outcome

_DAMPING = 1e-6


@callee
def update_probit(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    forest, weighted = ensemble.first, len(outcome.repeats) > 0
    for row in range(len(outcome.y)):
        fit = sum_at(forest, row)
        margin = outcome.y[row] * (fit + outcome.offset)
        if weighted:
            n_latents, noise = _repeated_noise(margin, outcome.repeats[row], rng)
            forest.precision[row] = n_latents
        else:
            n_latents, noise = 1, _normal_above(-margin, rng)
        forest.residual[row] = outcome.y[row] * noise
        forest.target[row] = n_latents * fit + forest.residual[row]
    forest.status.noise_precision = 1.0


@kernel
def _repeated_noise(margin: float, repeats: float, rng: Generator) -> tuple[int, float]:
    """How many latents a row has, and the sum of their distances from `margin`."""
    n_own, n_other, noise = math.ceil(repeats), 0, 0.0
    if n_own > repeats:
        against = (1 - _DAMPING) * math.erfc(margin / math.sqrt(2)) / 2
        odds_against = against / (1 - against)
        # A gamma mixture of Poisson counts, taken as arrivals in that much time.
        time_left = rng.standard_gamma(n_own - repeats) * odds_against - rng.standard_exponential()
        while time_left > 0:
            n_other += 1
            noise -= _normal_above(margin, rng)
            time_left -= rng.standard_exponential()
    for _ in range(n_own):
        noise += _normal_above(-margin, rng)
    return n_own + n_other, noise


@kernel
def _normal_above(bound: float, rng: Generator) -> float:
    """A standard normal draw given that it exceeds `bound`, however far out that is."""
    if bound < 0.5:
        while True:
            draw = rng.standard_normal()
            if bound >= 0:
                draw = abs(draw)
            if draw > bound:
                return draw
    # Robert's rejection from the best-fitting exponential.
    rate = (bound + math.sqrt(bound**2 + 4)) / 2
    while True:
        draw = bound + rng.standard_exponential() / rate
        if 2 * rng.standard_exponential() > (draw - rate) ** 2:
            return draw
