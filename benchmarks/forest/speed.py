"""Nanoseconds per row, tree and sweep: one chain of 200 trees on one core, after warm-up, draws being kept.

Compilation and set-up are left out. To keep the whole run to about four minutes, a slower package gets fewer
sweeps; the second table says how many. Then a whole fit, with all its set-up, and a default fit on two threads.
"""

import numpy as np

from benchmarks.forest import contenders, script
from benchmarks.forest.contenders.base import N_TREES, Settings
from benchmarks.forest.data import Split, splits
from benchmarks.forest.isolation import isolated

DATA = ("friedman-1000", "friedman-10000", "friedman-100000", "diamonds")
# Rows x sweeps to time, after a warm-up twice as long.
WORK = {"mixwell": 1e7, "dbarts": 1.2e6, "bartz": 1.2e6, "stochtree": 3e5}
MOST_SWEEPS = {"mixwell": 1000, "dbarts": 300, "bartz": 300, "stochtree": 150}
FEWEST_SWEEPS = 5
WHOLE_FIT_DATA, THREADS_DATA = "friedman-20000", "Computers"


def plan(name: str, split: Split, scale: float, options: tuple) -> Settings:
    n_draws = max(FEWEST_SWEEPS, round(scale * min(MOST_SWEEPS[name], WORK[name] / len(split.y_train))))
    return Settings(1, 2 * n_draws, n_draws, matched_prior=True, options=options)


def nanoseconds(name: str, runs: list[tuple[Settings, Split]]) -> list[float]:
    return [
        contenders.create(name, settings).seconds_per_sweep(X, y) * 1e9 / (len(y) * N_TREES)
        for settings, (X, y, _, _) in runs
    ]


def fit_seconds(name: str, settings: Settings, split: Split) -> float:
    return contenders.create(name, settings).fit(*split[:2]).wall


def print_sweeps(names: list[str], data: list[str], scale: float, options: tuple) -> None:
    folds = [splits(name)[0] for name in data]
    times, lengths = {}, []
    for name in names:
        script.log.info("Timing %s", name)
        plans = [plan(name, fold, scale, options) for fold in folds]
        times[name] = isolated(nanoseconds, name, list(zip(plans, folds, strict=True)))
        counts = [f"{run.n_warmup} + {run.n_draws}" for run in plans]
        lengths.append({"contender": name} | dict(zip(data, counts, strict=True)))
    rows = [
        {"data": label} | {name: f"{times[name][i]:.2f}" for name in names} for i, label in enumerate(data)
    ]
    peers = [times[name] for name in names if name != "mixwell"]
    if peers and "mixwell" in names:
        for row, ratio in zip(rows, np.min(peers, axis=0) / times["mixwell"], strict=True):
            row["fastest peer / mixwell"] = f"{ratio:.1f}"
    script.print_table("Nanoseconds per row, tree and sweep.", rows)
    script.print_table("Sweeps of warm-up + sweeps timed.", lengths)


def print_whole_fits(names: list[str], options: tuple) -> None:
    settings, (split,) = Settings(1, 200, 200, matched_prior=True, options=options), splits(WHOLE_FIT_DATA)
    times = {name: isolated(fit_seconds, name, settings, split) for name in names}
    rows = [
        {
            "contender": name,
            "seconds": f"{seconds:.2f}",
            "over the least": f"{seconds / min(times.values()):.1f}",
        }
        for name, seconds in times.items()
    ]
    script.print_table(f"A whole fit of 200 + 200 sweeps to {WHOLE_FIT_DATA}.", rows)


def print_threads(options: tuple) -> None:
    (split,) = splits(THREADS_DATA)
    one, two = (
        isolated(fit_seconds, "mixwell", Settings(n_jobs=n, options=options), split, n_cores=n)
        for n in (1, 2)
    )
    rows = [{"one thread, s": f"{one:.1f}", "two threads, s": f"{two:.1f}", "ratio": f"{one / two:.2f}"}]
    script.print_table(f"mixwell's default fit to {THREADS_DATA}.", rows)


def main() -> None:
    parser = script.parser(__doc__, DATA, contenders.CONTENDERS)
    parts = ["sweeps", "fit", "threads"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts, help="what to measure")
    parser.add_argument("--scale", type=float, default=1.0, help="multiplies every number of sweeps")
    arguments = parser.parse_args()
    names = script.installed(arguments.contenders)
    if "sweeps" in arguments.parts:
        print_sweeps(names, arguments.data, arguments.scale, tuple(arguments.set))
    if "fit" in arguments.parts:
        print_whole_fits(names, tuple(arguments.set))
    if "threads" in arguments.parts and "mixwell" in names:
        print_threads(tuple(arguments.set))


if __name__ == "__main__":
    main()
