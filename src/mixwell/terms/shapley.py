"""Interventional Shapley values of any term, from nothing but its parts and their values at rows."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Protocol, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.forest.routing import Singles
from mixwell.terms.rows import Block

# Adds a term's Shapley values at some rows to an array of shape (draw, column, row).
type Explainer = Callable[[Block, Singles], None]

_MOST_PLAYERS = 12


class Divisible(Protocol):
    """What is needed of a term's draws."""

    def __len__(self) -> int: ...

    def part(self, columns: Sequence[int], jointly: bool) -> Self | None: ...

    def at(self, block: Block) -> Singles: ...


def coalition_explainer(term: Divisible, background: Block) -> Explainer:
    """A column plays only in the part that depends on it, and there only with the columns that this part uses."""
    parts = {column: term.part([column], jointly=False) for column in range(background.X.shape[1])}
    used = {column: part for column, part in parts.items() if part is not None}
    games = [_Game(part, column, list(used), background) for column, part in used.items()]

    def explain(rows: Block, values: Singles) -> None:
        for game in games:
            values[:, game.column] += game.value(rows)

    return explain


class _Game:
    def __init__(self, part: Divisible, column: int, candidates: list[int], background: Block) -> None:
        others = [each for each in candidates if each != column]
        if not others or part.part(others, jointly=False) is None:  # as for any additive effect
            others = []
        self._partners = [each for each in others if part.part([each], jointly=False) is not None]
        if len(self._partners) >= _MOST_PLAYERS:
            raise ValueError(
                f"One term joins {len(self._partners) + 1} columns, and exact Shapley values allow {_MOST_PLAYERS}. "
                "Fit with fewer slopes for each group."
            )
        self.column, self._part, self._background = column, part, background
        self._base = part.at(background).mean(axis=1, dtype=np.float64, keepdims=True)

    def value(self, rows: Block) -> NDArray[np.floating]:
        """Shape (draw, row)."""
        n_partners = len(self._partners)
        return sum(  # type: ignore[return-value]
            (self._worth(rows, [self.column, *before]) - self._worth(rows, list(before)))
            / ((n_partners + 1) * math.comb(n_partners, size))
            for size in range(n_partners + 1)
            for before in itertools.combinations(self._partners, size)
        )

    def _worth(self, rows: Block, coalition: list[int]) -> NDArray[np.floating]:
        """The part's mean, when the other columns take their values from the background."""
        rest = [each for each in (self.column, *self._partners) if each not in coalition]
        if not (coalition and rest):
            return self._part.at(rows) if coalition else self._base
        (own, places), (others, uses) = _distinct(rows.X, coalition), _distinct(self._background.X, rest)
        shares, worths = np.bincount(uses) / len(uses), np.zeros((len(self._part), len(own)))
        for start in range(0, len(own) * len(others), BLOCK_ROWS):
            pairs = np.arange(start, min(start + BLOCK_ROWS, len(own) * len(others)))
            taker, giver = np.divmod(pairs, len(others))
            mixed = own[taker]
            mixed[:, rest] = others[giver[:, None], rest]
            takers, firsts = np.unique(taker, return_index=True)
            weighted = self._part.at(Block.of(mixed, rows.binning)) * shares[giver].astype(np.float32)
            worths[:, takers] += np.add.reduceat(weighted, firsts, axis=1)
        return worths[:, places]


def _distinct(X: Floats, columns: list[int]) -> tuple[Floats, NDArray[np.intp]]:
    """Rows that differ in those columns, and which of them each row is like."""
    bits = np.ascontiguousarray(X[:, columns]).view(np.uint64)  # so that a missing value equals itself
    _, firsts, places = np.unique(bits, axis=0, return_index=True, return_inverse=True)
    return X[firsts], places
