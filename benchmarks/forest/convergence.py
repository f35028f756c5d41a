"""Whether the default fits of `accuracy` converge, and what they cost beside the peers and an earlier release.

The peers' time is what the fastest takes for 4 x (1,000 + 1,000) sweeps of 200 trees, scaled from a short run.
stochtree is several times slower than the others, so it runs only if asked for. bartz takes long to compile, and
trails dbarts on small tables, so it runs only on large ones.
"""

import argparse
import json

import numpy as np

from benchmarks.forest import contenders, records, script
from benchmarks.forest.contenders.base import Settings
from benchmarks.forest.data import Split, splits
from benchmarks.forest.isolation import isolated

N_SWEEPS = 4 * (1000 + 1000)
SHORT_RUNS = {"dbarts": Settings(1, 200, 100), "bartz": Settings(4, 50, 25), "stochtree": Settings(1, 40, 20)}
BARTZ_FEWEST_ROWS = 3000


def seconds_per_sweep(name: str, folds: list[Split]) -> list[float]:
    return [contenders.create(name, SHORT_RUNS[name]).seconds_per_sweep(*fold[:2]) for fold in folds]


def peer_seconds(name: str, arguments: argparse.Namespace) -> dict[str, float]:
    """By table, on its first fold."""
    path = arguments.cache / name / "seconds_per_sweep.json"
    known = json.loads(path.read_text()) if path.exists() else {}
    folds = {data: splits(data)[0] for data in arguments.data if data not in known}
    if name == "bartz" and "dbarts" in arguments.peers:
        folds = {data: fold for data, fold in folds.items() if len(fold.y_train) >= BARTZ_FEWEST_ROWS}
    if folds:
        script.log.info("Timing %s", name)
        known |= zip(folds, isolated(seconds_per_sweep, name, list(folds.values())), strict=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(known))
    return {data: N_SWEEPS * seconds for data, seconds in known.items()}


def mean_of(fits: list[dict], key: str) -> float:
    return float(np.mean([fit[key] for fit in fits]))


def mixing_row(
    data: str, peers: dict[str, dict[str, float]], arguments: argparse.Namespace
) -> dict[str, str]:
    fits = records.records("mixwell", data, arguments)
    row = {"data": data, "rows": f"{len(splits(data)[0].y_train):,}", "R-hat": f"{mean_of(fits, 'rhat'):.3f}"}
    if arguments.release:
        row["the release's"] = f"{mean_of(records.records('release', data, arguments), 'rhat'):.3f}"
    row |= {
        "ESS": f"{mean_of(fits, 'ess'):,.0f}",
        "converged": f"{sum(fit['converged'] for fit in fits)} of {len(fits)}",
        "seconds": f"{mean_of(fits, 'seconds'):.1f}",
    }
    if times := [(seconds[data], name) for name, seconds in peers.items() if data in seconds]:
        least, name = min(times)
        row |= {"peers' time": f"{least:.1f}, {name}", "ratio": f"{mean_of(fits, 'seconds') / least:.2f}"}
    return row


def cost_row(data: str, arguments: argparse.Namespace) -> dict[str, str]:
    ours, theirs = (records.records(name, data, arguments)[0] for name in ("mixwell", "release"))
    costs = {
        "fit, s": ("seconds", 1),
        "first prediction, ms": ("first_predict_seconds", 1000),
        "later, ms": ("predict_seconds", 1000),
        "file, MB": ("megabytes", 1),
    }
    return {"data": data} | {
        label: f"{unit * ours[key]:.1f} ({ours[key] / theirs[key]:.1f})"
        for label, (key, unit) in costs.items()
    }


def main() -> None:
    parser = script.parser(__doc__)
    parser.add_argument(
        "--peers", nargs="*", default=["dbarts", "bartz"], choices=contenders.PEERS, help="to time"
    )
    records.add_options(parser)
    script.add_cache_options(parser)
    arguments = parser.parse_args()
    arguments.peers = script.installed(arguments.peers)
    peers = {name: peer_seconds(name, arguments) for name in arguments.peers}
    rows = [mixing_row(data, peers, arguments) for data in arguments.data]
    script.print_table("Medians over 200 held-out rows, and CPU seconds, averaged over the folds.", rows)
    if arguments.release:
        rows = [cost_row(data, arguments) for data in arguments.data]
        script.print_table("On the first fold, with the ratio to the release's in brackets.", rows)


if __name__ == "__main__":
    main()
