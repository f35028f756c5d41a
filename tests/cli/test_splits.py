import numpy as np
import pytest

from mixwell.cli.splits import hold_out, make_folds

RNG = np.random.default_rng(0)
Y, GROUPS = (RNG.random(600) < 0.1).astype(int), RNG.geometric(0.05, 600)
TIMES = np.r_[np.nan, RNG.integers(0, 100, 599)]


def test_each_class_is_shared_out_evenly():
    assert Y[hold_out(Y, True, 0.25, 1)].sum() == round(Y.sum() / 4)
    folds = make_folds(Y, True, 5, 1)
    assert np.all(sum(fold.held for fold in folds) == 1)
    assert all(np.array_equal(fold.fitted, ~fold.held) for fold in folds)
    assert np.ptp([Y[fold.held].sum() for fold in folds]) <= 1


def test_whole_groups_go_together():
    held, folds = hold_out(Y, True, 0.2, 1, GROUPS), make_folds(Y, True, 5, 1, GROUPS)
    for rows in [held, *(fold.held for fold in folds)]:
        assert set(GROUPS[rows]).isdisjoint(GROUPS[~rows])
        assert rows.mean() == pytest.approx(0.2, abs=0.03)


def test_only_later_rows_are_scored():
    held, folds = hold_out(Y, True, 0.2, 1, times=TIMES), make_folds(Y, True, 5, 1, times=TIMES)
    assert held.mean() == pytest.approx(0.2, abs=0.01)
    for before, after in [(~held, held), *folds]:
        assert np.nanmax(TIMES[before]) < TIMES[after].min()
        assert before.mean() > 0.45


def test_too_few_groups_are_refused():
    with pytest.raises(ValueError, match="too few groups for --folds 5"):
        make_folds(Y, False, 5, 1, GROUPS % 3)
    with pytest.raises(ValueError, match="no row to fit on"):
        hold_out(Y, False, 0.2, 1, 0 * GROUPS)
