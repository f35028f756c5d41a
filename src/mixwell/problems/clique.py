"""Find a clique that was planted in a random graph, by sampling its posterior at a mismatched temperature."""

import math
from collections.abc import Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count, require_positive
from mixwell.diagnostics.estimate import standard_error
from mixwell.problems.clique_moves import Landscape, Walker, as_bits, new_walker, walk
from mixwell.problems.graph_inputs import GraphLike, as_graph
from mixwell.problems.graphs import Graph
from mixwell.running import RandomState, run_chains, spawn_generators

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_VERTICES = 50_000  # The adjacency matrix then takes 313 MB.
MOST_GENERATED_EDGES = 30_000_000
_LARGEST_LOG_RATE = 100.0
_MOST_ERROR, _SURPRISING = 0.025, 0.01
_MOST_PLOTTED = 150


def planted_clique(
    n_vertices: int, size: int, density: float = 0.5, *, random_state: RandomState = None
) -> tuple[Graph, tuple[int, ...]]:
    """Draw an Erdos-Renyi graph, and join some of its vertices into a clique.

    Parameters
    ----------
    n_vertices : int
        The vertices are named from 0.
    size : int
        The number of vertices in the clique.
    density : float, default 0.5
        The probability of every other edge.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    graph : Graph
    planted : tuple of int
        The clique's vertices, in order.
    """
    if require_count("size", size, least=0) > require_count("n_vertices", n_vertices):
        raise ValueError(f"A clique of {size:,} does not fit among {n_vertices:,} vertices.")
    if not 0 <= density <= 1:
        raise ValueError(f"density must lie between 0 and 1, not {density!r}.")
    if n_vertices > MOST_VERTICES or (density * n_vertices**2 + size**2) / 2 > MOST_GENERATED_EDGES:
        raise ValueError(f"The limits are {MOST_VERTICES:,} vertices and {MOST_GENERATED_EDGES:,} edges.")
    (rng,) = spawn_generators(random_state, 1)
    is_planted = rng.permutation(n_vertices) < size
    earlier = [
        np.flatnonzero((rng.random(vertex) < density) | (is_planted[:vertex] & is_planted[vertex]))
        for vertex in range(n_vertices)
    ]
    edges = np.column_stack(
        [np.concatenate(earlier), np.repeat(np.arange(n_vertices), list(map(len, earlier)))]
    )
    return Graph(range(n_vertices), edges), tuple(np.flatnonzero(is_planted).tolist())


@dataclass(frozen=True, eq=False, repr=False)
class CliqueSearch:
    """What `find_clique` returns. Printing it gives the verdict.

    Attributes
    ----------
    graph : Graph
        The graph that was searched.
    clique : tuple
        The names in the largest clique that any chain met.
    probabilities : ndarray of shape (vertex,)
        The posterior probability that each vertex is in the planted clique, in the order of ``graph.names``.
    chain_probabilities : ndarray of shape (chain, vertex)
        The same, from each chain alone.
    reached : tuple of ndarray
        For each chain, the move at which it first met a clique of size 1, 2 and so on.
    """

    graph: Graph
    clique: tuple[Hashable, ...]
    probabilities: NDArray[np.float64]
    chain_probabilities: NDArray[np.float64]
    reached: tuple[NDArray[np.intp], ...]

    @property
    def errors(self) -> NDArray[np.float64]:
        """The Monte Carlo error of each probability, from the spread of the chains."""
        return standard_error(self.chain_probabilities)

    @property
    def p_value(self) -> float:
        """An upper bound on the probability that a random graph of this density holds so large a clique."""
        n, m = len(self.graph), len(self.clique)
        return math.exp(
            min(0.0, math.log(math.comb(n, m)) + math.comb(m, 2) * math.log(_density(self.graph)))
        )

    @property
    def chance(self) -> float:
        """Another name for `p_value`."""
        return self.p_value

    @property
    def found(self) -> bool:
        """Whether the clique is too large to be an accident: `p_value` is below 0.01."""
        return self.p_value < _SURPRISING

    @property
    def converged(self) -> bool:
        """Whether every probability has a Monte Carlo error of at most 0.025."""
        return bool(self.errors.max() <= _MOST_ERROR)

    @property
    def verdict(self) -> str:
        """What was found, and whether the chains converged, in words."""
        n_agreeing = sum(len(moves) == len(self.clique) for moves in self.reached)
        size = f"{n_agreeing} of {len(self.reached)} chains met a clique of {len(self.clique)}"
        meaning = (
            "too large for chance"
            if self.found
            else "which chance explains: a planted one may have been missed"
        )
        error = f"the probabilities have Monte Carlo errors up to {self.errors.max():.3f}."
        trust = f"Converged: {error}" if self.converged else f"Not converged: {error} Raise n_moves."
        return f"{size}, {meaning}. {trust}"

    def __repr__(self) -> str:
        return self.verdict

    def plot(self) -> Figure:
        """Each chain's largest clique as it runs, and the links among the clique and a sample of other vertices."""
        from mixwell.plots.problems import plot_clique

        graph, members = self.graph, set(self.clique)
        shown = sorted(range(len(graph)), key=lambda vertex: graph.names[vertex] not in members)
        shown = shown[: max(min(_MOST_PLOTTED, 3 * len(members)), len(members) + 10)]
        places = np.full(len(graph), -1)
        places[shown] = range(len(shown))
        edges = places[graph.edges]
        names = [str(graph.names[vertex]) for vertex in shown]
        return plot_clique(self.reached, names, edges[edges.min(axis=1) >= 0], len(members))


def find_clique(
    graph: GraphLike,
    size: int | None = None,
    *,
    temperature: float = 2.0,
    n_moves: int = 500_000,
    n_chains: int = 4,
    n_jobs: int | None = 1,
    progress: bool = True,
    random_state: RandomState = None,
) -> CliqueSearch:
    """Sample the posterior of a clique that was planted in an otherwise random graph.

    Parameters
    ----------
    graph : Graph, path, NetworkX graph or iterable of pairs
        A path names an edge list, and each pair names an edge's two vertices.
    size : int, optional
        The expected size, which sets each vertex's prior probability. By default it is the square root of the
        number of vertices.
    temperature : float, default 2.0
        At which the chains run. The probabilities are reweighted to the posterior itself, which is at 1.
    n_moves : int, default 500,000
        Of each chain. The first half searches, and the second samples onwards from the largest clique met.
    n_chains : int, default 4
        The number of independent chains.
    n_jobs : int or None, default 1
        The number of threads, or -1 for one on each core. It does not change the result.
    progress : bool, default True
        Show a progress bar, if stderr is a terminal.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    CliqueSearch
    """
    require_positive("temperature", temperature)
    n_moves = require_count("n_moves", n_moves, least=2)
    rngs = spawn_generators(random_state, require_count("n_chains", n_chains, least=2))
    graph = as_graph(graph, MOST_VERTICES)
    if not len(graph.edges):
        raise ValueError("The graph has no edges.")
    expected = math.sqrt(len(graph)) if size is None else require_count("size", size)
    if expected >= len(graph):
        raise ValueError(f"size must be less than the number of vertices, {len(graph):,}.")
    landscape = _landscape(graph, expected, temperature, n_moves // 2)
    chains = [(new_walker(landscape), rng) for rng in rngs]
    run = run_chains(
        _advance, landscape, chains, n_moves, n_jobs=n_jobs, progress="Searching" if progress else None
    )
    return _gather(graph, [walker for walker, _ in run.states])


def _density(graph: Graph) -> float:
    return len(graph.edges) / math.comb(len(graph), 2)


def _landscape(graph: Graph, expected_size: float, temperature: float, n_search: int) -> Landscape:
    n_vertices = len(graph)
    sizes = np.arange(1, np.bincount(graph.edges.ravel()).max() + 2)
    # The m-th member brings its prior odds, and m - 1 edges that need not then have come by chance.
    log_gain = math.log(expected_size / (n_vertices - expected_size)) - (sizes - 1) * math.log(
        _density(graph)
    )
    tempered = np.clip(log_gain / temperature, -_LARGEST_LOG_RATE, _LARGEST_LOG_RATE)
    links = as_bits(n_vertices, n_vertices, graph.edges.ravel(), graph.edges[:, ::-1].ravel())
    return Landscape(links, np.r_[0, np.exp(-tempered)], np.r_[0, np.cumsum(log_gain - tempered)], n_search)


Chain = tuple[Walker, np.random.Generator]


def _advance(landscape: Landscape, chain: Chain, n_moves: int) -> tuple[Chain, None]:
    walk(landscape, chain[0], n_moves, chain[1])
    return chain, None


def _gather(graph: Graph, walkers: list[Walker]) -> CliqueSearch:
    by_chain = np.array([walker.visits / walker.now["total"] for walker in walkers])
    log_totals = np.array([walker.now["log_unit"] + math.log(walker.now["total"]) for walker in walkers])
    pooled = np.average(by_chain, axis=0, weights=np.exp(log_totals - log_totals.max()))
    best = max((walker.best[: walker.now["n_best"]] for walker in walkers), key=len)
    reached = tuple(walker.reached[1 : walker.now["n_best"] + 1] for walker in walkers)
    return CliqueSearch(
        graph, tuple(graph.names[vertex] for vertex in sorted(best)), pooled, by_chain, reached
    )
