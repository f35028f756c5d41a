"""Whether one latent function and a stretch of the cutpoints serve all of an ordinal model's classes."""

import itertools

import numpy as np
from scipy.special import chdtrc

from mixwell.interpretation.checks.evidence import FALSE_ALARMS, Evidence
from mixwell.interpretation.checks.results import Check
from mixwell.interpretation.checks.spread import partitions_of

_MOST_DIFFERENCE = 0.25  # between two parts of a column, in sds of a row's error in one class
_FEWEST_IN_A_PART = 30
_LEAST_SD = 0.05  # so that a class with hardly a row in the sample is not judged by its probabilities alone


def check_order(evidence: Evidence) -> Check | None:
    """They can only move a row's classes up, down or apart, so a misfit shows in a column that favours one class."""
    _, expected, observed = evidence.sample.residuals
    if not evidence.training.settings.ordinal or expected.shape[1] < 3:
        return None
    errors = observed - expected
    errors = (errors - errors.mean(axis=0)) / errors.std(axis=0).clip(_LEAST_SD)
    labelled = zip(evidence.sample.family.target_labels, errors.T, strict=True)
    tests, found = list(itertools.product(partitions_of(evidence), labelled)), []
    for (column, parts, names), (label, excess) in tests:
        counts = np.bincount(parts)
        if len(used := np.flatnonzero(counts >= _FEWEST_IN_A_PART)) < 2:
            continue
        means = np.bincount(parts, excess)[used] / counts[used]
        # A part whose classes are all but certain must not make the others' errors look large.
        variances = np.maximum(np.bincount(parts, excess**2)[used] / counts[used] - means**2, 1)
        statistic = counts[used] @ (means**2 / variances)
        if chdtrc(len(used) - 1, statistic) < FALSE_ALARMS / len(tests) and np.ptp(means) > _MOST_DIFFERENCE:
            found.append((statistic, label, names[used[means.argmax()]], names[used[means.argmin()]], column))
    if not found:
        return Check("order", True, "No column favours a class beyond what their order allows.")
    _, label, commoner, rarer, column = max(found, key=lambda each: each[0])
    return Check(
        "order",
        False,
        f"The class {label} is commoner than the ordinal model allows where {commoner}, and rarer where {rarer}.",
        "Give each class its own function, by ordinal=False (--no-ordinal).",
        column=column,
    )
