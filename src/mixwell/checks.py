"""Checks on single arguments, in the same words for every package."""

import math
import reprlib
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any


def is_whole(value: Any) -> bool:
    return isinstance(value, Integral) and not isinstance(value, bool)


def require_count(name: str, value: Any, least: int = 1, most: float = math.inf) -> int:
    if not (is_whole(value) and least <= value <= most):
        limits = f"of {least} or more" if most == math.inf else f"from {least} to {most:,}"
        raise refusal(name, f"a whole number {limits}", value)
    return int(value)


def require_between(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Neither end is allowed."""
    if isinstance(value, bool) or not (isinstance(value, Real) and low < float(value) < high):
        limits = f"above {low:g}" if high == math.inf else f"between {low:g} and {high:g}"
        raise refusal(name, f"a finite number {limits}", value)
    return float(value)


def require_positive(name: str, value: Any) -> float:
    return require_between(name, value, 0)


def require_level(level: Any, name: str = "level") -> float:
    return require_between(name, level, 0, 1)


def require_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not (isinstance(value, str) and value in choices):
        raise refusal(name, f"one of {', '.join(map(repr, choices))}", value)


def refusal(name: str, wanted: str, value: Any) -> ValueError:
    return ValueError(f"{name} must be {wanted}, not {reprlib.repr(value)}.")
