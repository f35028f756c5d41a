"""Every node of every tree, as a table."""

from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.families.base import Meaning
from mixwell.fitting.posterior import Posterior


def tree_table(posterior: Posterior, chosen: slice) -> pl.DataFrame:
    numbers = np.arange(len(posterior.draws)).reshape(posterior.n_chains, -1)[:, chosen].ravel()
    if not len(numbers):
        raise ValueError(f"No draw is chosen. Each chain has {posterior.n_draws:,}.")
    tables = []
    for (predictor, kind), term in posterior.draws.terms.items():
        if lines := term.select(numbers).nodes(posterior.binning):
            meaning = posterior.family.predictors[predictor]
            # The forest's trees share the offset, so that a predictor's values simply add up.
            meaning = meaning._replace(offset=meaning.offset * (kind == "forest"))
            tables.append(_in_user_terms(lines, posterior, numbers, meaning).with_columns(term=pl.lit(kind)))
    return pl.concat(tables, how="diagonal").sort("chain", "draw", maintain_order=True)


def _in_user_terms(
    lines: dict[str, NDArray[Any]], posterior: Posterior, numbers: NDArray[np.intp], meaning: Meaning
) -> pl.DataFrame:
    columns, column, is_split = posterior.columns, lines["column"], lines["left"] >= 0
    levels: list[list[str] | None] = [None] * len(column)
    has_levels = np.isin(column, [position for position, each in enumerate(columns) if each.levels])
    for line in np.flatnonzero(has_levels & is_split):
        names, goes_left = columns[int(column[line])].levels, lines["left_bins"][line]
        goes_left = np.arange(len(names)) <= lines["threshold"][line] if goes_left is None else goes_left
        levels[line] = [name for name, left in zip(names, goes_left, strict=False) if left]
    if "level" in lines:  # An effect goes to the rows of one level, or to those with none.
        pairs = zip(column.tolist(), lines["level"].tolist(), strict=True)
        levels = [list(columns[position].levels[level : level + 1]) for position, level in pairs]
    chain, draw = np.divmod(numbers[lines["draw"]], posterior.n_draws)
    table = pl.DataFrame(
        {
            "chain": chain,
            "draw": draw,
            "forest": pl.repeat(meaning.name, len(column), eager=True),
            "tree": lines["tree"],
            "node": lines["node"],
            "column": pl.Series([*columns.names, *posterior.family.extra_columns, None])[column],
            "threshold": np.where(has_levels, np.nan, lines["threshold"]),
            "levels": pl.Series(levels, dtype=pl.List(pl.String)),
            "missing_left": lines["missing_left"] == 1,
            "left": lines["left"],
            "right": lines["left"] + 1,
            "value": lines["value"] * meaning.scale + meaning.offset / (lines["tree"].max() + 1),
        }
        | {name: lines[name] for name in ("width", "low", "high", "missing_as") if name in lines},
        nan_to_null=True,
    )
    if "slope" in lines:
        table = table.with_columns(slope=pl.Series([*columns.names, None], dtype=pl.String)[lines["slope"]])
    return table.with_columns(pl.when(pl.Series(is_split)).then(pl.col("missing_left", "left", "right")))
