"""Make a graph of whatever a user gives for one."""

import os
import reprlib
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np

from mixwell.problems.graphs import Graph

type GraphLike = Any  # a Graph, the path of an edge list, a NetworkX graph, or an iterable of edges


def as_graph(graph: GraphLike, most_vertices: int, *, weighted: bool = False) -> Graph:
    if isinstance(graph, str | os.PathLike):
        from mixwell.problems.edge_lists import read_edges  # Polars is slow to import.

        graph = read_edges(graph, weighted=weighted)
    elif hasattr(graph, "nodes") and hasattr(graph, "edges"):
        graph = Graph.from_edges(
            graph.edges(data="weight", default=1.0) if weighted else graph.edges(), graph.nodes
        )
    elif isinstance(graph, np.ndarray | list | tuple) and _is_matrix(graph):
        raise ValueError(
            "This looks like a matrix. Give the edges: Graph(range(len(A)), np.argwhere(A), A[A != 0])."
        )
    elif isinstance(graph, Iterable):
        graph = Graph.from_edges(graph.tolist() if isinstance(graph, np.ndarray) else graph)
    if not isinstance(graph, Graph):
        raise ValueError(
            f"Give a Graph, a file, a NetworkX graph or a list of edges, not {reprlib.repr(graph)}."
        )
    if len(graph) > most_vertices:
        raise ValueError(f"The graph has {len(graph):,} vertices, and the limit is {most_vertices:,}.")
    return graph


def _is_matrix(rows: Any) -> bool:
    """A symmetric square of two or three rows would otherwise pass for a list of edges."""
    if len(rows) < 2 or not all(
        isinstance(row, np.ndarray | list | tuple) and len(row) == len(rows) for row in rows
    ):
        return False
    if len(rows) > 3:
        return True
    is_numeric = all(isinstance(entry, Real | np.bool_) for row in rows for entry in row)
    is_path = len(rows) == 2 and rows[0][0] != rows[1][1]  # of two edges, which is symmetric too
    return is_numeric and not is_path and np.array_equal(rows, np.transpose(rows))
