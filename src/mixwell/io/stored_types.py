"""Read a column that has a type of its own, and perhaps value labels."""

from collections import Counter
from dataclasses import replace
from typing import Any

import polars as pl

from .column_types import CellReader, ColumnType, Typed, likely_type, without, without_codes
from .grid import spell
from .notation import Notation, parse_number
from .patterns import MAX_LEVELS_THAT_LOOK_NUMERIC
from .stored import Stored
from .words import listing

TEXT_TYPES = (pl.String, pl.Categorical, pl.Enum)
_LABELLED_SHARE = 0.8  # of the distinct values. A rating with words at its ends and middle has less.
_LABELS_FOR_MISSING = {"missing", "na", "n/a", "."}


def read_stored(
    reader: CellReader, table: Stored, name: str, told: ColumnType | None, known: Notation
) -> Typed:
    """The column keeps its type, but for text that should be something else, and codes that have labels."""
    values, notation, remark = table.frame[name].alias(""), Notation(missing=known.missing), ""
    rows = pl.int_range(1, len(values) + 1, eager=True)
    if table.is_text:
        return reader.read(table.frame[name], rows, told, known)
    if told == "verbatim" or values.dtype.is_nested() or values.dtype == pl.Binary:
        return Typed(values, notation)
    if values.dtype.is_numeric():
        values = without_codes(values.fill_nan(None) if values.dtype.is_float() else values, known)
    elif values.dtype != pl.Duration:
        values = without(values, known.missing)
    if labels := _labels(table.labels.get(name, {}), values):
        values, used, remark = _with_labels(values, labels, told, known.missing, name in table.ordinal)
        notation = replace(notation, labels=used)
    known = replace(known, missing=_missing_codes(table, name, known, values.dtype in TEXT_TYPES))
    notation = replace(notation, missing=known.missing)
    if values.dtype in TEXT_TYPES and told != "text":
        told = None if told == "unlabelled" else told
        if told := told or ("number" if _spell_numbers(labels) else _type_hidden_in_text(values)):
            return reader.read(values.cast(pl.String).alias(name), rows, told, known)
    return Typed(values, notation, remark)


def _missing_codes(table: Stored, name: str, known: Notation, has_levels: bool) -> tuple[str, ...]:
    """Every way in which new rows might write what is missing here: as its code, or as its label."""
    given, values = table.labels.get(name, {}), table.frame[name]
    labels, declared = _labels(given, values), tuple(table.missing.get(name, ()))
    said = Notation(missing=known.missing + declared)
    # Among levels, one that is called "missing" is a level like the others.
    words = set() if has_levels and not _spell_numbers(labels) else _LABELS_FOR_MISSING
    absent = {
        code: label
        for code, label in labels.items()
        if said.is_missing_text(code) or label in known.missing or label.lower() in words
    }
    if values.dtype.is_numeric():
        absent |= {f".{code}": spell(label).strip() for code, label in given.items() if isinstance(code, str)}
    # A code may be spelt as another code's label, as 9 is where the labels are the real numbers.
    real = [label for code, label in labels.items() if code not in absent]
    found = [*declared, *absent, *(label for label in absent.values() if parse_number(label) is None)]
    safe = [code for code in found if code and not any(map(Notation(missing=(code,)).is_missing_text, real))]
    return tuple(dict.fromkeys([*known.missing, *safe]))


def _type_hidden_in_text(values: pl.Series) -> ColumnType | None:
    """Many numbers or dates are no category, whatever the file says. Whole numbers alone are codes."""
    if values.dtype == pl.Enum:
        return None
    distinct = values.drop_nulls().unique(maintain_order=True).cast(pl.String)
    if len(distinct) <= MAX_LEVELS_THAT_LOOK_NUMERIC or distinct.str.contains(r"^-?[0-9]+$").all():
        return None
    return kind if (kind := likely_type(distinct)) != "text" else None


def _labels(given: dict[Any, str], values: pl.Series) -> dict[str, str]:
    """By each code's spelling. Two codes that share a label stay apart."""
    if not (values.dtype == pl.String or values.dtype.is_numeric()):
        return {}
    # Among numbers, a code that is a letter is one of Stata's kinds of missing value.
    pairs = [
        (_spelt(code), spell(label).strip())
        for code, label in given.items()
        if isinstance(code, str) == (values.dtype == pl.String)
    ]
    counts = Counter(label for _, label in pairs)
    return {code: label if counts[label] == 1 else f"{label} ({code})" for code, label in pairs if label}


def _spelt(code: object) -> str:
    return str(code).removesuffix(".0") if isinstance(code, float) else spell(code).strip()


def _is_recoded(labels: dict[str, str]) -> bool:
    return any(parse_number(label) not in (None, parse_number(code)) for code, label in labels.items())


def _spell_numbers(labels: dict[str, str]) -> bool:
    """Whether the labels are the real numbers, as when Stata's `encode` has given 10 and 25 the codes 1 and 2."""
    words = {label.lower() for label in labels.values() if parse_number(label) is None}
    return _is_recoded(labels) and words <= _LABELS_FOR_MISSING


def _with_labels(
    values: pl.Series,
    labels: dict[str, str],
    told: ColumnType | None,
    missing: tuple[str, ...],
    is_ordinal: bool,
) -> tuple[pl.Series, tuple[tuple[str, str], ...], str]:
    """The labels if they name nearly all the values, and otherwise the numbers, with a remark."""
    codes = values.drop_nulls().unique().sort()
    spelt = list(map(_spelt, codes))
    used = {code: labels[code] for code in spelt if code in labels}
    words = {code: label for code, label in used.items() if parse_number(label) is None}
    is_named = len(used) > _LABELLED_SHARE * len(spelt) and (2 * len(words) > len(used) or _is_recoded(used))
    is_text = told == "text" or values.dtype == pl.String or (told is None and is_named)
    if told != "unlabelled" and (is_text or _spell_numbers(labels)):
        levels = [None if (level := used.get(code, code)) in missing else level for code in spelt]
        order = pl.Enum([level for level in dict.fromkeys(levels) if level is not None])
        text = values.replace_strict(
            codes, pl.Series(levels, dtype=pl.String), default=None, return_dtype=pl.String
        )
        # Where a label is a number, a number in new rows could be a label or a code.
        kept = tuple(used.items()) if all(parse_number(label) is None for label in labels.values()) else ()
        return text.cast(order) if is_ordinal and told is None else text, kept, ""
    absent = [
        code for code, label in words.items() if label in missing or label.lower() in _LABELS_FOR_MISSING
    ]
    notes = [f"{code} is {label!r}" for code, label in words.items() if code not in absent]
    remark = f"by its labels, {listing(notes, 4)}" if notes else ""
    if values.dtype == pl.String:
        return without(values, absent), (), remark
    return without_codes(values, Notation(missing=tuple(absent))), (), remark
