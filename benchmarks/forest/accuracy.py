"""Held-out RMSE or log loss, and the coverage of 90% predictive intervals, each package under its own prior.

mixwell runs with its defaults, dbarts and bartz for 4 x (1,000 + 1,000) sweeps, and stochtree, which is
far slower, for 4 chains of its default length from its grow-from-root start.
"""

import argparse

from benchmarks.forest import script
from benchmarks.forest.contenders import CONTENDERS
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import TABLES, splits
from benchmarks.forest.results import Job, cached
from benchmarks.forest.scores import Score, average, geometric_mean


def score(name: str, data: str, arguments: argparse.Namespace) -> Score:
    settings = {"mixwell": Settings(options=tuple(arguments.set)), "stochtree": Settings(n_chains=4)}.get(
        name, Settings(4, arguments.sweeps, arguments.sweeps)
    )
    folds = splits(data, arguments.repeats)
    jobs = [
        Job(name, data, settings, number, arguments.seed * (name == "mixwell"))
        for number in range(len(folds))
    ]
    return Score(folds, [cached(job, fold, arguments.cache) for job, fold in zip(jobs, folds, strict=True)])


def print_losses(scores: dict[str, dict[str, Score]]) -> None:
    rows = []
    ratios = {}
    for data, by_name in scores.items():
        row = {"data": data, "loss": "log loss" if next(iter(by_name.values())).is_binary else "RMSE"}
        row |= {name: f"{result.value:#.4g}".rstrip(".") for name, result in by_name.items()}
        peers = {name: result for name, result in by_name.items() if name != "mixwell"}
        if peers and "mixwell" in by_name:
            peers["the best peer on each table"] = best = min(peers.values(), key=lambda peer: peer.value)
            row["mixwell / best peer"] = f"{by_name['mixwell'].over(best):.3f}"
            for name, peer in peers.items():
                ratios.setdefault(name, []).append(by_name["mixwell"].over(peer))
        rows.append(row)
    script.print_table("Held-out loss. ± is one standard error, paired by row.", rows)
    if ratios:
        rows = [
            {
                "against": name,
                "geometric mean": f"{geometric_mean(by_table):.3f}",
                "worst table": f"{max(by_table):.3f}",
            }
            for name, by_table in ratios.items()
        ]
        script.print_table("mixwell's loss as a ratio, over all tables.", rows)


def print_coverage(scores: dict[str, dict[str, Score]]) -> None:
    coverages = {}
    rows = []
    for data, by_name in scores.items():
        found = {name: result.coverage() for name, result in by_name.items() if not result.is_binary}
        if found:
            rows.append({"data": data} | {name: f"{coverage.value:.1%}" for name, coverage in found.items()})
        for name, coverage in found.items():
            coverages.setdefault(name, []).append(coverage)
    if rows:
        rows.append({"data": "mean"} | {name: f"{average(each):.1%}" for name, each in coverages.items()})
        script.print_table("Held-out rows inside the 90% predictive interval.", rows)


def main() -> None:
    parser = script.parser(__doc__, names=CONTENDERS)
    parser.add_argument("--data", nargs="+", default=list(TABLES), choices=TABLES, help="tables")
    script.add_cache_options(parser)
    parser.add_argument("--repeats", type=int, default=1, help="times that each table is split afresh")
    parser.add_argument("--seed", type=int, default=0, help="mixwell's seed")
    arguments = parser.parse_args()
    names = script.installed(arguments.contenders)
    scores = {data: {name: score(name, data, arguments) for name in names} for data in arguments.data}
    print_losses(scores)
    print_coverage(scores)


if __name__ == "__main__":
    main()
