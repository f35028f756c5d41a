"""Seconds to predict new Friedman rows on one core, and the size of the saved model, against bartz.

Both keep as many draws of 200 trees under the same prior. Compilation is left out.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.forest import contenders, script
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import friedman
from benchmarks.forest.isolation import isolated


class Costs(NamedTuple):
    means: float
    intervals: float
    both: float
    megabytes: float
    rmse: float
    coverage: float


LABELS = ("means, s", "90% intervals, s", "both, s", "file, MB", "RMSE", "coverage")


def measure(name: str, settings: Settings, n_train: int, n_rows: int) -> Costs:
    contender = contenders.create(name, settings)
    contender.fit(*friedman(n_train))
    X, y = friedman(n_rows, seed=1)
    if name == "mixwell":  # compile; bartz's clock leaves that out by itself
        contender.summarise(X[:100])
    answers = []
    means = contender.time(lambda: answers.append(contender.predict(X))).wall
    intervals = contender.time(lambda: answers.append(contender.predict_interval(X))).wall
    # The draws that bartz builds for its intervals would give it the means for nothing.
    both = intervals if name == "bartz" else means + intervals
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model")
        contender.save(path)
        megabytes = path.stat().st_size / 1e6
    mean, interval = answers
    return Costs(
        means, intervals, both, megabytes, np.sqrt(np.mean((y - mean) ** 2)), y.between(*interval.T).mean()
    )


def main() -> None:
    parser = script.parser(__doc__, names=("mixwell", "bartz"))
    parser.add_argument("--rows", type=int, default=10_000, help="rows to predict")
    parser.add_argument("--train", type=int, default=1000, help="rows to fit")
    parser.add_argument(
        "--sweeps", type=int, default=1000, help="each of 4 chains' warm-up, and as many draws"
    )
    arguments = parser.parse_args()
    settings = Settings(
        4, arguments.sweeps, arguments.sweeps, matched_prior=True, options=tuple(arguments.set)
    )
    costs = {}
    for name in script.installed(arguments.contenders):
        script.log.info("Timing %s", name)
        costs[name] = isolated(measure, name, settings, arguments.train, arguments.rows)
    if len(costs) == 2:
        costs["bartz / mixwell"] = np.divide(costs["bartz"], costs["mixwell"])[:-1]
    rows = [
        {"contender": name} | {label: f"{value:.3f}" for label, value in zip(LABELS, values, strict=False)}
        for name, values in costs.items()
    ]
    script.print_table(f"Predicting {arguments.rows:,} rows from {4 * arguments.sweeps:,} draws.", rows)


if __name__ == "__main__":
    main()
