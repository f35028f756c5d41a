"""Two copies of a chain, the leader some steps ahead of the follower, coupled so that they meet."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from mixwell.aliases import Floats
from mixwell.checks import require_count
from mixwell.running import RandomState, spawn_generators
from mixwell.samplers.couplings.meetings import LaggedMeetings
from mixwell.samplers.couplings.pairs import run_pairs
from mixwell.samplers.couplings.unbiased import UnbiasedEstimate, Window

type Count = int | Literal["auto"]
# The weighted sum of the user's function over some positions.
type Integrate = Callable[[np.ndarray, Floats], Any]

_PIECE_STEPS = 4096
_FIRST_LAG, _PILOT_PAIRS, _PILOT_QUANTILE = 8, 40, 0.95
_LAGS_AVERAGED = 5


class Piece(NamedTuple):
    """Consecutive positions. There are none for the follower before it starts, or once the two have met."""

    first_time: int  # by the leader's clock
    leader: np.ndarray
    follower: np.ndarray | None


class LaggedCoupling(ABC):
    """A subclass says how one chain starts and how two move together."""

    @abstractmethod
    def _start(self, rng: np.random.Generator) -> Any:
        """A new chain's state."""

    @abstractmethod
    def _advance(
        self, leader: Any, follower: Any, is_coupled: bool, n_steps: int, rng: np.random.Generator
    ) -> tuple[Any, Any, np.ndarray, bool]:
        """Move the leader alone, or both until they meet. Return both states, their paths and whether they met.

        The paths have shape (2, step, ...), and hold the positions *before* each step.
        """

    @abstractmethod
    def _integrator(self, f: Any) -> Integrate: ...

    def meet(
        self,
        n_pairs: int = 200,
        *,
        lag: Count = "auto",
        max_steps: int = 100_000,
        n_jobs: int | None = 1,
        random_state: RandomState = None,
    ) -> LaggedMeetings:
        """Run pairs until they meet, for an upper bound on the distance from the target after each step.

        Every lag gives a valid bound. "auto" finds, from separate pairs, one long enough to give a tight one.

        Parameters
        ----------
        n_pairs : int, default 200
            How many independent pairs to run.
        lag : int or "auto", default "auto"
            The steps by which the leading copy is ahead.
        max_steps : int, default 100000
            A pair that has not met by then is given up.
        n_jobs : int, default 1
            Threads. The results do not depend on it.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        max_steps = require_count("max_steps", max_steps)
        pilot_rng, rng = spawn_generators(random_state, 2)
        lag = self._pilot_lag(max_steps, n_jobs, pilot_rng) if lag == "auto" else require_count("lag", lag)
        times = run_pairs(partial(self._meeting_time, lag, max_steps), n_pairs, n_jobs, rng)
        return LaggedMeetings(np.array(times, float), max_steps, lag)

    def estimate(
        self,
        f: Any = None,
        n_pairs: int = 200,
        *,
        n_warmup: Count = "auto",
        n_steps: Count = "auto",
        lag: Count = "auto",
        max_steps: int = 100_000,
        n_jobs: int | None = 1,
        random_state: RandomState = None,
    ) -> UnbiasedEstimate:
        """The target's mean of `f`, by default of the state itself, without bias from the start.

        Each pair averages `n_steps` steps after `n_warmup`, and corrects that average. These settings change
        only the variance. By default the warm-up is one lag, and five lags are averaged.

        Parameters
        ----------
        f : callable, array_like or mapping, optional
            The function whose mean is wanted.
        n_pairs : int, default 200
            How many independent pairs to run.
        n_warmup : int or "auto", default "auto"
            The steps that are left out.
        n_steps : int or "auto", default "auto"
            The steps that are averaged.
        lag : int or "auto", default "auto"
            The steps by which the leading copy is ahead.
        max_steps : int, default 100000
            A pair that has not met by then is given up.
        n_jobs : int, default 1
            Threads. The results do not depend on it.
        random_state : int or numpy.random.Generator, optional
            The seed.
        """
        max_steps, integrate = require_count("max_steps", max_steps), self._integrator(f)
        pilot_rng, rng = spawn_generators(random_state, 2)
        lag = self._pilot_lag(max_steps, n_jobs, pilot_rng) if lag == "auto" else require_count("lag", lag)
        n_warmup = lag if n_warmup == "auto" else require_count("n_warmup", n_warmup, least=0)
        n_steps = _LAGS_AVERAGED * lag if n_steps == "auto" else require_count("n_steps", n_steps)
        replicate = partial(self._replicate, integrate, Window(n_warmup, n_warmup + n_steps), lag, max_steps)
        outcomes = run_pairs(replicate, n_pairs, n_jobs, rng)
        corrected, plain, times = (np.array(column, float) for column in zip(*outcomes, strict=True))
        return UnbiasedEstimate(corrected, plain, LaggedMeetings(times, max_steps, lag), n_warmup, n_steps)

    def _pieces(self, lag: int, max_steps: int, end: int, rng: np.random.Generator) -> Iterator[Piece]:
        """One pair's paths: the head start, the way to the meeting, and then the leader's way to time `end`."""
        leader, follower, time = self._start(rng), self._start(rng), 0
        for is_coupled, until in ((False, lag), (True, lag + max_steps), (False, end)):
            has_met = False
            while time < until and not has_met:
                n_steps = min(until - time, _PIECE_STEPS)
                leader, follower, paths, has_met = self._advance(leader, follower, is_coupled, n_steps, rng)
                yield Piece(time, paths[0], paths[1] if is_coupled else None)
                time += paths.shape[1]
            if is_coupled and not has_met:
                raise NotMetError(
                    f"A pair of chains had not met after {max_steps:,} steps, and to leave it out would bias the "
                    "result. The chain may be stuck in separate modes. Improve it, or raise max_steps."
                )

    def _meeting_time(self, lag: int, max_steps: int, rng: np.random.Generator) -> float:
        try:
            return self._trial(lag, max_steps, rng)[0]
        except NotMetError:
            return math.inf

    def _trial(self, lag: int, max_steps: int, rng: np.random.Generator) -> tuple[int, bool]:
        """The steps to the meeting, and whether the leader moved during its head start."""
        n_apart, has_moved = 0, False
        for _, leader, follower in self._pieces(lag, max_steps, 0, rng):
            if follower is None:
                has_moved = has_moved or bool((leader != leader[0]).any())
            else:
                n_apart += len(follower)
        return n_apart, has_moved

    def _pilot_lag(self, max_steps: int, n_jobs: int | None, rng: np.random.Generator) -> int:
        """Lengthen the lag until it exceeds nearly every meeting time.

        At a short lag pairs meet early, even far from the target, and the rare late ones carry all the bias.
        A leader that has not moved meets its follower at once, which shows nothing.
        """
        lag = _FIRST_LAG
        while True:
            trials = run_pairs(partial(self._trial, lag, max_steps), _PILOT_PAIRS, n_jobs, rng)
            times, have_moved = zip(*trials, strict=True)
            late = math.ceil(np.quantile(times, _PILOT_QUANTILE))
            if late <= lag and np.mean(have_moved) >= _PILOT_QUANTILE:
                return lag
            if lag >= max_steps:
                raise ValueError(
                    f"Some chains had not left their start after {lag:,} steps. "
                    "Propose smaller moves, start elsewhere, or raise max_steps."
                )
            lag = 2 * max(lag, late)

    def _replicate(
        self, integrate: Integrate, window: Window, lag: int, max_steps: int, rng: np.random.Generator
    ) -> tuple[Any, Any, int]:
        plain, correction, n_apart = 0.0, 0.0, 0
        for first_time, leader, follower in self._pieces(lag, max_steps, window.end, rng):
            times = first_time + np.arange(len(leader))
            plain = plain + integrate(leader, window.weights(times))
            if follower is not None:
                weights = window.correction_weights(times, lag)
                correction = correction + integrate(leader, weights) - integrate(follower, weights)
                n_apart += len(follower)
        return plain + correction, plain, n_apart


class NotMetError(ValueError):
    """A pair of chains used up its steps."""
