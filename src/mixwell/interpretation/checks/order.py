"""Whether one latent function serves all of an ordinal model's classes."""

import numpy as np
from scipy.special import chdtrc

from mixwell.interpretation.checks.evidence import FALSE_ALARMS, Evidence
from mixwell.interpretation.checks.results import Check
from mixwell.interpretation.checks.spread import partitions_of

_MOST_DIFFERENCE = 0.25  # between two parts of a column, in sds of a row's squared distance
_FEWEST_IN_A_PART = 30


def check_order(evidence: Evidence) -> Check | None:
    """The function can only move a row's classes up or down, so a misfit shows in their spread."""
    _, expected, observed = evidence.sample.residuals
    if not evidence.training.settings.ordinal or expected.shape[1] < 3:
        return None
    ranks = np.arange(expected.shape[1])
    squares = (ranks - (expected @ ranks)[:, None]) ** 2
    excess = ((observed - expected) * squares).sum(axis=1)
    excess = (excess - excess.mean()) / excess.std()
    partitions, found = list(partitions_of(evidence)), []
    for column, parts, names in partitions:
        counts = np.bincount(parts)
        if len(used := np.flatnonzero(counts >= _FEWEST_IN_A_PART)) < 2:
            continue
        means = np.bincount(parts, excess)[used] / counts[used]
        # A part whose classes are all but certain must not make the others' errors look large.
        variances = np.maximum(np.bincount(parts, excess**2)[used] / counts[used] - means**2, 1)
        statistic = counts[used] @ (means**2 / variances)
        if (
            chdtrc(len(used) - 1, statistic) < FALSE_ALARMS / len(partitions)
            and np.ptp(means) > _MOST_DIFFERENCE
        ):
            found.append((statistic, names[used[means.argmax()]], names[used[means.argmin()]], column))
    if not found:
        return Check("order", True, "One latent function serves all the classes.")
    _, wide, narrow, column = max(found, key=lambda each: each[0])
    return Check(
        "order",
        False,
        f"The classes spread further than one latent function allows where {wide}, and less far where {narrow}.",
        "Give each class its own function, by ordinal=False (--no-ordinal).",
        column=column,
    )
