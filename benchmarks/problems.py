"""The planted clique's success curve, the coverage of counts and of the density field, and DS2 beside MrBayes.

python -m benchmarks.problems clique | counting | field
python -m benchmarks.problems phylogeny DS2.fasta DS2_splits.json
"""

import json
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from Bio import Phylo

from benchmarks.common import run_job
from examples import density_field
from mixwell import problems

AGREEMENT, N_SEEDS = 0.05, 5


def clique():
    print("planted size, runs of 10 that found it, median seconds")
    for size in (45, 40, 35, 30, 27, 24, 21):
        hits, seconds = 0, []
        for seed in range(10):
            graph, planted = problems.planted_clique(2000, size, random_state=seed)
            started = time.perf_counter()
            hits += set(planted) <= set(problems.find_clique(graph, random_state=seed).clique)
            seconds.append(time.perf_counter() - started)
        print(size, hits, f"{np.median(seconds):.2f}", flush=True)


def counting(exact=2_030_049_051_145_980_050):
    started, graph = time.perf_counter(), problems.grid_graph(10, 10)
    counts = [problems.count_independent_sets(graph, random_state=seed) for seed in range(200)]
    n_covered = sum(count.interval[0] <= exact <= count.interval[1] for count in counts)
    worst = max(abs(count.value / exact - 1) for count in counts)
    print(
        f"{n_covered} of 200 cover; worst error {worst:.1%}; {(time.perf_counter() - started) / 200:.2f} s each"
    )


def field():
    for seed in range(3):
        truth, _, draws, diagnosis = density_field.infer(seed)
        print(np.round(density_field.coverage(truth, draws), 3), diagnosis, flush=True)


def run_mixwell(sequences, length, seed):
    started = time.perf_counter()
    found = problems.infer_phylogeny(sequences, n_sweeps=length, random_state=seed)
    return found.splits, time.perf_counter() - started


def run_mrbayes(sequences, length, seed):
    """Two runs, with no heated chains, under the same model and priors, of which the first quarter is dropped."""
    rows = "\n".join(f"{name} {text}" for name, text in sequences.items())
    script = f"""#NEXUS
        begin data; dimensions ntax={len(sequences)} nchar={len(next(iter(sequences.values())))};
        format datatype=dna gap=- missing=?; matrix\n{rows}\n; end;
        begin mrbayes; set autoclose=yes seed={seed + 1} swapseed={seed + 1};
        lset nst=1; prset statefreqpr=fixed(equal) brlenspr=unconstrained:exp(10);
        mcmc ngen={length} samplefreq={length // 500} nchains=1 printfreq={length} checkpoint=no; end;"""
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "run.nex").write_text(script)
        started = time.perf_counter()
        subprocess.run(
            ["mb", "run.nex"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, check=True
        )
        seconds = time.perf_counter() - started
        trees = [tree for path in Path(folder).glob("*.t") for tree in list(Phylo.parse(path, "nexus"))[125:]]
    clades = (
        frozenset(tip.name for tip in c.get_terminals()) for tree in trees for c in tree.get_nonterminals()
    )
    return {side: count / len(trees) for side, count in Counter(clades).items()}, seconds


def phylogeny(fasta, splits):
    """Each doubles its length until most seeds have every split within 0.05 of the reference."""
    sequences = problems.read_fasta(fasta)
    reference = {frozenset(split["side"]): split["p"] for split in json.loads(Path(splits).read_text())}

    def smaller_sides(found):
        sides = {min(side, frozenset(sequences) - side, key=len): p for side, p in found.items()}
        return {side: p for side, p in sides.items() if len(side) > 1}

    def error(found):
        found, known = smaller_sides(found), smaller_sides(reference)
        return max(abs(found.get(side, 0) - known.get(side, 0)) for side in found.keys() | known.keys())

    run_mixwell(sequences, 8, 0)
    found, seconds = run_mixwell(sequences, "auto", 0)
    print(f"mixwell's defaults: worst split {error(found):.3f} in {seconds:.2f} s")
    for name, run, length in (
        ("mixwell", run_mixwell, 50),
        ("MrBayes, no heated chains", run_mrbayes, 10_000),
    ):
        worst = 1.0
        while worst > AGREEMENT:
            runs = [run(sequences, length, seed) for seed in range(N_SEEDS)]
            worst, seconds = np.median([(error(found), seconds) for found, seconds in runs], axis=0)
            print(f"{name}: length {length:,}, median worst split {worst:.3f}, {seconds:.2f} s", flush=True)
            length *= 2


if __name__ == "__main__":
    run_job(__doc__, clique, counting, field, phylogeny)
