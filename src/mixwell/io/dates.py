"""Read a column of text as dates, months or quarters, or as durations."""

import polars as pl

from .notation import Notation
from .patterns import MONTH_NAME, MONTH_NUMBER, YEAR, is_season
from .refusals import BadCellError

# Each format, and the order of day and month that it takes where another takes the opposite.
_DAY_FORMATS = {"%d/%m/%Y": "dmy", "%m/%d/%Y": "mdy", "%d-%m-%Y": "dmy", "%m-%d-%Y": "mdy"}
_DAY_FORMATS |= dict.fromkeys(["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d %B %Y", "%d-%B-%Y"], "")
_DAY_FORMATS |= dict.fromkeys(["%d%B%Y", "%B %d, %Y", "%B %d %Y"], "")
_CLOCK_FORMATS = ["", " %H:%M:%S%.f", " %H:%M", " %I:%M:%S %p", " %I:%M %p", " %H:%M:%S%.f%#z", " %H:%M%#z"]
_DAY = r"^([0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2,4}|[0-9]{4}[-/.][0-9]{1,2}[-/.][0-9]"
_DAY += rf"|[0-9]{{1,2}}[- ]\p{{L}}{{3,9}}[- ][0-9]{{2,4}}|[0-9]{{1,2}}{MONTH_NAME}[0-9]{{2,4}}"
_DAY += r"|\p{L}{3,9} [0-9]{1,2},? [0-9]{4})([ T:][0-9]{1,2}:.*)?$"

# A period is read as its first day.
_PERIODS = {
    rf"^({YEAR})(?:[-/]|-?[Mm])({MONTH_NUMBER})$": "${1}-${2}-01",
    rf"^({MONTH_NUMBER})[-/]({YEAR})$": "${2}-${1}-01",
    rf"^({MONTH_NAME})[- ]?({YEAR})$": "1 ${1} ${2}",
    rf"^({YEAR})[- ]({MONTH_NAME})$": "1 ${2} ${1}",
}
for _quarter in range(1, 5):
    _PERIODS[rf"^({YEAR})[- ]?[Qq]{_quarter}$"] = f"${{1}}-{3 * _quarter - 2}-01"
    _PERIODS[rf"^[Qq]{_quarter}[-/ ]({YEAR})$"] = f"${{1}}-{3 * _quarter - 2}-01"
_WEEK = rf"^({YEAR})-?W([0-5][0-9])$"
_DATE = "|".join([_DAY, *_PERIODS, _WEEK, rf"^{MONTH_NAME}-[0-9]{{2}}$"])

DURATION = r"^(?<sign>-)?(?<hours>[0-9]+):(?<minutes>[0-5][0-9])(?::(?<seconds>[0-5][0-9](?:\.[0-9]+)?))?$"


def look_like_dates(values: pl.Series) -> pl.Series:
    """Whether each cell has the shape of a date. A column of seasons, such as 2010-11, has not."""
    are_seasons = values.n_unique() > 1 and all(map(is_season, values))
    return values.str.contains(_DATE) & (not are_seasons)


def read_dates(values: pl.Series, order: str | None, likely_order: str) -> tuple[pl.Series, Notation]:
    """Null for a cell that is not a date. `likely_order` counts only if no cell shows the order."""
    # Without a four-digit year, 01/02/03 has three readings and no century.
    distinct = values.filter(values.str.contains(r"^[^:]*[0-9]{4}")).unique(maintain_order=True)
    spelt = _in_common_forms(distinct)
    formats = [day for day, its_order in _DAY_FORMATS.items() if not order or its_order in ("", order)]
    readings = {day: _with_day_format(spelt, day) for day in formats}
    formats.sort(key=lambda day: (readings[day].null_count(), _DAY_FORMATS[day] != likely_order))
    best, second = readings[formats[0]], readings[formats[1]]
    found = _DAY_FORMATS[formats[0]]
    if best.null_count() == second.null_count() and found != likely_order:
        if (differ := best != second).any():
            problem = "could have the day or the month first. Give --date-order dmy or --date-order mdy."
            raise BadCellError(values == distinct.filter(differ)[0], problem)
        found = ""
    dates = values.replace_strict(distinct, best, default=None, return_dtype=pl.Datetime("us"))
    return dates, Notation(date_order=found if best.count() else "")


def read_durations(values: pl.Series) -> pl.Series:
    """Null for a cell that is not hours and minutes, with or without seconds."""
    parts = values.str.extract_groups(DURATION).struct.unnest()
    hours, minutes, seconds = (parts[name].cast(pl.Float64) for name in ("hours", "minutes", "seconds"))
    seconds = (3600 * hours + 60 * minutes + seconds.fill_null(0)) * (
        1 - 2 * parts["sign"].is_not_null().cast(int)
    )
    return (seconds * 1e6).round().cast(pl.Int64, strict=False).cast(pl.Duration("us"))


def _in_common_forms(dates: pl.Series) -> pl.Series:
    for period, first_day in _PERIODS.items():
        dates = dates.str.replace(period, first_day)
    if dates.str.contains(_WEEK).any():
        mondays = dates.str.replace(_WEEK, "${1} ${2} 1").str.to_date("%G %V %u", strict=False)
        dates = mondays.cast(pl.String).fill_null(dates)
    dates = dates.str.replace("([0-9])T([0-9])", "$1 $2").str.replace("^([^:]*[A-Za-z][0-9]{4}):", "$1 ")
    return dates.str.replace(" (UTC|GMT)$", "Z").str.replace(" ([-+][0-9:]{2,5})$", "$1")


def _with_day_format(values: pl.Series, day: str) -> pl.Series:
    moments = pl.repeat(None, len(values), dtype=pl.Datetime("us"), eager=True)
    if values.head(100).str.to_date(day, strict=False, exact=False).count():
        for clock in _CLOCK_FORMATS:
            if moments.has_nulls():
                read = values.str.to_datetime(day + clock, time_unit="us", strict=False)
                moments = moments.fill_null(read.dt.replace_time_zone(None))
    return moments
