"""Three or more classes, none of which serves as a baseline.

With a forest for each class, a class's chance is proportional to its share, `by_group[0]`, times its product of
trees (Murray 2021). A gamma latent in each row parts the forests from one another. `groups` holds the classes.
"""

from numpy.random import Generator

from mixwell.compiling import callee
from mixwell.forest.ensemble import Ensemble, forest_of
from mixwell.forest.families.rows import aim_gamma, repeats_of
from mixwell.forest.problem import Outcome


@callee
def update_multinomial(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    """The latents are drawn for every forest at once, so that the cost is linear in the classes."""
    if index > 0:
        return
    shares, targets, residuals = outcome.by_group[0], ensemble.targets, ensemble.residuals
    for row in range(len(outcome.y)):
        total = 0.0
        for label in range(len(shares)):
            total += shares[label] * (residuals[label, row] / targets[label, row])
        repeats = repeats_of(outcome, row)
        latent = rng.standard_gamma(repeats) / total
        for label in range(len(shares)):
            aim_gamma(
                forest_of(ensemble, label),
                row,
                repeats * (label == outcome.groups[row]),
                latent * shares[label],
            )
    for label in range(len(shares)):
        ensemble.statuses[label].noise_precision = 1.0


@callee
def update_dirichlet(outcome: Outcome, ensemble: Ensemble, index: int, rng: Generator) -> None:
    """One tree whose leaves count the classes themselves, from `tallies`."""
    ensemble.first.status.noise_precision = 1.0
