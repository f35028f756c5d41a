"""Build a proposed subtree from free nodes, beside the one that it would replace.

A move starts a draft with `draft_leaf`. Until the draft is adopted the tree is untouched, so
a rejection has nothing to undo.
"""

import math

from mixwell.compiling import inlined, kernel
from mixwell.forest.leaves import score_leaf, score_split
from mixwell.forest.prior import weigh_rule
from mixwell.forest.residual import settled_total
from mixwell.forest.routing import divide_rows, sum_rows
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import Table


@inlined
def drafted(forest: Forest, index: int) -> Node:
    """The draft's nodes come parents first, so its top is number 0."""
    return forest.nodes[forest.pool[forest.draft.first + index]]


@inlined
def _new_leaf(forest: Forest) -> Node:
    node = drafted(forest, forest.draft.n_nodes)
    forest.draft.n_nodes += 1
    node.left = node.source = NO_NODE
    node.routed = False
    node.deviate = math.nan
    return node


@inlined
def draft_leaf(forest: Forest, replaced: Node) -> Node:
    """Start a draft with a leaf that holds the rows of `replaced`."""
    forest.draft.n_nodes, forest.draft.lacks_masks = 0, False
    top = _new_leaf(forest)
    top.parent, top.is_left = replaced.parent, replaced.is_left
    top.depth, top.n_open = replaced.depth, replaced.n_open
    top.n_rows, top.total, top.weight = replaced.n_rows, replaced.total, replaced.weight
    forest.draft.replaced = replaced.id
    return top


@inlined
def sprout(forest: Forest, node: Node) -> tuple[Node, Node]:
    """Give a drafted node two leaves."""
    left, right = _new_leaf(forest), _new_leaf(forest)
    left.parent = right.parent = node.id
    left.is_left, right.is_left = True, False
    left.depth = right.depth = node.depth + 1
    node.left, node.right = left.id, right.id
    return left, right


@inlined
def copy_rule(forest: Forest, node: Node, source: Node) -> tuple[Node, Node]:
    """Split a drafted node as `source` is split, and return its new leaves."""
    node.column, node.cut, node.missing_left = source.column, source.cut, source.missing_left
    node.width = source.width
    for word in range(forest.subsets.shape[1]):
        forest.subsets[node.id, word] = forest.subsets[source.id, word]
    return sprout(forest, node)


@inlined
def copy_split(forest: Forest, node: Node, source: Node) -> None:
    """Split a drafted node as `source` is split. `complete` copies what lies further down."""
    left, right = copy_rule(forest, node, source)
    left.source, right.source = source.left, source.right


@inlined
def mask_slot(forest: Forest, node: Node) -> int:
    """Where a drafted node's mask is. The top reads that of the node it replaces, which saves a copy."""
    return forest.draft.replaced if node.id == drafted(forest, 0).id else node.id


@kernel
def _divide(table: Table, forest: Forest, node: Node) -> int:
    subset, rows = forest.subsets[node.id], forest.rows[mask_slot(forest, node)]
    return divide_rows(table, node, subset, rows, forest.rows[node.left], forest.rows[node.right])


@kernel
def route(table: Table, forest: Forest, node: Node) -> bool:
    """Weigh a drafted split's rule and hand its rows to its children. False if the prior forbids it."""
    if not weigh_rule(table, forest, node):
        return False
    left, right = forest.nodes[node.left], forest.nodes[node.right]
    left.n_rows = _divide(table, forest, node)
    right.n_rows = node.n_rows - left.n_rows
    # The larger side comes by subtraction, which is free, unless heavy rows' rounding could swamp light ones.
    smaller, larger = (left, right) if left.n_rows < right.n_rows else (right, left)
    if smaller.n_rows == 0:
        return False
    for side in range(1 + forest.all_rows.are_uneven):
        summed = larger if side else smaller
        summed.weight = summed.n_rows
        if len(forest.predictor.precision):
            summed.weight = sum_rows(forest.predictor.precision, forest.rows[summed.id])
        stored = sum_rows(forest.predictor.residual, forest.rows[summed.id])
        summed.total = settled_total(forest, stored, summed.weight)
    if not forest.all_rows.are_uneven:
        larger.total, larger.weight = node.total - smaller.total, max(node.weight - smaller.weight, 0.0)
    node.routed = True
    return True


@inlined
def copy_source(forest: Forest, node: Node) -> None:
    """Make a drafted leaf like its source, if it has one."""
    if node.source != NO_NODE and node.left == NO_NODE:
        source = forest.nodes[node.source]
        node.deviate = source.deviate
        if source.left != NO_NODE:
            copy_split(forest, node, source)


@inlined
def complete(table: Table, forest: Forest) -> float:
    """Finish copying, route the rows down the draft and return its score."""
    index = 0
    while index < forest.draft.n_nodes:
        node = drafted(forest, index)
        copy_source(forest, node)
        if node.left != NO_NODE and not node.routed and not route(table, forest, node):
            return -math.inf
        index += 1
    for index in range(forest.draft.n_nodes - 1, -1, -1):
        node = drafted(forest, index)
        if node.left == NO_NODE:
            score_leaf(forest, node, mask_slot(forest, node))
        else:
            score_split(forest, node)
    return drafted(forest, 0).score


@inlined
def adopt(table: Table, forest: Forest) -> None:
    """Put the draft in the tree, and free the subtree that it replaces."""
    top = drafted(forest, 0)
    replaced, parent = forest.nodes[forest.draft.replaced], forest.nodes[top.parent]
    if forest.draft.lacks_masks:
        for index in range(forest.draft.n_nodes):
            if drafted(forest, index).left != NO_NODE:
                _divide(table, forest, drafted(forest, index))
    for word in range(forest.rows.shape[1]):
        forest.rows[top.id, word] = forest.rows[replaced.id, word]
    if top.parent == NO_NODE:
        forest.roots[forest.visit.tree] = top.id
    elif top.is_left:
        parent.left = top.id
    else:
        parent.right = top.id
    # The free list doubles as the queue of nodes whose children have yet to be freed.
    first_free = unvisited = forest.draft.first + forest.draft.n_nodes - 1
    forest.pool[first_free] = replaced.id
    while unvisited >= first_free:
        node = forest.nodes[forest.pool[unvisited]]
        unvisited -= 1
        if node.left != NO_NODE:
            first_free -= 2
            forest.pool[first_free], forest.pool[first_free + 1] = node.left, node.right
    forest.draft.first = first_free
