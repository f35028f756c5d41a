"""Informed cuts: weigh every cut of a column by its likelihood ratio, from a histogram of the residual.

The column, the side for missing values and any categorical rule still come from the prior. Both functions
return the log of the cut's informed probability over its prior one, which is all that a move must correct for.
"""

import math

from numpy.random import Generator

from mixwell.compiling import inlined, kernel
from mixwell.compiling.vectors import WORD, lowest_bit
from mixwell.forest.drafts import mask_slot
from mixwell.forest.leaves import log_evidence
from mixwell.forest.prior import available_range
from mixwell.forest.residual import settled_total
from mixwell.forest.routing import ONE, Mask
from mixwell.forest.state import Forest, Node
from mixwell.forest.table import MISSING_BIN, Table

# Likelihood ratios are capped on both sides. The floor leaves every cut a way back.
_LOG_CAP = 100.0
_TOTAL, _WEIGHT, _RATIO = range(3)


@inlined
def draw_informed_cut(table: Table, forest: Forest, node: Node, rng: Generator) -> float:
    """Redraw the cut of a drafted rule."""
    if node.cut == 0:
        return 0.0
    low, high = _scan(table, forest, node, forest.rows[mask_slot(forest, node)])
    cut, remaining = low, rng.random() * (high - low)
    while cut < high - 1 and remaining >= forest.histogram[cut, _RATIO]:
        remaining -= forest.histogram[cut, _RATIO]
        cut += 1
    node.cut = cut
    return math.log(forest.histogram[cut, _RATIO])


@inlined
def informed_log_ratio(table: Table, forest: Forest, split: Node) -> float:
    """For the cut that a split of the tree has now."""
    if split.cut == 0:
        return 0.0
    _scan(table, forest, split, forest.rows[split.id])
    return math.log(forest.histogram[split.cut, _RATIO])


@kernel
def _scan(table: Table, forest: Forest, node: Node, rows: Mask) -> tuple[int, int]:
    """Fill in the likelihood ratios of the cuts `low..high-1`, scaled to a mean of 1."""
    low, high, _ = available_range(table, forest, node)
    histogram, bins = forest.histogram, table.bins[node.column]
    histogram[MISSING_BIN, _TOTAL] = histogram[MISSING_BIN, _WEIGHT] = 0.0
    for cut in range(low, high + 1):
        histogram[cut, _TOTAL] = histogram[cut, _WEIGHT] = 0.0
    for word in range(len(rows)):
        remaining = rows[word]
        while remaining:
            row = word * WORD + lowest_bit(remaining)
            histogram[bins[row], _TOTAL] += forest.predictor.residual[row]
            histogram[bins[row], _WEIGHT] += (
                forest.predictor.precision[row] if len(forest.predictor.precision) else 1.0
            )
            remaining &= remaining - ONE

    stored = histogram[MISSING_BIN, _TOTAL] * node.missing_left
    weight = histogram[MISSING_BIN, _WEIGHT] * node.missing_left
    unsplit = log_evidence(forest, node.total, node.weight, forest.leaf.precision)
    ratio = sum_of_ratios = 0.0
    for cut in range(low, high):
        if cut == low or histogram[cut, _WEIGHT] > 0 or histogram[cut, _TOTAL] != 0:
            stored += histogram[cut, _TOTAL]
            weight += histogram[cut, _WEIGHT]
            total, precision = settled_total(forest, stored, weight), forest.leaf.precision
            left = log_evidence(forest, total, weight, precision)
            right = log_evidence(forest, node.total - total, max(node.weight - weight, 0.0), precision)
            ratio = math.exp(max(min(left + right - unsplit, _LOG_CAP), -_LOG_CAP))
        histogram[cut, _RATIO] = ratio
        sum_of_ratios += ratio
    for cut in range(low, high):
        histogram[cut, _RATIO] *= (high - low) / sum_of_ratios
    return low, high
