"""Count a graph's independent sets with a sampler, by annealed importance sampling.

Give a set of m vertices the weight fugacity**m. The total weight is 1 at fugacity 0, and the count at fugacity
1. Heat-bath sweeps follow the fugacity upwards, and the product of the weight's rises along a run is an unbiased
estimate of the count, however badly the sweeps mix. Independent runs give the interval.
"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.checks import require_count, require_level, require_positive
from mixwell.compiling import entry_point, kernel
from mixwell.diagnostics.estimate import standard_error, student_reach
from mixwell.io.words import scientific
from mixwell.problems.graph_inputs import GraphLike, as_graph
from mixwell.problems.graphs import Neighbours
from mixwell.running import RandomState, run_chains, spawn_generators

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_VERTICES = 10_000
_BATCH, _N_BATCHES = 128, 2  # The runs of a batch share each pass over the graph, as the lanes of vectors.
_N_UNIFORM_VALUES = 2**32
_UNIFORMS_AT_ONCE = 2**16
_MOST_WORK = 1e8  # sweeps times vertices in an automatic run: about half a minute
_MARGIN = 1.5  # on the pilot's variance, which is itself noisy
_MOST_LOG_VARIANCE = 1.0  # Past this a few runs carry the mean, and the interval stops covering.


@dataclass(frozen=True, eq=False, repr=False)
class Count:
    """An estimated number of independent sets, the empty one included.

    Attributes
    ----------
    log_estimates : ndarray of shape (run,)
        The natural log of each run's own unbiased estimate.
    level : float
        The confidence level of `interval`.
    n_sweeps : int
        The length of each run.
    """

    log_estimates: NDArray[np.float64]
    level: float
    n_sweeps: int

    @property
    def log_value(self) -> float:
        """The natural log of `value`."""
        return float(np.logaddexp.reduce(self.log_estimates) - math.log(len(self.log_estimates)))

    @property
    def relative_error(self) -> float:
        """The standard error, as a share of the value."""
        return float(standard_error(np.exp(self.log_estimates - self.log_value)))

    @property
    def log_interval(self) -> tuple[float, float]:
        """The natural logs of the ends of `interval`."""
        reach = student_reach(self.level, len(self.log_estimates) - 1) * self.relative_error
        return self.log_value - reach, self.log_value + reach

    @property
    def value(self) -> float:
        """The mean of the runs' estimates. It raises OverflowError if a float cannot hold it."""
        return _exp(self.log_value)

    @property
    def interval(self) -> tuple[float, float]:
        """The confidence interval for the count, at `level`."""
        return _exp(self.log_interval[0]), _exp(self.log_interval[1])

    @property
    def converged(self) -> bool:
        """Whether the runs agree well enough for the interval to hold: their logs' variance is at most 1."""
        return bool(self.log_estimates.var() <= _MOST_LOG_VARIANCE)

    def __repr__(self) -> str:
        value, low, high = map(_scientific, (self.log_value, *self.log_interval))
        if not self.converged:
            return f"Not converged: {value} is likely too low. Raise n_sweeps from {self.n_sweeps:,}."
        return f"About {value} independent sets ({100 * self.level:g}% interval {low} to {high})."

    def plot(self, exact: int | None = None) -> Figure:
        """The runs' estimates, and their mean and its interval as runs are added."""
        from mixwell.plots.problems import plot_count

        truth = None if exact is None else math.exp(math.log(exact) - self.log_value)
        reach = self.log_interval[1] - self.log_value
        return plot_count(
            np.exp(self.log_estimates - self.log_value), self.level, reach, truth, title=repr(self)
        )


def _exp(log_count: float) -> float:
    if log_count > math.log(np.finfo(float).max):
        raise OverflowError(
            f"{_scientific(log_count)} is too large for a float. Use log_value and log_interval."
        )
    return math.exp(log_count)


def _scientific(log_count: float) -> str:
    return f"{math.exp(log_count):,.1f}" if log_count < math.log(10_000) else scientific(log_count, 4)


def count_independent_sets(
    graph: GraphLike,
    *,
    tolerance: float = 0.02,
    level: float = 0.95,
    n_sweeps: int | Literal["auto"] = "auto",
    n_jobs: int | None = 1,
    progress: bool = True,
    random_state: RandomState = None,
) -> Count:
    """Estimate how many sets of vertices have no edge inside them, by annealed importance sampling.

    Parameters
    ----------
    graph : Graph, path, NetworkX graph or iterable of pairs
        A path names an edge list, and each pair names an edge's two vertices.
    tolerance : float, default 0.02
        The wanted half-width of the interval, as a share of the count.
    level : float, default 0.95
        The interval's confidence level.
    n_sweeps : int or "auto", default "auto"
        The length of each of the 256 runs. "auto" chooses it for the tolerance by a pilot run, up to a limit.
    n_jobs : int or None, default 1
        The number of threads, or -1 for one on each core. It does not change the result.
    progress : bool, default True
        Show a progress bar, if stderr is a terminal.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    Count
    """
    require_positive("tolerance", tolerance)
    require_level(level)
    pilot_rng, *rngs = spawn_generators(random_state, 1 + _N_BATCHES)
    neighbours = as_graph(graph, MOST_VERTICES).neighbours
    n_vertices = len(neighbours.starts) - 1

    def anneal(n_sweeps: int, rngs: list[np.random.Generator]) -> NDArray[np.float64]:
        batches = [Batch(np.zeros((n_vertices, _BATCH), np.uint8), np.zeros(_BATCH), rng) for rng in rngs]
        label = "Counting" if progress else None
        run = run_chains(
            _advance, Schedule(neighbours, n_sweeps), batches, n_sweeps, n_jobs=n_jobs, progress=label
        )
        return np.concatenate([batch.log_estimates for batch in run.states])

    if n_sweeps == "auto":
        # The pilot is thrown away, since stopping on the runs' own spread would bias the interval.
        n_runs, n_pilot = _BATCH * _N_BATCHES, 100 + n_vertices // 20
        wanted = min(n_runs * (tolerance / student_reach(level, n_runs - 1)) ** 2, _MOST_LOG_VARIANCE / 4)
        needed = _MARGIN * n_pilot * anneal(n_pilot, [pilot_rng]).var() / wanted
        n_sweeps = int(
            np.clip(needed, n_pilot, _MOST_WORK / (n_vertices + len(neighbours.vertices) / 20 + 10))
        )
    return Count(anneal(require_count("n_sweeps", n_sweeps), rngs), level, n_sweeps)


class Schedule(NamedTuple):
    neighbours: Neighbours
    n_sweeps: int


@dataclass
class Batch:
    chosen: NDArray[np.uint8]  # (vertex, run)
    log_estimates: NDArray[np.float64]
    rng: np.random.Generator
    n_sweeps: int = 0


def _advance(schedule: Schedule, batch: Batch, n_sweeps: int) -> tuple[Batch, None]:
    end, scratch = batch.n_sweeps + n_sweeps, np.zeros(_BATCH, np.uint8)
    while batch.n_sweeps < end:
        n = min(end - batch.n_sweeps, -(-_UNIFORMS_AT_ONCE // batch.chosen.size))
        uniforms = batch.rng.bit_generator.random_raw(n * batch.chosen.size // 2).view(np.uint32)
        uniforms = uniforms.reshape(n, *batch.chosen.shape)
        counts = np.zeros(_BATCH, np.uint16)
        _anneal(schedule, batch.n_sweeps, uniforms, batch.chosen, batch.log_estimates, scratch, counts)
        batch.n_sweeps += n
    return batch, None


@kernel
def _rung(schedule: Schedule, sweep: int) -> tuple[int, float]:
    """How many 32-bit values choose a free vertex in this sweep, and the fugacity to which that exactly amounts.

    The variance of a set's size is at first proportional to the fugacity, so equal steps in its root cost alike.
    """
    wanted = min((sweep + 1) / schedule.n_sweeps, 1.0) ** 2
    threshold = math.ceil(_N_UNIFORM_VALUES * wanted / (1 + wanted))
    return threshold, threshold / (_N_UNIFORM_VALUES - threshold)


@entry_point
def _anneal(
    schedule: Schedule,
    first_sweep: int,
    uniforms: NDArray[np.uint32],
    chosen: NDArray[np.uint8],
    log_estimates: NDArray[np.float64],
    blocked: NDArray[np.uint8],
    counts: NDArray[np.uint16],
) -> None:
    """Sweep once for each layer of `uniforms`, (sweep, vertex, run). `blocked` and `counts` are working memory."""
    starts, adjacent, _ = schedule.neighbours
    n_vertices, n_runs = chosen.shape
    for layer in range(len(uniforms)):
        sweep = first_sweep + layer
        threshold, fugacity = _rung(schedule, sweep)
        log_rise = math.log(_rung(schedule, sweep + 1)[1] / fugacity)
        for vertex in range(n_vertices):
            blocked[:] = 0
            for edge in range(starts[vertex], starts[vertex + 1]):
                others = chosen[adjacent[edge]]
                for run in range(n_runs):
                    blocked[run] |= others[run]
            own, drawn = chosen[vertex], uniforms[layer, vertex]
            for run in range(n_runs):
                own[run] = (drawn[run] < np.uint32(threshold)) & (blocked[run] == 0)
                counts[run] += own[run]
            # From the empty set, a sweep is an importance sample: each free vertex had two options.
            if sweep == 0:
                for run in range(n_runs):
                    log_estimates[run] += (1 - blocked[run]) * math.log1p(fugacity)
        for run in range(n_runs):
            log_estimates[run] += counts[run] * log_rise
            counts[run] = 0
