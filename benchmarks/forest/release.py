"""CPU seconds beside an earlier release's: a plain sweep, a warm fit to the penguins, and a first fit's compilation.

The two interpreters take turns to run this module, which uses only mixwell's public interface.
"""

import json
import tempfile
import warnings

import numpy as np

import mixwell as mw
from benchmarks.common import new_parser, print_header, print_row
from benchmarks.forest.data import friedman, table
from benchmarks.forest.default_fits import cpu_timed
from benchmarks.forest.isolation import run_module

RUN = {"n_jobs": 1, "random_state": 0, "progress": False}
N_DRAWS = 50
THINNING = {1000: 160, 10_000: 40}  # by rows


def plain_model(**options):
    has_terms = "additive" in mw.BARTRegressor().get_params()
    only_trees = {"additive": False, "smooth": False} if has_terms else {}
    return mw.BARTRegressor(n_trees=200, **only_trees, **RUN, **options)


def warm() -> dict[str, float]:
    """A sweep's time is the difference that thinning makes, so set-up and warm-up cancel."""
    times = {}
    for n_rows, thin in THINNING.items():
        X, y = friedman(n_rows)
        _, short, long = (
            cpu_timed(plain_model(n_chains=1, n_warmup=300, n_draws=N_DRAWS, thin=each).fit, X, y)[1]
            for each in (1, 1, 1 + thin)
        )
        times[f"1,000 plain sweeps, {n_rows:,} rows"] = 1000 * (long - short) / (N_DRAWS * thin)
    penguins = table("palmerpenguins", "penguins").dropna(subset="body_mass_g")
    for kind, target in ((mw.BARTRegressor, "body_mass_g"), (mw.BARTClassifier, "species")):
        X, y = penguins.drop(columns=target), penguins[target]
        kind(n_chains=1, n_warmup=2, n_draws=4, **RUN).fit(X, y)
        times[f"default fit, penguins' {target}"] = cpu_timed(kind(**RUN).fit, X, y)[1]
    return times


def compiling(model) -> float:
    X, y = friedman(500)
    model.set_params(n_chains=1, n_warmup=10, n_draws=10)
    first, second = (cpu_timed(model.fit, X, y)[1] for _ in range(2))
    return first - second


def cold_plain() -> dict[str, float]:
    return {"compiling a plain fit": compiling(plain_model())}


def cold_default() -> dict[str, float]:
    return {"compiling a default fit": compiling(mw.BARTRegressor(**RUN))}


JOBS = {job.__name__: job for job in (warm, cold_plain, cold_default)}


def measured(python: str | None, job: str) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as empty:
        variables = {} if job == "warm" else {"NUMBA_CACHE_DIR": empty}
        return json.loads(run_module(python, __spec__.name, ["--here", "--jobs", job], variables))


def main() -> None:
    parser = new_parser(__doc__)
    who = parser.add_mutually_exclusive_group(required=True)
    who.add_argument("--release", metavar="PYTHON", help="the earlier release's interpreter")
    who.add_argument("--here", action="store_true", help="time this interpreter alone, and print JSON")
    parser.add_argument("--jobs", nargs="+", default=list(JOBS), choices=JOBS, help="what to measure")
    parser.add_argument("--rounds", type=int, default=3, help="of the warm times, whose medians are given")
    arguments = parser.parse_args()
    if arguments.here:
        with warnings.catch_warnings(action="ignore"):
            print(json.dumps({name: time for job in arguments.jobs for name, time in JOBS[job]().items()}))
        return
    print_header("CPU seconds", "mixwell", "the release", "ratio", "ratio in each round")
    for job in arguments.jobs:
        n_rounds = arguments.rounds if job == "warm" else 1
        rounds = [(measured(None, job), measured(arguments.release, job)) for _ in range(n_rounds)]
        for name in rounds[0][0]:
            pairs = np.array([(ours[name], theirs[name]) for ours, theirs in rounds])
            ours, theirs = np.median(pairs, axis=0)
            each = ", ".join(f"{a / b:.2f}" for a, b in pairs)
            print_row(name, f"{ours:.3g}", f"{theirs:.3g}", f"{ours / theirs:.2f}", each)


if __name__ == "__main__":
    main()
