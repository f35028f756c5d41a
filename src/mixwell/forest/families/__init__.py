"""Outcome families. Before each sweep a family turns its response into a normal problem for the trees: it
sets the forest's `target`, `residual`, `precision` and `noise_precision`.

To add one, write its file, number it in `outcome`, and give it a line in `update_outcome`.
"""

from numpy.random import Generator

from mixwell.compiling import inlined
from mixwell.forest.families.gaussian import update_gaussian
from mixwell.forest.families.outcome import GAUSSIAN, PROBIT, Outcome
from mixwell.forest.families.probit import update_probit
from mixwell.forest.state import Forest


@inlined
def update_outcome(outcome: Outcome, forest: Forest, rng: Generator) -> None:
    if outcome.family == GAUSSIAN:
        update_gaussian(outcome, forest, rng)
    elif outcome.family == PROBIT:
        update_probit(outcome, forest, rng)
