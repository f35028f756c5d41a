"""Shapley values for `mixwell predict --explain`."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mixwell.interpretation.shapley import (
    FEWEST_OWN_BACKGROUND,
    MOST_BACKGROUND,
    Explanation,
    background_keys,
)
from mixwell.io.cells import naming
from mixwell.io.words import counted, printable


class Background:
    """A random sample of a file's rows, since the model keeps none and the file may be sorted."""

    def __init__(self, fitted: Any, path: Path, batches: Iterable[pl.DataFrame], is_own: bool) -> None:
        self._path, self._n_rows, self.rows, keys = path, 0, pl.DataFrame(), np.zeros(0)
        for batch in batches:
            keys = np.r_[keys, background_keys(self._n_rows, len(batch))]
            kept = np.sort(np.argsort(keys)[:MOST_BACKGROUND])
            rows = pl.concat([self.rows, batch], how="vertical_relaxed") if self._n_rows else batch
            self.rows, keys, self._n_rows = rows[kept], keys[kept], self._n_rows + len(batch)
        if is_own and self._n_rows < FEWEST_OWN_BACKGROUND:
            raise ValueError(
                f"{path} has too few rows to be its own background, which takes {FEWEST_OWN_BACKGROUND}. "
                "Give --background a file of the rows to compare with, such as the training file."
            )
        if not self._n_rows:
            raise ValueError(f"{path}: it has a header but no rows.")
        with naming(path):
            fitted.check_rows(self.rows)

    def remark(self, found: Explanation) -> str:
        some = f"a random {len(self.rows):,} of " * (len(self.rows) < self._n_rows)
        return (
            f"Shapley values compare each row with {some}the {counted(self._n_rows, 'row')} of {self._path}. "
            f"With the base, they add up to the {printable(found.scale)}."
        )


def as_columns(found: Explanation) -> dict[str, Any]:
    """Brackets keep the names apart, whatever the columns are called."""
    arrays = {"shapley": found.values, "lower": found.lower, "upper": found.upper}
    columns = {}
    for place, predictor in enumerate(found.predictors):
        suffix = f"[{predictor}]" * (len(found.predictors) > 1)
        columns[f"base{suffix}"] = np.full(len(found.values), np.ravel(found.base)[place])
        for position, name in enumerate(found.names):
            if found.columns[position].kind != "identifier":
                columns |= {
                    f"{kind}({name}){suffix}": np.atleast_3d(each)[:, position, place]
                    for kind, each in arrays.items()
                }
    return columns
