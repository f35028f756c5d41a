"""A finite Markov chain, and the exact questions that can be put to it."""

import math
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from mixwell.chains import distance, gaps, hitting, modes
from mixwell.chains.checks import check_eps, listed_times, whole_steps
from mixwell.chains.evolution import Evolution
from mixwell.chains.kernel import Kernel
from mixwell.chains.limits import beyond_doubles
from mixwell.chains.spectrum import require_whole_spectrum
from mixwell.chains.states import Default, PerState, Start
from mixwell.checks import require_count

if TYPE_CHECKING:
    from mixwell.running.seeds import RandomState

FIRST = Default.FIRST_STATE


class MarkovChain(Kernel):
    """The chain that moves from state x to y with probability P[x, y]. P is dense or `scipy.sparse`.

    Vectors are in the order of `labels`. A state is named by its label, or by its position unless some
    label is an integer.

    Parameters
    ----------
    P : array_like or sparse matrix
        Square, with rows that sum to 1. Rows that miss 1 by the rounding of a printed matrix are rescaled,
        with a warning that `rescaling` repeats.
    labels : iterable
        A hashable name for each state. By default they are numbered from 0.
    """

    # Spectrum

    @cached_property
    def _recurrent_gap(self) -> float:
        return gaps.gap(self._recurrent) if self._recurrent.n > 1 else math.inf

    @cached_property
    def _transient_gap(self) -> float:
        transient = [self._classes.members[index] for index in np.flatnonzero(~self._classes.is_closed)]
        found = min(
            (
                gaps.gap(self._block(members, False)) if len(members) > 1 else self._moves.leaving[members[0]]
                for members in transient
            ),
            default=math.inf,
        )
        if found == 0:
            raise beyond_doubles()
        return float(found)

    def spectral_gap(self) -> float:
        """One minus the second largest eigenvalue, or its real part. Tiny gaps keep their digits."""
        if len(self._classes.closed) > 1:
            return 0.0
        return min(self._recurrent_gap, self._transient_gap) if self.n_states > 1 else 1.0

    def absolute_gap(self) -> float:
        """One minus the second largest modulus of an eigenvalue. This is the gap that governs convergence."""
        return self._absolute_gap

    @cached_property
    def _absolute_gap(self) -> float:
        if len(self._classes.closed) > 1 or self.period() > 1:
            return 0.0
        recurrent = gaps.absolute_gap(self._recurrent, self._recurrent_gap) if self._recurrent.n > 1 else 1.0
        return min(recurrent, self._transient_gap)

    def _count(self, k: int | None) -> int:
        if k is not None:
            require_count("k", k, most=self.n_states)
        if k is None:
            require_whole_spectrum(max(map(len, self._classes.members)))
        return k or self.n_states

    def eigenvalues(self, k: int | None = None) -> np.ndarray:
        """All eigenvalues or the first `k`, by decreasing real part. For a tiny gap use `spectral_gap`.

        Parameters
        ----------
        k : int, optional
            How many to find. By default, all.
        """
        count = self._count(k)
        if k is not None and self.is_irreducible() and self.is_reversible() and not self._recurrent.is_small:
            return 1 - modes.slowest_modes(self._recurrent, count)[0]
        found = []
        for members, is_closed in zip(self._classes.members, self._classes.is_closed, strict=True):
            if len(members) == 1:
                found.append(self._moves.hold[members])
            else:
                block = self._recurrent if self.is_irreducible() else self._block(members, is_closed)
                found.append(np.append([1.0] * int(is_closed), 1 - block.rates[int(is_closed) :]))
        values = np.sort(np.concatenate(found))[::-1][:count]
        return values if values.imag.any() else values.real

    def eigenfunctions(self, k: int | None = None, weighted: bool = False) -> np.ndarray:
        """Column i has P psi = eigenvalues()[i] psi. The columns are orthonormal under the stationary law.

        With `weighted` they are multiplied by sqrt(stationary), which is accurate however small that is.

        Parameters
        ----------
        k : int, optional
            How many to find. By default, all.
        weighted : bool, default False
            Whether to multiply by the root of the stationary law.
        """
        self._require_irreducible("an eigenfunction basis")
        if not self.is_reversible():
            raise ValueError("only a reversible chain has orthonormal eigenfunctions; see eigenvalues()")
        rates, vectors = modes.slowest_modes(self._recurrent, self._count(k))
        return vectors if weighted else modes.as_eigenfunctions(self._recurrent, rates, vectors)

    # Convergence

    @cached_property
    def _evolution(self) -> Evolution:
        return Evolution(self._moves)

    def law(self, steps: int, start: Start = FIRST) -> np.ndarray:
        """The law after `steps` steps from a state or from another law.

        Parameters
        ----------
        steps : int
            The number of steps.
        start : state or law, optional
            Where the chain begins.
        """
        law = self._evolution.advance(self._states.law(start)[:, None], whole_steps(steps))[:, 0]
        return law / law.sum()

    def tv_curve(self, steps: int | Iterable[int], start: Start = FIRST) -> np.ndarray:
        """Total-variation distance from the stationary law at times 0, 1, ..., `steps`, or at listed times.

        `start` is a state or a law. With None, each value is that of the worst state for its time.

        Parameters
        ----------
        steps : int or iterable of int
            The last time, or the times wanted.
        start : state, law or None, optional
            Where the chain begins. None is the worst state.
        """
        return self._curve(steps, start, distance.total_variation)

    def chi_square_curve(self, steps: int | Iterable[int], start: Start = FIRST) -> np.ndarray:
        """Like `tv_curve`, for the sum of (law - stationary)^2 / stationary, which is at least 4 TV^2.

        Parameters
        ----------
        steps : int or iterable of int
            The last time, or the times wanted.
        start : state, law or None, optional
            Where the chain begins. None is the worst state.
        """
        self._require_irreducible("the chi-square distance")
        if self.stationary().min() < 1e-300:
            raise ValueError("stationary probabilities below 1e-300 make chi-square overflow; use tv_curve")
        return self._curve(steps, start, distance.chi_square)

    def _curve(self, steps: int | Iterable[int], start: Start, metric: distance.Metric) -> np.ndarray:
        law = None if start is None else self._states.law(start)
        asked = listed_times(steps)
        times = sorted({0, *asked})
        found = dict(
            zip(times, distance.curve(self._evolution, self.stationary(), law, times, metric), strict=True)
        )
        return np.array([found[time] for time in asked])

    def mixing_time(self, eps: float = 0.25, start: Start = None) -> int | float:
        """The first time at which total variation is at most `eps`, from the worst state or from `start`.

        It is an exact integer up to about 1e12, a float above, and infinite if the chain never mixes.

        Parameters
        ----------
        eps : float, default 0.25
            The total-variation distance that counts as mixed.
        start : state, law or None, optional
            Where the chain begins. None is the worst state.
        """
        return self._mixing(eps, start).time

    def slowest_start(self, eps: float = 0.25) -> Any:
        """A state from which the chain takes its whole `mixing_time(eps)`.

        Parameters
        ----------
        eps : float, default 0.25
            The total-variation distance that counts as mixed.
        """
        return self.labels[self._mixing(eps, None).slowest]

    @cached_property
    def _worst_mixing(self) -> dict[float, distance.Mixing]:
        return {}

    def _mixing(self, eps: float, start: Start) -> distance.Mixing:
        check_eps(eps)
        if start is None and eps in self._worst_mixing:
            return self._worst_mixing[eps]
        law = None if start is None else self._states.law(start)
        closed, period = self._classes.closed, self.period()
        is_in_one_phase = law is None or law[closed[0]].max() == 1
        if len(closed) > 1 or (is_in_one_phase and eps < 1 - 1 / period):
            return distance.Mixing(math.inf, int(closed[0][0]))
        if law is None:
            self._evolution.require_squaring(
                "the worst-start mixing time", "give a start, or use sinclair_bounds"
            )
        found = distance.mixing(self._evolution, self.stationary(), law, eps)
        if found.time == math.inf and period == 1:
            raise beyond_doubles()
        if law is None:
            self._worst_mixing[eps] = found
        return found

    # Hitting

    def hitting_times(self, target: Any) -> np.ndarray:
        """The mean steps from each state to `target`, a state or a set; infinite if it may be missed.

        Parameters
        ----------
        target : state or set of states
            The states to be reached.
        """
        return hitting.hitting_times(self._moves, self._states.mask(target))

    def hitting_probabilities(self, target: Any, avoiding: Any = None) -> np.ndarray:
        """The probability from each state of ever reaching `target`, or of reaching it before `avoiding`.

        Parameters
        ----------
        target : state or set of states
            The states to be reached.
        avoiding : state or set of states, optional
            States that must not be reached first.
        """
        goal, obstacle = self._states.mask(target), None if avoiding is None else self._states.mask(avoiding)
        if obstacle is not None and (goal & obstacle).any():
            raise ValueError("a state is in both target and avoiding; remove it from one")
        return hitting.hitting_probabilities(self._moves, goal, obstacle)

    def absorption_probabilities(self) -> np.ndarray:
        """The probability from each state of ending in each of `closed_classes()`, shape (state, class)."""
        return hitting.absorption_probabilities(self._moves, self._classes)

    # Paths and averages

    def _path(self, steps: int, start: Start, random_state: RandomState) -> np.ndarray:
        from mixwell.chains.simulation import sample_path  # nothing else here needs Numba, which loads slowly

        return sample_path(self._moves, self._states.law(start), whole_steps(steps), random_state)

    def simulate(self, steps: int, start: Start = FIRST, random_state: RandomState = None) -> np.ndarray:
        """The states of one path at times 0, 1, ..., `steps`.

        Parameters
        ----------
        steps : int
            The number of steps.
        start : state or law, optional
            Where the chain begins.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        return self._states.as_array(self._path(steps, start, random_state))

    def ergodic_averages(
        self, f: PerState, steps: int, start: Start = FIRST, random_state: RandomState = None
    ) -> np.ndarray:
        """The running mean of `f` along one path, at times 0, 1, ..., `steps`.

        Parameters
        ----------
        f : array_like, mapping or callable
            A function on the states.
        steps : int
            The number of steps.
        start : state or law, optional
            Where the chain begins.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        values = self._states.values(f, "f")[self._path(steps, start, random_state)]
        return np.cumsum(values) / np.arange(1, len(values) + 1)

    def expectation(self, f: PerState) -> float:
        """The stationary mean of `f`, to which its ergodic averages converge.

        Parameters
        ----------
        f : array_like, mapping or callable
            A function on the states.
        """
        return float(self.stationary() @ self._states.values(f, "f"))

    def asymptotic_variance(self, f: PerState) -> float:
        """The limit of t times the variance of the ergodic average of `f` over t steps.

        Parameters
        ----------
        f : array_like, mapping or callable
            A function on the states.
        """
        values = self._states.values(f, "f")[self._classes.closed[0]]
        return hitting.asymptotic_variance(
            self._recurrent.moves, np.exp(self._recurrent.log_stationary), values
        )
