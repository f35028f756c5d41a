"""Stata, SPSS and SAS files, by way of ReadStat, which turns declared missing values into nulls."""

import io
import re
from typing import Any

import polars as pl

from .grid import require_room
from .notation import spell_range
from .stored import Stored
from .words import listing

PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS transport"}
_RECORD_BYTES, _MEMBER_NAME = 80, slice(168, 200)
_PERIODS_IN_A_YEAR = {"%th": 2, "%tq": 4, "%tm": 12, "%tw": 52}
# ReadStat knows only the commonest ways to display a date, and would leave the others as numbers.
_DATETIME = re.compile(r"%-?t[cC].*|(DATETIME|DATEAMPM|[BE]8601DT|MDYAMPM|NLDATM)[\d.]*")
_DATE = re.compile(
    r"%-?t?d.*|(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|[BE]8601DA|MONYY|WEEKDAT[EX]|WORDDAT[EX]|NLDATE)[\d.]*"
)


def read_statistical(content: bytes, format: str, name: str | None) -> Stored:
    """The table, with its value labels beside it."""
    import pyreadstat

    if format == "xport":
        content = _one_member(content, name)
    read = getattr(pyreadstat, f"read_{format}")
    with_codes = {"user_missing": True} if format == "sav" else {}
    try:
        _, about = read(io.BytesIO(content), metadataonly=True, output_format="dict", **with_codes)
        missing = {name: _codes(ranges) for name, ranges in about.missing_ranges.items()}
        require_room(about.number_rows or 0, about.number_columns)
        displays = {display for display in about.original_variable_types.values() if display}
        frame, about = read(
            io.BytesIO(content),
            output_format="polars",
            extra_date_formats=list(filter(_DATE.fullmatch, displays)),
            extra_datetime_formats=list(filter(_DATETIME.fullmatch, displays)),
        )
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError, OverflowError) as error:
        raise ValueError(
            f"it cannot be read as the {PROGRAMS[format]} file that it seems to be ({str(error)[:200]!r}). "
            "Save it again, or export it as CSV."
        ) from error
    ordinal = frozenset(name for name, measure in about.variable_measure.items() if measure == "ordinal")
    columns = [_tidy(column, about.original_variable_types[column.name] or "") for column in frame]
    return Stored(pl.DataFrame(columns), about.variable_value_labels, ordinal, missing=missing)


def _codes(ranges: list[dict[str, Any]]) -> list[str]:
    """SPSS declares ranges of numbers, and single texts."""
    ends = [(each["lo"], each["hi"]) for each in ranges if isinstance(each["lo"], str | float)]
    return [low if isinstance(low, str) else spell_range(low, high) for low, high in ends]


def _one_member(content: bytes, name: str | None) -> bytes:
    """ReadStat would take the later data sets of a transport file for rows of the first."""
    if len(content) % _RECORD_BYTES:  # The format does not count its rows.
        raise ValueError("it is a SAS transport file that has been cut short. Copy it again.")
    library, *members = re.split(rb"(?=HEADER RECORD\*{7}MEMB)", content)
    if len(members) < 2:
        return content
    named = {
        member[_MEMBER_NAME].split(b"SASDATA")[0].decode("latin-1").strip(): member for member in members
    }
    if name not in named:
        raise ValueError(f"it holds the data sets {listing(map(repr, named))}. Choose one with --sheet.")
    return library + named[name]


def _tidy(column: pl.Series, display: str) -> pl.Series:
    """These programs write a missing text as an empty one, and most whole numbers as floats."""
    values = column.alias("")
    if values.dtype == pl.String:
        values = values.str.strip_chars().str.normalize("NFC").replace("", None)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
        if ((values == values.round()) & (values.abs() <= 2**53)).all():
            values = values.cast(pl.Int64)
    if values.dtype.is_integer() and (n_periods := _PERIODS_IN_A_YEAR.get(display.replace("-", "")[:3])):
        values = _first_days(values, n_periods)
    return values.alias(column.name)


def _first_days(periods: pl.Series, n_periods: int) -> pl.Series:
    """Stata counts weeks, months, quarters and half-years from 1960."""
    year, part = 1960 + pl.lit(periods) // n_periods, pl.lit(periods) % n_periods
    if n_periods == _PERIODS_IN_A_YEAR["%tw"]:
        return pl.select(pl.date(year, 1, 1) + pl.duration(weeks=part)).to_series()
    return pl.select(pl.date(year, 1 + part * (12 // n_periods), 1)).to_series()
