"""Undirected graphs with named vertices, for the clique, counting and spin-glass problems."""

import reprlib
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from mixwell.checks import require_count


class Neighbours(NamedTuple):
    """The neighbours of vertex v are `vertices[starts[v]:starts[v + 1]]`."""

    starts: NDArray[np.uint32]
    vertices: NDArray[np.uint32]
    weights: NDArray[np.float64]


class Graph:
    """An undirected graph with named vertices. Loops, repeated edges and edges of weight 0 are dropped.

    Parameters
    ----------
    names : iterable of hashable
        A different name for each vertex.
    edges : array-like of int, of shape (edge, 2)
        Pairs of positions in `names`. For pairs of names, use `from_edges`.
    weights : array-like of shape (edge,), optional
        By default each is 1.
    """

    def __init__(self, names: Iterable[Hashable], edges: ArrayLike, weights: ArrayLike | None = None) -> None:
        self.names = tuple(names)
        if not self.names or len(set(self.names)) < len(self.names):
            raise ValueError("A graph needs at least one vertex, and a different name for each.")
        pairs = np.asarray(edges) if np.size(edges) else np.zeros((0, 2), np.intp)
        if (
            pairs.shape[1:] != (2,)
            or pairs.dtype.kind not in "iu"
            or np.any((pairs < 0) | (pairs >= len(self)))
        ):
            raise ValueError(
                f"edges must be pairs of positions from 0 to {len(self) - 1}. For names, use from_edges."
            )
        values = np.ones(len(pairs)) if weights is None else np.asarray(weights, float)
        if values.shape != (len(pairs),) or not np.isfinite(values).all():
            raise ValueError(f"weights must be {len(pairs):,} finite numbers, one for each edge.")
        low, high = np.minimum(*pairs.T).astype(np.intp), np.maximum(*pairs.T).astype(np.intp)
        _, firsts, which = np.unique(low * len(self) + high, return_index=True, return_inverse=True)
        if (clashes := np.flatnonzero((values != values[firsts][which]) & (low != high))).size:
            one, other = (self.names[vertex] for vertex in pairs[clashes[0]])
            raise ValueError(
                f"the edge between {one!r} and {other!r} is given twice, with different weights."
            )
        kept = firsts[(low != high)[firsts] & (values[firsts] != 0)]
        self.edges, self.weights = np.column_stack([low[kept], high[kept]]), values[kept]
        self.edges.flags.writeable = False  # Compiled code trusts them.

    @classmethod
    def from_edges(cls, edges: Iterable[Sequence[Any]], vertices: Iterable[Hashable] = ()) -> Self:
        """Make a graph from edges that name their vertices.

        Parameters
        ----------
        edges : iterable of tuple
            ``(name, name)`` or ``(name, name, weight)`` for each edge.
        vertices : iterable of hashable, optional
            Names to put first, among which may be vertices that have no edge.

        Returns
        -------
        Graph
        """
        positions = {name: position for position, name in enumerate(dict.fromkeys(vertices))}
        pairs, weights = [], []
        for edge in edges:
            if not isinstance(edge, tuple | list) or len(edge) not in (2, 3):
                raise ValueError(f"An edge is two names and perhaps a weight, not {reprlib.repr(edge)}.")
            pairs.append([positions.setdefault(name, len(positions)) for name in edge[:2]])
            weights.append(edge[2] if len(edge) == 3 else 1.0)
        return cls(positions, pairs, weights)

    def __len__(self) -> int:
        return len(self.names)

    def __repr__(self) -> str:
        return f"Graph({len(self):,} vertices, {len(self.edges):,} edges)"

    @cached_property
    def neighbours(self) -> Neighbours:
        """Each vertex's neighbours and their edges' weights, in compressed sparse rows."""
        order = np.argsort(self.edges.ravel(), kind="stable")
        starts = np.searchsorted(self.edges.ravel()[order], np.arange(len(self) + 1))
        others = self.edges[:, ::-1].ravel()[order]
        return Neighbours(starts.astype(np.uint32), others.astype(np.uint32), self.weights[order // 2])


def grid_graph(*shape: int, periodic: bool = False) -> Graph:
    """Make a rectangular lattice of any dimension.

    Parameters
    ----------
    *shape : int
        The number of vertices along each axis.
    periodic : bool, default False
        Join each side to the opposite one.

    Returns
    -------
    Graph
        Its vertices are numbered in row-major order.
    """
    sides = [require_count("Each side", side) for side in shape]
    if not sides or np.prod(sides, dtype=float) > 1e7:
        raise ValueError("A grid needs at least one side, and at most 10,000,000 vertices.")
    numbers = np.arange(np.prod(sides)).reshape(sides)
    edges = []
    for axis in range(len(sides)):
        lines = np.moveaxis(numbers, axis, 0)
        pairs = np.stack([lines, np.roll(lines, -1, axis=0)], axis=-1)
        edges.append((pairs if periodic else pairs[:-1]).reshape(-1, 2))
    return Graph(range(numbers.size), np.concatenate(edges))
