"""Seconds for every public feature, small and large, from Python and from the command line.

python -m benchmarks.features [--only WORD ...]

Each feature runs in a new process. "cold" is its first small call with an empty compile cache, imports included.
It does not repeat what a feature above it has compiled. "first" is the same call in a later process.
"later" is a second call in that process. A command's time is that of its whole process.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import mixwell as mw
from benchmarks.common import new_parser, print_header, print_row
from benchmarks.scale import friedman_table, measure

SENTENCE = "Nobody in the village could remember who had built the bridge, and the question was never asked. "
# Every expression sees `big`, which is 0 or 1, and the names that this sets up.
PREPARE = """
import numpy as np, polars as pl, mixwell as mw
X = pl.read_parquet(f"table{big}.parquet"); y = X.drop_in_place("y").to_numpy(); coin = np.arange(len(y)) % 2
run = dict(n_chains=4, n_warmup=100, n_draws=100, random_state=0)
def normal(x): return -0.5 * (x @ x)
study = pl.read_parquet(f"study{big}.parquet")
def fitted(kind, target, *columns, given={}, **options):
    return kind(**options, **run).fit(study.select(*X.columns[:5], *columns), study[target], **given)
"""
STUDY = "fit study{big}.csv --chains 4 --warmup 100 --draws 100 --out m --target "
EXTRAS = ("y", "school", "day", "arm", "dose", "cost", "spent", "rating", "time", "entry", "status")


def study_command(target, options="", *kept):
    """It drops the columns that are for the other features."""
    return f"{STUDY}{target} {options}" + "".join(
        f" --drop {name}" for name in EXTRAS if name not in (target, *kept)
    )


def study_table(table, rng):
    y, n_rows = table["y"].to_numpy(), len(table)
    cost, time = rng.gamma(2, np.exp(y / 10)), rng.exponential(np.exp(y / 10)) + 0.1
    return table.select(*table.columns[:5], "y").with_columns(
        school=np.char.add("s", rng.integers(n_rows // 25, size=n_rows).astype(str)),
        day=np.datetime64("2020-01-01") + rng.integers(1500, size=n_rows),
        arm=rng.integers(2, size=n_rows),
        dose=rng.random(n_rows),
        cost=cost,
        spent=cost * (rng.random(n_rows) < 0.6),
        rating=np.digitize(y + rng.normal(0, 3, n_rows), [10, 14, 18]),
        time=time,
        entry=time * rng.random(n_rows) / 4,
        status=rng.integers(3, size=n_rows),
    )


FIT = "fit table{big}.csv --target y --chains 4 --warmup 100 --draws 100 --out "
MODEL = "mw.load(f'model{big}')"
FEATURES = {
    "fit": ("mw.BARTRegressor(**run).fit(X, y).save(f'model{big}')", FIT + "model{big}"),
    "fit, plain sum": ("mw.BARTRegressor(additive=False, smooth=False, **run).fit(X, y)", None),
    "fit, one tree": ("mw.BayesianCARTRegressor(**run).fit(X, y)", FIT + "m --model cart"),
    "fit, two classes": ("mw.BARTClassifier(**run).fit(X, y > 14)", None),
    "fit, three classes": ("mw.BARTClassifier(**run).fit(X, np.digitize(y, [12, 16]))", None),
    "fit, varying noise": ("mw.BARTRegressor(noise='varying', **run).fit(X, y)", FIT + "m --noise varying"),
    "fit, Student-t, sparse": ("mw.BARTRegressor(noise='student', sparse=True, **run).fit(X, y)", None),
    "fit, counts": ("mw.BARTRegressor(family='count', **run).fit(X, abs(y).round())", None),
    "fit, survival": ("mw.BARTSurvival(**run).fit(X, abs(y), event=coin)", None),
    "fit, causal": ("mw.CausalBART(**run).fit(X, y, treatment=coin)", None),
    "fit, groups": (
        "fitted(mw.BARTRegressor, 'y', 'school', groups='school')",
        study_command("y", "--groups school", "school"),
    ),
    "fit, dates": ("fitted(mw.BARTRegressor, 'y', 'day')", study_command("y", "", "day")),
    "fit, gamma": (
        "fitted(mw.BARTRegressor, 'cost', family='gamma')",
        study_command("cost", "--family gamma"),
    ),
    "fit, hurdle": (
        "fitted(mw.BARTRegressor, 'spent', family='hurdle')",
        study_command("spent", "--family hurdle"),
    ),
    "fit, ordinal": (
        "fitted(mw.BARTClassifier, 'rating', ordinal=True)",
        study_command("rating", "--ordinal"),
    ),
    "fit, competing risks, delayed entry": (
        "fitted(mw.BARTSurvival, 'time', causes=[1, 2], given=dict(event=study['status'], entry=study['entry']))",
        study_command("time", "--event status --cause 1 --cause 2 --entry entry", "status", "entry"),
    ),
    "fit, treatment, subgroups": (
        "fitted(mw.CausalBART, 'y', given=dict(treatment=study['arm'])).subgroups(X[:, :5])",
        study_command("y", "--treatment arm", "arm"),
    ),
    "fit, dose response": (
        "fitted(mw.CausalBART, 'y', given=dict(treatment=study['dose'])).dose_response(X[:, :5])",
        study_command("y", "--treatment dose", "dose"),
    ),
    "forest sampler, 100 steps": ("[s.step(y, 1.0) for s in [mw.ForestSampler(X, forest_sd=5)] * 100]", None),
    "explain": (
        f"{MODEL}.explain(X[: 10 + 190 * big], background=X)",
        "predict model{big} few{big}.csv --explain --background table{big}.csv",
    ),
    "contrast": (f"{MODEL}.contrast(X, X.with_columns(x0=0.5))", None),
    "predict, with intervals": (f"{MODEL}.predict_summary(X)", "predict model{big} table{big}.csv"),
    "importance, interactions": (f"{MODEL}.interactions(X)", None),
    "partial dependence": (f"{MODEL}.partial_dependence(X, ['x0', 'x1'])", None),
    "individual curves": (f"{MODEL}.individual_curves(X[:2000], 'x0')", None),
    "evaluate": (f"{MODEL}.evaluate(X, y)", None),
    "loo": (f"{MODEL}.loo(X[:5000], y[:5000])", None),
    "trees": (f"{MODEL}.trees()", None),
    "report": (f"mw.write_report({MODEL}, 'page')", "report model{big} --out page"),
    "read a table": ("mw.io.read_table(f'table{big}.csv')", None),
    "diagnose": ("mw.diagnose(np.random.default_rng(0).random((4, 1000, 10 + 990 * big)))", None),
    "chain": ("mw.chains.MarkovChain(np.load(f'matrix{big}.npy')).mixing_time()", "chain matrix{big}.csv"),
    "denoise": ("mw.dyadic.denoise(np.resize(y, 1000**(1 + big)))", "denoise signal{big}.csv"),
    "dyadic samplers": (
        "mw.dyadic.DyadicCART(y[:256], depth=6).sample('twiggy', n_steps=1000**(1 + big))",
        None,
    ),
    "sample": ("mw.sample(normal, np.zeros(2 + 8 * big), random_state=0)", None),
    "Hamiltonian": (
        "mw.sample(normal, np.ones(2 + 98 * big), kernel=mw.samplers.Hamiltonian(), gradient=np.negative)",
        None,
    ),
    "couplings": (
        "mw.samplers.CoupledChain(mw.chains.cycle(10 + 90 * big), 0).estimate(np.arange(10 + 90 * big))",
        None,
    ),
    "Stein thinning": ("mw.diagnostics.stein_thin(X.to_numpy(), -X.to_numpy(), 100)", None),
    "decipher": (
        "mw.cipher.decipher(open(f'secret{big}.txt').read(), random_state=0)",
        "decipher secret{big}.txt",
    ),
    "discs": (
        "mw.discs.simulate(72 + 9928 * big, 0.65, n_sweeps=300)",
        "discs --n {discs} --packing 0.65 --sweeps 300",
    ),
    "clique": ("mw.problems.find_clique(mw.problems.planted_clique(200 + 1800 * big, 45)[0])", None),
    "spin glass": (
        "mw.problems.sample_spin_glass(mw.problems.grid_graph(*[4 + 12 * big] * 2), 3.0, thin=1)",
        None,
    ),
    "counting": ("mw.problems.count_independent_sets(mw.problems.grid_graph(*[5 + 10 * big] * 2))", None),
    "phylogeny": ("mw.problems.infer_phylogeny(f'dna{big}.fasta', n_sweeps=200)", None),
}
TIMER = """
import json, time
started, times = time.perf_counter(), []
for big in {calls}:
    exec({prepare!r})
    started = time.perf_counter() if times else started
    eval({expression!r})
    times.append(time.perf_counter() - started)
print(json.dumps(times))
"""


def write_inputs(folder):
    rng = np.random.default_rng(0)
    for big, (n_rows, n_states, n_points, n_taxa) in enumerate(
        [(500, 20, 1000, 8), (50_000, 1000, 10**6, 50)]
    ):
        table, matrix = friedman_table(n_rows), rng.dirichlet(np.ones(n_states), n_states)
        table.write_csv(folder / f"table{big}.csv")
        table.write_parquet(folder / f"table{big}.parquet")
        table[: 10 + 190 * big].write_csv(folder / f"few{big}.csv")
        (study := study_table(table, rng)).write_csv(folder / f"study{big}.csv")
        study.write_parquet(folder / f"study{big}.parquet")
        np.save(folder / f"matrix{big}.npy", matrix)
        np.savetxt(folder / f"matrix{big}.csv", matrix, delimiter=",")
        pl.DataFrame({"y": rng.normal(size=n_points).cumsum()}).write_csv(folder / f"signal{big}.csv")
        (folder / f"secret{big}.txt").write_text(mw.cipher.encipher(SENTENCE * 1000**big, random_state=0))
        bases = rng.choice(list("ACGT"), (n_taxa, 20 * n_taxa), p=[0.91, 0.03, 0.03, 0.03])
        (folder / f"dna{big}.fasta").write_text(
            "".join(f">t{i}\n{''.join(row)}\n" for i, row in enumerate(bases))
        )


def main(only):
    print_header("feature", "cold", "first", "later", "large", "command", "command, large")
    with tempfile.TemporaryDirectory() as name:
        write_inputs(folder := Path(name))
        env = os.environ | {"NUMBA_CACHE_DIR": str(folder / "cache")}
        for feature, (expression, command) in FEATURES.items():
            if only and feature != "fit" and not any(word in feature for word in only):
                continue
            times = []
            for calls in ([0], [0, 0, 1]):
                program = TIMER.format(calls=calls, prepare=PREPARE, expression=expression)
                times += json.loads(
                    subprocess.check_output([sys.executable, "-c", program], cwd=folder, env=env)
                )
            for big in (0, 1) if command else ():
                words = command.format(big=big, discs=72 + 9928 * big).split()
                times.append(measure("-m", "mixwell", *words, folder=folder, env=env)[0])
            cells = [f"{seconds:.2f}" for seconds in times] + [""] * (6 - len(times))
            print_row(feature, *cells)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument(
        "--only", nargs="+", metavar="WORD", help="the features whose names hold one of these"
    )
    main(parser.parse_args().only)
