"""Time and peak memory of `mixwell fit` and `predict` as the rows grow, on 20 columns. Linux only.

python -m benchmarks.scale [--rows 100000 1000000] [--sweeps 100] [--format csv]

One chain of 200 trees runs for that many sweeps of warm-up, and as many of draws.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl


def measure(*arguments, folder, env=None):
    """The wall seconds and peak megabytes of a Python process."""
    started = time.perf_counter()
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    process = subprocess.Popen([sys.executable, *map(str, arguments)], cwd=folder, env=env, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"failed: {arguments}")
    return time.perf_counter() - started, usage.ru_maxrss / 1000


def friedman_table(n_rows, n_columns=20):
    rng = np.random.default_rng(0)
    x = rng.integers(10**5, size=(n_columns, n_rows), dtype=np.int32).astype(np.float32) / 10**5
    y = (
        10 * np.sin(np.pi * x[0] * x[1])
        + 20 * (x[2] - 0.5) ** 2
        + 10 * x[3]
        + 5 * x[4]
        + rng.normal(size=n_rows)
    )
    return pl.DataFrame({f"x{index}": column for index, column in enumerate(x)} | {"y": y.round(4)})


def main(sizes, n_sweeps, kind):
    print("| rows | fit, s | MB | predict, s | MB |\n|---|---|---|---|---|")
    for n_rows in [1000, *sizes]:  # the first compiles, and shows the fixed cost
        with tempfile.TemporaryDirectory() as folder:
            getattr(friedman_table(n_rows), f"write_{kind}")(Path(folder) / "table")
            run = ["--chains", 1, "--warmup", n_sweeps, "--draws", n_sweeps, "--seed", 0]
            fit = measure(
                "-m", "mixwell", "fit", "table", "--target", "y", "--out", "model", *run, folder=folder
            )
            predict = measure("-m", "mixwell", "predict", "model", "table", folder=folder)
        print("| {:,} | {:.1f} | {:,.0f} | {:.1f} | {:,.0f} |".format(n_rows, *fit, *predict), flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rows", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--sweeps", type=int, default=100)
    parser.add_argument("--format", choices=["csv", "parquet"], default="csv")
    given = parser.parse_args()
    main(given.rows, given.sweeps, given.format)
