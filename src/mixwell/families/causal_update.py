"""Pass a likelihood between an outcome's predictor and an effect that is part of it, times each row's multiplier."""

from mixwell.aliases import Floats
from mixwell.compiling import callee
from mixwell.families.working import TINY, product_at, set_gamma_likelihood, sum_at
from mixwell.forest.state import Predictor


@callee
def lend(
    outcome: Predictor, effect: Predictor, multipliers: Floats, multiplies: bool, before: Floats
) -> None:
    """Give the effect its likelihood, with all else held. `before` notes its value."""
    effect.noise_precision[0] = outcome.noise_precision[0]
    for row in range(len(multipliers)):
        multiplier, precision = multipliers[row], outcome.precision[row] if len(outcome.precision) else 1.0
        if multiplies:
            before[row] = fit = product_at(effect, row)
            set_gamma_likelihood(
                effect, row, multiplier * precision, multiplier * outcome.residual[row] / fit
            )
        else:
            before[row] = fit = sum_at(effect, row)
            effect.precision[row] = max(precision * multiplier**2, TINY)
            effect.residual[row] = multiplier * outcome.residual[row]
            effect.target[row] = effect.precision[row] * fit + effect.residual[row]


@callee
def collect(
    outcome: Predictor, effect: Predictor, multipliers: Floats, multiplies: bool, before: Floats
) -> None:
    """Take the effect's change since `before` out of the outcome's residual."""
    for row in range(len(multipliers)):
        if not multiplies:
            precision = outcome.precision[row] if len(outcome.precision) else 1.0
            outcome.residual[row] -= precision * multipliers[row] * (sum_at(effect, row) - before[row])
        elif multipliers[row]:
            outcome.residual[row] *= product_at(effect, row) / before[row]
