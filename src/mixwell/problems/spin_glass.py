"""An Ising spin glass on any weighted graph, under the samplers' parallel tempering."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import numpy as np
from numba import njit
from numpy.random import Generator
from numpy.typing import NDArray

from mixwell.checks import require_choice, require_count, require_positive
from mixwell.compiling import allocating
from mixwell.diagnostics import Diagnosis, Estimate, diagnose
from mixwell.problems.graph_inputs import GraphLike, as_graph
from mixwell.problems.graphs import Graph, Neighbours
from mixwell.running import RandomState, spawn_generators
from mixwell.samplers import Gibbs, Sample, Tempering, sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_SPINS = 20_000

Spins = NDArray[np.int8]


def random_couplings(
    graph: GraphLike, law: Literal["sign", "normal"] = "sign", *, random_state: RandomState = None
) -> Graph:
    """Give a graph's edges independent random weights. On a grid, this is the Edwards-Anderson model.

    Parameters
    ----------
    graph : Graph, path, NetworkX graph or iterable of pairs
        A path names an edge list, and each pair names an edge's two vertices.
    law : {"sign", "normal"}, default "sign"
        The weights' distribution: +1 or -1 with equal probability, or standard normal.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    Graph
    """
    require_choice("law", law, ("sign", "normal"))
    graph = as_graph(graph, MOST_SPINS)
    weights = spawn_generators(random_state, 1)[0].standard_normal(len(graph.edges))
    return Graph(graph.names, graph.edges, np.sign(weights) if law == "sign" else weights)


@dataclass(frozen=True, eq=False, repr=False)
class SpinGlass:
    """What `sample_spin_glass` returns. Printing it gives the estimates and the verdict.

    Attributes
    ----------
    graph : Graph
        The couplings.
    temperature : float
        That of the draws.
    sample : mixwell.samplers.Sample
        Its draws are the spins, of shape (chain, draw, vertex).
    """

    graph: Graph
    temperature: float
    sample: Sample

    @property
    def energies(self) -> NDArray[np.float64]:
        """Of each draw, (chain, draw)."""
        return -self.temperature * self.sample.log_density

    @property
    def overlaps(self) -> NDArray[np.float64]:
        """The mean product of spins between each chain and the next, (chain, draw)."""
        spins = self.sample.draws
        return (spins * np.roll(spins, 1, axis=0)).mean(axis=2)

    @property
    def energy(self) -> Estimate:
        """The mean energy of the whole system."""
        return self.diagnostics.estimate(0)

    @property
    def log_z(self) -> Estimate:
        """The log of the partition function."""
        return self.sample.ladder.log_z

    @property
    def lowest(self) -> tuple[float, Spins]:
        """The lowest energy among the draws, and its spins."""
        place = np.unravel_index(self.energies.argmin(), self.energies.shape)
        return float(self.energies[place]), self.sample.draws[place]

    @cached_property
    def diagnostics(self) -> Diagnosis:
        """Of the energy. `sample.diagnostics` adds every spin, and the ladder."""
        return diagnose(self.energies[..., None])

    @property
    def converged(self) -> bool:
        """Whether `sample`, with all its spins, has converged."""
        return self.sample.converged

    def __repr__(self) -> str:
        return f"Energy {self.energy}, lowest {self.lowest[0]:g}; ln Z {self.log_z}. {self.sample.verdict}"

    def plot(self) -> Figure:
        """The laws of the energy and of the overlap, and the ladder that warm-up chose."""
        from mixwell.plots.problems import plot_spin_glass

        title = f"Temperature {self.temperature:g}. {self.sample.diagnostics.headline}"
        return plot_spin_glass(
            self.energies, self.overlaps, self.sample.ladder.betas / self.temperature, title
        )


def sample_spin_glass(
    couplings: GraphLike,
    temperature: float,
    *,
    n_draws: int = 1000,
    thin: int | Literal["auto"] = "auto",
    n_rungs: int | None = None,
    n_chains: int = 4,
    n_jobs: int | None = 1,
    progress: bool = True,
    random_state: RandomState = None,
) -> SpinGlass:
    """Sample an Ising spin glass by parallel tempering.

    Spins are +1 or -1. The energy is minus the sum, over edges, of the weight times the two spins.

    Parameters
    ----------
    couplings : Graph, path, NetworkX graph or iterable of triples
        A path names an edge list with weights, and each triple is two names and a weight.
    temperature : float
        In the units of the weights.
    n_draws : int, default 1000
        The draws kept from each chain.
    thin : int or "auto", default "auto"
        The sweeps for each draw. "auto" doubles it, up to a limit, until the chains converge.
    n_rungs : int, optional
        The number of temperatures, from infinity down. By default it grows as the root of the number of spins.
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
    SpinGlass
    """
    require_positive("temperature", temperature)
    require_count("n_chains", n_chains, least=2)
    graph = as_graph(couplings, MOST_SPINS, weighted=True)
    n_spins, neighbours = len(graph), graph.neighbours
    start_rng, rng = spawn_generators(random_state, 2)
    kernel = Tempering(
        Gibbs(_sweep),
        n_rungs=8 + math.isqrt(n_spins) if n_rungs is None else n_rungs,
        log_reference_z=n_spins * math.log(2),
    )
    found = sample(
        _log_weight,
        starts=list(start_rng.choice(np.array([-1, 1], np.int8), (n_chains, n_spins))),
        n_draws=n_draws,
        kernel=kernel,
        args=(neighbours._replace(weights=neighbours.weights / temperature),),
        thin=thin,
        n_jobs=n_jobs,
        progress=progress,
        random_state=rng,
    )
    return SpinGlass(graph, float(temperature), found)


@njit(inline="always")
def _field(spins: Spins, site: int, neighbours: Neighbours) -> float:
    field = 0.0
    for edge in range(neighbours.starts[site], neighbours.starts[site + 1]):
        field += neighbours.weights[edge] * spins[neighbours.vertices[edge]]
    return field


@allocating
def _log_weight(spins: Spins, neighbours: Neighbours) -> float:
    total = 0.0
    for site in range(len(spins)):
        total += spins[site] * _field(spins, site, neighbours)
    return total / 2


@allocating
def _sweep(spins: Spins, beta: float, rng: Generator, neighbours: Neighbours) -> Spins:
    """A heat-bath pass."""
    spins = spins.copy()
    for site in range(len(spins)):
        spins[site] = (
            1 if rng.random() * (1 + math.exp(-2 * beta * _field(spins, site, neighbours))) < 1 else -1
        )
    return spins
