"""Stata, SPSS and SAS files, by way of ReadStat, which turns declared missing values into nulls."""

import io
import re

import polars as pl

from .grid import require_room
from .stored import Stored

PROGRAMS = {"dta": "Stata", "sav": "SPSS", "por": "SPSS", "sas7bdat": "SAS", "xport": "SAS transport"}
# ReadStat knows only the commonest ways to display a date, and would leave the others as numbers.
_DATETIME = re.compile(r"%-?t[cC].*|(DATETIME|DATEAMPM|[BE]8601DT|MDYAMPM|NLDATM)[\d.]*")
_DATE = re.compile(
    r"%-?t?d.*|(DATE|(DDMMYY|MMDDYY|YYMMDD)[BCDNPS]?|[BE]8601DA|MONYY|WEEKDAT[EX]|WORDDAT[EX]|NLDATE)[\d.]*"
)


def read_statistical(content: bytes, format: str) -> Stored:
    """The table, with its value labels beside it."""
    import pyreadstat

    read = getattr(pyreadstat, f"read_{format}")
    try:
        _, about = read(io.BytesIO(content), metadataonly=True, output_format="dict")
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
            "Save it again, in UTF-8."
        ) from error
    ordinal = frozenset(name for name, measure in about.variable_measure.items() if measure == "ordinal")
    return Stored(pl.DataFrame([_tidy(column) for column in frame]), about.variable_value_labels, ordinal)


def _tidy(column: pl.Series) -> pl.Series:
    """These programs write a missing text as an empty one, and most whole numbers as floats."""
    values = column.alias("")
    if values.dtype == pl.String:
        values = values.str.strip_chars().str.normalize("NFC").replace("", None)
    elif values.dtype.is_float():
        values = values.fill_nan(None)
        if ((values == values.round()) & (values.abs() <= 2**53)).all():
            values = values.cast(pl.Int64)
    return values.alias(column.name)
