"""Slow and obvious versions of the tuned kernels."""

import numpy as np

from mixwell.forest.draws import tree_ends


def sum_trees(table, trees):
    """Walk each row down each tree."""
    ends = tree_ends(trees, table.columns)
    total = np.zeros(table.n_rows)
    for start, end in zip([(0, 0, 0, 0), *ends], ends, strict=False):
        is_split, rules, values, subsets = trees.part(start, end)
        first_words = np.cumsum([0, *table.columns["n_subset_words"][rules["column"]]])
        for row in range(table.n_rows):
            node = 0
            while is_split[node]:
                split = int(is_split[:node].sum())
                column, cut, missing_left, _ = rules[split].tolist()
                value = int(table.bins[column, row])
                if table.columns["n_subset_words"][column]:
                    left = int(subsets[first_words[split] + value // 64]) >> value % 64 & 1
                else:
                    left = value <= cut if value else missing_left
                node = 2 * split + (1 if left else 2)
            total[row] += values[(~is_split[:node]).sum()]
    return total
