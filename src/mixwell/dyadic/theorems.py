"""The mixing-time theorems of Kim and Rockova, "On Mixing Rates for Bayesian CART".

Each concerns the lazy kernel and holds with probability at least `1 - 4/n` over unit-variance noise, for a
signal whose non-zero coefficients lie between `signal_strength * log(n) / sqrt(n)` and `max_coefficient`.
"""

import math

from mixwell.checks import require_between, require_count, require_positive

_LOG_LARGEST_FLOAT = 709.0


def grow_prune_upper_bound(
    n: int, depth: int, *, true_size: int, max_coefficient: float, c: float = 3.0, eps: float = 0.25
) -> float:
    """Theorem 1: grow/prune mixes within this many steps on a connected signal of `true_size` nodes.

    Parameters
    ----------
    n : int
        The number of points.
    depth : int
        The number of levels of internal nodes.
    true_size : int
        The number of nodes in the true tree.
    max_coefficient : float
        The largest Haar coefficient, in units of the noise.
    c : float, default 3.0
        A node splits with prior probability ``n ** -c``.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    _check_setting(n, depth, eps)
    _check_prior(c)
    require_count("true_size", true_size, least=0)
    require_between("true_size", true_size, -1, 1 << depth)
    require_positive("max_coefficient", max_coefficient)
    per_point = (c + 0.5) * math.log1p(n) + true_size * max_coefficient**2 + 1
    return 2.0 ** (2 * depth + 3) * (n * per_point + 4 * true_size * math.log(n) + math.log(2 / eps))


def single_node_lower_bound(
    n: int, depth: int, *, constant: float, c: float = 3.0, eps: float = 0.25
) -> float:
    """Theorem 2: on some signal of one deep node, grow/prune and informed need more steps than this.

    The theorem leaves its `constant` unstated, beyond that it exceeds 1. The base of the power is read as
    `n^(c - 3/2) / 4 - 1`. The result is 0 where the bound says nothing, and infinite past the floats.

    Parameters
    ----------
    n : int
        The number of points.
    depth : int
        The number of levels of internal nodes.
    constant : float
        The theorem's constant, above 1.
    c : float, default 3.0
        A node splits with prior probability ``n ** -c``.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    _check_setting(n, depth, eps)
    _check_prior(c)
    if not 1 <= constant < math.inf:
        raise ValueError(f"constant must be finite and at least 1, not {constant!r}")
    log_h = (c - 1.5) * math.log(n) - math.log(4)
    if log_h <= 0 or depth <= 2:
        return 0.0
    log_power = (depth - 2) * (log_h + math.log(-math.expm1(-log_h)) - math.log(constant))
    power = math.exp(log_power) if log_power < _LOG_LARGEST_FLOAT else math.inf
    return math.log(1 / (2 * eps)) / 4 * max(power - 3, 0.0)


def twiggy_upper_bound(
    n: int,
    depth: int,
    *,
    true_size: int,
    max_coefficient: float,
    c: float = 3.0,
    eps: float = 0.25,
    twig_decay: float = 2.0,
) -> float:
    """Theorem 3: the twiggy sampler mixes within this many steps, connected signal or not.

    The true tree must have at most about `log(n)^2` nodes. The bound is Theorem 1's, times the
    `1 + D + ... + D^(depth - 1)` by which a `twig_decay` of `D` slows the proposal of the deepest twigs.

    Parameters
    ----------
    n : int
        The number of points.
    depth : int
        The number of levels of internal nodes.
    true_size : int
        The number of nodes in the true tree.
    max_coefficient : float
        The largest Haar coefficient, in units of the noise.
    c : float, default 3.0
        A node splits with prior probability ``n ** -c``.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    twig_decay : float, default 2.0
        The factor by which the twiggy sampler's weights fall at each level.
    """
    if not 1 <= twig_decay < 1e9:
        raise ValueError(f"the theorem needs a twig_decay from 1 to 1e9, not {twig_decay!r}")
    bound = grow_prune_upper_bound(
        n, depth, true_size=true_size, max_coefficient=max_coefficient, c=c, eps=eps
    )
    return bound * sum(twig_decay**level for level in range(depth))


def informed_twiggy_rate(
    n: int, depth: int, *, max_coefficient: float, signal_strength: float, eps: float = 0.25
) -> float:
    """The order of the informed twiggy sampler's mixing time. A constant is hidden: this is no guarantee.

    Parameters
    ----------
    n : int
        The number of points.
    depth : int
        The number of levels of internal nodes.
    max_coefficient : float
        The largest Haar coefficient, in units of the noise.
    signal_strength : float
        The theorem's constant for the least strength of the signal.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    """
    _check_setting(n, depth, eps)
    require_positive("max_coefficient", max_coefficient)
    require_positive("signal_strength", signal_strength)
    finding_signal = 9 * n * (max_coefficient / (signal_strength * math.log(n))) ** 2
    return math.log(6 / eps) * 2.0**depth * max(finding_signal, 32)


def _check_setting(n: int, depth: int, eps: float) -> None:
    require_count("n", n, least=4)
    require_count("depth", depth)
    require_between("eps", eps, 0, 0.5)
    if depth > math.log2(n) - 1:
        raise ValueError(f"the theorems need 2^depth <= n / 2, which fails for depth {depth} and n = {n}")


def _check_prior(c: float) -> None:
    if not 2.5 < c < math.inf:
        raise ValueError(
            f"the theorems need c > 5/2, so that the prior keeps noise out of the tree, not {c!r}"
        )
