"""The report's figures, each with its caption."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from mixwell.columns import Column
from mixwell.diagnostics.convergence import MEDIAN_ESS, MEDIAN_RHAT
from mixwell.interpretation.dependence import Dependence
from mixwell.interpretation.scoring import Scores
from mixwell.io.words import counted, listing, printable
from mixwell.models.base import SumOfTerms, TreeModel
from mixwell.plots.models import (
    Axis,
    plot_calibration,
    plot_dependence,
    plot_intervals,
    plot_propensities,
    plot_rhat,
    plot_survival,
)
from mixwell.report.wording import Subject, number
from mixwell.terms.cycles import DAY, SECONDS

_MOST_GROUPS, _FEWEST_IN_A_LINE = 20, 4
_DAYS_SUFFICE = 30 * SECONDS[DAY]


class Panel(NamedTuple):
    heading: str
    figure: Figure
    caption: str = ""


def calibration(scores: Scores, subject: Subject) -> Panel | None:
    if not scores.calibration:
        return None
    is_timed = "concordance" in scores.figures
    label = "events per row" if is_timed else "share" if subject.is_probability else subject.target
    figure = plot_calibration(
        scores.calibration, label.removeprefix("the "), 1 if subject.is_probability else np.inf
    )
    if subject.is_probability:
        for side in (figure.axes[0].xaxis, figure.axes[0].yaxis):
            side.set_major_formatter(_percent)
    caption = "Each dot is a group of rows with similar predictions. Its bar should reach the diagonal."
    return Panel("Predicted against actual", figure, caption)


def findings(model: TreeModel, subject: Subject) -> list[Panel]:
    """What one kind of model alone has."""
    tables = {name: pl.DataFrame(table) for name, table in model.overview_.tables.items() if table}
    found = [_survival(tables["survival"], subject)] if "survival" in tables else []
    if "doses" in tables:
        found.append(_doses(tables["doses"], subject))
    if "propensities" in tables:
        found.append(_propensities(tables["propensities"], getattr(model, "arms_", [])))
    return found


def _survival(table: pl.DataFrame, subject: Subject) -> Panel:
    curves = {
        f"{risk} risk": part.to_dict(as_series=False)
        for (risk,), part in table.group_by("risk", maintain_order=True)
    }
    caption = "Rows are split into thirds by predicted risk. Lines are the model's predictions."
    if "observed" in table.columns:
        caption += " Dots are what happened (Kaplan-Meier), and should follow them."
    if (start := table["time"][0]) > 0:
        caption += f" Rows enter late, so the curves are for those who lasted until {number(start)}."
    label = "time" if subject.target == "the outcome" else subject.target
    return Panel("Share without the event, over time", plot_survival(curves, label), caption)


def _doses(table: pl.DataFrame, subject: Subject) -> Panel:
    dose, mean, lower, upper = (table[name].to_numpy() for name in ("dose", "mean", "lower", "upper"))
    figure = plot_dependence([Axis("dose", dose, None, True)], mean, lower, upper, subject.target, [])
    caption = "The average outcome, had every row that dose, with its 95% band."
    if beyond := table.filter("is_extrapolated")["dose"].to_list():
        caption += f" The data hardly reach doses of {listing(beyond, spell=number)}."
    return Panel("At each dose", figure, caption)


def _propensities(table: pl.DataFrame, arms: list[Any]) -> Panel:
    names = ["untreated", "treated"] if arms == [0, 1] else list(map(str, arms))
    counts = {names[int(each.name)]: each.to_list() for each in table}
    if len(names) > 2:
        label, caption = "probability of the row's own arm", "A row near 100% has no like in the other arms."
    else:
        label = "probability of treatment" if arms == [0, 1] else "probability of the second arm"
        caption = "Where both colours have rows, like can be compared with like. Elsewhere the effect is extrapolated."
    figure = plot_propensities(counts, label)
    return Panel(
        "Can the arms be compared?",
        figure,
        f"How likely each row was to be treated, given its columns. {caption}",
    )


def curves(model: TreeModel, subject: Subject) -> list[Panel]:
    """In order of importance. A date's cycles follow its trend."""
    overview, found = model.overview_, []
    by_name = {curve.columns[0].name: curve for curve in overview.curves}
    for name, *_ in overview.importance:
        cycles = overview.cycles.get(name, [])
        if name in by_name:
            found.append(_curve(by_name[name], subject, ": the trend" * bool(cycles)))
        found += [_curve(cycle, subject) for cycle in cycles]
    return found


def _curve(curve: Dependence, subject: Subject, suffix: str = "") -> Panel:
    (column,), (grid,) = curve.columns, curve.grids
    caption, is_unordered = "", column.kind == "category"
    if column.bounds and len(grid) < len(column.levels):
        caption = f"The {len(grid)} commonest of its {len(column.levels):,} values. "
    points = [_point(column, value) for value in grid]
    if (is_unordered or len(grid) < _FEWEST_IN_A_LINE) and not curve.classes:
        order = np.argsort(-curve.mean if is_unordered else grid, kind="stable")
        lines = [(points[k], curve.mean[k], curve.lower[k], curve.upper[k]) for k in order]
        figure = plot_intervals(lines, subject.label, None)
        side = figure.axes[0].xaxis
    else:
        figure = replace(curve, quantity=subject.label).plot()
        side = figure.axes[0].yaxis  # type: ignore[assignment]
    if subject.is_probability:
        side.set_major_formatter(_percent)
    if curve.lower.ndim == 1 and curve.lower.max() < curve.mean.mean() < curve.upper.min():
        caption += "The differences lie within the uncertainty."
    elif not curve.classes:
        spell = "{:.1%}".format if subject.is_probability else number
        ends = (
            f"({spell(curve.mean[k])}) at {points[k]}" for k in (curve.mean.argmin(), curve.mean.argmax())
        )
        caption += "Lowest {}, and highest {}.".format(*ends)
    return Panel(printable(column.name) + suffix, figure, caption)


def _point(column: Column, value: float) -> str:
    if column.kind == "boolean":
        return "true" if value else "false"
    is_long = column.kind == "date" and column.bounds and column.bounds[1] - column.bounds[0] > _DAYS_SUFFICE
    return column.spell(value - value % SECONDS[DAY] if is_long else value)


def _percent(share: float, _: object) -> str:
    return f"{round(100 * share, 6):g}%"


def groups(model: TreeModel) -> list[Panel]:
    has_groups = isinstance(model, SumOfTerms) and any(column.kind == "group" for column in model.columns_)
    return list(_groups(model)) if isinstance(model, SumOfTerms) and has_groups else []


def _groups(model: SumOfTerms) -> Iterator[Panel]:
    table = model.group_effects()
    keys = [name for name in ("column", "slope", "predictor") if name in table.columns]
    is_linear = model._posterior.family.is_linear
    for (column, slope, *predictor), part in table.sort("effect", descending=True).group_by(
        keys, maintain_order=True
    ):
        n_clear = len(part.filter((pl.col("lower") > 0) | (pl.col("upper") < 0)))
        caption = f"Of {counted(len(part), 'group')}, {n_clear:,} clearly differ{'s' * (n_clear == 1)} from the usual."
        if len(part) > _MOST_GROUPS:
            part = pl.concat([part.head(_MOST_GROUPS // 2), part.tail(_MOST_GROUPS // 2)])
            caption += f" The {_MOST_GROUPS // 2} highest and lowest are shown."
        if not is_linear:
            caption += " Sizes are on the model's own scale: read their signs and their order."
        heading = (
            f"{column}"
            + f": the effect of {slope}" * bool(slope)
            + "".join(f" ({each})" for each in predictor)
        )
        lines = part.select("group", "effect", "lower", "upper").rows()
        yield Panel(printable(heading), plot_intervals(lines, "difference from the usual", 0), caption)


def mixing(model: TreeModel) -> Panel | None:
    function = model.diagnostics_.function
    if function.n_chains < 2:
        return None
    caption = "Each dot is one row's prediction. Most should lie below and to the right of the lines."
    return Panel(
        "Agreement of the chains", plot_rhat(function.rhat, function.ess, (MEDIAN_RHAT, MEDIAN_ESS)), caption
    )
