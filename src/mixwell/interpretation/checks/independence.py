"""Whether errors run in time or cluster, so that the rows are less evidence than the model takes them for."""

import json
import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.families import Latent
from mixwell.fitting.posterior import spread_evenly
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.interpretation.checks.evidence import Evidence, limit_for
from mixwell.interpretation.checks.results import Check
from mixwell.interpretation.left_out import Residuals, date_columns

_MOST_AUTOCORRELATION, _MOST_WITHIN_CLUSTERS = 0.15, 0.1
_FEWEST_PAIRS, _FEWEST_CLUSTERS, _FEWEST_VALUES = 20, 5, 15
_SORTED_SHARE, _SORTED_CHANGES = 0.75, 0.25
_MOST_SMOOTHED, _SMOOTHING_DRAWS = 8, 32
_MOST_SCORE = 3.0


def check_autocorrelation(evidence: Evidence) -> Check | None:
    if evidence.is_tabulated:
        return None
    scores, places = evidence.scores[evidence.distinct], evidence.sample.places[evidence.distinct]
    scores, found = _standardised(scores), []
    for column, ranks in _orders(evidence):
        order = np.argsort(ranks[places])
        pairs = np.flatnonzero(np.diff(ranks[places][order]) == 1)
        if len(pairs) >= _FEWEST_PAIRS:
            products = (scores[order[pairs]] * scores[order[pairs + 1]]).mean(axis=1)
            found.append((float(products.mean()), _error_of(products), column))
    if not found:
        return None
    limit = limit_for(len(found))
    failures = [each for each in found if each[0] > max(_MOST_AUTOCORRELATION, limit * each[1])]
    if not failures:
        return Check("autocorrelation", True, "Neighbouring rows' errors are unrelated.")
    correlation, _, column = failures[0]
    order_name = "the table's order" if column is None else f"the order of {column!r}"
    finding = (
        f"In {order_name}, each row's error resembles the last (correlation {correlation:.2f}), "
        "so the model is surer than it should be."
    )
    remedy = "If the rows are a series, add the previous row's target and columns as columns, and score on later rows."
    remedy += " If they come in batches, such as a person's visits, name the batch's column in groups=."
    remedy += " If they were only sorted by their target, ignore this." * (column is None)
    return Check("autocorrelation", False, finding, remedy, column=column)


def check_clusters(evidence: Evidence) -> Check | None:
    if evidence.is_tabulated:
        return None
    found = [
        (*_within(_standardised(scores[evidence.distinct]), codes[evidence.distinct]), name)
        for name, codes, scores in _clusterings(evidence)
    ]
    if not found:
        return None
    failures = [each for each in found if each[0] > _MOST_WITHIN_CLUSTERS and each[1] > limit_for(len(found))]
    if not failures:
        return Check("clusters", True, "Rows that share a value of a column do not share their errors.")
    correlation, _, name = max(failures)
    finding = (
        f"Rows with the same {name!r} share their errors (correlation {min(correlation, 1):.2f}), "
        "so the model is surer than it should be."
    )
    remedy = (
        f"If it names a cluster, such as a person or a site, use groups={json.dumps(name, ensure_ascii=False)}. "
        "If it describes one, add a column that names the cluster, and give that."
    )
    return Check("clusters", False, finding, remedy, column=name)


def _standardised(scores: Floats) -> Floats:
    centred = scores - scores.mean(axis=0)
    centred /= abs(centred).max() or 1.0
    return centred / (centred.std() or 1.0)


def _error_of(products: Floats) -> float:
    """Of their mean. Rare events give a few large products, and the larger of two estimates allows for that."""
    return max(float(products.std()), 1.0) / math.sqrt(len(products))


def _orders(evidence: Evidence) -> Iterator[tuple[str | None, NDArray[np.intp]]]:
    """Each training row's rank: by each date, by each column that counts the rows off, and as they came."""
    data = evidence.training.data
    X, n_rows = data.rows.X, len(data.y)
    # Ties are broken at random, since they may be sorted by the target.
    shuffled = np.random.default_rng(0).permutation(n_rows)
    for position in [*date_columns(data), *filter(lambda k: _counts_off(X[:, k]), range(len(data.columns)))]:
        order = shuffled[np.argsort(X[shuffled, position], kind="stable")]
        if not _is_sorted(data.y[order]):
            yield data.columns[position].name, np.argsort(order)
    if not _is_sorted(data.y):
        yield None, np.arange(n_rows)


def _counts_off(values: Floats) -> bool:
    return bool(not (values[:50] % 1).any() and np.ptp(values) + 1 == len(values) == len(np.unique(values)))


def _is_sorted(y: NDArray[Any]) -> bool:
    """By the target, wholly or in stretches. Its errors then run whatever the model."""
    for values in y.reshape(len(y), -1).T:
        _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
        steps = np.sign(np.diff(codes))
        n_changes, by_chance = int(np.count_nonzero(steps)), len(y) - counts @ counts / len(y)
        is_in_blocks = n_changes < min(_SORTED_CHANGES * by_chance, 3 * len(counts))
        if is_in_blocks or abs(steps.sum()) > (2 * _SORTED_SHARE - 1) * max(n_changes, 1):
            return True
    return False


def _clusterings(evidence: Evidence) -> Iterator[tuple[str, NDArray[np.intp], Floats]]:
    """For each column with many tied values: each row's value as a code, and the errors to compare."""
    sample, training = evidence.sample, evidence.training
    for name, codes in training.identifiers.items():
        if _is_clustered(own := codes[sample.places], _FEWEST_CLUSTERS):
            yield name, np.nan_to_num(own, nan=-1).astype(np.intp), evidence.scores
    n_smoothed = 0
    for position, column in enumerate(sample.posterior.columns):
        values = sample.latent.rows.X[:, position]
        if not _is_clustered(values, _FEWEST_CLUSTERS if column.levels else _FEWEST_VALUES):
            continue
        ranks = np.unique(values, return_inverse=True)[1]
        ranks[np.isnan(values)] = -1
        # A date's jumps are its weekdays and holidays, and those of a column beside groups are the groups' own.
        if column.kind == "number" and n_smoothed < _MOST_SMOOTHED and not evidence.options.get("groups"):
            n_smoothed += 1
            yield column.name, ranks, _smoothed_errors(evidence, position)
        else:
            yield column.name, ranks, evidence.scores


def _is_clustered(values: Floats, fewest: int) -> bool:
    counts = np.unique(values[~np.isnan(values)], return_counts=True)[1]
    return bool((counts > 1).sum() >= fewest and counts[counts > 1].sum() > counts.sum() / 2)


def _smoothed_errors(evidence: Evidence, position: int) -> Floats:
    """With each value of the column predicted from the values on either side.

    Trees can use a number that describes a cluster to learn that cluster's own error, and so hide it.
    """
    sample = evidence.sample
    chosen = spread_evenly(len(sample.posterior.draws), _SMOOTHING_DRAWS)
    few = sample.posterior.thinned(_SMOOTHING_DRAWS)
    moving = few.draws.mapped(lambda term: term.part([position], jointly=False))
    X, predictors = sample.latent.rows.X, sample.latent.predictors[:, chosen]
    values = X[:, position]
    distinct = np.unique(values[~np.isnan(values)])
    ranks = np.searchsorted(distinct, values)
    is_inside = (ranks > 0) & (ranks < len(distinct) - 1)
    below, above = (np.where(is_inside, distinct.take(ranks + step, mode="clip"), values) for step in (-1, 1))
    share = np.nan_to_num((values - below) / (above - below))
    for start in range(0, len(X) * bool(moving), BLOCK_ROWS):
        part = slice(start, start + BLOCK_ROWS)
        block = few.block(X[part])
        predictors[..., part] -= few.sums(block, moving)
        for neighbour, weight in ((below, 1 - share), (above, share)):
            with block.holding({position: neighbour[part]}):
                predictors[..., part] += weight[part] * few.sums(block, moving)
    latent = Latent(predictors, few.draws.parameters, sample.latent.rows)
    errors = Residuals.of(sample.family, latent, sample.y).errors
    if not sample.family.has_intervals:
        return errors
    draws = sample.observations
    spreads = draws[:, -len(draws.T) // 6] - draws[:, len(draws.T) // 6]
    spreads = np.maximum(spreads, 0.2 * spreads.mean() + 1e-300) / 2
    return (errors / spreads[:, None]).clip(-_MOST_SCORE, _MOST_SCORE)


def _within(scores: Floats, codes: NDArray[np.intp]) -> tuple[float, float]:
    """The mean correlation of two rows in a cluster, and the same in standard errors. A code of -1 is no cluster."""
    scores, codes = scores[codes >= 0], codes[codes >= 0]
    sizes = np.bincount(codes)
    products = np.mean(
        [np.bincount(codes, each) ** 2 - np.bincount(codes, each**2) for each in scores.T], axis=0
    )
    if not (is_shared := sizes > 1).any():
        return 0.0, 0.0
    n_pairs = (sizes * (sizes - 1.0))[is_shared]
    # Clusters count by their rows, and not by their pairs, so that one large one cannot decide.
    weights, correlations = np.minimum(sizes[is_shared] - 1, 20), products[is_shared] / n_pairs
    mean = float(np.average(correlations, weights=weights))
    # A step in the mean function spoils two clusters, which the spread among the clusters allows for.
    variance = max(weights**2 @ (2 / n_pairs), weights**2 @ (correlations - mean) ** 2 / 2)
    return mean, mean * weights.sum() / math.sqrt(variance)
