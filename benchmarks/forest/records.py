"""One fit to each fold, made once and kept on disk, from which `accuracy` and `convergence` both read."""

import argparse
import hashlib
import json
from pathlib import Path

import mixwell as mw
from benchmarks.forest import default_fits
from benchmarks.forest.data import CORE, FURTHER, SIMULATED, UNSEEN, splits
from benchmarks.forest.isolation import run_module

GROUPS = {"core": CORE, "further": FURTHER, "unseen": UNSEEN, "simulated": SIMULATED}
DATA = [data for group in GROUPS.values() for data in group]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", nargs="+", default=DATA, choices=DATA, metavar="NAME", help="tables")
    parser.add_argument(
        "--release", metavar="PYTHON", help="an earlier release's interpreter, to compare with"
    )
    parser.add_argument("--seed", type=int, default=0, help="mixwell's seed")


def records(name: str, data: str, arguments: argparse.Namespace) -> list[dict]:
    """`name` is "mixwell", "release" or a rival's."""
    options = dict(arguments.set) | {"random_state": arguments.seed} if name == "mixwell" else {}
    folder = arguments.cache / (f"mixwell-{_digest(options)}" if name == "mixwell" else name)
    paths = [default_fits.record_path(folder, data, fold) for fold in range(len(splits(data)))]
    if wanted := [f"{data}:{fold}" for fold, path in enumerate(paths) if not path.exists()]:
        python, model = (arguments.release, "mixwell") if name == "release" else (None, name)
        run_module(python, default_fits.__name__, [model, str(folder), json.dumps(options), *wanted])
    return [json.loads(path.read_text()) for path in paths]


def _digest(options: dict) -> str:
    """So that no record outlives a change to mixwell."""
    sources = [path.read_bytes() for path in sorted(Path(mw.__file__).parent.rglob("*.py"))]
    return hashlib.sha256(b"\0".join([*sources, json.dumps(options).encode()])).hexdigest()[:12]
