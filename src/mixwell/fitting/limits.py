"""Refuse a fit that is too large, before any of its memory is taken."""

from mixwell.fitting.specification import Specification
from mixwell.memory import free_bytes, require_memory

MAX_ROWS = 200_000_000
MAX_COLUMNS = 200_000
MAX_KEPT_TREES = 200_000_000
_BYTES_PER_CELL = 18  # the number, the additive term's copy, its bin, its place in the index, and scratch
_BYTES_PER_KEPT_TREE = 100  # at the peak, while pieces are joined
_BYTES_PER_ROW_AND_TREE = 1.0
_BYTES_PER_ROW_AND_PREDICTOR = 24  # its three arrays, and their copy in a checkpoint


def require_room_for_table(n_rows: int, n_columns: int) -> None:
    for count, limit, name in ((n_rows, MAX_ROWS, "rows"), (n_columns, MAX_COLUMNS, "columns")):
        if count > limit:
            raise ValueError(f"X has {count:,} {name}, and the limit is {limit:,}.")
    row_bytes = _BYTES_PER_CELL * n_columns
    request = f"A table of {n_rows:,} rows and {n_columns:,} columns"
    require_memory(
        n_rows, request, f"it could hold about {free_bytes() // row_bytes:,} of these rows.", row_bytes
    )


def require_room_for_chains(specification: Specification, n_chains: int, n_draws: int) -> None:
    model = specification.model
    n_trees = max(model.n_trees, len(model.family.predictors))
    require_room_for_trees(n_trees, specification.n_rows, n_chains, n_draws, len(model.predictors))


def require_room_for_trees(
    n_trees: int, n_rows: int, n_chains: int, n_draws: int, n_predictors: int = 1
) -> None:
    if n_chains * n_draws * n_trees > MAX_KEPT_TREES:
        raise ValueError(
            f"n_chains x n_draws x n_trees is {n_chains * n_draws * n_trees:,}, and a model holds at "
            f"most {MAX_KEPT_TREES:,} trees. To run for longer, raise thin instead."
        )
    per_tree = n_chains * (_BYTES_PER_ROW_AND_TREE * n_rows + _BYTES_PER_KEPT_TREE * n_draws)
    n_bytes = n_trees * per_tree + n_chains * n_rows * n_predictors * _BYTES_PER_ROW_AND_PREDICTOR
    share = free_bytes() / n_bytes
    remedy = (
        f"about {int(n_chains * share):,} such chains would fit, or {int(n_trees * share):,} trees in each."
    )
    require_memory(
        n_bytes, f"Running {n_chains:,} chains of {n_trees:,} trees on {n_rows:,} rows", remedy, bytes_each=1
    )
