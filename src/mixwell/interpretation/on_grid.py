"""The predictors' draws at every row, with one column or two set to each point of a grid."""

from collections.abc import Iterator

import numpy as np

from mixwell.aliases import Floats
from mixwell.compiling.arrays import aligned_zeros
from mixwell.compiling.vectors import WORD
from mixwell.families import Latent
from mixwell.fitting.posterior import Posterior
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.terms.rows import Rows

_MOST_CELLS, _FEWEST_POINTS = 2**23, 32  # at once


def at_points(X: Floats, positions: list[int], points: Floats) -> Floats:
    """The first row, once for each point."""
    rows = np.repeat(X[:1], len(points), axis=0)
    rows[:, positions] = points
    return rows


def on_grid(
    posterior: Posterior, rows: Rows, positions: list[int], points: Floats
) -> Iterator[tuple[slice, Iterator[Latent]]]:
    """For each block of rows, the draws at each point in turn. Each must be used before the next is asked for."""
    moving = posterior.draws.mapped(lambda term: term.part(positions, jointly=False)) if positions else {}

    def latents(some: Rows) -> Iterator[Latent]:
        block, n_padded = posterior.block(some.X), len(some) + -len(some) % WORD
        rest = posterior.sums(block) - posterior.sums(block, moving)
        n_points = int(np.clip(_MOST_CELLS // (posterior.cells_per_row * n_padded), 1, BLOCK_ROWS))
        room = aligned_zeros((len(rest), min(n_points, len(points)), rest.shape[1], n_padded), np.float32)
        for lot in np.split(points, range(n_points, len(points), n_points)):
            grid, sums = posterior.block(at_points(some.X, positions, lot)), room[:, : len(lot)]
            sums[..., : len(some)] = rest[:, None]
            for (predictor, _), term in moving.items():
                term.add_on_grid(block, grid, positions, sums[predictor])
            for point in range(len(lot)):
                yield Latent(sums[:, point, :, : len(some)], posterior.draws.parameters, some)

    size = posterior.block_rows(_MOST_CELLS // min(len(points), _FEWEST_POINTS)) // WORD * WORD
    for start in range(0, len(rows), size):
        yield slice(start, start + size), latents(rows[start : start + size])
