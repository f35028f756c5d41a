"""The family tree of the sequences in a FASTA file, or of eight simulated ones.

python examples/phylogeny.py [alignment.fasta]
"""

import sys

import numpy as np

from mixwell import problems


def evolve(bases, name, rng):
    """Three generations of splitting in two, under the Jukes-Cantor model."""
    bases = np.where(
        rng.random(len(bases)) < rng.exponential(0.04), rng.choice(list("ACGT"), len(bases)), bases
    )
    if len(name) == 3:
        return {name: "".join(bases)}
    return evolve(bases, name + "a", rng) | evolve(bases, name + "b", rng)


rng = np.random.default_rng(0)
sequences = sys.argv[1] if len(sys.argv) > 1 else evolve(rng.choice(list("ACGT"), 300), "", rng)
phylogeny = problems.infer_phylogeny(sequences, random_state=0)
print(phylogeny, phylogeny.consensus(), sep="\n")
phylogeny.plot().savefig("phylogeny.png")
