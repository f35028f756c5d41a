"""Bounds, removed by a change of variable: the log of the distance from one, or the logit between two.

`position` is the unbounded vector on which a kernel moves, and `values` are the user's parameters. These are
compiled even for a plain density, to which NumPy's version would add several microseconds a call.
"""

import math

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling import allocating

# Further out, the square of a value would underflow or overflow in the user's density.
FURTHEST = 350.0


@allocating
def constrain(position: Floats, bounds: Floats) -> tuple[Floats, float]:
    """The values and the log Jacobian, which is -inf if a value has been rounded on to its bound.

    `bounds` has shape (coordinate, lower | upper), and is infinite where there is none.
    """
    values, log_jacobian = position.copy(), 0.0
    for k in range(position.size):
        z, low, high = position[k], bounds[k, 0], bounds[k, 1]
        if math.isinf(low) and math.isinf(high):
            continue
        if math.isinf(low) or math.isinf(high):
            values[k] = high - math.exp(-z) if math.isinf(low) else low + math.exp(z)
            log_jacobian += -z if math.isinf(low) else z
        else:
            odds = math.exp(-abs(z))
            inset = (high - low) * odds / (1.0 + odds)  # from the nearer bound, which keeps its digits
            values[k] = low + inset if z < 0 else high - inset
            log_jacobian += math.log(inset / (1.0 + odds))
        if not (low < values[k] < high and abs(z) < FURTHEST):
            log_jacobian = -math.inf
    return values, log_jacobian


@allocating
def unconstrain(values: Floats, bounds: Floats) -> Floats:
    position = values.copy()
    for k in range(values.size):
        low, high = bounds[k, 0], bounds[k, 1]
        if not (math.isinf(low) and math.isinf(high)):
            above = 0.0 if math.isinf(low) else np.log(values[k] - low)
            below = 0.0 if math.isinf(high) else np.log(high - values[k])
            position[k] = above - below
    return position


@allocating
def pull_back(gradient: Floats, values: Floats, bounds: Floats) -> Floats:
    """From the gradient in the values, that of the log density plus the log Jacobian in the position."""
    pulled = gradient.copy()
    for k in range(values.size):
        above, below = values[k] - bounds[k, 0], bounds[k, 1] - values[k]
        if math.isfinite(above) and math.isfinite(below):
            pulled[k] = (gradient[k] * above * below + below - above) / (above + below)
        elif math.isfinite(above):
            pulled[k] = gradient[k] * above + 1.0
        elif math.isfinite(below):
            pulled[k] = gradient[k] * below - 1.0
    return pulled


@allocating
def constrain_all(positions: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """`constrain` for each row of (draw, coordinate)."""
    values, log_jacobians = np.empty_like(positions), np.empty(len(positions))
    for row in range(len(positions)):
        each, log_jacobians[row] = constrain(positions[row], bounds)
        for k in range(each.size):
            values[row, k] = each[k]
    return values, log_jacobians
