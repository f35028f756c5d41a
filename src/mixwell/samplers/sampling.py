"""`mixwell.sample`: run any kernel on any target, for a stated length or until the chains converge."""

from collections.abc import Callable, Mapping, Sequence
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
from mixwell.samplers.checks import PositionError, as_vector, require_function, require_tuple
from mixwell.samplers.contract import Kernel
from mixwell.samplers.layout import Bounds, Layout
from mixwell.samplers.parameters import Parameters
from mixwell.samplers.result import Sample
from mixwell.samplers.starts import given_starts, scattered_starts
from mixwell.samplers.stopping import affords_retuning, needs_longer
from mixwell.samplers.target import Density

_MOST_NUMBERS_KEPT = 500_000_000


def sample(
    log_density: Callable[..., Any],
    start: Any = None,
    n_draws: int = 1000,
    *,
    bounds: Bounds | None = None,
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

    Parameters
    ----------
    log_density : callable
        Returns one number, which is -inf outside the support. With a named start it takes either the
        parameters by those names, ``log_density(mu, tau, *args)``, or one object that the names index,
        ``log_density(p, *args)`` with ``p["mu"]``. So does every other function of the parameters.
    start : array_like or dict
        A point in the support: a vector, or a dict of numbers and arrays, which names the parameters and
        gives their shapes. Chains on real numbers are scattered around it; others begin at it.
    n_draws : int, default 1000
        How many draws each chain returns.
    bounds : dict or sequence of (lower, upper), optional
        By name, or one pair for each coordinate. A limit is None, a number or an array. The kernel moves on
        the log or logit scale and the Jacobian is added for you, so write the density in the parameters.
    kernel : Kernel, optional
        One of `mixwell.samplers`; by default `AdaptiveMetropolis()`.
    gradient : callable, optional
        The gradient of the log density, for the kernels that use it. With a named start it returns a tuple
        in the start's order, a flat vector or, if it is not compiled, a dict.
    args : tuple
        Further arguments for all your functions but `keep`.
    starts : sequence, optional
        In place of `start`, where each chain begins.
    n_chains : int, optional
        By default 4, or one for each of `starts`.
    n_warmup : int or "auto"
        Steps in which the kernel tunes itself. They are not kept. "auto" grows with `thin`, and warms up
        again with shorter steps if Hamiltonian paths diverge.
    thin : int or "auto"
        Steps for each draw. "auto" doubles it, up to a limit, until the chains converge.
    keep : callable, optional
        ``keep(x)`` is stored in place of each state x, for states that are large or are not numbers.
    names : sequence of str, optional
        One for each coordinate of a vector, or of what `keep` returns.
    n_jobs : int, default 1
        Threads, which speed up compiled densities. The draws do not depend on it.
    progress : bool, default True
        Whether to show a bar, if stderr is a terminal.
    random_state : int or numpy.random.Generator, optional
        The seed.

    Returns
    -------
    Sample
        The draws, with ``found["tau"]`` of shape (chain, draw), and the verdict on them.

    Examples
    --------
    >>> def log_density(mu, sigma, y):
    ...     return -len(y) * np.log(sigma) - np.sum((y - mu) ** 2) / (2 * sigma**2)
    >>> y = np.array([4.1, 5.3, 3.8, 4.9, 5.6, 4.4])
    >>> found = sample(log_density, {"mu": 0.0, "sigma": 1.0}, bounds={"sigma": (0, None)}, args=(y,))
    >>> found["sigma"].shape
    (4, 1000)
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

    if (start is None) == (starts is None):
        raise ValueError("Give either start, one point in the support, or starts, one for each chain.")
    given = [start] if starts is None else list(starts)
    n_chains = require_count(
        "n_chains", (4 if starts is None else len(given)) if n_chains is None else n_chains
    )
    if starts is not None and len(given) != n_chains:
        raise ValueError(f"There are {len(given)} starts for {n_chains} chains. Give one for each.")

    density = Density(log_density, gradient, args)
    parameters = _parameters(kernel, given[0], bounds, names if keep is None else None, args)
    if parameters is not None:
        given = list(map(parameters.position, given))
        density, kernel = _transformed(density, kernel, parameters), kernel.transformed(parameters)
        keep = keep and parameters.keep(keep)
    try:
        chains = _start_chains(kernel, density, given, n_chains, starts is None, n_warmup != 0, random_state)
    except PositionError as error:
        raise ValueError(str(error) if parameters is None else _in_names(error, parameters)) from None
    position = chains[0].point.position
    n_quantities = _stack([position if keep is None else keep(position)]).size
    layout = None if names is None else Layout.of_numbers(_checked_names(names, n_quantities))
    if parameters is not None and parameters.is_named and keep is None:
        layout = parameters.layout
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
    recipe = Recipe(kernel, keep, parameters)
    results: list[Sample] = []

    def more_steps(run: Run[Chain, Piece]) -> int:
        """Start the draws afresh, with shorter steps or twice the thinning: time grows and memory does not."""
        result = _gather(recipe, run, layout)
        if parameters is not None and keep is None:
            result = _in_values(result, parameters)
        results[:] = [result]
        may_retune = result.n_divergences > 0 and n_warmup == "auto" and affords_retuning(kernel, result)
        is_retuned = may_retune and sum(kernel.shorten_steps(chain.mover) for chain in run.states) > 0
        is_longer = thin == "auto" and needs_longer(kernel, result)
        if not (is_retuned or is_longer):
            return 0
        new_thin = result.thin * (2 if is_longer else 1)
        more_warmup = new_thin * n_draws // 2 if n_warmup == "auto" else 0
        if is_retuned:
            more_warmup = max(more_warmup, int(first_warmup) // 2)
        for chain, pieces in zip(run.states, run.draws, strict=True):
            pieces.clear()
            chain.plan(more_warmup, new_thin)
            chain.settle(kernel)
        return more_warmup + new_thin * n_draws

    n_steps = int(first_warmup) + n_draws * first_thin
    label = "Sampling" if progress else None
    run_chains(advance, recipe, chains, n_steps, n_jobs=n_jobs, progress=label, more_steps=more_steps)
    return results[0]


def _parameters(
    kernel: Kernel, start: Any, bounds: Bounds | None, names: Sequence[str] | None, args: tuple[Any, ...]
) -> Parameters | None:
    """None if the user's functions already take the kernel's position."""
    if not kernel.on_vectors:
        if bounds is not None:
            raise ValueError("bounds cannot apply to your own moves. Return -inf outside the support.")
        return None
    if isinstance(start, Mapping):
        if names is not None:
            raise ValueError("The start already names the parameters. Leave out names=.")
    elif bounds is None:
        return None
    elif names is not None:
        names = _checked_names(names, as_vector(start).size)
    return Parameters.of(start, names, bounds, args)


def _transformed(density: Density, kernel: Kernel, parameters: Parameters) -> Density:
    log_density = parameters.log_density("The log density", density.log_density, kernel.passes_rng)
    gradient = None
    if kernel.needs_gradient and density.gradient is not None:
        gradient = parameters.gradient("The gradient", density.gradient)
    return Density(log_density, gradient, parameters.packed_args)


def _in_names(error: PositionError, parameters: Parameters) -> str:
    axis = parameters.layout.labels[error.axis]
    if np.isfinite(parameters.bounds[error.axis]).any():
        axis += " (on its unbounded scale, with the Jacobian)"
    return error.text.format(place=parameters.described(error.position), axis=axis)


def _start_chains(
    kernel: Kernel,
    density: Density,
    starts: list[Any],
    n_chains: int,
    scatters: bool,
    warms_up: bool,
    random_state: RandomState,
) -> list[Chain]:
    scatter_rng, *rngs = spawn_generators(random_state, 1 + n_chains)
    positions = given_starts(kernel, starts * n_chains if scatters else starts)
    if scatters and kernel.on_vectors:
        positions = scattered_starts(kernel, density, positions[0], n_chains, scatter_rng)
    return [start_chain(kernel, density, x, rng, warms_up) for x, rng in zip(positions, rngs, strict=True)]


def _checked_names(names: Sequence[str], n_quantities: int) -> tuple[str, ...]:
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


def _gather(recipe: Recipe, run: Run[Chain, Piece], layout: Layout | None) -> Sample:
    kernel, chains, first = recipe.kernel, run.states, run.states[0]
    pieces = [piece for pieces in run.draws for piece in pieces]
    states = [state for piece in pieces for state in piece.states]
    draws = np.concatenate(states) if kernel.on_vectors and recipe.keep is None else _stack(states)
    counts = {
        name: sum(int(chain.target.counts[name]) for chain in chains)
        for name in first.target.counts.dtype.names
    }
    return Sample(
        draws.reshape(len(chains), -1, *draws.shape[1:]),
        _by_chain(run, "log_densities"),
        np.array([chain.total_acceptance for chain in chains]) / (first.n_steps - first.n_warmup),
        first.n_warmup,
        first.thin,
        counts["nan"],
        counts["divergences"],
        counts["events"],
        is_compilable((first.mover, first.target)),
        None if layout is None else layout.labels,
        kernel.report([chain.mover for chain in chains]),
        kernel.advice,
        layout,
        _by_chain(run, "acceptances") if kernel.judges_rejections else None,
        kernel.on_vectors,
    )


def _by_chain(run: Run[Chain, Piece], field: str) -> NDArray[np.float64]:
    return np.array([np.concatenate([getattr(piece, field) for piece in pieces]) for pieces in run.draws])


def _in_values(result: Sample, parameters: Parameters) -> Sample:
    """From draws of the kernel's positions, those of the user's parameters, with the user's log density."""
    values, log_jacobians = parameters.values(result.draws)
    log_density = result.log_density - log_jacobians
    return replace(result, draws=values, log_density=log_density, problems=parameters.problems(values))
