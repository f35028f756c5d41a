"""A chain on one page of text: the exact answers beside their bounds."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from mixwell.chains.bounds import fill_bound, sinclair_bounds, spectral_lower_bound
from mixwell.chains.chain import MarkovChain
from mixwell.chains.checks import check_eps
from mixwell.chains.cuts import Conductance, conductance
from mixwell.chains.paths import congestion
from mixwell.io import printable
from mixwell.io.words import counted, listing, scientific

MOST_LISTED = 12
MOST_IN_A_SET = 6
# Routing every pair of more states than this would take longer than the rest of the summary.
MOST_ROUTED = 700

Rows = Iterator[tuple[str, ...]]


def summary(chain: MarkovChain, eps: float = 0.25, start: Any = None) -> str:
    """Structure, stationary law, gap and mixing time, with each bound whose hypotheses hold.

    The mixing time is from the worst state. The time from the state `start` is added if it is given.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    start : state, optional
        A state whose own mixing time is added.
    """
    check_eps(eps)
    if start is not None:
        start = chain.labels[chain.index(start)]
    n_closed = len(chain.closed_classes())
    has_cuts = chain.is_irreducible() and chain.n_states > 1
    cut = _conductance_if_possible(chain) if has_cuts else None
    sections = [_headline(chain)]
    if not chain.is_irreducible():
        sections.append(_section("Classes", _class_rows(chain)))
    if sum(map(len, chain.closed_classes())) < chain.n_states:
        sections.append(_absorption(chain, start))
    title = "Stationary law" if n_closed == 1 else "Stationary law within each closed class"
    sections.append(_section(title, _stationary_rows(chain)))
    if n_closed == 1 and chain.n_states > 1:
        sections.append(_section("Spectral gap", _gap_rows(chain, cut)))
    if cut is not None:
        sections.append(_section("Bottleneck", _bottleneck_rows(cut)))
    title = f"Mixing time: steps until total variation is at most {eps:g}"
    sections.append(_section(title, _mixing_rows(chain, eps, start, cut)))
    return "\n\n".join(sections)


def _conductance_if_possible(chain: MarkovChain) -> Conductance | None:
    try:
        return conductance(chain)
    except ValueError:  # the gap's section meets the same limit, and explains it
        return None


def _section(title: str, rows: Rows) -> str:
    """Aligned rows. One that cannot be computed ends its section with the reason, and spares the others."""
    table, refusal = [], []
    try:
        for row in rows:
            table.append([printable(cell) for cell in row])
    except ValueError as error:
        refusal = [f"  not computed: {error}"]
    widths = [
        max((len(row[column]) for row in table if column < len(row) - 1), default=0) for column in range(3)
    ]
    lines = ["  " + "  ".join(map(str.ljust, row, widths, strict=False)).rstrip() for row in table]
    return "\n".join([title, *lines, *refusal])


def _number(value: float) -> str:
    return f"{value:,}" if isinstance(value, int) else f"{value:.6g}"


def _from_log(log_value: float) -> str:
    """A probability, written out even if it is too small for a double."""
    if log_value > -700 or log_value == -math.inf:
        return _number(math.exp(log_value))
    return scientific(log_value, 6)


def _set(states: Sequence[Any]) -> str:
    return f"{{{listing(states, MOST_IN_A_SET)}}}"


def _headline(chain: MarkovChain) -> str:
    facts = [
        "irreducible" if chain.is_irreducible() else f"{len(chain.classes()):,} classes",
        "aperiodic" if chain.period() == 1 else f"period {chain.period():,}",
        "reversible" if chain.is_reversible() else "not reversible",
    ]
    rescaled = "\nRows that missed 1 by rounding were rescaled." if chain.rescaling else ""
    return f"{counted(chain.n_states, 'state')}: {', '.join(facts)}{rescaled}"


def _class_rows(chain: MarkovChain) -> Rows:
    closed = chain.closed_classes()
    for members in closed[:MOST_LISTED]:
        yield "absorbing" if len(members) == 1 else "closed", _set(members)
    if len(closed) > MOST_LISTED:
        yield (f"and {len(closed) - MOST_LISTED:,} more closed classes",)
    if transient := chain._states.named(np.flatnonzero(~chain._classes.is_recurrent)):
        yield "transient", _set(transient)


def _absorption(chain: MarkovChain, start: Any) -> str:
    recurrent = chain._classes.is_recurrent

    def rows() -> Rows:
        times, probabilities, closed = (
            chain.hitting_times(recurrent),
            chain.absorption_probabilities(),
            chain.closed_classes(),
        )
        shown = np.flatnonzero(~recurrent) if start is None else [chain.index(start)]
        yield "from", "mean steps", "ends in"
        for state in shown[:MOST_LISTED]:
            likeliest = np.sort(np.argsort(-probabilities[state], kind="stable")[:4])
            ends = [
                f"{_set(closed[k])} {_number(probabilities[state, k])}"
                for k in likeliest
                if probabilities[state, k]
            ]
            others = ["..."] * bool(np.count_nonzero(probabilities[state]) > len(ends))
            yield str(chain.labels[state]), _number(times[state]), "; ".join(ends + others)
        if len(shown) > MOST_LISTED:
            yield (f"and {len(shown) - MOST_LISTED:,} more transient states",)

    return _section("Absorption into a closed class", rows())


def _stationary_rows(chain: MarkovChain) -> Rows:
    log_law = chain._log_laws_within_classes
    shown = np.flatnonzero(log_law > -np.inf)
    ranked = shown[np.argsort(-log_law[shown].round(10), kind="stable")]
    is_long = len(shown) > MOST_LISTED
    for state in ranked[: MOST_LISTED - 2] if is_long else shown:
        yield str(chain.labels[state]), _from_log(log_law[state])
    if is_long:
        yield (f"... {len(shown) - MOST_LISTED + 1:,} more, down to",)
        yield str(chain.labels[ranked[-1]]), _from_log(log_law[ranked[-1]])


def _gap_rows(chain: MarkovChain, cut: Conductance | None) -> Rows:
    gap = chain.spectral_gap()
    lower = []
    if cut is not None and cut.gap_lower_bound is not None:
        lower.append((cut.gap_lower_bound, "Cheeger's inequality"))
    if chain.is_irreducible() and chain.n_states <= MOST_ROUTED:
        lower.append((1 / congestion(chain).relaxation_bound, "congestion of shortest paths"))
    yield from (("at least", _number(value), source) for value, source in sorted(lower))
    second = "second eigenvalue" if chain.is_reversible() else "real part of the second eigenvalue"
    yield "exactly", _number(gap), f"1 - {second}"
    if cut is not None and cut.gap_upper_bound is not None:
        yield "at most", _number(cut.gap_upper_bound), "twice the conductance"
    yield "absolute gap", _number(chain.absolute_gap()), "1 - second largest modulus"


def _bottleneck_rows(cut: Conductance) -> Rows:
    yield "states", _set(cut.bottleneck)
    yield "mass", _number(cut.mass) if cut.mass else "below 1e-308"
    kind = (
        "exact: the least over all sets"
        if cut.is_exact
        else "a sweep cut: the least over all sets may be lower"
    )
    yield "conductance", f"{_number(cut.value)} ({kind})"


def _mixing_rows(chain: MarkovChain, eps: float, start: Any, cut: Conductance | None) -> Rows:
    if len(chain.closed_classes()) > 1:
        yield ("never: where the chain ends up depends on where it starts",)
        return
    if chain.period() > 1 and chain.mixing_time(eps) == math.inf:
        yield (f"never: the chain has period {chain.period():,}. Its lazy version does mix.",)
        return
    yield from _steps_row("at least", lambda: (spectral_lower_bound(chain, eps), "spectral bound"))
    if cut is not None:
        yield "at least", _number(cut.mixing_lower_bound(eps)), "bottleneck"
    yield from _steps_row(
        "exactly", lambda: (chain.mixing_time(eps), f"from the worst start, {chain.slowest_start(eps)}")
    )
    if chain.is_irreducible() and chain.period() == 1:
        if chain.is_reversible():
            yield from _steps_row("at most", lambda: (sinclair_bounds(chain, eps).upper, "Sinclair's bound"))
        else:
            yield from _steps_row("at most", lambda: (fill_bound(chain, eps), "Fill's bound"))
    if start is not None:
        yield from _steps_row(f"from {start}", lambda: (chain.mixing_time(eps, start), "exactly"))


def _steps_row(relation: str, compute: Callable[[], tuple[float, str]]) -> Rows:
    """A number that is out of reach must not hide the others. An infinite bound says nothing."""
    try:
        steps, source = compute()
    except ValueError as error:
        yield relation, "?", f"not computed: {error}"
    else:
        if steps < math.inf or relation != "at most":
            yield relation, _number(steps), source
