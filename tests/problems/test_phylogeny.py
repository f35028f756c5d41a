"""Five taxa have fifteen trees, and each one's seven branch lengths can be integrated out exactly."""

import io
import itertools

import numpy as np
import pytest
from Bio import Phylo

import mixwell as mw
from mixwell import problems

SEQUENCES = {"a": "AAGCTA", "b": "AAGCCA", "c": "ACGTCG", "d": "CCGTTG", "e": "CAG-TA"}
RATE = 4.0


def evidence(first, second, lone):
    """Of the tree ((first), lone, (second)). The likelihood is a polynomial in each u = exp(-4 t / 3)."""
    nodes, weights = np.polynomial.legendre.leggauss(5)  # exact up to degree 9
    u = (nodes + 1) / 2
    weights = weights / 2 * 0.75 * RATE * u ** (0.75 * RATE - 1)
    moves = u[:, None, None] * np.eye(4) + (1 - u[:, None, None]) / 4
    likelihood = 1.0
    for site in range(6):
        tips = {
            name: moves @ [text[site] in (base, "-") for base in "ACGT"] for name, text in SEQUENCES.items()
        }
        left, right = (np.einsum("kxy,iy,jy->ijkx", moves, tips[a], tips[b]) for a, b in (first, second))
        likelihood = likelihood * np.einsum("ijkx,lmnx,ox->ijklmno", left, right, tips[lone]) / 4
    for _ in range(7):
        likelihood = likelihood @ weights
    return likelihood


def worst_error(mean_branch_length):
    pairs = list(itertools.combinations(SEQUENCES, 2))
    trees = [(one, other) for one, other in itertools.combinations(pairs, 2) if not set(one) & set(other)]
    masses = np.array([evidence(*tree, *(SEQUENCES.keys() - {*tree[0], *tree[1]})) for tree in trees])
    found = problems.infer_phylogeny(
        SEQUENCES, n_sweeps=20_000, n_chains=8, mean_branch_length=mean_branch_length, random_state=0
    )
    exact = [masses @ [pair in tree for tree in trees] / masses.sum() for pair in pairs]
    seen = mw.diagnose(np.stack([found.has_split(pair) for pair in pairs], axis=-1))
    assert seen.mcse.max() < 0.01
    return np.max(np.abs(seen.mean - exact) / seen.mcse)


def test_split_probabilities_match_direct_integration():
    assert worst_error(1 / RATE) < 4


def test_a_wrong_prior_does_not():
    assert worst_error(1.5 / RATE) > 4


def test_a_fasta_file_gives_a_consensus_that_others_can_read(tmp_path):
    names = ["Homo sapiens", "it's (odd)", "$x^", "d_4", "e"]
    lines = [
        f">{name}\r\n{text.lower() * 9}\r\n{text}\r\n"
        for name, text in zip(names, SEQUENCES.values(), strict=True)
    ]
    (tmp_path / "dna.fasta").write_text("\r\n".join(lines), encoding="utf-8-sig")
    found = problems.infer_phylogeny(tmp_path / "dna.fasta", random_state=0)
    assert found.converged
    assert found.probability(names[:2]) > 0.5
    assert sorted(
        tip.name for tip in Phylo.read(io.StringIO(found.consensus()), "newick").get_terminals()
    ) == sorted(names)
    found.plot().savefig(tmp_path / "tree.png")


@pytest.mark.parametrize(("change", "message"), [({"e": "ACG"}, "Align"), ({"e": "ACGTEE"}, "'E'")])
def test_a_bad_alignment_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        problems.infer_phylogeny(SEQUENCES | change)
