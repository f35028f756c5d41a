import numpy as np

from mixwell import chains
from mixwell.chains import MarkovChain

MATRIX = np.array([[0.1, 0.2, 0.3, 0.4], [0, 0, 1, 0], [0.5, 0.25, 0, 0.25], [0.05, 0, 0.15, 0.8]])


def follows(path, matrix):
    counts = np.bincount(path[:-1] * 4 + path[1:], minlength=16).reshape(4, 4)
    expected = counts.sum(axis=1, keepdims=True) * matrix
    return (np.abs(counts - expected) <= 4.5 * np.sqrt(expected * (1 - matrix))).all()


def test_steps_follow_the_matrix_across_rounds():
    assert follows(MarkovChain(MATRIX).simulate(1_100_000, random_state=0), MATRIX)


def test_a_slightly_wrong_chain_fails_that_check():
    wrong = MATRIX.copy()
    wrong[0, :2] += 0.01, -0.01
    assert not follows(MarkovChain(wrong).simulate(1_100_000, random_state=0), MATRIX)


def test_paths_are_labelled_and_repeat_with_their_seed():
    chain = MarkovChain(MATRIX, [(0, 0), (0, 1), (1, 0), (1, 1)])
    path = chain.simulate(50, start=(0, 1), random_state=3).tolist()
    assert path[:2] == [(0, 1), (1, 0)]
    assert path == chain.simulate(50, start=(0, 1), random_state=3).tolist()
    assert path != chain.simulate(50, start=(0, 1), random_state=4).tolist()


def test_rounded_rows_never_lead_outside_the_states():
    assert set(MarkovChain(np.full((3, 3), 0.33333)).simulate(10**6, random_state=0)) == {0, 1, 2}


def test_ergodic_averages_obey_their_central_limit_theorem():
    chain, steps = chains.ehrenfest(6), 2000
    averages = np.array(
        [chain.ergodic_averages(float, steps, chain.stationary(), seed)[-1] for seed in range(400)]
    )
    scores = (averages - 3) / np.sqrt(chain.asymptotic_variance(float) / steps)
    assert abs(scores.mean()) < 4 / 400**0.5
    assert abs(scores.var() - 1) < 4 * (2 / 400) ** 0.5
