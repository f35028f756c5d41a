"""Held-out RMSE or log loss, and the coverage of 90% predictive intervals, each package under its own prior.

mixwell, an earlier release of it and CatBoost run with their defaults, and LightGBM is tuned. If they are asked for,
dbarts and bartz run 4 x (1,000 + 1,000) sweeps, and stochtree, which is far slower, 4 chains of its default length.
"""

import argparse

import numpy as np

from benchmarks.forest import records, script
from benchmarks.forest.contenders import PEERS
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import SIMULATED, splits
from benchmarks.forest.results import Job, cached
from benchmarks.forest.scores import Score, average, geometric_mean

BOOSTERS = ("catboost", "lightgbm")
TRIVIAL = {"MedExp": "constant", "noise": "constant", "linear": "ridge"}
NOISELESS = "friedman"  # its held-out targets, which no predictive interval is meant for

Scores = dict[str, dict[str, Score]]  # by table and contender


def score(name: str, data: str, arguments: argparse.Namespace) -> Score:
    folds = splits(data)
    if name not in PEERS:
        return Score.of_records(folds, records.records(name, data, arguments))
    settings = Settings(4) if name == "stochtree" else Settings(4, arguments.sweeps, arguments.sweeps)
    results = [cached(Job(name, data, settings, i), fold, arguments.cache) for i, fold in enumerate(folds)]
    return Score.of(folds, results)


def print_losses(group: str, scores: Scores) -> None:
    rows = []
    for data, by_name in scores.items():
        ours = by_name["mixwell"]
        row = {"data": data, "loss": "log loss" if ours.is_binary else "RMSE"}
        row["mixwell"] = f"{ours.value:#.4g}".rstrip(".")
        row |= {
            f"over {name}": f"{ours.over(other):.3f}" for name, other in by_name.items() if other is not ours
        }
        if not ours.is_binary and data != NOISELESS:
            row["covered"] = f"{ours.coverage().value:.1%}"
        rows.append(row)
    script.print_table(f"Held-out loss, {group} data. ± is one standard error, paired by row.", rows)


def summary(label: str, name: str, scores: Scores) -> dict[str, str]:
    ratios = {data: by_name["mixwell"].over(by_name[name]) for data, by_name in scores.items()}
    values, worst = [ratio.value for ratio in ratios.values()], max(ratios, key=ratios.get)
    return {
        "tables": label,
        "against": name,
        "wins": f"{sum(value < 1 for value in values)} of {len(values)}",
        "geometric mean": f"{geometric_mean(list(ratios.values())):.3f}",
        "median": f"{np.median(values):.3f}",
        "worst": f"{ratios[worst]:.3f}, {worst}",
    }


def print_summaries(groups: dict[str, Scores], names: list[str]) -> None:
    rows = [summary(label, name, scores) for label, scores in groups.items() for name in names]
    if rows:
        script.print_table("mixwell's loss as a ratio.", rows)
    rows = []
    for label, scores in groups.items():
        numeric = [by_name for by_name in scores.values() if not by_name["mixwell"].is_binary]
        if numeric:
            shares = {
                name: f"{average([by_name[name].coverage() for by_name in numeric]):.1%}"
                for name in ("mixwell", *names)
                if all(by_name[name].covered is not None for by_name in numeric)
            }
            rows.append({"tables": label} | shares)
    if rows:
        script.print_table("Held-out rows inside the 90% predictive interval, on average.", rows)


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument(
        "--against", nargs="*", default=BOOSTERS, choices=BOOSTERS + PEERS, help="on real tables"
    )
    records.add_options(parser)
    script.add_cache_options(parser)
    arguments = parser.parse_args()
    release, others = ["release"] if arguments.release else [], script.installed(arguments.against)
    scores = {}
    for data in arguments.data:
        names = ["mixwell", *release, *([] if data in SIMULATED else others)]
        names += [TRIVIAL[data]] if data in TRIVIAL else []
        scores[data] = {name: score(name, data, arguments) for name in names}
    groups = {
        label: {data: scores[data] for data in group if data in scores}
        for label, group in records.GROUPS.items()
    }
    for label, group in groups.items():
        if group:
            print_losses(label, group)
    real = {
        "core": groups["core"],
        "core and further": groups["core"] | groups["further"],
        "unseen": groups["unseen"],
    }
    print_summaries({label: group for label, group in real.items() if group}, release + others)


if __name__ == "__main__":
    main()
