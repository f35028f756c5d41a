"""mixwell's peak memory: the rise in resident size of a process that already holds the data. Linux only."""

import ctypes
import re
from collections.abc import Callable
from pathlib import Path

from benchmarks.forest import contenders, script
from benchmarks.forest.contenders.base import N_TREES, Settings, timed
from benchmarks.forest.contenders.mixwell_adapter import PLAIN_SUM
from benchmarks.forest.data import friedman
from benchmarks.forest.isolation import isolated

N_SMALL = 1000  # rows enough to compile every kernel
TREE_COUNTS = (N_TREES, 3 * N_TREES)
METHODS = ("predict", "mean_interval", "predict_interval")


def peak() -> int:
    return 1024 * int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1])


def peak_rise(work: Callable[[], object]) -> int:
    ctypes.CDLL(None).malloc_trim(0)  # or freed pages, still resident, would be reused unseen
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak to the present size
    before = peak()
    work()
    return peak() - before


def fit_bytes(n_rows: int, n_trees: int, options: tuple) -> int:
    X, y = friedman(n_rows)
    contender = contenders.create("mixwell", Settings(1, 20, 10, options=(*PLAIN_SUM.items(), *options)))
    contender.rehearse(X[:N_SMALL], y[:N_SMALL])
    return peak_rise(lambda: contender.estimator(y, n_trees=n_trees).fit(X, y))


def default_fit(n_rows: int, options: tuple) -> dict[str, str]:
    X, y = friedman(n_rows)
    model = contenders.create("mixwell", Settings(4, 10, 10, options=options)).estimator(y)
    seconds = timed(lambda: model.fit(X, y)).cpu
    settings = model._fit.settings
    return {
        "hard trees": str(settings.n_trees),
        "soft trees": str(settings.n_soft_trees if settings.smooth else 0),
        "CPU seconds": f"{seconds:.0f}",
        "the whole process's peak, MB": f"{peak() / 1e6:,.0f}",
    }


def prediction_bytes(n_rows: int, settings: Settings) -> list[int]:
    contender = contenders.create("mixwell", settings)
    contender.fit(*friedman(N_SMALL))
    X, _ = friedman(n_rows, seed=1)
    rises = []
    for name in METHODS:
        method = getattr(contender.model, name)
        method(X[:N_SMALL])
        rises.append(peak_rise(lambda method=method: method(X)))
    return rises


def print_fit(n_rows: int, options: tuple) -> None:
    few, many = rises = [isolated(fit_bytes, n_rows, n_trees, options) for n_trees in TREE_COUNTS]
    labelled = [*zip(TREE_COUNTS, TREE_COUNTS, rises, strict=True)]
    labelled.append(("the difference", TREE_COUNTS[1] - TREE_COUNTS[0], many - few))
    rows = [
        {
            "trees": label,
            "peak, MB": f"{rise / 1e6:.0f}",
            "bytes per row and tree": f"{rise / n_rows / n_trees:.2f}",
        }
        for label, n_trees, rise in labelled
    ]
    script.print_table(f"Fitting one chain of a plain sum of trees to {n_rows:,} Friedman rows.", rows)


def print_prediction(n_rows: int, n_draws: int, options: tuple) -> None:
    rises = isolated(prediction_bytes, n_rows, Settings(4, n_draws, n_draws, options=options))
    whole_array = 4 * n_draws * n_rows * 4
    rows = [
        {
            "method": name,
            "peak, MB": f"{rise / 1e6:.0f}",
            "of a float32 rows x draws array": f"{rise / whole_array:.1%}",
        }
        for name, rise in zip(METHODS, rises, strict=True)
    ]
    script.print_table(f"Predicting {n_rows:,} Friedman rows from {4 * n_draws:,} draws.", rows)


def main() -> None:
    parser = script.parser(__doc__)
    parts = ["fit", "default", "predict"]
    parser.add_argument("--parts", nargs="+", default=parts, choices=parts, help="what to measure")
    parser.add_argument("--train", type=int, default=200_000, help="rows to fit")
    parser.add_argument(
        "--rows", type=int, default=1_000_000, help="rows to predict, and for the default model to fit"
    )
    parser.add_argument("--draws", type=int, default=250, help="draws in each of 4 chains, for predicting")
    arguments = parser.parse_args()
    if "fit" in arguments.parts:
        print_fit(arguments.train, tuple(arguments.set))
    if "default" in arguments.parts:
        title = f"The default model on {arguments.rows:,} Friedman rows, 4 x (10 + 10) sweeps."
        script.print_table(title, [isolated(default_fit, arguments.rows, tuple(arguments.set))])
    if "predict" in arguments.parts:
        print_prediction(arguments.rows, arguments.draws, tuple(arguments.set))


if __name__ == "__main__":
    main()
