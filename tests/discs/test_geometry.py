"""The cell list and the lattices, against naive geometry, in boxes of every shape."""

import re

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numba import njit

from mixwell.compiling import window
from mixwell.discs import Box, Configuration, chain, densest_packing, grid, lattice
from mixwell.discs.plan import METHODS, make_plan
from tests.discs import oracles


@st.composite
def stirred(draw):
    """A box, and a chain that has run in it."""
    n, aspect, walls = draw(st.integers(2, 80)), draw(st.sampled_from([1, 0.3, 1.7, 12])), draw(st.booleans())
    packing = densest_packing(n, aspect=aspect, walls=walls) * draw(st.floats(0.02, 0.99))
    assume(packing > 0.001)
    start = lattice(n, packing, aspect=aspect, walls=walls, random_state=0)
    plan = make_plan(n, start.box, draw(st.sampled_from(METHODS)), None, 5.0, 10)
    first = chain.new_chain(start, plan, np.random.default_rng(draw(st.integers(0, 99))))
    return start.box, chain.advance(plan, chain.set_running(first), 200)[0]


@njit
def searches(cells, disc, x, y, axis, sign):
    here_x, here_y = cells.positions[disc]
    return grid.is_free(cells, disc, x, y), grid.free_flight(cells, here_x, here_y, axis, sign, cells.reach)[
        0
    ]


def naive_flight(positions, box, disc, axis, sign):
    shifts = np.mgrid[-2:3, -2:3].reshape(2, -1).T * box.sides * (not box.walls)
    others = (np.delete(positions, disc, axis=0)[:, None] + shifts).reshape(-1, 2) - positions[disc]
    ahead, aside = sign * others[:, axis], others[:, 1 - axis]
    met = (ahead > 0) & (np.abs(aside) < 1)
    wall = (box.sides[axis] - positions[disc, axis] if sign > 0 else positions[disc, axis]) - 0.5
    return np.min(ahead[met] - np.sqrt(1 - aside[met] ** 2), initial=wall if box.walls else np.inf)


@settings(max_examples=60)
@given(stirred())
def test_the_cell_list_stays_true_and_answers_as_a_full_search_does(case):
    box, (cells, rng, *_) = case
    positions = cells.positions
    assert oracles.pair_distances(positions, box).min() > 1 - 1e-12
    assert Configuration(positions, box).smallest_gap > -1e-12
    np.testing.assert_array_equal(cells.xs, grid.build_grid(positions, box).xs)
    for point in oracles.uniform_points(box, (20,), rng):
        disc, axis, sign = rng.integers(len(positions)), rng.integers(2), rng.choice([-1.0, 1.0])
        free, flight = searches(cells, disc, *point, axis, sign)
        trial = np.vstack([point, np.delete(positions, disc, axis=0)])
        assert free == (oracles.pair_distances(trial, box).min() >= 1)
        assert flight == pytest.approx(
            min(naive_flight(positions, box, disc, axis, sign), cells.reach), abs=1e-9
        )


@given(stirred())
def test_local_order_uses_the_nearest_neighbours(case):
    box, running = case
    discs = Configuration(running.grid.positions, box)
    np.testing.assert_allclose(discs.local_order(), oracles.local_order(discs.positions, box), atol=1e-9)


@given(st.floats(1.1, 8000))
def test_no_window_leaves_the_grid(side):
    """The vector loads are beyond the reach of Numba's bounds checks."""
    line_of, n_lines = grid.line_of.py_func, grid.grid_shape(Box(side, side))[0]
    assert line_of(0 - 2.05) >= 0
    assert line_of(side - 0.05) + window.SIDE <= n_lines
    assert line_of(side + 2) < n_lines


def test_a_perfect_crystal_has_order_one():
    crystal = lattice(64, 0.85, aspect=2 / np.sqrt(3))
    np.testing.assert_allclose(crystal.local_order(), 1)
    turned = Configuration(crystal.positions[:, ::-1], Box(crystal.box.height, crystal.box.width))
    np.testing.assert_allclose(turned.local_order(), -1)


@settings(max_examples=60)
@given(st.integers(2, 400), st.floats(0.1, 10), st.booleans())
def test_the_densest_start_is_legal_and_a_denser_one_is_refused(n, aspect, walls):
    assume(n * min(aspect, 1 / aspect) > 1.5)  # or else the box's narrowness is the reason given
    densest = densest_packing(n, aspect=aspect, walls=walls)
    start = lattice(n, densest, aspect=aspect, walls=walls, random_state=0)
    assert (start.n, start.packing) == (n, pytest.approx(densest))
    assert oracles.pair_distances(start.positions, start.box).min() > 1
    with pytest.raises(ValueError, match=re.escape(f"available is {densest:.4f}")):
        lattice(n, densest + 0.001, aspect=aspect, walls=walls)


@pytest.mark.parametrize(("walls", "sizes"), [(False, range(50, 400)), (True, range(150, 400))])
def test_all_but_small_systems_start_at_packing_080(walls, sizes):
    for n in [*sizes[::3], 870, 10_007]:
        assert lattice(n, 0.80, walls=walls).smallest_gap > -1e-12


@pytest.mark.parametrize(
    ("n", "walls", "best"),
    [(2, True, 0.5390), (4, True, 0.7854), (5, True, 0.6738), (5, False, 0.7854), (26, False, 0.7854)],
)
def test_small_lattices_reach_the_packings_known_from_geometry(n, walls, best):
    assert densest_packing(n, walls=walls) == pytest.approx(best, abs=0.002)
