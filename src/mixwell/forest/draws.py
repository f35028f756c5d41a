"""Kept forests, in flat arrays: forest after forest, tree after tree, each tree breadth first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling.vectors import WORD
from mixwell.storage import typed

RULE = np.dtype(
    [("column", np.uint32), ("cut", np.uint16), ("missing_left", np.bool_), ("width", np.uint8)], align=True
)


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


@dataclass(frozen=True, eq=False)
class Forests:
    """Recorded forests, one after another."""

    trees: Trees
    ends: NDArray[np.int64]  # (forest, 4): the position in `trees` just after each
    columns: NDArray[Any]  # of the table that they split

    def __len__(self) -> int:
        return len(self.ends)

    def __getitem__(self, number: int) -> Trees:
        return self.trees.part(self.starts[number], self.ends[number])

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros((1, 4), np.int64), self.ends])[:-1]

    @cached_property
    def tree_ends(self) -> NDArray[np.int64]:
        return tree_ends(self.trees, self.columns)

    def select(self, numbers: NDArray[np.intp]) -> Self:
        ends = np.cumsum((self.ends - self.starts)[numbers], axis=0)
        return type(self)(_joined([self[number] for number in numbers]), ends, self.columns)

    def using(self, column: int) -> NDArray[np.bool_]:
        """For each tree, whether it splits on the column."""
        uses = np.zeros(len(self.tree_ends), np.bool_)
        uses[self._tree_of_rule[self.trees.rules["column"] == column]] = True
        return uses

    def with_trees(self, kept: NDArray[np.bool_]) -> Self:
        """As many forests, with only the trees marked."""
        places, ends = np.flatnonzero(kept), self.tree_ends
        sizes = ends[places] - ends[places - 1] * (places > 0)[:, None]
        new_ends = np.vstack([np.zeros((1, 4), np.int64), np.cumsum(sizes, axis=0)])
        n_kept = np.searchsorted(ends[places, IS_SPLIT], self.ends[:, IS_SPLIT], "right")
        return type(self)(keep_trees(self.trees, ends, kept), new_ends[n_kept], self.columns)

    @cached_property
    def _tree_of_rule(self) -> NDArray[np.intp]:
        return np.repeat(np.arange(len(self.tree_ends)), np.diff(self.tree_ends[:, RULES], prepend=0))

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        ends = np.cumsum(np.concatenate([piece.ends - piece.starts for piece in pieces]), axis=0)
        return cls(_joined([piece.trees for piece in pieces]), ends, pieces[0].columns)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.trees._asdict() | {name: self.trees.rules[name].copy() for name in RULE.names or ()}
        del arrays["rules"]
        if not arrays["width"].any():
            del arrays["width"]
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], n_forests: int, columns: NDArray[Any]) -> Self:
        """Forests of equally many trees. Everything is checked, since kernels index without looking."""
        rules = np.zeros(len(typed(arrays, "column", np.uint32)), RULE)
        for name in RULE.names or ():
            rules[name] = typed(arrays, name, RULE[name]) if name in arrays or name != "width" else 0
        is_split, values = typed(arrays, "is_split", np.bool_), typed(arrays, "values", np.float32)
        trees = Trees(is_split, rules, values, typed(arrays, "subsets", np.uint64))
        ends = _checked_ends(trees, columns)
        n_trees = max(len(ends) // max(n_forests, 1), 1)
        _require(len(ends) == n_trees * n_forests, "the number of trees is wrong")
        return cls(trees, ends[n_trees - 1 :: n_trees].copy(), columns)


def _joined(pieces: Sequence[Trees]) -> Trees:
    is_split, rules, values, subsets = zip(Trees.empty(0, 0), *pieces, strict=True)
    # NumPy joins records ten times slower.
    as_words = np.concatenate([each.view(np.uint64) for each in rules])
    return Trees(
        np.concatenate(is_split), as_words.view(RULE), np.concatenate(values), np.concatenate(subsets)
    )


def tree_ends(trees: Trees, columns: NDArray[Any]) -> NDArray[np.int64]:
    """The position just after each complete tree, shape (tree, 4)."""
    # A tree has one more leaf than splits, and no prefix of it has.
    surplus = np.cumsum(1 - 2 * trees.is_split.astype(np.int8), dtype=np.int32)
    n_complete = np.maximum.accumulate(np.concatenate([np.zeros(1, np.int32), surplus]))
    n_nodes = np.flatnonzero(n_complete[1:] != n_complete[:-1]) + 1
    n_splits = (n_nodes - n_complete[n_nodes]) // 2
    n_words = np.concatenate([[0], np.cumsum(columns["n_subset_words"][trees.rules["column"]])])
    return np.column_stack([n_nodes, n_splits, n_nodes - n_splits, n_words[n_splits]])


def keep_trees(trees: Trees, ends: NDArray[np.int64], kept: NDArray[np.bool_]) -> Trees:
    """`ends` and `kept` have an entry for each tree."""
    places = np.flatnonzero(kept)
    stops, sizes = ends[places].T, (ends[places] - ends[places - 1] * (places > 0)[:, None]).T
    picks = (
        np.repeat(stop - n.cumsum(), n) + np.arange(n.sum()) for stop, n in zip(stops, sizes, strict=True)
    )
    return Trees(*(np.take(array, pick) for array, pick in zip(map(np.asarray, trees), picks, strict=True)))


def _checked_ends(trees: Trees, columns: NDArray[Any]) -> NDArray[np.int64]:
    rules = trees.rules
    _require(len(rules) == np.count_nonzero(trees.is_split), "the splits and their rules differ in number")
    _require(np.all(rules["column"] < len(columns)), "a rule names no column")
    ends = tree_ends(trees, columns)
    _require(
        ends.max(axis=0, initial=0).tolist() == list(map(len, trees)), "the trees' arrays differ in length"
    )
    _require(np.all(np.abs(trees.values) < 1e30), "a leaf value is not a usable number")
    used = columns[rules["column"]]
    _require(np.all(rules["cut"] <= used["n_bins"]), "a cut lies outside its column")
    used = used[used["n_subset_words"] > 0]
    last_words = trees.subsets[np.cumsum(used["n_subset_words"]) - 1]
    _require(np.all(last_words >> (used["n_bins"] % WORD).astype(np.uint64) <= 1), "a rule names no level")
    return ends


def _require(condition: Any, fault: str) -> None:
    if not condition:
        raise ValueError(fault)
