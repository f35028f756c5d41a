import numpy as np
import pytest

from mixwell import dyadic
from tests.dyadic.cases import design_matrix, small_cart


def test_trees_are_listed_once_each_and_counted():
    assert [dyadic.count_trees(depth) for depth in range(1, 6)] == [2, 5, 26, 677, 458330]
    assert len(set(dyadic.all_trees(4))) == len(dyadic.all_trees(4)) == 677
    assert all(map(dyadic.is_connected, dyadic.all_trees(4)))
    assert dyadic.count_twigs(3) == len(small_cart().transitions("twiggy", [])) == 7


def test_a_signal_is_connected_if_it_holds_its_ancestors():
    assert dyadic.smallest_tree([8, 3]) == {1, 2, 3, 4, 8}
    assert dyadic.is_connected([])
    assert not dyadic.is_connected([1, 4])


def test_haar_signals_have_the_stated_coefficients():
    assert dyadic.haar_signal([1, 6], 24, 1.5) == pytest.approx(1.5 * design_matrix(24, 3)[:, [1, 6]].sum(1))
    assert not dyadic.haar_signal([], 5).any()


def test_standard_signals_have_their_shapes():
    blocks, bumps, heavisine, doppler = (
        dyadic.standard_signal(name, 1000) for name in dyadic.STANDARD_SIGNALS
    )
    assert blocks[[50, 110, 140, 700, 900]] == pytest.approx([0, 4, -1, 5.2, 0])
    assert bumps[399] == pytest.approx(4.2, abs=0.01)
    assert heavisine[499] == pytest.approx(-2)
    assert doppler[499] == pytest.approx(0.5 * np.sin(2.1 * np.pi / 0.55))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: dyadic.all_trees(5), "458,330"),
        (lambda: dyadic.count_trees(100), "from 0 to"),
        (lambda: dyadic.is_connected([0]), "numbered from 1"),
        (lambda: dyadic.is_connected([0.5]), "whole numbers"),
        (lambda: dyadic.haar_signal([8], 24), "multiple of 16"),
        (lambda: dyadic.standard_signal("ramp", 8), "choose one of"),
    ],
)
def test_bad_requests_are_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call()
