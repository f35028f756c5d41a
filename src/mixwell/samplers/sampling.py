"""`mixwell.sample`: run any kernel on any target, for a stated length or until the chains converge."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count
from mixwell.compiling.callbacks import is_compilable
from mixwell.memory import require_memory
from mixwell.running import RandomState, Run, run_chains, spawn_generators
from mixwell.samplers.adaptive import AdaptiveMetropolis
from mixwell.samplers.chain import Chain, Piece, Recipe, advance, start_chain
from mixwell.samplers.checks import require_function, require_tuple
from mixwell.samplers.contract import Kernel
from mixwell.samplers.result import Sample
from mixwell.samplers.starts import given_starts, scattered_starts
from mixwell.samplers.target import Density

# An automatic run gives up before one attempt would take more evaluations than this, in each chain.
_MOST_EVALUATIONS, _MOST_COMPILED_EVALUATIONS = 70_000, 600_000
_MOST_THIN = 512
_MOST_WATCHED = 200
_MOST_NUMBERS_KEPT = 500_000_000


def sample(
    log_density: Callable[..., Any],
    start: Any = None,
    n_draws: int = 1000,
    *,
    kernel: Kernel | None = None,
    gradient: Callable[..., Any] | None = None,
    args: tuple[Any, ...] = (),
    starts: Sequence[Any] | None = None,
    n_chains: int | None = None,
    n_warmup: int | Literal["auto"] = "auto",
    thin: int | Literal["auto"] = "auto",
    keep: Callable[[Any], Any] | None = None,
    names: Sequence[str] | None = None,
    n_jobs: int | None = 1,
    progress: bool = True,
    random_state: RandomState = None,
) -> Sample:
    """Draw from the law whose unnormalised log density is `log_density(x, *args)`.

    If every function given is compiled with `numba.njit`, the sampler runs compiled too.

    start: a point in the support. Chains on real vectors are scattered around it; others begin at it.
    n_draws: how many draws each chain returns.
    kernel: one of `mixwell.samplers`; by default `AdaptiveMetropolis()`.
    gradient: `gradient(x, *args)`, of the log density, for the kernels that use it.
    starts: in place of `start`, exactly where each chain begins.
    n_chains: by default 4, or one for each of `starts`.
    n_warmup: steps in which the kernel tunes itself. They are not kept.
    thin: steps for each draw. "auto" doubles it, up to a limit, until the chains converge.
    keep: `keep(x)` is stored in place of each state x, for states that are large or are not numbers.
    names: one for each coordinate, for the summary, the plots and ArviZ.
    n_jobs: threads, which speed up compiled densities. The draws do not depend on it.
    """
    kernel = AdaptiveMetropolis() if kernel is None else kernel
    if not isinstance(kernel, Kernel):
        raise ValueError(f"kernel must be a sampler such as mixwell.samplers.Hamiltonian(), not {kernel!r}.")
    require_tuple(args)
    n_draws = require_count("n_draws", n_draws)
    first_thin = 1 if thin == "auto" else require_count("thin", thin)
    if n_warmup != "auto":
        require_count("n_warmup", n_warmup, least=0)
    if keep is not None:
        require_function("keep", keep)

    chains = _start_chains(
        kernel, Density(log_density, gradient, args), start, starts, n_chains, random_state
    )
    position = chains[0].point.position
    n_quantities = _stack([position if keep is None else keep(position)]).size
    labels = _checked_names(names, n_quantities)
    n_numbers = len(chains) * n_draws * n_quantities
    if n_numbers > _MOST_NUMBERS_KEPT:
        raise ValueError(
            f"The draws would hold over {_MOST_NUMBERS_KEPT:,} numbers. Ask for fewer, or summarise with keep=."
        )
    require_memory(n_numbers, "Keeping the draws", "ask for fewer, or summarise with keep=.")
    first_warmup = n_warmup
    if first_warmup == "auto":
        first_warmup = max(
            kernel.warmup(position.size if kernel.on_vectors else 1), n_draws * first_thin // 10
        )
    for chain in chains:
        chain.plan(int(first_warmup), first_thin)
    results: list[Sample] = []

    def more_steps(run: Run[Chain, Piece]) -> int:
        """Start the draws afresh at twice the thinning, so that time grows and memory does not."""
        results[:] = [result := _gather(kernel, run, labels)]
        budget = _MOST_COMPILED_EVALUATIONS if result.compiled else _MOST_EVALUATIONS
        length = 2 * result.thin * n_draws
        if thin != "auto" or length * kernel.cost > budget or result.thin >= _MOST_THIN or _is_enough(result):
            return 0
        more_warmup = length // 2 if n_warmup == "auto" else 0
        for chain, pieces in zip(run.states, run.draws, strict=True):
            pieces.clear()
            chain.plan(more_warmup, 2 * result.thin)
            chain.settle(kernel)
        return more_warmup + length

    n_steps = int(first_warmup) + n_draws * first_thin
    label = "Sampling" if progress else None
    run_chains(
        advance, Recipe(kernel, keep), chains, n_steps, n_jobs=n_jobs, progress=label, more_steps=more_steps
    )
    return results[0]


def _start_chains(
    kernel: Kernel,
    density: Density,
    start: Any,
    starts: Sequence[Any] | None,
    n_chains: int | None,
    random_state: RandomState,
) -> list[Chain]:
    if (start is None) == (starts is None):
        raise ValueError("Give either start, one point in the support, or starts, one for each chain.")
    if n_chains is None:
        n_chains = 4 if starts is None else len(starts)
    n_chains = require_count("n_chains", n_chains)
    if starts is not None and len(starts) != n_chains:
        raise ValueError(f"There are {len(starts)} starts for {n_chains} chains. Give one for each.")
    scatter_rng, *rngs = spawn_generators(random_state, 1 + n_chains)
    positions = given_starts(kernel, [start] * n_chains if starts is None else starts)
    if starts is None and kernel.on_vectors:
        positions = scattered_starts(kernel, density, positions[0], n_chains, scatter_rng)
    return [
        start_chain(kernel, density, position, rng) for position, rng in zip(positions, rngs, strict=True)
    ]


def _checked_names(names: Sequence[str] | None, n_quantities: int) -> tuple[str, ...] | None:
    if names is None:
        return None
    labels = (names,) if isinstance(names, str) else tuple(map(str, names))
    if not len(labels) == len(set(labels)) == n_quantities or not all(map(str.isprintable, labels)):
        raise ValueError(f"names must be {n_quantities} different, printable names, one for each coordinate.")
    return labels


def _stack(states: list[Any]) -> NDArray[Any]:
    """An array of numbers if the states are numbers of one shape, else of the states themselves."""
    try:
        array = np.array(states)
        if array.dtype.kind in "biuf":
            return array.reshape(len(states), *(array.shape[1:] or (1,)))
    except ValueError:
        pass
    return np.fromiter(states, object, len(states))


def _gather(kernel: Kernel, run: Run[Chain, Piece], names: tuple[str, ...] | None) -> Sample:
    chains, first = run.states, run.states[0]
    pieces = [piece for pieces in run.draws for piece in pieces]
    draws = _stack([state for piece in pieces for state in piece.states])
    counts = {
        name: sum(int(chain.target.counts[name]) for chain in chains)
        for name in first.target.counts.dtype.names
    }
    return Sample(
        draws.reshape(len(chains), -1, *draws.shape[1:]),
        np.concatenate([piece.log_densities for piece in pieces]).reshape(len(chains), -1),
        np.array([chain.total_acceptance for chain in chains]) / (first.n_steps - first.n_warmup),
        first.n_warmup,
        first.thin,
        counts["nan"],
        counts["divergences"],
        counts["events"],
        is_compilable((first.mover, first.target)),
        names,
        kernel.report([chain.mover for chain in chains]),
        kernel.advice,
    )


def _is_enough(result: Sample) -> bool:
    """Whether a longer run is needless or useless. It cannot cure divergences, nor having a single chain."""
    values = result.draws.reshape(*result.log_density.shape, -1)
    if result.n_divergences or values.shape[2] > _MOST_WATCHED or len(values) == 1:
        values = values[..., :: -(-values.shape[2] // _MOST_WATCHED)]
        log_density = result.log_density
        if len(values) == 1 and (half := values.shape[1] // 2):
            values, log_density = (np.stack([a[0, :half], a[0, -half:]]) for a in (values, log_density))
        result = replace(result, draws=values, log_density=log_density, n_divergences=0, names=None)
    return result.converged
