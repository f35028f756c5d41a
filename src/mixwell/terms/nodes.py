"""Recorded trees as columns of a table, with one line for each node."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.forest.binning import Binning
from mixwell.forest.draws import IS_SPLIT, RULES, Forests
from mixwell.forest.reading import bins_going_left


def node_lines(forests: Forests, binning: Binning) -> dict[str, NDArray[Any]]:
    """Each node's `draw`, `tree` and `node`; a leaf's `value`; and a split's `column`, `threshold`, `missing_left`,
    `left` child and, if categorical, `left_bins`. Where one does not apply it is NaN, -1 or None.
    """
    trees, ends = forests.trees, forests.tree_ends
    starts, nodes = np.vstack([[0] * 4, ends[:-1]]), np.arange(len(trees.is_split))
    tree, draw = (np.searchsorted(each[:, IS_SPLIT], nodes, "right") for each in (ends, forests.ends))
    first_tree = np.searchsorted(starts[:, IS_SPLIT], forests.starts[:, IS_SPLIT])
    lines = blank_lines(draw, tree - first_tree[draw], nodes - starts[tree, IS_SPLIT])
    splits, column = np.flatnonzero(trees.is_split), trees.rules["column"]
    first_cuts = np.cumsum([0, *(len(cuts) + 1 for cuts in binning.cuts)])
    thresholds = np.concatenate([[-np.inf, *cuts] for cuts in binning.cuts])
    lines["value"][~trees.is_split] = trees.values
    lines["column"][splits] = column
    lines["threshold"][splits] = thresholds[first_cuts[column] + trees.rules["cut"]]
    lines["missing_left"][splits] = trees.rules["missing_left"]
    lines["left"][splits] = 2 * (np.arange(len(splits)) - starts[tree[splits], RULES]) + 1
    for categorical in np.flatnonzero(binning.columns["n_subset_words"]):
        sides = bins_going_left(trees, binning.columns, int(categorical))
        for line, goes_left in zip(splits[column == categorical], sides, strict=True):
            lines["left_bins"][line], lines["missing_left"][line] = goes_left[1:], goes_left[0]
    return lines


def blank_lines(draw: NDArray[Any], tree: NDArray[Any], node: NDArray[Any]) -> dict[str, NDArray[Any]]:
    blanks = {
        "value": np.nan,
        "threshold": np.nan,
        "column": -1,
        "left": -1,
        "missing_left": -1,
        "left_bins": None,
    }
    return {"draw": draw, "tree": tree, "node": node} | {
        name: np.full(len(draw), blank) for name, blank in blanks.items()
    }
