"""Kept draws of a whole model: the family's parameters, and every term of every predictor."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.families import Family
from mixwell.forest.binning import Binning
from mixwell.forest.routing import Singles
from mixwell.storage import arrays_under, typed
from mixwell.terms import TERMS, TermDraws
from mixwell.terms.rows import Block

TermKey = tuple[int, str]  # the predictor's number, and the term's kind


@dataclass(frozen=True, eq=False)
class Draws:
    parameters: dict[str, Floats]  # (draw, size), on the engine's scale
    terms: dict[TermKey, TermDraws]

    def __len__(self) -> int:
        return len(next(iter(self.terms.values())))

    def select(self, draws: Any) -> Self:
        """Those in a slice or a list."""
        numbers = np.arange(len(self))[draws]
        return type(self)(
            {name: values[numbers] for name, values in self.parameters.items()},
            {key: term.select(numbers) for key, term in self.terms.items()},
        )

    @classmethod
    def concatenate(cls, pieces: Sequence[Self]) -> Self:
        first = pieces[0]
        if len(pieces) == 1:
            return first
        return cls(
            {name: np.concatenate([piece.parameters[name] for piece in pieces]) for name in first.parameters},
            {
                key: term.concatenate([piece.terms[key] for piece in pieces])
                for key, term in first.terms.items()
            },
        )

    def mapped(self, change: Callable[[TermDraws], TermDraws | None]) -> dict[TermKey, TermDraws]:
        """Each term changed so, without those that give None."""
        return {key: part for key, term in self.terms.items() if (part := change(term)) is not None}

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        arrays: dict[str, NDArray[Any]] = {
            f"parameters/{name}": values for name, values in self.parameters.items()
        }
        for (predictor, kind), term in self.terms.items():
            arrays |= {f"{predictor}/{kind}/{name}": array for name, array in term.to_arrays().items()}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, NDArray[Any]], family: Family, binning: Binning) -> Self:
        """They may come from a damaged file."""
        parameters, terms = {}, {}
        for name, (size, lower, upper) in family.parameters.items():
            parameters[name] = values = typed(arrays, f"parameters/{name}", np.float64, size or 1)
            if not np.all((lower < values) & (values < upper)):
                raise ValueError(f"a draw of {name} is impossible")
        for predictor in range(len(family.predictors)):
            for term in TERMS:
                if own := arrays_under(arrays, f"{predictor}/{term.kind}/"):
                    terms[predictor, term.kind] = term.draws.from_arrays(own, binning)
        if not terms or len({*map(len, parameters.values()), *map(len, terms.values())}) > 1:
            raise ValueError("the terms and the parameters differ in their number of draws")
        return cls(parameters, terms)


def evaluate(terms: Mapping[TermKey, TermDraws], block: Block, n_predictors: int, n_draws: int) -> Singles:
    """Each predictor's sum of these terms, shape (predictor, draw, row)."""
    sums = aligned_zeros((n_predictors, n_draws, block.table.bins.shape[1]), np.float32)
    for (predictor, _), term in terms.items():
        term.add_to(block, sums[predictor])
    return sums[..., : len(block.X)]
