import numpy as np
import pytest
from sklearn import metrics

import mixwell as mw
from tests.models.families import FEW, PENGUINS, X, Y

WEIGHTS = np.random.default_rng(0).integers(0, 4, len(Y))


def test_a_numbers_scores_equal_their_definitions():
    model = mw.BARTRegressor(**FEW | {"n_draws": 500}).fit(X, Y)
    found, predicted = model.evaluate(X, Y, WEIGHTS), model.predict(X)
    for figures, forecast in [
        (found.figures, predicted),
        (found.baseline, 0 * Y + np.average(Y, weights=WEIGHTS)),
    ]:
        given = {"y_true": Y, "y_pred": forecast, "sample_weight": WEIGHTS}
        assert figures["R-squared"] == pytest.approx(metrics.r2_score(**given), abs=1e-5)
        assert figures["MAE"] == pytest.approx(metrics.mean_absolute_error(**given), rel=1e-5)
    one, other = (model.predict_draws(X, seed).reshape(-1, len(Y)) for seed in (1, 2))
    crps = (abs(one - Y) - abs(one - np.random.default_rng(0).permutation(other)) / 2).mean(axis=0)
    assert found.figures["CRPS"] == pytest.approx(np.average(crps, weights=WEIGHTS), rel=0.01)
    repeated = Y.repeat(WEIGHTS)
    assert found.baseline["CRPS"] == pytest.approx(abs(repeated - repeated[:, None]).mean() / 2)
    assert "R-squared" not in model.evaluate(X[:1], Y[:1]).figures
    with pytest.raises(ValueError, match="two classes"):
        found.at_threshold(0.3)


def test_two_classes_scores_equal_scikit_learns():
    y = Y > 5000
    model = mw.BayesianCARTClassifier(n_chains=2, n_warmup=20, n_draws=4, random_state=0).fit(
        X, y
    )  # has ties
    found, probability = model.evaluate(X, y, WEIGHTS).at_threshold(0.2), model.predict_proba(X)[:, 1]
    for name, metric, forecast in [
        ("AUC", metrics.roc_auc_score, probability),
        ("average precision", metrics.average_precision_score, probability),
        ("Brier score", metrics.brier_score_loss, probability),
        ("accuracy", metrics.accuracy_score, probability > 0.2),
        ("sensitivity", metrics.recall_score, probability > 0.2),
        ("precision", metrics.precision_score, probability > 0.2),
    ]:
        assert found.figures[name] == pytest.approx(metric(y, forecast, sample_weight=WEIGHTS))
    share = np.average(y, weights=WEIGHTS)
    trivial = {
        "accuracy": 1 - share,
        "AUC": 0.5,
        "average precision": share,
        "Brier score": share * (1 - share),
    }
    assert {name: found.baseline[name] for name in trivial} == pytest.approx(trivial)
    assert "AUC" not in model.evaluate(X.filter(y), y[y]).figures


def test_more_classes_are_each_ranked_against_the_rest():
    y = PENGUINS["species"]
    model = mw.BARTClassifier(**FEW).fit(X, y)
    expected = metrics.roc_auc_score(y, model.predict_proba(X), multi_class="ovr")
    assert model.evaluate(X, y).figures["AUC"] == pytest.approx(expected)
