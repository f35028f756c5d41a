"""The additive term's features: an intercept, and for each ordered column a slope, hinges and a flag for missing.

A column gives one *source*, its standardised value, and another for its flag. Every feature is a source clipped to an
interval, then standardised. The slope's interval is unbounded, and a hinge's runs outwards from its knot.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.storage import typed

INTERCEPT, VALUE, IS_MISSING = range(3)
SOURCE = np.dtype(
    [
        ("kind", np.int64),
        ("column", np.int64),
        *((name, np.float64) for name in ("centre", "spread", "low", "high")),
    ]
)
FEATURE = np.dtype(
    [("source", np.int64), *((name, np.float32) for name in ("low", "high", "mean", "factor"))]
)

_KNOT_SHARES = (0.2, 0.4, 0.6, 0.8)
_MOST_SPLINES = 200
_MOST_JUDGED_ROWS = 50_000
# In widths of the middle 80% of a column's distinct values. A column with wild values is winsorised at the fence.
# Any other is extrapolated as far as the horizon.
_FENCE, _HORIZON = 2.0, 10.0


class Basis(NamedTuple):
    sources: NDArray[Any]  # of SOURCE
    features: NDArray[Any]  # of FEATURE

    @classmethod
    def learn(cls, X: Floats, layouts: NDArray[Any], has_hinges: bool = True) -> Basis:
        """Every number is rounded, so that none is a row's value."""
        if len(X) > _MOST_JUDGED_ROWS:
            X = X[
                np.sort(np.random.default_rng(0).choice(len(X), _MOST_JUDGED_ROWS, replace=False)),
                : len(layouts),
            ]
        ordered = np.flatnonzero(layouts["n_subset_words"] == 0)
        has_hinges = has_hinges and len(ordered) <= _MOST_SPLINES
        sources: list[Any] = [(INTERCEPT, 0, 0, 1, 0, 0)]
        features: list[Any] = [(0, -np.inf, np.inf, 0, 1)]
        for column in ordered.tolist():
            described = [_value_source(X[:, column], column)] * bool(layouts["n_bins"][column] > 1)
            described += [(IS_MISSING, column, 0, 1, 0, 0)] * bool(layouts["has_missing"][column])
            for source in filter(None, described):
                values = source_values(np.array(source, SOURCE), X)
                intervals = [(-np.inf, np.inf), *(_hinges(values) if has_hinges else [])]
                for low, high in intervals:
                    clipped = values.clip(low, high)
                    if (sd := clipped.std(dtype=np.float64)) > 1e-6:
                        mean = to_hundredth(clipped.mean(dtype=np.float64), sd)
                        features.append((len(sources), low, high, mean, 1 / to_hundredth(sd, sd)))
                sources.append(source)
        return cls(np.array(sources, SOURCE), np.array(features, FEATURE))

    @property
    def columns(self) -> NDArray[np.int64]:
        """Of each feature; -1 for the intercept."""
        return np.where(self.sources["kind"] == INTERCEPT, -1, self.sources["column"])[
            self.features["source"]
        ]

    @property
    def is_hinge(self) -> NDArray[np.bool_]:
        return np.isfinite(self.features["low"]) | np.isfinite(self.features["high"])

    def design(self, X: Floats) -> Floats:
        """Shape (feature, row)."""
        used, places = np.unique(self.features["source"], return_inverse=True)
        values = source_values(self.sources[used], X).T[places].astype(np.float64)
        low, high, mean, factor = (self.features[name][:, None] for name in ("low", "high", "mean", "factor"))
        return (values.clip(low, high) - mean) * factor

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        tables = self._asdict().items()
        return {f"{part}_{name}": table[name].copy() for part, table in tables for name in table.dtype.names}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], n_columns: int) -> Basis:
        sources, features = (
            np.rec.fromarrays(
                [typed(arrays, f"{part}_{name}", kind[name]) for name in kind.names or ()], kind
            ).view(kind, np.ndarray)
            for part, kind in (("sources", SOURCE), ("features", FEATURE))
        )
        numbers = [*(sources[name] for name in ("low", "high")), features["mean"], features["factor"]]
        if not (
            np.all((sources["column"] >= 0) & (sources["column"] < n_columns) & (sources["spread"] > 0))
            and np.all((features["source"] >= 0) & (features["source"] < len(sources)))
            and np.all((features["low"] < 1e15) & (features["high"] > -1e15))
            and np.isfinite(sources["centre"] + sources["spread"]).all()
            and all(np.all(abs(each) < 1e15) for each in numbers)
        ):
            raise ValueError("the additive term's features are damaged")
        return cls(sources, features)


def source_values(source: Any, X: Floats) -> NDArray[np.float32]:
    """Shape (row,), or (row, source) for several. A missing value is put at the centre."""
    values, kind = X[:, source["column"]], source["kind"]
    with np.errstate(over="ignore"):
        standard = ((values - source["centre"]) / source["spread"]).clip(source["low"], source["high"])
    is_missing = np.isnan(standard)
    flags = np.where(is_missing, kind != VALUE, kind == INTERCEPT)
    return np.where(is_missing | (kind != VALUE), flags, standard).astype(np.float32)


def _value_source(values: Floats, column: int) -> tuple[Any, ...] | None:
    observed = values[~np.isnan(values)]
    if len(distinct := np.unique(observed)) < 2:
        return None
    with np.errstate(all="ignore"):
        trimmed = (len(distinct) + 5) // 10
        low, high = distinct[trimmed], distinct[-1 - trimmed]
        fences = low - _FENCE * (high - low), high + _FENCE * (high - low)
        shares = (observed.clip(*fences) - low) / (high - low)
        spread = shares.std() * (high - low)
        if not 1e-290 < spread < 1e290:
            return None
    centre, spread = to_hundredth(low + shares.mean() * (high - low), spread), to_hundredth(spread, spread)
    lowest = fences[0] if distinct[0] < fences[0] else low - _HORIZON * (high - low)
    highest = fences[1] if distinct[-1] > fences[1] else high + _HORIZON * (high - low)
    return (
        VALUE,
        column,
        centre,
        spread,
        *(round((limit - centre) / spread, 1) for limit in (lowest, highest)),
    )


def _hinges(values: NDArray[np.float32]) -> list[tuple[float, float]]:
    """At quantiles of the rows; or of the distinct values, where ties use those up."""
    distinct = np.unique(values)
    for sample in (values, distinct):
        knots = np.unique(np.quantile(sample, _KNOT_SHARES, method="nearest"))
        knots = knots[(knots > distinct[0]) & (knots < distinct[-1])]
        if len(knots) >= len(_KNOT_SHARES) - 1:
            break
    nearest_end = np.minimum(knots - distinct[0], distinct[-1] - knots)
    rounded = [
        to_hundredth(float(knot), float(room) * 10) for knot, room in zip(knots, nearest_end, strict=True)
    ]
    return [
        (-np.inf, knot) if place < len(knots) // 2 else (knot, np.inf) for place, knot in enumerate(rounded)
    ]


def to_hundredth(value: float, size: float) -> float:
    """Rounded to between a thousandth and a hundredth of `size`."""
    return round(float(value), 2 - int(np.floor(np.log10(size))))
