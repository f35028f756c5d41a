"""Read a file's columns for survival: the event or the censoring, the entry and the upper limit."""

import re

import numpy as np
import polars as pl

from mixwell.cli.outcomes import FLAGS, check_given, require_filled
from mixwell.io.words import counted

SURVIVAL_ROLES = ("event", "censoring", "entry", "upper")
_CENSORING_NAME = re.compile(r"(?i)(?:^|[^a-z])(?:cens(?![a-z])|cnsr)|censor|cnsr$")


def survival_argument(role: str, column: pl.Series, name: str) -> dict[str, np.ndarray]:
    """The name and the value of the estimator's argument."""
    if role == "censoring":
        return {"event": 1 - check_given(role, column, name)}
    if role != "upper":
        require_filled(role, column, name)
    if role != "event":
        return {role: column.cast(pl.Float64).to_numpy()}
    words = column.cast(pl.Float64 if column.dtype.is_numeric() else pl.String).cast(pl.String)
    if words.str.to_lowercase().is_in(list(FLAGS)).all():
        return {role: check_given(role, column, name)}
    is_whole = column.dtype.is_numeric() and (column.cast(pl.Float64) % 1 == 0).all()
    return {role: (column.cast(pl.Int64) if is_whole else words).to_numpy()}


def as_event_value(text: str, events: np.ndarray) -> int | str:
    """What the user typed, in the form that `survival_argument` gave to the column."""
    if events.dtype.kind == "O":
        return text
    return int(text) if re.fullmatch(r"-?[0-9]+", text) else FLAGS.get(text.lower(), text)


def refuse_ambiguous_event(name: str) -> None:
    if _CENSORING_NAME.search(name):
        raise ValueError(
            f"--event {name} is ambiguous, since that name suggests that 1 means censored. "
            f"If it does, give --censored {name}. If 1 means an event, add --cause 1."
        )


def require_lower_limits(has_time: pl.Series, upper: pl.Series) -> None:
    """A row with no time is skipped, but to skip these would leave out the earliest events."""
    if n_open := int((~has_time & upper.is_not_null()).sum()):
        raise ValueError(
            f"the time is empty in {counted(n_open, 'row')} with an upper limit. "
            "Write 0 there if the event came before the first visit."
        )
