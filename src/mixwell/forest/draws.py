"""Kept forests, in flat arrays: draw after draw, forest after forest, tree after tree, each tree breadth first."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.compiling.vectors import WORD
from mixwell.storage import typed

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
    """Forest `k` of draw `d` is number `d * n_forests + k`."""

    trees: Trees
    ends: NDArray[np.int64]  # (forest, 4): the position in `trees` just after each
    scales: NDArray[np.float64]  # (draw, scale): as `Ensemble.scales`
    n_forests: int = 1  # in a draw

    def __len__(self) -> int:
        return len(self.scales)

    @cached_property
    def starts(self) -> NDArray[np.int64]:
        return np.concatenate([np.zeros((1, 4), np.int64), self.ends])[:-1]

    def forest(self, number: int) -> Trees:
        return self.trees.part(self.starts[number], self.ends[number])

    def select(self, draws: Any, forest: int | None = None) -> Self:
        """The draws in a slice or a list, with all of their forests or with one."""
        numbers = np.arange(len(self.ends)).reshape(-1, self.n_forests)[draws]
        numbers = numbers.ravel() if forest is None else numbers[:, forest]
        trees, ends = (
            _joined([self.forest(n) for n in numbers]),
            np.cumsum((self.ends - self.starts)[numbers], axis=0),
        )
        return type(self)(trees, ends, self.scales[draws], self.n_forests if forest is None else 1)

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        ends = np.cumsum(np.concatenate([piece.ends - piece.starts for piece in pieces]), axis=0)
        scales = np.concatenate([piece.scales for piece in pieces])
        return cls(_joined([piece.trees for piece in pieces]), ends, scales, pieces[0].n_forests)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays = self.trees._asdict() | {name: self.trees.rules[name].copy() for name in RULE.names or ()}
        del arrays["rules"]
        return arrays | {"scales": self.scales}

    @classmethod
    def from_arrays(
        cls, arrays: Mapping[str, NDArray[Any]], sizes: Sequence[int], n_scales: int, columns: NDArray[Any]
    ) -> Self:
        """`sizes` counts each forest's trees. Everything is checked, since kernels index without looking."""
        rules = np.zeros(len(typed(arrays, "column", np.uint32)), RULE)
        for name in RULE.names or ():
            rules[name] = typed(arrays, name, RULE[name])
        is_split, values = typed(arrays, "is_split", np.bool_), typed(arrays, "values", np.float32)
        trees, scales = (
            Trees(is_split, rules, values, typed(arrays, "subsets", np.uint64)),
            typed(arrays, "scales", np.float64, n_scales),
        )
        _require(np.all((scales > 0) & np.isfinite(scales)), "a scale is not a positive number")
        ends = _checked_ends(trees, columns)
        _require(len(ends) == sum(sizes) * len(scales), "the number of trees is wrong")
        return cls(trees, ends[np.cumsum(np.tile(sizes, len(scales))) - 1], scales, len(sizes))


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
