"""Every node of every tree, as a table."""

import numpy as np
import polars as pl

from mixwell.columns import Columns
from mixwell.forest.draws import IS_SPLIT, RULES, tree_ends
from mixwell.forest.table import as_flags
from mixwell.models.posterior import Posterior
from mixwell.models.responses import Causal, Classes, Count, Numeric, Response


def tree_table(posterior: Posterior, columns: Columns, chosen: slice) -> pl.DataFrame:
    numbers = np.arange(len(posterior.draws)).reshape(posterior.n_chains, -1)[:, chosen].ravel()
    if not len(numbers):
        raise ValueError(f"No draw is chosen. Each chain has {posterior.n_draws:,}.")
    draws, binning = posterior.draws.select(numbers), posterior.binning
    trees, ends = draws.trees, tree_ends(draws.trees, binning.columns)
    starts, nodes = np.vstack([[0] * 4, ends[:-1]]), np.arange(len(trees.is_split))
    tree, forest = (np.searchsorted(each[:, IS_SPLIT], nodes, "right") for each in (ends, draws.ends))
    first_tree = np.searchsorted(starts[:, IS_SPLIT], draws.starts[:, IS_SPLIT])
    splits, leaves, role = (
        np.flatnonzero(trees.is_split),
        np.flatnonzero(~trees.is_split),
        forest % draws.n_forests,
    )
    roles, offsets, scales = zip(*_forest_meanings(posterior.response), strict=True)
    # Each tree carries its share of the offset, so that a forest's values simply add up.
    shares = np.take(offsets, role) / np.diff(first_tree, append=len(ends))[forest]
    values = trees.values * np.take(scales, role[leaves]) + shares[leaves]

    column, cut = trees.rules["column"], trees.rules["cut"].astype(np.intp)
    first_cuts = np.cumsum([0, *(len(cuts) + 1 for cuts in binning.cuts)])
    thresholds = np.concatenate([[-np.inf, *cuts] for cuts in binning.cuts])[first_cuts[column] + cut]
    n_words, missing_left = binning.columns["n_subset_words"][column], trees.rules["missing_left"].copy()
    levels: list[list[str] | None] = [None] * len(splits)
    has_levels = np.array([bool(each.levels) for each in columns] + [False] * posterior.response.n_hidden)[
        column
    ]
    for split, stop in zip(np.flatnonzero(has_levels), n_words.cumsum()[has_levels], strict=True):
        names = columns[int(column[split])].levels
        goes_left = np.arange(len(names)) <= thresholds[split]
        if n_words[split]:
            bits = as_flags(trees.subsets[stop - n_words[split] : stop])
            missing_left[split], goes_left = bits[0], bits[1:]
        levels[split] = [name for name, left in zip(names, goes_left, strict=False) if left]

    left = 2 * (np.arange(len(splits)) - starts[tree[splits], RULES]) + 1
    by_split = pl.DataFrame(
        {
            "column": pl.Series([*columns.names, "(propensity)", "(treatment)"])[column],
            "threshold": pl.Series(np.where(has_levels, np.nan, thresholds), nan_to_null=True),
            "levels": pl.Series(levels, dtype=pl.List(pl.String)),
            "missing_left": missing_left,
            "left": left,
            "right": left + 1,
        }
    )
    chain, draw = np.divmod(numbers[forest // draws.n_forests], posterior.n_draws)
    where = {
        "chain": chain,
        "draw": draw,
        "forest": pl.Series(roles)[role],
        "tree": tree - first_tree[forest],
    }
    table = pl.DataFrame(where | {"node": nodes - starts[tree, IS_SPLIT]})
    parts = by_split.with_columns(place=splits), pl.DataFrame({"value": values, "place": leaves})
    return table.hstack(pl.concat(parts, how="diagonal").sort("place").drop("place"))


def _forest_meanings(response: Response) -> list[tuple[str, float, float]]:
    """Each forest's name, and the offset and scale that give its sum that meaning."""
    if isinstance(response, Classes):
        order = np.argsort(response.forests)
        return [(str(response.classes[k]), float(np.log(response.shares[k])), 1.0) for k in order]
    if isinstance(response, Causal):
        return [("effect", 0.0, response.scale), ("baseline", response.level, response.scale)]
    sign = -1 if isinstance(response, Count) and response.is_reciprocal else 1
    varies = isinstance(response, Numeric) and response.noise == "varying"
    return [("mean", response.offset, sign * response.scale)] + [("noise", 0.0, -0.5)] * varies
