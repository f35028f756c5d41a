"""What a run is worth in the time that the fastest peer takes for 4 x (1,000 + 1,000) sweeps, on one core.

On Friedman data all share a prior, and mixwell runs 4 chains for that time, a fifth of their sweeps being
warm-up. On real tables mixwell runs with its defaults, and two seeds give the Monte Carlo error.
ESS and R-hat are medians over 200 held-out rows. A seed fixes a peer's statistics, so they may come from the
cache; the fastest peer is timed afresh. stochtree, five times slower, runs only on up to 1,000 rows.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np

from benchmarks.common import friedman_function
from benchmarks.forest import script
from benchmarks.forest.contenders import PEERS
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import Split, splits
from benchmarks.forest.mixing_figure import draw
from benchmarks.forest.results import Job, Result, cached, run
from benchmarks.forest.scores import Score

DATA = ("friedman-1000", "friedman-10000", "Computers", "diamonds", "CPS1988")
STOCHTREE_MAX_ROWS = 1000
CLOSE_RACE = 1.15  # a peer whose cached time is within this factor of the least might be the fastest
BUDGET_SHARES = (1 / 16, 1 / 4, 1)
FEWEST_SWEEPS = 20
LEAST_SHARE, MOST_LENGTHENINGS = 0.92, 4
FEWEST_THINNED_DRAWS = 1000
CACHED_TIMES = "* marks CPU seconds from the cache, not timed in this run."


class Peers:
    """The peers' results on one split, by name and seed, and the time to beat."""

    def __init__(self, data: str, split: Split, seeds: range, arguments: argparse.Namespace) -> None:
        settings = Settings(4, arguments.sweeps, arguments.sweeps, matched_prior=data.startswith("friedman"))
        is_small = len(split.y_train) <= STOCHTREE_MAX_ROWS
        names = [name for name in arguments.contenders if name != "stochtree" or is_small]
        if not names:
            raise SystemExit(f"No peer to compare with on {data}: choose or install dbarts or bartz.")
        self.results = {
            name: [cached(Job(name, data, settings, seed=seed), split, arguments.cache) for seed in seeds]
            for name in names
        }
        self.seconds = {name: min(result.cpu for result in runs) for name, runs in self.results.items()}
        cutoff = CLOSE_RACE * min(self.seconds.values())
        self.timed = (
            [] if arguments.cached_times else [name for name in names if self.seconds[name] <= cutoff]
        )
        self.seconds |= {name: run(Job(name, data, settings), split).wall for name in self.timed}
        self.budget = min(self.seconds[name] for name in self.timed or names)

    def seconds_cell(self, name: str) -> str:
        return f"{self.seconds[name]:.1f}{'' if name in self.timed else '*'}"


def run_for(n_sweeps: int, data: str, split: Split, arguments: argparse.Namespace) -> Result:
    n_warmup = n_sweeps // 5
    thin = max(1, (n_sweeps - n_warmup) // FEWEST_THINNED_DRAWS)
    options = (("thin", thin), *arguments.set)
    settings = Settings(4, n_warmup, (n_sweeps - n_warmup) // thin, matched_prior=True, options=options)
    return run(Job("mixwell", data, settings, seed=arguments.seed), split)


def spend(budget: float, data: str, split: Split, arguments: argparse.Namespace) -> dict[int, Result]:
    """Ever longer runs, by sweeps per chain. Each sizes the next, and the last ends within the budget."""
    set_up = run_for(FEWEST_SWEEPS, data, split, arguments).wall
    n_sweeps = 10 * FEWEST_SWEEPS
    result = run_for(n_sweeps, data, split, arguments)
    runs = {}
    for share in BUDGET_SHARES:
        # The floor guards against a noisy clock when set-up is most of a run.
        per_sweep = max(result.wall - set_up, result.wall / 4) / n_sweeps
        n_sweeps = max(FEWEST_SWEEPS, int((0.96 * share * budget - set_up) / per_sweep))
        runs[n_sweeps] = result = run_for(n_sweeps, data, split, arguments)
    # Only the clock decides whether a run is repeated, never its statistics.
    for attempt in itertools.count():
        is_short = result.wall < LEAST_SHARE * budget and attempt < MOST_LENGTHENINGS
        if not (is_short or (result.wall > budget and n_sweeps > FEWEST_SWEEPS)):
            return runs
        del runs[n_sweeps]
        n_sweeps = max(FEWEST_SWEEPS, int(n_sweeps * 0.97 * budget / result.wall))
        runs[n_sweeps] = result = run_for(n_sweeps, data, split, arguments)


def compare_ess(data: str, arguments: argparse.Namespace) -> dict[str, list[tuple[float, float]]]:
    """Print the table for one Friedman size, and return each contender's (seconds, ESS) points."""
    (split,) = splits(data)
    peers = Peers(data, split, range(1), arguments)
    best_ess = max(result.ess for (result,) in peers.results.values())
    best_score = min(
        (Score.of([split], runs) for runs in peers.results.values()), key=lambda score: score.value
    )
    truth = friedman_function(split.X_test)

    def row(name: str, n_sweeps: int, seconds: str, result: Result) -> dict[str, object]:
        score = Score.of([split], [result])
        return {
            "contender": name,
            "sweeps per chain": f"{n_sweeps:,}",
            "seconds": seconds,
            "R-hat": f"{result.rhat:.3f}",
            "ESS": f"{result.ess:.0f}",
            "ESS / best peer": f"{result.ess / best_ess:.1f}",
            "RMSE": f"{score.value:.3f}",
            "RMSE / best peer": f"{score.over(best_score):.3f}",
            "RMSE from the true function": f"{np.sqrt(np.mean((result.mean - truth) ** 2)):.3f}",
        }

    runs = spend(peers.budget, data, split, arguments)
    rows = [
        row(name, 2 * arguments.sweeps, peers.seconds_cell(name), result)
        for name, (result,) in peers.results.items()
    ]
    rows += [row("mixwell", n_sweeps, f"{result.wall:.1f}", result) for n_sweeps, result in runs.items()]
    script.print_table(f"{data}, matched prior, within {peers.budget:.1f} s. {CACHED_TIMES}", rows)
    points = {name: [(peers.seconds[name], result.ess)] for name, (result,) in peers.results.items()}
    return {"mixwell": sorted((result.wall, result.ess) for result in runs.values())} | points


def compare_errors(data: str, arguments: argparse.Namespace) -> None:
    split = splits(data)[0]
    peers = Peers(data, split, range(2), arguments)
    defaults = Settings(options=tuple(arguments.set))
    ours = [run(Job("mixwell", data, defaults, seed=arguments.seed + i), split) for i in range(2)]
    seconds = max(result.wall for result in ours)
    results = peers.results | {"mixwell": ours}
    errors = {name: np.sqrt(np.mean((a.mean - b.mean) ** 2) / 2) for name, (a, b) in results.items()}
    scores = {name: Score.of([split, split], runs) for name, runs in results.items()}
    best_error = min(errors[name] for name in peers.results)
    best_score = min((scores[name] for name in peers.results), key=lambda score: score.value)
    rows = [
        {
            "contender": name,
            "seconds": f"{seconds:.1f}" if name == "mixwell" else peers.seconds_cell(name),
            "R-hat": f"{np.mean([result.rhat for result in runs]):.3f}",
            "ESS": f"{np.mean([result.ess for result in runs]):.0f}",
            "Monte Carlo error": f"{errors[name]:.3g}",
            "error / best peer": f"{errors[name] / best_error:.2f}",
            "loss" if best_score.is_binary else "RMSE": f"{scores[name].value:.4g}",
            "over best peer": f"{scores[name].over(best_score):.3f}",
        }
        for name, runs in results.items()
    ]
    share = f"mixwell's slower run took {seconds / peers.budget:.0%} of the fastest peer's time."
    script.print_table(f"{data}, defaults, two seeds. {share} {CACHED_TIMES}", rows)


def main() -> None:
    parser = script.parser(__doc__, DATA, PEERS)
    script.add_cache_options(parser)
    parser.add_argument("--seed", type=int, default=0, help="mixwell's first seed")
    parser.add_argument("--cached-times", action="store_true", help="time no peer: for tuning, not reporting")
    parser.add_argument("--figure", type=Path, help="draw the Friedman runs here, such as docs/mixing.png")
    arguments = parser.parse_args()
    arguments.contenders = script.installed(arguments.contenders)
    friedman_data = [data for data in arguments.data if data.startswith("friedman")]
    if arguments.figure and not friedman_data:
        parser.error("--figure needs a friedman-ROWS data set")
    panels = {data: compare_ess(data, arguments) for data in friedman_data}
    if arguments.figure:
        draw(panels, arguments.figure)
    for data in arguments.data:
        if data not in friedman_data:
            compare_errors(data, arguments)


if __name__ == "__main__":
    main()
