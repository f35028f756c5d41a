"""Aligned DNA sequences: reading them, checking them, and reducing them to their distinct columns."""

import io
from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from Bio.Data.IUPACData import ambiguous_dna_values
from Bio.SeqIO.FastaIO import SimpleFastaParser
from numpy.typing import NDArray

from mixwell.aliases import FilePath
from mixwell.io.cells import naming
from mixwell.io.text import read_text
from mixwell.io.words import require_distinct

MOST_TAXA = 1000
MOST_SITES = 1_000_000  # Rounding in single precision grows with the sites, and here nears 0.05 in ln L.
MOST_CELLS = 10_000_000  # Taxa times distinct columns. Each takes 40 bytes in each chain.
ANY_BASE = 0b1111


def _base_sets() -> NDArray[np.uint8]:
    """For each ASCII code, one bit for each of A, C, G and T that it may stand for."""
    table = np.zeros(128, np.uint8)
    for letter, bases in {**ambiguous_dna_values, "U": "T", "-": "ACGT", "?": "ACGT"}.items():
        table[[ord(letter), ord(letter.lower())]] = sum(1 << "ACGT".index(base) for base in bases)
    return table


_BASE_SETS = _base_sets()


class Patterns(NamedTuple):
    taxa: tuple[str, ...]
    bases: NDArray[np.uint8]  # (taxon, pattern): the bases that each cell allows, as bits
    counts: NDArray[np.intp]  # how many sites show each pattern


def read_fasta(path: FilePath) -> dict[str, str]:
    """Read aligned DNA or RNA from a FASTA file.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    dict of str to str
        Each taxon's sequence. A taxon's name is its whole header line.

    Raises
    ------
    ValueError
        If names repeat, lengths differ, or a character is not an IUPAC base, "-" or "?".
    """
    with naming(path):
        text = read_text(path).lstrip()
        if not text.startswith(">"):
            raise ValueError("it is not FASTA, in which each sequence follows a line such as '>name'.")
        records = [
            (name.strip(), "".join(bases.split())) for name, bases in SimpleFastaParser(io.StringIO(text))
        ]
        require_distinct((name for name, _ in records), "sequences")
        _encode(dict(records))
        return dict(records)


def find_patterns(sequences: Mapping[str, str]) -> Patterns:
    bases = _encode(sequences)
    columns, counts = np.unique(np.ascontiguousarray(bases.T).view(f"V{len(bases)}"), return_counts=True)
    if len(bases) * len(counts) > MOST_CELLS:
        raise ValueError(
            f"{len(bases):,} taxa by {len(counts):,} distinct columns is past the limit of {MOST_CELLS:,} cells."
        )
    return Patterns(tuple(sequences), columns.view(np.uint8).reshape(len(counts), -1).T, counts)


def _encode(sequences: Mapping[str, str]) -> NDArray[np.uint8]:
    if not isinstance(sequences, Mapping) or not all(isinstance(name, str) for name in sequences):
        raise ValueError("give the path of a FASTA file, or a dict from each taxon's name to its sequence.")
    if not 3 <= len(sequences) <= MOST_TAXA:
        raise ValueError(f"a tree needs 3 to {MOST_TAXA:,} sequences, not {len(sequences):,}.")
    if "" in sequences:
        raise ValueError("a sequence has no name. Write one after its '>'.")
    texts = {name: str(sequence) for name, sequence in sequences.items()}
    n_sites = Counter(map(len, texts.values())).most_common(1)[0][0]
    if not 1 <= n_sites <= MOST_SITES:
        raise ValueError(f"the sequences must have 1 to {MOST_SITES:,} sites, not {n_sites:,}.")
    return np.array([_encode_one(name, text, n_sites) for name, text in texts.items()])


def _encode_one(name: str, text: str, n_sites: int) -> NDArray[np.uint8]:
    bases = _BASE_SETS[np.minimum(np.frombuffer(text.encode("utf-32-le"), np.uint32), 127)]
    if not bases.all():
        site = int(bases.argmin())
        remedy = (
            "Write '-' for a gap, or the base itself." if text[site] == "." else "Only DNA and RNA are read."
        )
        raise ValueError(f"{name!r} has {text[site]!r} at site {site + 1:,}, which is not a base. {remedy}")
    if len(text) != n_sites:
        raise ValueError(
            f"{name!r} has {len(text):,} sites, but others have {n_sites:,}. Align the sequences first."
        )
    return bases
