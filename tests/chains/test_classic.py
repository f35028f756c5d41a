import numpy as np
import pytest
from numpy.testing import assert_allclose

from mixwell import chains
from mixwell.chains import MarkovChain, TooLargeError


def test_seven_shuffles():
    deck = chains.riffle_shuffle(52)
    assert_allclose(
        deck.tv_curve(10)[5:], [0.923733, 0.613550, 0.334061, 0.167159, 0.085420, 0.042946], atol=5e-7
    )
    assert (deck.mixing_time(), deck.mixing_time(0.5)) == (8, 7)
    assert_allclose(deck.eigenvalues(5), 0.5 ** np.arange(5))


def test_rising_sequences_carry_the_distance_of_the_whole_deck():
    def riffles(deck):
        for hands in np.ndindex(*[2] * len(deck)):
            cut = hands.count(0)
            packets = iter(deck[:cut]), iter(deck[cut:])
            yield tuple(next(packets[hand]) for hand in hands)

    whole = MarkovChain.from_neighbours(riffles, tuple(range(5)))
    assert_allclose(chains.riffle_shuffle(5).tv_curve(6), whole.tv_curve(6))


def test_ehrenfest():
    urn = chains.ehrenfest(10)
    assert_allclose(urn.eigenvalues(), 1 - np.arange(11) / 10, atol=1e-14)
    assert urn.tv_curve(10)[10] == pytest.approx(0.4428812075, abs=1e-10)
    assert (urn.mixing_time(), chains.hypercube(10).mixing_time(), chains.ehrenfest(100).mixing_time()) == (
        16,
        16,
        275,
    )


def test_cycle():
    ring = chains.cycle(20)
    assert ring.tv_curve(50)[50] == pytest.approx(0.1835877494, abs=1e-10)
    assert (ring.mixing_time(), chains.conductance(ring).value) == (38, pytest.approx(1 / 20))
    assert_allclose(chains.cycle(2).matrix(), 0.5)


@pytest.mark.parametrize("by_cycle_type", [False, True])
def test_random_transpositions(by_cycle_type):
    chain = chains.random_transpositions(5, by_cycle_type=by_cycle_type)
    assert chain.eigenvalues()[1] == pytest.approx(0.6)
    assert chain.tv_curve(4)[4] == pytest.approx(0.2234506667, abs=1e-10)


def test_cycle_types_carry_the_distance_of_the_permutations():
    whole, lumped = (chains.random_transpositions(7, by_cycle_type=lumping) for lumping in (False, True))
    assert_allclose(lumped.tv_curve(12), whole.tv_curve(12))


def test_metropolis_on_permutations():
    chain = chains.metropolis_permutations(4, theta=0.5)
    assert chain.eigenvalues()[1] == pytest.approx(7 / 12)
    assert chain.tv_curve(4)[4] == pytest.approx(0.0896412037, abs=1e-10)


def test_sizes_are_checked():
    with pytest.raises(TooLargeError, match="by_cycle_type"):
        chains.random_transpositions(52)
    with pytest.raises(ValueError, match="whole number"):
        chains.cycle(2.5)
