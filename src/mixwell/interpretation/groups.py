"""The groups' effects, as a table."""

import polars as pl

from mixwell.fitting.posterior import Posterior, interval
from mixwell.terms.groups_draws import GroupDraws


def group_notes(posterior: Posterior) -> list[str]:
    """A line for each sd and correlation."""
    return [
        "{}: {:.3g} (90% interval {:.3g} to {:.3g}).".format(
            name, draws.mean(), *interval(draws.ravel(), 0.9)
        )
        for name, draws in posterior.parameters.items()
        if name.endswith(")")
    ]


def group_table(posterior: Posterior, level: float) -> pl.DataFrame:
    tables, columns = [], posterior.columns
    for (number, _), term in posterior.draws.terms.items():
        meaning = posterior.family.predictors[number]
        for grouping, place, draws in term.effects() if isinstance(term, GroupDraws) else ():
            column, draws = columns[grouping.column], draws * float(meaning.scale)
            lower, upper = interval(draws, level).T
            tables.append(
                pl.select(
                    predictor=pl.lit(meaning.name),
                    column=pl.lit(column.name),
                    group=pl.Series(column.levels),
                    slope=pl.lit(columns[grouping.slopes[place - 1]].name if place else None, pl.String),
                    effect=pl.Series(draws.mean(axis=0, dtype=float)),
                    lower=pl.Series(lower, dtype=pl.Float64),
                    upper=pl.Series(upper, dtype=pl.Float64),
                )
            )
    if not tables:
        raise ValueError("This model has no groups. Name their column in `groups`, and fit again.")
    table = pl.concat(tables)
    return table if table["predictor"].n_unique() > 1 else table.drop("predictor")
