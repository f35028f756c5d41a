"""Kept forests, in flat arrays: draw after draw, tree after tree, each tree breadth first."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.vectors import WORD

RULE = np.dtype([("column", np.uint32), ("cut", np.uint16), ("missing_left", np.bool_)], align=True)


class Trees(NamedTuple):
    """Within a tree, the children of split number k are nodes 2k+1 and 2k+2."""

    is_split: NDArray[np.bool_]  # (node,)
    rules: NDArray[Any]  # (split,) of RULE
    values: NDArray[np.float32]  # (leaf,)
    subsets: NDArray[np.uint64]  # the `n_subset_words` of each categorical split

    @classmethod
    def empty(cls, n_nodes: int, n_subset_words: int) -> Self:
        """Room for that many nodes."""
        rules, subsets = np.zeros(n_nodes // 2, RULE), np.zeros(n_nodes // 2 * n_subset_words, np.uint64)
        return cls(np.zeros(n_nodes, np.bool_), rules, np.zeros(n_nodes, np.float32), subsets)

    def part(self, start: Any, stop: Any) -> Self:
        """The stretch between two positions, each an index into all four arrays."""
        return type(self)(*(np.asarray(array)[a:b] for array, a, b in zip(self, start, stop, strict=True)))


IS_SPLIT, RULES, VALUES, SUBSETS = range(4)


@dataclass(frozen=True)
class Draws:
    """One chain's draws."""

    trees: Trees
    ends: NDArray[np.int64]  # (draw, 4): the position in `trees` just after each draw
    scales: NDArray[np.float64]  # (draw, 2): the sd of the noise and of the prior on leaves

    def __len__(self) -> int:
        return len(self.ends)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros((1, 4), np.int64), self.ends])[:-1]

    def forest(self, draw: int) -> Trees:
        return self.trees.part(self.starts[draw], self.ends[draw])

    def select(self, draws: slice) -> Self:
        ends = np.cumsum((self.ends - self.starts)[draws], axis=0)
        return type(self)(
            _joined([self.forest(d) for d in range(len(self))[draws]]), ends, self.scales[draws]
        )

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        ends = np.cumsum(np.concatenate([piece.ends - piece.starts for piece in pieces]), axis=0)
        scales = np.concatenate([piece.scales for piece in pieces])
        return cls(_joined([piece.trees for piece in pieces]), ends, scales)


def _joined(pieces: Sequence[Trees]) -> Trees:
    return Trees(*(np.concatenate(arrays) for arrays in zip(Trees.empty(0, 0), *pieces, strict=True)))


def tree_ends(trees: Trees, columns: NDArray[Any]) -> NDArray[np.int64]:
    """The position just after each complete tree, shape (tree, 4)."""
    # A tree has one more leaf than splits, and no prefix of it has.
    surplus = np.cumsum(1 - 2 * trees.is_split.astype(np.int8), dtype=np.int32)
    n_complete = np.maximum.accumulate(np.concatenate([np.zeros(1, np.int32), surplus]))
    n_nodes = np.flatnonzero(n_complete[1:] != n_complete[:-1]) + 1
    n_splits = (n_nodes - n_complete[n_nodes]) // 2
    n_words = np.concatenate([[0], np.cumsum(columns["n_subset_words"][trees.rules["column"]])])
    return np.column_stack([n_nodes, n_splits, n_nodes - n_splits, n_words[n_splits]])


def checked_draws(trees: Trees, scales: NDArray[np.float64], n_trees: int, columns: NDArray[Any]) -> Draws:
    """Check arrays from outside, since kernels index by them without looking."""
    rules = trees.rules
    _require(len(rules) == np.count_nonzero(trees.is_split), "the splits and their rules differ in number")
    _require(np.all(rules["column"] < len(columns)), "a rule names no column")
    ends = tree_ends(trees, columns)
    _require(len(ends) == n_trees * len(scales) > 0, "the number of trees is wrong")
    _require(ends[-1].tolist() == [len(array) for array in trees], "the trees' arrays differ in length")
    _require(np.all(np.abs(trees.values) < 1e30), "a leaf value is not a usable number")
    _require(np.all((scales > 0) & np.isfinite(scales)), "a scale is not a positive number")
    used = columns[rules["column"]]
    _require(np.all(rules["cut"] <= used["n_bins"]), "a cut lies outside its column")
    used = used[used["n_subset_words"] > 0]
    last_words = trees.subsets[np.cumsum(used["n_subset_words"]) - 1]
    _require(np.all(last_words >> (used["n_bins"] % WORD).astype(np.uint64) <= 1), "a rule names no level")
    return Draws(trees, ends[n_trees - 1 :: n_trees].copy(), scales)


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
