"""Run hard discs until their pressure is known, and report what the chains found."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from mixwell.aliases import FilePath, Floats
from mixwell.diagnostics import Diagnosis
from mixwell.running import RandomState, run_chains, spawn_generators

from .box import Box
from .chain import ACCEPTED, MOVES, Chain, advance, new_chain, set_running
from .configuration import Configuration
from .estimates import Estimate, Measurements, PairCorrelation
from .lattices import lattice_starts
from .plan import Plan, make_plan
from .saving import read_run, write_run
from .stopping import Length, require_room

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A chain whose mean psi6 stays this large has kept one orientation.
_FROZEN_ORDER = 0.4


def simulate(
    n: int | None = None,
    packing: float | None = None,
    *,
    method: str = "event_chain",
    walls: bool = False,
    aspect: float = 1.0,
    start: Configuration | None = None,
    n_sweeps: int | None = None,
    precision: float = 1e-3,
    max_sweeps: int | None = None,
    n_chains: int = 4,
    step: float | None = None,
    r_max: float = 5.0,
    n_bins: int = 100,
    n_jobs: int | None = 1,
    random_state: RandomState = None,
) -> Simulation:
    """Sample hard discs in a box, and estimate their pressure and order.

    Parameters
    ----------
    n : int
        The number of discs.
    packing : float
        The packing fraction: the share of the box that the discs cover.
    method : {"event_chain", "metropolis"}, default "event_chain"
        Event-chain Monte Carlo, or Metropolis moves of one disc.
    walls : bool, default False
        Give the box hard walls. Otherwise it is periodic.
    aspect : float, default 1.0
        The box's width over its height.
    start : Configuration, optional
        Discs and a box of your own, in place of `n`, `packing`, `walls` and `aspect`.
    n_sweeps : int, optional
        Run each chain for exactly so long. A sweep is about one move per disc.
    precision : float, default 0.001
        Without `n_sweeps`, run until the chains converge and the pressure's relative error is at most this.
    max_sweeps : int, optional
        The limit on such a run, which warns if it is reached. By default it depends on the number of discs.
    n_chains : int, default 4
        The number of independent chains.
    step : float, optional
        The largest Metropolis shift along an axis, in diameters. By default it is chosen for the packing.
    r_max : float, default 5.0
        The pair correlation is measured from contact to so many diameters.
    n_bins : int, default 100
        The bins of the pair correlation.
    n_jobs : int or None, default 1
        The number of threads, or -1 for one on each core. It does not change the result.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    Simulation
    """
    if start is None:
        if n is None or packing is None:
            raise ValueError("Give the number of discs and their packing, such as n=72, packing=0.65.")
        box = Box.holding(n, packing, aspect, walls)
    elif not isinstance(start, Configuration):
        raise ValueError(
            "start must be a Configuration, such as Configuration(positions, Box(width, height))."
        )
    elif n is not None or packing is not None or walls or aspect != 1:
        raise ValueError("A start brings its own discs and box, so leave out n, packing, walls and aspect.")
    else:
        n, box = start.n, start.box
    require_room(box, n_chains)
    plan = make_plan(n, box, method, step, r_max, n_bins)
    length = Length.checked(n_sweeps, precision, max_sweeps, n * n_chains, done=0)
    generators = spawn_generators(random_state, n_chains)
    if start is None:
        assert packing is not None
        starts = lattice_starts(n, packing, aspect, walls, generators)
    else:
        starts = [start] * n_chains
    chains = [new_chain(first, plan, rng) for first, rng in zip(starts, generators, strict=True)]
    return _run(plan, chains, length, n_jobs)


def load(path: FilePath) -> Simulation:
    """Read a simulation that `Simulation.save` wrote. Nothing in the file is executed.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Simulation

    Raises
    ------
    ValueError
        If the file is damaged, or holds something else.
    """
    return Simulation(*read_run(path))


def _run(plan: Plan, chains: Sequence[Chain], length: Length, n_jobs: int | None) -> Simulation:
    n, box = chains[0].configuration.n, chains[0].configuration.box
    run = run_chains(
        advance,
        plan,
        [set_running(chain) for chain in chains],
        length.first,
        n_jobs=n_jobs,
        progress="Moving discs",
        more_steps=lambda run: length.more(run.n_steps, Measurements(run.states, n, box, plan)),
    )
    ended = [
        Chain(Configuration(grid.positions, box), rng, table, done) for grid, rng, table, done in run.states
    ]
    result = Simulation(plan, ended)
    if length.precision is not None and not length.is_met(result._measured):
        goal = (
            f"the pressure's error fell to {100 * length.precision:g}%"
            if result.converged
            else "they converged"
        )
        message = f"The chains stopped at their limit of {length.most:,} sweeps, before {goal}. Raise it, or resume."
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return result


class Simulation:
    """What `simulate` returns. It never changes: `resume` returns a longer one.

    `pressure`, `compressibility_factor`, `local_order` and `hexatic_order` each have a `value` and a Monte Carlo
    `error`. They leave out the first quarter of each chain, as warm-up. Printing it gives them and the verdict.
    """

    def __init__(self, plan: Plan, chains: Sequence[Chain]) -> None:
        self._plan, self._chains = plan, tuple(chains)

    @property
    def configurations(self) -> list[Configuration]:
        """Where each chain ended."""
        return [chain.configuration for chain in self._chains]

    @property
    def configuration(self) -> Configuration:
        """Where the first chain ended."""
        return self._chains[0].configuration

    @property
    def method(self) -> str:
        """Either "event_chain" or "metropolis"."""
        return self._plan.method

    @property
    def n_sweeps(self) -> int:
        """Of each chain, warm-up included."""
        return self._chains[0].n_sweeps

    @property
    def n_moves(self) -> int:
        """Metropolis proposals or collisions, in all the chains."""
        return int(self._total(MOVES))

    @property
    def acceptance_rate(self) -> float:
        """The share of Metropolis proposals that were taken. Event chains reject nothing."""
        return 1.0 if self._plan.event_chain else self._total(ACCEPTED) / self.n_moves

    @property
    def pressure(self) -> Estimate:
        """beta P d^2, where d is the diameter."""
        return self._measured.estimate("pressure")

    @property
    def compressibility_factor(self) -> Estimate:
        """Z = beta P V / N, which is 1 for an ideal gas."""
        density = self.configuration.n / self.configuration.box.area
        return Estimate(self.pressure.value / density, self.pressure.error / density)

    @property
    def local_order(self) -> Estimate:
        """The mean modulus of the discs' psi6: how hexagonal their surroundings are."""
        return self._measured.estimate("local_order")

    @property
    def hexatic_order(self) -> Estimate:
        """The modulus of the discs' mean psi6: how far their hexagons line up across the box."""
        return self._measured.estimate("hexatic_order")

    @property
    def pair_correlation(self) -> PairCorrelation:
        """g(r), with its errors."""
        return self._measured.pair_correlation

    @property
    def draws(self) -> Floats:
        """Block means after warm-up, of shape (chain, block, 5).

        The last axis is the pressure, the local order, the hexatic order, and the mean psi6's two parts.
        """
        return self._measured.draws

    @property
    def diagnostics(self) -> Diagnosis:
        """The diagnosis of `draws`."""
        return self._measured.diagnosis

    @property
    def converged(self) -> bool:
        """Whether `diagnostics` finds no fault."""
        return self.diagnostics.converged

    @property
    def verdict(self) -> str:
        """Whether the chains converged, and how far to trust the estimates, in words."""
        notes = [self.diagnostics.verdict]
        if not self.converged:
            notes.append("The error bars may be too small.")
        if np.linalg.norm(self.draws[..., -2:].mean(axis=1), axis=-1).min() > _FROZEN_ORDER:
            notes.append("Each chain kept one orientation, so the figures may hold for that crystal alone.")
        return " ".join(notes)

    def resume(
        self,
        n_sweeps: int | None = None,
        *,
        precision: float = 1e-3,
        max_sweeps: int | None = None,
        n_jobs: int | None = 1,
    ) -> Simulation:
        """Run the chains on from where they ended.

        Parameters
        ----------
        n_sweeps : int, optional
            Run exactly so many more.
        precision, max_sweeps, n_jobs
            As in `simulate`.

        Returns
        -------
        Simulation
            The same as one unbroken run would give.
        """
        n_discs = self.configuration.n * len(self._chains)
        length = Length.checked(n_sweeps, precision, max_sweeps, n_discs, done=self.n_sweeps)
        return _run(self._plan, self._chains, length, n_jobs) if length.first else self

    def save(self, path: FilePath) -> None:
        """Write the configurations, measurements and random generators, for `mixwell.discs.load`."""
        write_run(self._plan, self._chains, path)

    def plot(self) -> Figure:
        """Draw the first chain's discs in both colourings, the pair correlation, and each chain's pressure."""
        from mixwell.plots.discs import plot_run

        discs, measured = self.configuration, self._measured
        return plot_run(
            discs.positions,
            discs.local_order(),
            discs.box.sides,
            discs.box.walls,
            pairs=self.pair_correlation,
            pressures=measured.history[..., 0],
            block=measured.block,
            n_warmup_blocks=measured.n_warmup_blocks,
            title=f"{discs.n:,} discs at packing {discs.packing:.4g}: pressure {self.pressure}. "
            + ("Converged." if self.converged else "Not converged."),
        )

    def __repr__(self) -> str:
        moves = "events" if self._plan.event_chain else f"moves, {self.acceptance_rate:.0%} accepted"
        figures = {
            "pressure, beta P d^2": self.pressure,
            "Z = beta P V / N": self.compressibility_factor,
            "hexatic order": self.hexatic_order,
            "local order": self.local_order,
        }
        return "\n".join(
            [
                repr(self.configuration).strip("<>"),
                f"{'Event chains' if self._plan.event_chain else 'Metropolis'}: "
                f"{len(self._chains)} x {self.n_sweeps:,} sweeps, {self.n_moves:,} {moves}",
                *(f"  {name:<22}{estimate}" for name, estimate in figures.items()),
                self.verdict,
            ]
        )

    @cached_property
    def _measured(self) -> Measurements:
        return Measurements(self._chains, self.configuration.n, self.configuration.box, self._plan)

    def _total(self, column: int) -> float:
        return float(sum(chain.table[:, column].sum() for chain in self._chains))
