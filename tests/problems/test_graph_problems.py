"""Cliques, spin glasses and independent sets, against enumeration and published counts."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mixwell import problems
from mixwell.problems import clique
from mixwell.problems.graph_inputs import as_graph

GRID_COUNTS = {4: 1234, 6: 5_598_861, 8: 660_647_962_955, 10: 2_030_049_051_145_980_050}


def subsets(graph):
    """Every set of vertices as a row of flags, and the number of edges inside each."""
    flags = np.array(list(itertools.product([0, 1], repeat=len(graph))))
    return flags, (flags[:, graph.edges[:, 0]] * flags[:, graph.edges[:, 1]]).sum(axis=1)


def clique_errors(temperature):
    graph, _ = problems.planted_clique(13, 5, random_state=1)
    flags, n_edges = subsets(graph)
    sizes = flags.sum(axis=1)
    weights = (n_edges == sizes * (sizes - 1) // 2) * (5 / 8) ** sizes / (len(graph.edges) / 78) ** n_edges
    found = problems.find_clique(
        graph, 5, temperature=temperature, n_chains=16, n_moves=100_000, random_state=0
    )
    assert found.errors.max() < 0.01
    return np.abs(found.probabilities - weights @ flags / weights.sum()) / found.errors


@pytest.mark.parametrize("temperature", [1.0, 2.0])
def test_clique_marginals_are_exact(temperature):
    assert clique_errors(temperature).max() < 4.5


def test_without_reweighting_they_are_not(monkeypatch):
    right = clique._landscape
    monkeypatch.setattr(
        clique, "_landscape", lambda *a: right(*a)._replace(log_importance=0 * right(*a).leaving)
    )
    assert clique_errors(2.0).max() > 4.5


def test_a_planted_clique_is_found_and_an_accident_is_not_claimed():
    graph, planted = problems.planted_clique(2000, 45, random_state=3)
    search = problems.find_clique(graph, random_state=0)
    assert search.found
    assert search.clique == planted
    assert not problems.find_clique(problems.planted_clique(300, 0, random_state=0)[0], random_state=0).found


@pytest.mark.parametrize(("law", "temperature"), [("sign", 1.5), ("normal", 0.4)])
def test_a_spin_glass_matches_enumeration(law, temperature):
    graph = problems.random_couplings(problems.grid_graph(4, 4, periodic=True), law, random_state=0)
    spins = 2 * subsets(graph)[0] - 1
    energies = -(spins[:, graph.edges[:, 0]] * spins[:, graph.edges[:, 1]]) @ graph.weights
    weights = np.exp(-energies / temperature)
    glass = problems.sample_spin_glass(graph, temperature, n_draws=4000, random_state=0)
    assert glass.converged
    assert abs(glass.energy.value - weights @ energies / weights.sum()) < 4 * glass.energy.error < 0.2
    assert abs(glass.log_z.value - math.log(weights.sum())) < 4 * glass.log_z.error < 0.3
    assert glass.lowest[0] == pytest.approx(energies.min())


@pytest.mark.parametrize("side", GRID_COUNTS)
def test_the_published_counts_on_grids(side):
    count = problems.count_independent_sets(problems.grid_graph(side, side), random_state=0)
    assert abs(count.value / GRID_COUNTS[side] - 1) < 4 * count.relative_error < 0.05


def test_the_intervals_of_a_count_cover():
    graph = problems.grid_graph(6, 6)
    intervals = [
        problems.count_independent_sets(graph, n_sweeps=40, random_state=s).interval for s in range(300)
    ]
    n_covered = sum(low <= GRID_COUNTS[6] <= high for low, high in intervals)
    assert abs(n_covered - 285) < 3.5 * math.sqrt(300 * 0.95 * 0.05)


@settings(max_examples=15)
@given(st.lists(st.tuples(st.integers(0, 9), st.integers(0, 9)), max_size=25))
def test_any_small_graph_is_counted(edges):
    graph = problems.Graph(range(10), edges)
    count = problems.count_independent_sets(graph, random_state=0)
    assert abs(count.value / np.sum(subsets(graph)[1] == 0) - 1) < 4.5 * count.relative_error


@pytest.mark.parametrize(
    "text",
    [
        "a,b\nb,c\nc,a\nc,d\n",
        "source,target\na,b\nb,c\nc,a\nc,d\nd,c\n",
        "# friends\na b\nb c\n\nc a\nc d\n",
        "\ufeffFrom;To\r\na;b\r\nb;c\r\nc;a\r\nc; d\r\n",
        "a\tb\t1\nb\tc\t1\nc\ta\t1\nc\td\t2\na\td\t0\n",
    ],
)
def test_edge_lists_as_people_save_them(text, tmp_path):
    (tmp_path / "edges").write_text(text, encoding="utf-8")
    graph = problems.read_edges(tmp_path / "edges")
    assert {"".join(sorted(graph.names[v] for v in edge)) for edge in graph.edges} == {"ab", "bc", "ac", "cd"}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: problems.find_clique(np.ones((5, 5))), "matrix"),
        (lambda: problems.find_clique([("a", "a")]), "no edges"),
        (lambda: problems.planted_clique(10**6, 5), "limits"),
        (lambda: problems.sample_spin_glass([("a", "b", 1), ("b", "a", 2)], 1), "twice"),
        (lambda: problems.sample_spin_glass([("a", "b", 1)], 0), "temperature"),
        (lambda: problems.count_independent_sets(problems.grid_graph(200, 200)), "limit"),
    ],
)
def test_a_mistake_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize("names", [(0, 1, 2), "abc", ((0, 0), (0, 1), (1, 1))])
@pytest.mark.parametrize("weight", [(), (1.0,)])
def test_a_path_of_two_edges_is_not_taken_for_a_matrix(names, weight):
    a, b, c = names
    assert len(as_graph([(a, b, *weight), (b, c, *weight)], 10)) == 3
