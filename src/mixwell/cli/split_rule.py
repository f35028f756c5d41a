"""Whether `--holdout` and `--folds` take rows at random, in whole groups, or by time."""

import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.interpretation.appraisal import unappraised
from mixwell.io.column_types import Typed
from mixwell.io.spellings import find_columns
from mixwell.io.words import listing
from mixwell.models.estimators import BARTClassifier, BARTRegressor

_PILOT = {"n_trees": 50, "smooth": False, "n_chains": 1, "n_warmup": 150, "n_draws": 50, "n_jobs": 1}
_FEWEST_ROWS, _MOST_ROWS, _FEWEST_DATES = 30, 3000, 10
_LEAST_SHARE = 0.25  # of the leading column's importance


class SplitRule(NamedTuple):
    groups: NDArray[Any] | None = None
    times: NDArray[Any] | None = None
    method: str = ""  # in words, for the scores
    remarks: tuple[str, ...] = ()


def split_rule(
    table: Mapping[str, Typed],
    is_used: pl.Series,
    y: NDArray[Any],
    by_class: bool,
    how: str | None,
    by: str | None,
) -> SplitRule:
    """`how` and `by` are the options --split and --split-by. `y` has the rows that are used."""
    dates = [name for name, typed in table.items() if typed.values.dtype in (pl.Date, pl.Datetime)]
    remarks: tuple[str, ...] = ()
    if by is not None:
        (by,) = find_columns([by], list(table))
        how = how or ("time" if by in dates else "groups")
        if how == "random":
            raise ValueError("--split random and --split-by exclude each other. Give one.")
    elif how == "time" and len(dates) == 1:
        (by,) = dates
    elif how in ("time", "groups"):
        hint = f", such as {listing(dates, spell=repr)}" * bool(dates and how == "time")
        raise ValueError(f"--split {how} needs a column{hint}. Name it in --split-by.")
    elif how is None and (by := _driving_date(table, is_used, y, by_class, dates)) is not None:
        how = "time"
        remarks = (
            f"The date {by!r} drives the fit, so it is scored on later rows than it has seen. "
            "--split random would score it on dates among those.",
        )
    if by is None:
        return SplitRule()
    values = table[by].values.filter(is_used)
    if how == "groups":
        return SplitRule(values.rank("dense").fill_null(0).to_numpy(), None, f"whole groups of {by}")
    if not (values.dtype.is_numeric() or values.dtype.is_temporal()):
        raise ValueError(f"--split time needs dates or numbers, and column {by!r} has neither.")
    return SplitRule(None, values.rank("dense").cast(pl.Float64).to_numpy(), f"later by {by}", remarks)


def _driving_date(
    table: Mapping[str, Typed], is_used: pl.Series, y: NDArray[Any], by_class: bool, dates: list[str]
) -> str | None:
    """The date that matters most in a quick fit, if it is among the columns that do. The seed is fixed."""
    dates = [name for name in dates if table[name].values.n_unique() >= _FEWEST_DATES]
    if not dates or len(y) < _FEWEST_ROWS:
        return None
    rows = np.sort(np.random.default_rng(0).permutation(len(y))[:_MOST_ROWS])
    places = is_used.arg_true().gather(rows)
    X = pl.DataFrame({name: typed.values.gather(places) for name, typed in table.items()})
    target = y[rows] if by_class else pl.Series(y[rows]).rank().to_numpy()  # Ranks suit any shape of noise.
    pilot = (BARTClassifier if by_class else BARTRegressor)(random_state=0, progress=False)
    try:
        with warnings.catch_warnings(action="ignore"), unappraised():
            importance = pilot.set_params(**_PILOT).fit(X, target).importance(X, n_draws=50)
    except ValueError:  # The fit itself will say what is wrong, in terms of the file.
        return None
    least = _LEAST_SHARE * importance["importance"][0]
    driving = importance.filter(
        pl.col("column").is_in(dates), pl.col("importance") > least, pl.col("lower") > 0
    )
    return next(iter(driving["column"]), None)
