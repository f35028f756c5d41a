"""Time and peak memory of `mixwell fit` and `predict` as the rows grow, on 20 columns. Linux only.

python -m benchmarks.scale [--rows 100000 1000000] [--sweeps 100] [--format csv] [--reading]

One chain of 200 trees runs for that many sweeps of warm-up, and as many of draws.
The cost of a further sweep is the difference from a run of four sweeps.
With --reading, five trees run for four sweeps, which leaves the cost of reading and preparing the table.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import friedman_function, new_parser, print_header, print_row
from mixwell.storage import read_archive

FIT = "-m mixwell fit table --target y --out model --chains 1 --seed 0"
UNTIL_SAMPLING = (
    "import os, mixwell.cli, mixwell.fitting.sampling as sampling;"
    "sampling.sample = lambda *_: os._exit(0); mixwell.cli.main()"
)
FEWEST_SWEEPS = 4  # that are diagnosed


def measure(*arguments, folder, env=None):
    """The wall seconds and peak megabytes of a Python process."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss * 1024 / 1e6


def friedman_table(n_rows, n_columns=20):
    rng = np.random.default_rng(0)
    x = rng.integers(10**5, size=(n_columns, n_rows), dtype=np.int32).astype(np.float32) / 10**5
    y = friedman_function(x.T) + rng.normal(size=n_rows)
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(x)} | {"y": y.round(4)})


def write_table(n_rows, kind, path):
    """In a process of its own, since Linux counts a parent's peak in that of each child."""
    table = f"from benchmarks.scale import friedman_table; friedman_table({n_rows})"
    measure("-c", f"{table}.write_{kind}({str(path)!r})", folder=Path(__file__).parents[1])


def fit_and_predict(n_rows, n_sweeps, kind):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(n_rows, kind, folder / "table")
        shortest, _ = measure(*FIT.split(), "--warmup", 0, "--draws", FEWEST_SWEEPS, folder=folder)
        fit = measure(*FIT.split(), "--warmup", n_sweeps, "--draws", n_sweeps, folder=folder)
        n_leaves = len(read_archive(folder / "model").arrays["0/forest/values"]) / (200 * n_sweeps)
        further = 1000 * (fit[0] - shortest) / (2 * n_sweeps - FEWEST_SWEEPS)
        return *fit, further, n_leaves, *measure("-m", "mixwell", "predict", "model", "table", folder=folder)


def read_and_predict(n_rows, _, kind):
    with tempfile.TemporaryDirectory() as name:
        write_table(n_rows, kind, Path(name) / "table")
        fit = measure(*FIT.split(), "--trees", 5, "--warmup", 0, "--draws", FEWEST_SWEEPS, folder=name)
        _, prepared = measure("-c", UNTIL_SAMPLING, *FIT.split()[2:], "--trees", 5, folder=name)
        return *fit, prepared, *measure("-m", "mixwell", "predict", "model", "table", folder=name)


def main(sizes, n_sweeps, kind, n_repeats, only_reading):
    run = read_and_predict if only_reading else fit_and_predict
    run(1000, n_sweeps, kind)  # compiles
    sweeps = ["MB before sampling"] if only_reading else ["each further sweep, ms", "leaves a tree"]
    print_header("rows", "fit, s", "MB", *sweeps, "predict, s", "MB")
    for n_rows in sizes:
        figures = np.median([run(n_rows, n_sweeps, kind) for _ in range(n_repeats)], axis=0)
        print_row(f"{n_rows:,}", *(f"{figure:,.{int(figure < 200)}f}" for figure in figures))


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    parser.add_argument("--repeats", type=int, default=3, help="the table gives medians")
    parser.add_argument("--reading", action="store_true", help="leave out the cost of sampling")
    given = parser.parse_args()
    main(given.rows, given.sweeps, given.format, given.repeats, given.reading)
