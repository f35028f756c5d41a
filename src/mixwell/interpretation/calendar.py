"""The mean function through the week, the day and the year of a date column."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mixwell.aliases import Floats
from mixwell.columns import Column
from mixwell.families import Latent
from mixwell.fitting.draws import TermKey
from mixwell.fitting.posterior import Posterior, interval
from mixwell.interpretation.dependence import Dependence
from mixwell.terms.calendar import CalendarDraws
from mixwell.terms.cycles import DAY, SECONDS, WEEK, YEAR, weekday
from mixwell.terms.rows import Rows

_NAMES = {WEEK: "weekday", DAY: "hour", YEAR: "month"}
_LEVELS = {
    WEEK: ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"),
    YEAR: ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"),
}
_MOST_CELLS = 2**20


def calendar_curves(posterior: Posterior, rows: Rows, position: int, level: float) -> dict[str, Dependence]:
    """For each cycle that the column has, the average over the rows with each date moved to each point of the cycle."""
    family, name, dates = posterior.family, posterior.columns[position].name, rows.X[:, position]
    waves: dict[TermKey, Any] = {
        key: part
        for key, term in posterior.draws.terms.items()
        if isinstance(term, CalendarDraws) and (part := term.part([position], jointly=False)) is not None
    }
    cycles = {cycle for term in waves.values() for cycle in term.basis.features["cycle"].tolist()}
    cycles &= _NAMES.keys() if not np.isnan(dates).all() else set()
    moves = {cycle: dict(_moved(dates, cycle)) for cycle in sorted(cycles)}
    totals = dict.fromkeys(moves, np.zeros(()))
    size = posterior.block_rows(_MOST_CELLS)
    for start in range(0, len(rows) * bool(moves), size):
        some = rows[start : start + size]
        block = posterior.block(some.X)
        rest = posterior.sums(block) - posterior.sums(block, waves)
        for cycle, points in moves.items():
            sums = []
            for moved in points.values():
                with block.holding({position: moved[start : start + size]}):
                    latent = Latent(rest + posterior.sums(block, waves), posterior.draws.parameters, some)
                sums.append(family.mean(latent).sum(axis=1))
            totals[cycle] = totals[cycle] + np.stack(sums, axis=1)
    curves = {}
    for cycle, total in totals.items():
        levels, draws = _LEVELS.get(cycle, ()), total / len(rows)
        column = Column(f"{_NAMES[cycle]} of {name}", "ordered" if levels else "number", levels, None, False)
        grid, (lower, upper) = np.array([*moves[cycle]], float), np.moveaxis(interval(draws, level), -1, 0)
        curves[_NAMES[cycle]] = Dependence(
            (column,), (grid,), draws.mean(axis=0), lower, upper, family.quantity, family.labels
        )
    return curves


def _moved(dates: Floats, cycle: int) -> Iterator[tuple[int, Floats]]:
    """Each weekday, hour or month that occurs, with all the dates spread over it. The other cycles stay put."""
    known, length = dates[~np.isnan(dates)], SECONDS[cycle]
    if cycle == WEEK:
        for day in np.unique(weekday(known)):
            yield int(day), dates + (day - weekday(dates)) * SECONDS[DAY]
        return
    is_daily = cycle == DAY
    points = known.astype("datetime64[s]").astype(f"datetime64[{'h' if is_daily else 'M'}]").astype(int)
    points %= 24 if is_daily else 12
    for point in np.unique(points):
        shifts = np.resize(known[points == point], len(dates)) % length - dates % length
        step = 1 if is_daily else SECONDS[WEEK]
        yield int(point), dates + np.round(shifts / step) * step
