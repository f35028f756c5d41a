"""Advance chains side by side in short rounds, between which Python sees Ctrl-C and shows progress."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from joblib import effective_n_jobs
from rich.console import Console
from rich.markup import escape
from rich.progress import Progress

from mixwell.running.cluster import round_runner

# Long enough to hide joblib's 10 ms polling, short enough for a prompt Ctrl-C.
_ROUND_SECONDS = 0.6
_MOST_GROWTH = 30


@dataclass
class Run[State, Draws]:
    """Chains that `run_chains` is running, or has run.

    Attributes
    ----------
    states : list
        Each chain's latest state.
    draws : list of list
        Each chain's draws, as one piece per round.
    n_steps : int
        The steps that each chain has made.
    """

    states: list[State]
    draws: list[list[Draws]]
    n_steps: int = 0


def run_chains[Data, State, Draws](
    advance: Callable[[Data, State, int], tuple[State, Draws]],
    data: Data,
    states: Sequence[State],
    n_steps: int,
    *,
    n_jobs: int | None = 1,
    progress: str | None = None,
    more_steps: Callable[[Run[State, Draws]], int] | None = None,
    after_round: Callable[[Run[State, Draws]], None] | None = None,
) -> Run[State, Draws]:
    """Advance chains side by side, in threads or on the Dask cluster that joblib has been given.

    Parameters
    ----------
    advance : callable
        ``advance(data, state, n)`` returns the new state and the draws of those `n` steps. Rounds are sized by
        the clock, so its results must not depend on how the steps are divided between calls.
    data : object
        What all the chains read, and none changes.
    states : sequence
        Each chain's first state, with its random generator.
    n_steps : int
        The steps planned for each chain.
    n_jobs : int or None, default 1
        The number of threads, or -1 for one on each core. It does not change the result.
    progress : str, optional
        The label of a progress bar, which is shown if stderr is a terminal.
    more_steps : callable, optional
        The stopping rule. It is given the `Run` whenever the planned steps are done, and returns how many
        more to make, or 0 to stop.
    after_round : callable, optional
        It is given the `Run` after every round, and is the place for a checkpoint.

    Returns
    -------
    Run
    """
    run: Run[State, Draws] = Run(list(states), [[] for _ in states])
    console = Console(stderr=True)
    shown = progress is not None and (console.is_terminal or console.is_jupyter)
    bar = Progress(console=console, transient=True, disable=not shown, redirect_stdout=False)
    task = bar.add_task(escape(progress or ""), total=n_steps)
    # Ctrl-C waits only for the chains that are running, so the round's length applies to each of those.
    n_waves = -(-len(states) // effective_n_jobs(n_jobs))
    round_steps = 1
    with bar, round_runner(advance, data, n_jobs) as run_round:
        if shown:
            console.show_cursor()  # Ctrl-C may end the process before the bar could bring it back.
        while run.n_steps < n_steps:
            steps = min(round_steps, n_steps - run.n_steps)
            started = time.perf_counter()
            results = run_round(run.states, steps)
            seconds = max(time.perf_counter() - started, 1e-6) / n_waves
            round_steps = max(1, int(steps * min(_ROUND_SECONDS / seconds, _MOST_GROWTH)))
            for chain, (state, draws) in enumerate(results):
                run.states[chain] = state
                run.draws[chain].append(draws)
            run.n_steps += steps
            if after_round is not None:
                after_round(run)
            if run.n_steps == n_steps and more_steps is not None:
                n_steps += more_steps(run)
            bar.update(task, completed=run.n_steps, total=n_steps)
    return run
