"""Who benefits: a small tree fitted to the posterior mean effects, which splits only where the draws agree.

It summarises the posterior, as Woody, Carvalho and Murray (2021) do, and so uses the data only once.
"""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.fitting.posterior import Posterior, interval
from mixwell.io.words import printable
from mixwell.terms.rows import Rows

MOST_SUBGROUPS = 8
_MOST_SEARCHED_ROWS, _MOST_DRAWS = 5000, 1000
_LEAST_SHARE, _FEWEST_ROWS = 0.05, 10
_CLEAR, _WEAK = 0.99, 0.95  # the posterior probability that two parts differ as they seem to


class Subgroup(NamedTuple):
    rule: str
    size: float
    effect: float
    lower: float
    upper: float


@dataclass(frozen=True, eq=False, repr=False)
class Subgroups:
    """Parts of some rows whose effects clearly differ. Print it to read them.

    Attributes
    ----------
    varies : bool
        Whether there is clear evidence that the effect varies. If not, there is one subgroup.
    probability : float
        The posterior probability that the best split's two parts differ in the direction that they seem to. That
        split is chosen from many, so 0.9 is usual where nothing varies, and 0.99 counts as clear.
    evidence : str
        The same in words.
    table : polars.DataFrame
        Each subgroup's `rule`, `size`, average `effect`, and that effect's `lower` and `upper` limits.
    """

    subgroups: list[Subgroup]
    probability: float
    best_split: str
    level: float

    @property
    def varies(self) -> bool:
        return self.probability >= _CLEAR

    @property
    def evidence(self) -> str:
        strength = "clear" if self.varies else "only weak" if self.probability >= _WEAK else "little or no"
        shown = "over 0.999" if self.probability > 0.999 else f"{self.probability:.3f}"
        detail = f" It is larger where {self.best_split} with probability {shown}" * bool(self.best_split)
        caution = "." if self.varies else f", and the best of many splits needs {_CLEAR}."
        return f"There is {strength} evidence that the effect varies.{detail}{caution * bool(detail)}"

    @property
    def table(self) -> pl.DataFrame:
        return pl.DataFrame(self.subgroups, Subgroup._fields, orient="row")

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        subgroups = [Subgroup(str(rule), *map(float, numbers)) for rule, *numbers in saved["subgroups"]]
        return cls(subgroups, float(saved["probability"]), str(saved["best_split"]), float(saved["level"]))

    def __repr__(self) -> str:
        lines = [
            f"  {rule}: {effect:.3g} ({self.level:.0%} interval {lower:.3g} to {upper:.3g}; {size:,.0f} rows)"
            for rule, size, effect, lower, upper in self.subgroups
        ]
        return "\n".join([self.evidence, *lines * self.varies])


class _Split(NamedTuple):
    gain: float
    column: int
    first: NDArray[np.intp]  # the bins on the side with the larger effect
    second: NDArray[np.intp]


type _Conditions = dict[int, NDArray[np.intp]]  # the bins allowed, by column


def find_subgroups(
    posterior: Posterior,
    rows: Rows,
    weights: Floats,
    effect_draws: Callable[[Posterior, Rows], Floats],
    most: int,
    level: float,
) -> Subgroups:
    """`effect_draws` gives shape (draw, row). On a large table, the rules and effects come from a random sample."""
    chosen = np.sort(np.random.default_rng(0).permutation(np.flatnonzero(weights))[:_MOST_SEARCHED_ROWS])
    draws, all_bins = effect_draws(posterior.thinned(_MOST_DRAWS), rows[chosen]), _bins(posterior, rows)
    bins, masses, means = all_bins[:, chosen], weights[chosen], draws.mean(axis=0)
    least = max(_LEAST_SHARE, _FEWEST_ROWS / max(masses.sum(), len(masses))) * masses.sum()

    def average(conditions: _Conditions) -> Floats:
        shares = masses * _members(bins, conditions)
        return draws @ shares / shares.sum()

    def proposal(conditions: _Conditions) -> tuple[float, float, list[_Conditions]]:
        inside = _members(bins, conditions)
        splits = _splits(posterior, bins[:, inside], masses[inside], means[inside], least, conditions)
        if (best := max(splits, key=lambda split: split.gain, default=None)) is None:
            return 0.0, 0.5, []
        parts = [conditions | {best.column: side} for side in (best.first, best.second)]
        return best.gain, float(np.mean(average(parts[0]) > average(parts[1]))), parts

    leaves: list[tuple[_Conditions, Any]] = [({}, root := proposal({}))]
    while len(leaves) < most and (clear := [k for k, (_, found) in enumerate(leaves) if found[1] >= _CLEAR]):
        _, (_, _, parts) = leaves.pop(max(clear, key=lambda k: leaves[k][1][0]))
        leaves += [(part, proposal(part)) for part in parts]
    found = [
        Subgroup(
            _rule(posterior, each),
            float(weights @ _members(all_bins, each)),
            float(effects.mean()),
            *interval(effects, level).tolist(),
        )
        for each, _ in leaves
        for effects in [average(each)]
    ]
    return Subgroups(
        sorted(found, key=lambda each: -each.effect),
        root[1],
        _rule(posterior, root[2][0]) if root[2] else "",
        level,
    )


def _bins(posterior: Posterior, rows: Rows) -> NDArray[Any]:
    return posterior.binning.table(rows.X).bins[: len(posterior.columns), : len(rows)]


def _members(bins: NDArray[Any], conditions: _Conditions) -> NDArray[np.bool_]:
    is_inside = np.ones(bins.shape[1], np.bool_)
    for column, allowed in conditions.items():
        is_inside &= np.isin(bins[column], allowed)
    return is_inside


def _splits(
    posterior: Posterior,
    bins: NDArray[Any],
    masses: Floats,
    means: Floats,
    least: float,
    conditions: _Conditions,
) -> Iterator[_Split]:
    """Each column's best, by the fall in the squared error. Bin 0, of missing values, may go to either side."""
    errors = masses * (means - np.average(means, weights=masses))
    for column, layout in enumerate(posterior.binning.columns[: len(bins)]):
        sizes, totals = (np.bincount(bins[column], each, layout["n_bins"] + 1) for each in (masses, errors))
        allowed = conditions.get(column, np.arange(0 if sizes[0] else 1, len(sizes)))
        allowed = np.sort(allowed)
        if layout["n_subset_words"]:
            orders = [allowed[np.argsort(totals[allowed] / (sizes[allowed] + 1e-300), kind="stable")]]
        else:
            orders = [allowed, np.roll(allowed, -1)][: 1 + (allowed[0] == 0)]
        for order in orders:
            left, total = sizes[order].cumsum(), totals[order].cumsum()
            cuts = np.flatnonzero((left >= least) & (left[-1] - left >= least))
            if len(cuts):
                gains = total[cuts] ** 2 * (1 / left[cuts] + 1 / (left[-1] - left[cuts]))
                cut = cuts[gains.argmax()]
                sides = (order[: cut + 1], order[cut + 1 :])[:: 1 if total[cut] > 0 else -1]
                yield _Split(float(gains.max()), column, *sides)


def _rule(posterior: Posterior, conditions: _Conditions) -> str:
    parts = []
    for position, allowed in conditions.items():
        column, cuts, observed = (
            posterior.columns[position],
            posterior.binning.cuts[position],
            np.sort(allowed[allowed > 0]),
        )
        if not len(observed):
            words = []
        elif column.levels:  # Levels that training lacked have no bins.
            words = [
                column.describe_levels(
                    np.flatnonzero(
                        np.isin(
                            posterior.binning.bins(position, np.arange(len(column.levels), dtype=float)),
                            observed,
                        )
                    )
                )
            ]
        else:
            words = [column.describe_cut(cuts[observed[0] - 2], below=False)] if observed[0] > 1 else []
            words += (
                [column.describe_cut(cuts[observed[-1] - 1], below=True)] if observed[-1] <= len(cuts) else []
            )
            words = words or [f"{printable(column.name)} is not missing"]
        text, missing = " and ".join(words), f"{printable(column.name)} is missing"
        parts.append(text if 0 not in allowed else f"({text}, or missing)" if words else missing)
    return " and ".join(parts) or "all rows"
