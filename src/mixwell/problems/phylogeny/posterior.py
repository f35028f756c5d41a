"""What sampled trees say: the probabilities of splits, a consensus, and whether the chains agree."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from mixwell.diagnostics import Diagnosis, diagnose
from mixwell.io.words import listing
from mixwell.problems.phylogeny.newick import Clade, nest, write_newick
from mixwell.problems.phylogeny.tree import Shapes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_RAREST_LISTED = 0.01
_RAREST_WATCHED, _MOST_WATCHED = 0.05, 100


@dataclass(frozen=True, eq=False, repr=False)
class Phylogeny:
    """The posterior over unrooted trees that `infer_phylogeny` returns.

    A *split* is the division of the taxa that one branch makes.

    Attributes
    ----------
    taxa : tuple of str
        The names, in the order of the sequences.
    log_likelihood : ndarray of shape (chain, draw)
        Of each sampled tree.
    n_sweeps : int
        The length of each chain, warm-up included.
    """

    taxa: tuple[str, ...]
    log_likelihood: NDArray[np.float64]
    n_sweeps: int
    _shapes: Shapes  # the chains' draws, end to end
    _taxon_keys: NDArray[np.uint64]

    @property
    def tree_length(self) -> NDArray[np.float64]:
        """The sum of the branch lengths, (chain, draw)."""
        return self._shapes.length.sum(axis=1).reshape(self.log_likelihood.shape)

    @cached_property
    def splits(self) -> dict[frozenset[str], float]:
        """The smaller side of each split that has probability 0.01 or more, likeliest first."""
        everyone, splits = frozenset(range(len(self.taxa))), {}
        for clade in sorted(self._clades(_RAREST_LISTED), key=lambda clade: -(clade.support or 0)):
            side = min(clade.taxa, everyone - clade.taxa, key=len)
            if len(side) > 1:
                splits[frozenset(self.taxa[taxon] for taxon in side)] = clade.support or 0.0
        return splits

    def has_split(self, side: Iterable[str]) -> NDArray[np.bool_]:
        """Whether each tree, (chain, draw), has a branch with just these taxa on one side."""
        chosen = np.zeros(len(self.taxa), bool)
        chosen[[self._index(name) for name in ([side] if isinstance(side, str) else side)]] = True
        if chosen.all() or not chosen.any():
            raise ValueError("A split needs at least one taxon on each side.")
        return self._has_key(np.bitwise_xor.reduce(self._taxon_keys[chosen != chosen[0]]))

    def probability(self, side: Iterable[str]) -> float:
        """The posterior probability of the split that has just the taxa `side` on one side."""
        return float(self.has_split(side).mean())

    def consensus(self, outgroup: str | None = None) -> str:
        """The majority-rule consensus tree, with split probabilities and mean branch lengths.

        Parameters
        ----------
        outgroup : str, optional
            The taxon beside which the tree is rooted, by default the first.

        Returns
        -------
        str
            In Newick format.
        """
        return write_newick(*self._consensus(outgroup), self.taxa)

    def tree(self, chain: int, draw: int) -> str:
        """One sampled tree in Newick."""
        row = np.arange(self.log_likelihood.size).reshape(self.log_likelihood.shape)[chain, draw]
        lengths = self._shapes.length[row]
        clades = (Clade(self._below(row, node), lengths[node]) for node in range(1, len(lengths)))
        return write_newick(*nest(clades, len(self.taxa), 0), self.taxa)

    @cached_property
    def diagnostics(self) -> Diagnosis:
        """Of the log likelihood, the tree length, and the presence of up to 100 of the most doubtful splits."""
        keys, _, shares, _ = self._tally
        doubt = np.minimum(shares, 1 - shares)
        watched = [i for i in np.argsort(-doubt)[:_MOST_WATCHED] if doubt[i] >= _RAREST_WATCHED]
        traces = [self.log_likelihood, self.tree_length, *(self._has_key(keys[i]) for i in watched)]
        return diagnose(np.stack(traces, axis=2))

    @property
    def converged(self) -> bool:
        """Whether `diagnostics` finds no fault."""
        return self.diagnostics.converged

    @property
    def verdict(self) -> str:
        """Whether the chains converged, and the Monte Carlo error of the split probabilities, in words."""
        errors = self.diagnostics.mcse[2:]
        doubt = (
            f" Split probabilities have Monte Carlo errors up to {errors.max():.3f}." if errors.size else ""
        )
        return self.diagnostics.verdict + doubt

    def __repr__(self) -> str:
        resolved = sum(probability > 0.5 for probability in self.splits.values())
        n_taxa = len(self.taxa)
        return f"The consensus of {n_taxa} taxa resolves {resolved} of {n_taxa - 3} splits. {self.verdict}"

    def plot(self, outgroup: str | None = None) -> Figure:
        """The consensus tree, with the probabilities of its doubtful splits."""
        from mixwell.plots.phylogeny import plot_tree

        nodes, parents = self._consensus(outgroup)
        names = [self.taxa[min(node.taxa)] if len(node.taxa) == 1 else None for node in nodes]
        lengths, supports = [node.length for node in nodes], [node.support for node in nodes]
        title = f"Majority-rule consensus. {self.diagnostics.headline}"
        return plot_tree(parents, lengths, names, supports, title=title)

    @cached_property
    def _tally(self) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        """For each distinct split: its key, one place where it occurs, its share of the trees, its mean length."""
        keys, places, which, counts = np.unique_all(self._shapes.key.ravel())
        lengths = np.bincount(which, self._shapes.length.ravel()) / counts
        shares = counts / self.log_likelihood.size
        return keys[1:], places[1:], shares[1:], lengths[1:]  # Key 0 marks no branch.

    def _clades(self, least_share: float) -> list[Clade]:
        _, places, shares, lengths = self._tally
        n_nodes = self._shapes.key.shape[1]
        return [
            Clade(self._below(*divmod(places[i], n_nodes)), float(lengths[i]), float(shares[i]))
            for i in np.flatnonzero(shares >= least_share)
        ]

    def _consensus(self, outgroup: str | None) -> tuple[list[Clade], list[int]]:
        majority = self._clades(np.nextafter(0.5, 1))
        return nest(majority, len(self.taxa), 0 if outgroup is None else self._index(outgroup))

    def _below(self, row: int, node: int) -> frozenset[int]:
        shapes = self._shapes
        return frozenset(shapes.order[row, shapes.first[row, node] : shapes.last[row, node]].tolist())

    def _has_key(self, key: np.uint64) -> NDArray[np.bool_]:
        return (self._shapes.key == key).any(axis=1).reshape(self.log_likelihood.shape)

    def _index(self, name: str) -> int:
        if name not in self.taxa:
            raise ValueError(f"There is no taxon named {name!r}. The taxa are {listing(self.taxa)}.")
        return self.taxa.index(name)
