"""Recognise columns that name rows or people instead of describing them."""

import re

import numpy as np

from .values import Kind, Values, label_of

_INDEX_NAME = re.compile(r"unnamed_1|Unnamed: 0|__index_level_\d+__|\.\.\.1|(?i:index|rownames?|row)")
_ID_NAME = re.compile(
    r"(?i:(.*[\W_])?(p?id|uuid|key|u?subjid|seqn|ssn|mrn|phone)|id[\W_].*)|.*[a-z](Id|ID)|#"
)
_PERSON = "patient|person|subject|participant|respondent|customer|client|employee|user|member|student"
_PERSON_NAME = re.compile(
    rf"({_PERSON})(id|name|no|number|code)?|(first|last|full|sur|given|family|fore)?name"
    r"|u?subjid|ssn|mrn|(tele|mobile)?phone(no|number)?|(home|street|ip)?address"
)
_EMAIL = re.compile(r"[^\s@]@[^\s@]+\.[^\W\d]{2}")
_MIN_ROWS_TO_JUDGE_TEXT = 10
_DISTINCT_SHARE = 0.9  # Under 1, since a few rows may be repeated.
# A bootstrap resample or a short panel repeats each name. Among many values, that is still no category.
_MANY_VALUES, _MOST_REPEATS = 20, 3
_SAMPLED_VALUES = 1000


class IdentifierWarning(UserWarning):
    """A column seems to name rows or people, so the model neither uses it nor keeps its values."""


def has_identifier_name(name: str) -> bool:
    """Whether whole numbers under this name could be identifiers."""
    return bool(_INDEX_NAME.fullmatch(name) or _ID_NAME.fullmatch(name))


def why_identifier(values: Values, kind: Kind) -> str | None:
    """The evidence that a column of this kind identifies rows or people, or None if there is none."""
    is_text, is_named = kind in ("category", "ordered"), has_identifier_name(values.name)
    if not (is_text or (is_named and kind == "number" and values.holds_whole_numbers())):
        return None
    distinct, codes = values.factors
    counts = np.bincount(codes, minlength=len(distinct))[[value is not None for value in distinct]]
    if is_text and _holds_emails([*(values.order or (value for value in distinct if value is not None))]):
        return "it holds e-mail addresses"
    if len(counts) < (_MANY_VALUES if kind == "ordered" else 2):
        return None
    n_rows = counts.sum()
    if len(counts) >= _DISTINCT_SHARE * n_rows and (is_named or n_rows >= _MIN_ROWS_TO_JUDGE_TEXT):
        if _INDEX_NAME.fullmatch(values.name):
            return "it looks like the row index"
        return "it looks like an identifier, with a value of its own for each row"
    if len(counts) < _MANY_VALUES:
        return None
    # One filler, such as "unknown", must not hide the names around it.
    if n_rows - counts.max() <= _MOST_REPEATS * (len(counts) - 1):
        return "it looks like an identifier, with only a few rows for each value"
    if is_text and _PERSON_NAME.fullmatch(re.sub(r"[\W_]", "", values.name.lower())):
        return "it looks like an identifier of people"
    return None


def codes_of(values: Values) -> np.ndarray:
    """The same number for rows with the same value, and NaN for a missing one."""
    distinct, codes = values.factors
    return np.where(np.array([value is None for value in distinct])[codes], np.nan, codes)


def _holds_emails(levels: list[object]) -> bool:
    sample = levels[:: 1 + len(levels) // _SAMPLED_VALUES]
    return 4 * sum(bool(_EMAIL.search(label_of(level))) for level in sample) > len(sample)
