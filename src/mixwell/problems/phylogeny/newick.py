"""Nest compatible clades into a tree, and write it as Newick."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple


class Clade(NamedTuple):
    """The taxa on one side of a branch."""

    taxa: frozenset[int]
    length: float
    support: float | None = None


def nest(clades: Iterable[Clade], n_taxa: int, outgroup: int) -> tuple[list[Clade], list[int]]:
    """The nodes of the tree that hangs from the outgroup's fork, in preorder, and each one's parent.

    The root comes first, with parent -1. Smaller clades come before their larger siblings.
    """
    everyone = frozenset(range(n_taxa))
    nodes = [Clade(everyone, 0.0)]
    for clade in clades:
        below = everyone - clade.taxa if outgroup in clade.taxa else clade.taxa
        nodes.append(clade._replace(taxa=everyone - below if len(below) == n_taxa - 1 else below))
    nodes.sort(key=lambda node: (-len(node.taxa), outgroup in node.taxa, -min(node.taxa)))
    children: list[list[int]] = [[] for _ in nodes]
    smallest_holder = dict.fromkeys(everyone, 0)
    for index, node in enumerate(nodes[1:], start=1):
        children[smallest_holder[min(node.taxa)]].append(index)
        smallest_holder.update(dict.fromkeys(node.taxa, index))
    ordered: list[Clade] = []
    parents, waiting = [], [(0, -1)]
    while waiting:
        index, parent = waiting.pop()
        waiting += [(child, len(ordered)) for child in children[index]]
        ordered.append(nodes[index])
        parents.append(parent)
    return ordered, parents


def write_newick(nodes: Sequence[Clade], parents: Sequence[int], names: Sequence[str]) -> str:
    written: list[list[str]] = [[] for _ in nodes]
    for index in range(len(nodes) - 1, 0, -1):
        taxa, length, support = nodes[index]
        if len(taxa) == 1:
            text = _quoted(names[min(taxa)])
        else:
            text = f"({','.join(reversed(written[index]))}){'' if support is None else f'{support:.3f}'}"
        written[parents[index]].append(f"{text}:{length:.6g}")
    return f"({','.join(reversed(written[0]))});"


def _quoted(name: str) -> str:
    """Outside quotes, Newick reads an underscore as a space, and punctuation as structure."""
    return name if re.fullmatch("[A-Za-z][A-Za-z0-9]*", name) else "'" + name.replace("'", "''") + "'"
