"""Fit one contender, as a user would, to every fold that has no record yet. `records` starts this.

It uses only mixwell's public interface, so that the interpreter of an earlier release can run it too.
"""

import importlib
import json
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np

import mixwell as mw
from benchmarks.forest.data import Split, splits

N_MONITORED_ROWS = 200
N_REHEARSED_ROWS = 80
N_PREDICTIONS = 3


def record_path(folder: Path, data: str, fold: int) -> Path:
    return folder / f"{data}_fold{fold}.json"


def cpu_timed(function, *arguments):
    started = time.process_time()
    return function(*arguments), time.process_time() - started


def scored(y, mean: np.ndarray, interval: np.ndarray | None = None) -> dict:
    """Each row's squared error or log loss, and whether its interval covers it."""
    if y.dtype == bool:
        return {"losses": (-np.log(np.where(y, mean, 1 - mean))).tolist()}
    covered = {} if interval is None else {"covered": y.between(*interval.T).tolist()}
    return {"losses": ((y - mean) ** 2).tolist()} | covered


def mixwell_record(split: Split, options: dict) -> dict:
    X, y, X_test, y_test = split
    is_binary = y.dtype == bool
    kind = mw.BARTClassifier if is_binary else mw.BARTRegressor
    options = {"n_jobs": 1, "random_state": 0, "progress": False} | options
    short = options | {"n_chains": 1, "n_warmup": 2, "n_draws": 4}
    if "smooth" in kind().get_params():
        short["smooth"] = True
    kind(**short).fit(X[:N_REHEARSED_ROWS], y[:N_REHEARSED_ROWS]).predict(X_test[:1])  # compiles
    model, seconds = cpu_timed(kind(**options).fit, X, y)
    predict = (lambda rows: model.predict_proba(rows)[:, 1]) if is_binary else model.predict
    means, times = zip(*(cpu_timed(predict, X_test) for _ in range(N_PREDICTIONS)), strict=True)
    mixing = mw.diagnose(model.mean_draws(X_test[:N_MONITORED_ROWS]))
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        megabytes = path.stat().st_size / 1e6
    return scored(y_test, means[0], None if is_binary else model.predict_interval(X_test)) | {
        "seconds": seconds,
        "first_predict_seconds": times[0],
        "predict_seconds": min(times),
        "megabytes": megabytes,
        "rhat": float(np.median(mixing.rhat)),
        "ess": float(np.median(mixing.ess)),
        "converged": bool(model.diagnostics_.converged),
        "verdict": str(model.diagnostics_),
    }


def rival_record(name: str, split: Split) -> dict:
    predict = importlib.import_module("benchmarks.forest.rivals").RIVALS[name]
    answer, seconds = cpu_timed(predict, *split[:3])
    return scored(split.y_test, answer) | {"seconds": seconds}


def main(name: str, folder: str, options: str, *wanted: str) -> None:
    """`options` are mixwell's, in JSON. Each of `wanted` is DATA:FOLD."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for data, _, fold in (each.rpartition(":") for each in wanted):
        path = record_path(Path(folder), data, int(fold))
        if path.exists():
            continue
        split = splits(data)[int(fold)]
        with warnings.catch_warnings(action="ignore"):
            is_ours = name == "mixwell"
            record = mixwell_record(split, json.loads(options)) if is_ours else rival_record(name, split)
        partial = path.with_suffix(".partial")
        partial.write_text(json.dumps(record))
        partial.replace(path)
        print(f"{name} on {data}, fold {fold}: {record['seconds']:.1f} s", file=sys.stderr, flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
