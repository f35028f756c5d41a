"""Kept draws of group effects. A group that training never saw gets fresh ones from their distribution."""

import itertools
import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.forest.binning import Binning
from mixwell.forest.routing import Singles
from mixwell.storage import typed
from mixwell.terms.base import TermDraws
from mixwell.terms.coefficients import CoefficientDraws
from mixwell.terms.nodes import blank_lines
from mixwell.terms.rows import Block

_FEWEST_CENTRED_DRAWS = 32


class Grouping(NamedTuple):
    """A column of groups, and the columns in which each has a slope."""

    column: int
    n_groups: int
    slopes: tuple[int, ...] = ()
    centres: tuple[float, ...] = ()
    spreads: tuple[float, ...] = ()

    @property
    def size(self) -> int:
        return 1 + len(self.slopes)

    def standardised(self, X: Floats) -> Singles:
        """Shape (slope, row). A missing value is put at the centre."""
        values = (X[:, list(self.slopes)] - self.centres) / self.spreads
        return np.ascontiguousarray(np.nan_to_num(values.T).clip(-1e6, 1e6), np.float32)

    @property
    def unstandardising(self) -> Floats:
        """The matrix that turns a group's coefficients into an intercept at 0, and slopes in the columns' units."""
        matrix = np.diag(1 / np.array([1, *self.spreads]))
        matrix[0, 1:] = -np.divide(self.centres, self.spreads)
        return matrix


def split(
    groupings: Sequence[Grouping], coefficients: NDArray[Any], factors: Floats
) -> Iterator[tuple[Any, ...]]:
    """Each grouping, with views of shape (..., group, size) and (..., size, size)."""
    start = corner = 0
    for grouping in groupings:
        size, draws = grouping.size, coefficients.shape[:-1]
        values, factor = coefficients[..., start:], factors[..., corner:]
        yield (
            grouping,
            values[..., : grouping.n_groups * size].reshape(*draws, grouping.n_groups, size),
            factor[..., : size**2].reshape(*draws, size, size),
        )
        start, corner = start + grouping.n_groups * size, corner + size**2


@dataclass(frozen=True, eq=False)
class GroupDraws(CoefficientDraws):
    """`sds` holds each grouping's Cholesky factor, whole."""

    groupings: tuple[Grouping, ...]

    @property
    def columns(self) -> NDArray[np.int64]:
        return np.concatenate([np.full(each.n_groups * each.size, each.column) for each in self.groupings])

    def keeping(self, kept: NDArray[np.bool_]) -> Self:
        is_kept = np.isin([each.column for each in self.groupings], self.columns[kept])
        factors = self.sds[:, np.repeat(is_kept, [each.size**2 for each in self.groupings])]
        return type(self)(
            self.coefficients[:, kept], factors, tuple(itertools.compress(self.groupings, is_kept))
        )

    def part(self, columns: Sequence[int], jointly: bool) -> Self | None:
        wanted = all if jointly else any
        used = [g.column for g in self.groupings if wanted(c in (g.column, *g.slopes) for c in columns)]
        return (
            self
            if len(used) == len(self.groupings)
            else self.keeping(np.isin(self.columns, used))
            if used
            else None
        )

    average_on_grid = TermDraws.average_on_grid

    def averaged(self) -> Self:
        return replace(super().averaged(), sds=np.zeros_like(self.sds[:1]))

    def add_to(self, block: Block, sums: Singles) -> None:
        for grouping, values, factors in split(self.groupings, self.coefficients, self.sds):
            codes = block.X[:, grouping.column]
            is_known = (codes >= 0) & (codes < grouping.n_groups)
            effects = np.take(values, np.where(is_known, codes, 0).astype(np.intp), axis=1)
            if not is_known.all():
                effects[:, ~is_known] = _of_new_groups(block.X[~is_known], grouping.column, factors)
            sums[:, : len(codes)] += effects[..., 0]
            for slope, standard in enumerate(grouping.standardised(block.X), 1):
                sums[:, : len(codes)] += effects[..., slope] * standard

    def parameters(self, names: Sequence[str], unit: float) -> dict[str, Floats]:
        found = {}
        for grouping, _, factors in split(self.groupings, self.coefficients, self.sds):
            name, slopes = names[grouping.column], [names[slope] for slope in grouping.slopes]
            factors = grouping.unstandardising @ factors
            sds = np.linalg.norm(factors, axis=2)
            found[f"sd({name})"] = unit * sds[:, 0]
            found |= {f"sd({name}: {slope})": unit * sds[:, k] for k, slope in enumerate(slopes, 1)}
            for (j, one), (k, other) in itertools.combinations(enumerate(["intercept", *slopes]), 2):
                covariance = np.sum(factors[:, j] * factors[:, k], axis=1)
                found[f"cor({name}: {one}, {other})"] = covariance / (sds[:, j] * sds[:, k])
        return found

    def watched(self) -> list[Floats]:
        return [
            np.linalg.norm(each, axis=2) for _, _, each in split(self.groupings, self.coefficients, self.sds)
        ]

    def effects(self) -> Iterator[tuple[Grouping, int, Floats]]:
        """For the intercept (0) and each slope, its draws in the columns' own units: shape (draw, group)."""
        for grouping, values, _ in split(self.groupings, self.coefficients, self.sds):
            for place, line in enumerate(grouping.unstandardising):
                yield grouping, place, values @ line.astype(np.float32)

    def nodes(self, binning: Binning) -> dict[str, NDArray[Any]]:
        """Each group has a line for its intercept, and one whose value multiplies each column in `slope`."""
        pieces = list(self.effects())
        values = np.hstack([values for _, _, values in pieces])
        draw, place = np.indices(values.shape).reshape(2, -1)
        described = {
            "column": [np.full(each.n_groups, each.column) for each, _, _ in pieces],
            "level": [np.arange(each.n_groups) for each, _, _ in pieces],
            "slope": [np.full(each.n_groups, (-1, *each.slopes)[k]) for each, k, _ in pieces],
        }
        lines = {name: np.concatenate(each)[place] for name, each in described.items()}
        return blank_lines(draw, place, 0 * draw) | lines | {"value": values.ravel()}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        lines = [
            (each.column, each.n_groups, *line)
            for each in self.groupings
            for line in zip((-1, *each.slopes), (0, *each.centres), (1, *each.spreads), strict=True)
        ]
        return super().to_arrays() | {"layout": np.array(lines, np.float64)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], binning: Binning) -> Self:
        layout = typed(arrays, "layout", np.float64, 5)
        columns, counts, slopes, _, spreads = layout.T
        if not (
            len(layout)
            and slopes[0] == -1
            and np.isfinite(layout).all()
            and np.isin(np.r_[columns, slopes[slopes != -1]], np.arange(len(binning.columns))).all()
            and np.all((counts >= 1) & (spreads > 0))
        ):
            raise ValueError("the groups' description is damaged")
        groupings = tuple(
            Grouping(
                int(first[0]), int(first[1]), tuple(map(int, rest[:, 2])), *map(tuple, rest[:, 3:].T.tolist())
            )
            for lines in np.split(layout, np.flatnonzero(slopes == -1)[1:])
            for first, rest in [(lines[0], lines[1:])]
        )
        coefficients = typed(arrays, "coefficients", np.float32, sum(g.n_groups * g.size for g in groupings))
        factors = typed(arrays, "sds", np.float64, sum(each.size**2 for each in groupings))
        if len(factors) != len(coefficients) or not (
            np.all(abs(coefficients) < 1e15)
            and np.all(abs(factors) < 1e15)
            and all(
                np.all(f.diagonal(0, 1, 2) > 1e-30) for _, _, f in split(groupings, coefficients, factors)
            )
        ):
            raise ValueError("a group's effect or its sd is not a usable number")
        return cls(coefficients, factors, groupings)


def _of_new_groups(X: Floats, column: int, factors: Floats) -> Floats:
    """Shape (draw, row, size). A group's code seeds its draws, so they are the same in every batch of rows.

    A row whose group is missing is a group of its own.
    """
    keys = [zlib.crc32(row.tobytes()) if np.isnan(row[column]) else int(abs(row[column])) for row in X]
    distinct, places = np.unique(keys, return_inverse=True)
    n_draws, size, salt = len(factors), factors.shape[1], zlib.crc32(factors[0].tobytes())
    deviates = [
        np.random.default_rng([key, salt]).standard_normal((n_draws, size)) for key in distinct.tolist()
    ]
    effects = np.stack(deviates, axis=1) @ factors.mT
    if n_draws >= _FEWEST_CENTRED_DRAWS:  # Their mean is known to be 0.
        effects -= effects.mean(axis=0)
    return effects[:, places]
