"""Checks of the arguments that several functions share."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mixwell.chains.limits import MAX_TIME

MAX_CURVE_POINTS = 10**7


def check_eps(eps: float) -> None:
    if not 1e-10 <= eps < 1:
        raise ValueError(f"eps must be at least 1e-10 and below 1, not {eps}")


def whole_steps(steps: Any) -> int:
    if not (isinstance(steps, int | float | np.number) and 0 <= steps <= MAX_TIME and steps == int(steps)):
        raise ValueError(f"a number of steps must be a whole number from 0 to {MAX_TIME:.0e}, not {steps!r}")
    return int(steps)


def listed_times(steps: int | Iterable[int]) -> list[int]:
    """The given times, or all those from 0 to `steps`."""
    if isinstance(steps, Iterable):
        return [whole_steps(time) for time in steps]
    if whole_steps(steps) > MAX_CURVE_POINTS:
        raise ValueError(f"a curve has at most {MAX_CURVE_POINTS:,} steps; pass a list of the times you need")
    return list(range(whole_steps(steps) + 1))
