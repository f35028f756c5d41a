"""Whether the noise has the size and the shape that the model gives it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from mixwell.interpretation.checks.evidence import FALSE_ALARMS, Evidence, either, limit_for
from mixwell.interpretation.checks.results import Check

_MOST_MISCOVERAGE = {0.9: 0.05, 0.5: 0.12}
_MOST_SKEWNESS = 0.45
_MOST_RATIO = 1.6  # of the largest errors to the smallest, by part of a column
_N_PARTS, _FEWEST_IN_A_PART, _MOST_LEVELS = 4, 15, 12
_MANY_ZEROS = 0.05


def check_coverage(evidence: Evidence) -> Check:
    ranks = evidence.sample.ranks
    shares = {level: float(np.mean(abs(ranks - 0.5) < level / 2)) for level in _MOST_MISCOVERAGE}
    finding = f"90% intervals hold {shares[0.9]:.0%} of rows left out, and 50% intervals {shares[0.5]:.0%}."
    if all(
        abs(shares[level] - level) <= max(most, limit_for(4) * math.sqrt(level * (1 - level) / len(ranks)))
        for level, most in _MOST_MISCOVERAGE.items()
    ):
        return Check("coverage", True, finding)
    if shares[0.5] < 0.5:
        remedy = "Quote wider intervals than these, and see that the chains have converged."
    else:
        remedy = "Most errors are smaller than the model expects, and a few larger."
    if choices := evidence.switch(noise="student" if shares[0.5] > 0.5 else "varying") * _is_plain(evidence):
        remedy += f" Use {either(choices)}."
    else:
        remedy += " Measure the intervals on held-out rows before you rely on them."
    return Check("coverage", False, finding, remedy)


def check_skew(evidence: Evidence) -> Check:
    scores = evidence.scores[:, 0] - evidence.scores.mean()
    skewness = float(np.mean(scores**3) / scores.std() ** 3)
    if abs(skewness) <= max(_MOST_SKEWNESS, limit_for(2) * math.sqrt(6 / len(scores))):
        return Check("skew", True, "Large errors fall on each side about as the model expects.")
    side, other = ("above", "below")[:: 1 if skewness > 0 else -1]
    finding = (
        f"The target strays further {side} its predictions than the model expects, and less far {other} "
        f"(skewness {skewness:.1f}), so the intervals miss mostly on one side."
    )
    choices = (
        amount_models(evidence) if skewness > 0 else evidence.switch(target_scale="linear", family="normal")
    )
    remedy = f"Use {either(choices)}." if choices else "Transform the target, or rely on the means alone."
    if not choices and _is_plain(evidence) and evidence.switch(noise="student"):
        remedy += ' If a few unusual rows cause it, add a column that marks them, or use noise="student".'
    return Check("skew", False, finding, remedy)


def amount_models(evidence: Evidence) -> list[str]:
    """Those for a long right tail that suit the target's values."""
    y = evidence.training.data.y
    if y.min() < 0:
        return []
    choices = evidence.switch(family="count") * bool(not (y % 1).any() and np.median(y) < 100)
    if y.min() > 0:
        return (
            choices
            + evidence.switch(family="gamma")
            + evidence.switch(target_scale="log") * evidence.offers_noise
        )
    return choices + evidence.switch(family="hurdle") * bool(np.mean(y == 0) >= _MANY_ZEROS or not choices)


def check_changing_noise(evidence: Evidence) -> Check:
    sizes, covered = abs(evidence.scores[:, 0]), abs(evidence.sample.ranks - 0.5) < 0.45
    partitions, found = list(partitions_of(evidence)), []
    for column, parts, names in partitions:
        counts = np.bincount(parts, minlength=len(names))
        if len(used := np.flatnonzero(counts >= _FEWEST_IN_A_PART)) < 2:
            continue
        means = np.bincount(parts, sizes)[used] / counts[used]
        statistic = counts[used] @ (means - np.average(means, weights=counts[used])) ** 2 / sizes.var()
        is_clear = chdtrc(len(used) - 1, statistic) < FALSE_ALARMS / len(partitions)
        # Each part is drawn in by its standard error, since the extremes of many are extreme by chance.
        errors = sizes.std() / np.sqrt(counts[used]) / 2
        if is_clear and (means - errors).max() > _MOST_RATIO * (means + errors).min():
            wide, narrow = (
                f"{covered[parts == part].mean():.0%} of rows where {names[part]}"
                for part in used[[means.argmax(), means.argmin()]]
            )
            found.append(
                (statistic, f"The errors change in size: 90% intervals hold {wide}, but {narrow}.", column)
            )
    if not found:
        return Check("changing noise", True, "The intervals hold about equally well along every column.")
    _, finding, column = max(found, key=lambda each: each[0])
    choices = evidence.switch(noise="varying") * evidence.offers_noise
    choices += amount_models(evidence) * (column is None)
    remedy = (
        f"Use {either(choices)}."
        if choices
        else "Judge the intervals apart for these rows, or fit them apart."
    )
    return Check("changing noise", False, finding, remedy, column=column)


def _is_plain(evidence: Evidence) -> bool:
    return evidence.offers_noise and not evidence.switch(target_scale="linear")


def partitions_of(evidence: Evidence) -> Iterator[tuple[str | None, NDArray[np.intp], list[str]]]:
    """By the prediction and by each column: each row's part, and each part in words that give no row's value."""
    sample, table = evidence.sample, evidence.training.data.table
    heights = ["lowest", "fairly low", "fairly high", "highest"]
    order = evidence.forecast_ranks[:, 0]
    yield None, order * _N_PARTS // len(order), [f"the prediction is {height}" for height in heights]
    for position, column in enumerate(sample.posterior.columns):
        bins = table.bins[position, sample.places].astype(np.intp)  # 0 if missing
        counts = np.bincount(bins)
        if column.kind != "ordered" and column.levels:
            values = evidence.training.data.rows.X[sample.places, position]
            bins = np.nan_to_num(values + 1).astype(np.intp)
            common = np.argsort(-np.bincount(bins), kind="stable")[:_MOST_LEVELS]
            parts = np.full(bins.max() + 1, len(common))
            parts[common] = np.arange(len(common))
            states = [*(repr(column.levels[k - 1]) if k else "missing" for k in common), "any rarer level"]
        else:
            middles = (counts[1:].cumsum() - counts[1:] / 2) / (counts[1:].sum() or 1)
            parts = np.r_[_N_PARTS, np.minimum(middles * _N_PARTS, _N_PARTS - 1)].astype(np.intp)
            states = [*heights, "missing"]
            if len(present := np.unique(parts[1:][counts[1:] > 0])):
                states[present[0]], states[present[-1]] = heights[0], heights[-1]
        yield column.name, parts[bins], [f"{column.name!r} is {state}" for state in states]
