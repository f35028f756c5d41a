"""Read a treatment: two labels, several arms or a dose. Refuse one that was given to groups which nobody has named."""

import math
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from numpy.typing import NDArray
from scipy.special import logsumexp
from sklearn.utils import column_or_1d

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.columns.inputs import values_of
from mixwell.columns.values import Values, label_of
from mixwell.families.causal import is_constant_within
from mixwell.families.targets import declared_order, numbers
from mixwell.fitting.weighting import row_codes
from mixwell.io.spellings import folded
from mixwell.io.words import listing

MOST_ARMS, _MOST_NUMBERED_ARMS = 12, 6
_CONTROL_WORDS = {
    "control",
    "ctrl",
    "cont",
    "placebo",
    "untreated",
    "unexposed",
    "no",
    "n",
    "none",
    "false",
    "usual care",
    "sham",
}
_LEAST_LOG_PROBABILITY = math.log(1e-6)
_FEWEST_ROWS = 20


def find_arms(treatment: Any, control: Any) -> list[Any]:
    """Their labels, with the control first, or an empty list for a dose."""
    values = _values(treatment)
    distinct = [_plain(value) for value in values.factors[0] if value is not None]
    are_numbers = all(isinstance(value, int | float) for value in distinct)
    if are_numbers and len(distinct) > _MOST_NUMBERED_ARMS and not values.is_category:
        if control is not None:
            raise ValueError("`control` is for a treatment with arms, and this one is a dose. Leave it out.")
        return []
    if len(distinct) > MOST_ARMS:
        raise ValueError(
            f"The treatment has {len(distinct):,} labels, and the limit is {MOST_ARMS}. Give a dose as numbers."
        )
    if are_numbers and set(distinct) <= {0, 1}:
        arms = [0, 1]
    elif values.order is not None:
        arms = [label for label in map(_plain, values.order) if label in distinct]
    else:
        arms = (
            sorted(distinct)
            if are_numbers
            else sorted(distinct, key=lambda a: (folded(str(a)) not in _CONTROL_WORDS, str(a)))
        )
    if control is not None:
        arms.insert(0, arms.pop(int(encode_treatment([control], arms, "control")[0])))
    return arms


def encode_treatment(treatment: Any, arms: list[Any], name: str = "treatment") -> Floats:
    """Each row's dose, or its arm's place."""
    if not arms:
        return numbers(treatment, name)
    distinct, codes = _values(treatment).factors
    places = {folded(label_of(arm)): place for place, arm in enumerate(arms)}
    places |= {label_of(arm): place for place, arm in enumerate(arms)}
    found = np.full(len(distinct), np.nan)
    for index, value in enumerate(distinct):
        if value is not None:
            label = label_of(_plain(value))
            found[index] = places.get(label, places.get(folded(label), np.nan))
    if (is_stray := np.isnan(found[codes])).any():
        row, known = int(is_stray.argmax()), listing(map(repr, arms), MOST_ARMS)
        raise ValueError(
            f"{name} must be one of {known}, but row {row} has {_plain(distinct[codes[row]])!r}."
        )
    return found[codes]


def require_every_arm(values: Floats, arms: list[Any]) -> None:
    if np.ptp(values) == 0 and arms == [0, 1]:
        raise ValueError(f"{'Every' if values[0] else 'No'} row was treated. An effect needs both groups.")
    if np.ptp(values) == 0:
        raise ValueError("Every row had the same treatment. An effect needs two.")
    if empty := [arm for place, arm in enumerate(arms) if place not in values]:
        raise ValueError(f"No row of positive weight had the treatment {empty[0]!r}. Leave those rows out.")


def refuse_copies(columns: Columns, encoded: Floats, values: Floats) -> None:
    for column, other in zip(columns, encoded.T, strict=True):
        is_copy = len(values) >= _FEWEST_ROWS and column.kind != "group" and np.ptp(other) > 0
        if is_copy and len(np.unique(values)) <= MOST_ARMS:
            is_copy = is_constant_within(values, other) and is_constant_within(other, values)
        elif is_copy:
            is_copy = np.array_equal(values, other)
        if is_copy:
            raise ValueError(f"Column {column.name!r} is the treatment itself. Leave it out of X.")


def refuse_unnamed_groups(columns: dict[str, Floats], y: NDArray[Any], values: Floats) -> None:
    """Rows that share a treatment may share much else, and then say far less than their number."""
    outcomes = np.unique(y, return_inverse=True)[1].astype(np.float64)
    distinct = np.unique(row_codes([*columns.values(), outcomes, values]), return_index=True)[1]
    values, found = values[distinct], []
    log_shares = np.log(np.unique(values, return_counts=True)[1] / len(values))
    for name, column in columns.items():
        is_observed = ~np.isnan(column := column[distinct])
        sizes = np.unique(column[is_observed], return_counts=True)[1]
        if (
            len(values) >= 1.5 * len(sizes)
            and 2 * is_observed.sum() > len(values)
            and is_constant_within(values[is_observed], column[is_observed])
        ):
            sizes, repeats = np.unique(sizes, return_counts=True)
            if repeats @ logsumexp(sizes[:, None] * log_shares, axis=1) < _LEAST_LOG_PROBABILITY:
                found.append((-repeats.sum(), name))
    if found:
        n_groups, name = min(found, key=lambda each: each[0])
        raise ValueError(
            f"The treatment never varies within the {-n_groups:,} levels of column {name!r}. If it was given to whole "
            f"groups, say groups={name!r} (--groups). If the rows are independent, say groups=[] (--no-groups)."
        )


def _values(treatment: Any) -> Values:
    if treatment is None:
        raise ValueError("Give each row's treatment, as treatment=.")
    if isinstance(nw.from_native(treatment, series_only=True, pass_through=True), nw.Series):
        return values_of(treatment, "treatment")
    order = declared_order(treatment)
    return Values("treatment", column_or_1d(treatment, warn=True), order is not None, order)


def _plain(value: Any) -> Any:
    """As JSON can hold it. True and 1.0 are both 1."""
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, int | float):
        return int(value) if float(value).is_integer() else value
    return value if value is None else str(value)
