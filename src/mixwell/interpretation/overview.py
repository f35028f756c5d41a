"""A quick description of a fit, made while its rows are at hand. It holds averages, and none of the rows."""

from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, Self

import numpy as np

from mixwell.columns import Column, Columns
from mixwell.families import Data
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.verdict import FitDiagnostics
from mixwell.interpretation.calendar import calendar_curves
from mixwell.interpretation.checks import Checks
from mixwell.interpretation.dependence import Dependence, dependence
from mixwell.interpretation.influence import Influence
from mixwell.interpretation.left_out import LeftOut
from mixwell.interpretation.scoring import Scores

LEVEL = 0.9
_ROWS, _DRAWS = 256, 48
_MOST_LISTED, _MOST_CURVES, _CURVE_POINTS, _MOST_CURVE_LEVELS = 25, 6, 16, 15

type Table = dict[str, list[Any]]  # by column


@dataclass(frozen=True, eq=False)
class Overview:
    n_rows: int
    in_sample: Scores
    importance: list[tuple[str, float, float, float]]  # the column; the value and its interval
    interactions: list[tuple[str, str, float, float, float]]
    curves: list[Dependence]  # A category's has its commonest levels, and a date's is its trend.
    held_out: Scores | None = None
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(default_factory=dict)  # the columns for the target, the weights and so on
    left_out: Scores | None = None  # approximately, as the checks leave rows out
    cycles: dict[str, list[Dependence]] = field(default_factory=dict)  # by date column
    tables: dict[str, Table] = field(default_factory=dict)  # of averages, which one kind of model adds

    def to_json(self) -> dict[str, Any]:
        curves = [vars(curve) | {"columns": curve.columns[0].name} for curve in self.curves]
        cycles = {
            name: [vars(curve) | {"columns": curve.columns[0].to_json()} for curve in each]
            for name, each in self.cycles.items()
        }
        scores = {
            name: getattr(self, name) and asdict(getattr(self, name))
            for name in ("in_sample", "held_out", "left_out")
        }
        return vars(self) | scores | {"curves": curves, "cycles": cycles}

    @classmethod
    def from_json(cls, saved: dict[str, Any], columns: Columns) -> Self:
        held_out, left_out = (saved.get(name) for name in ("held_out", "left_out"))
        return cls(
            int(saved["n_rows"]),
            Scores.from_json(saved["in_sample"]),
            [(str(name), float(a), float(b), float(c)) for name, a, b, c in saved["importance"]],
            [
                (str(one), str(other), float(a), float(b), float(c))
                for one, other, a, b, c in saved["interactions"]
            ],
            [_curve_from_json(curve, columns[curve["columns"]]) for curve in saved["curves"]],
            None if held_out is None else Scores.from_json(held_out),
            list(map(str, saved["notes"])),
            {str(role): str(name) for role, name in saved.get("roles", {}).items()},
            None if left_out is None else Scores.from_json(left_out),
            {
                str(name): [_curve_from_json(curve, Column.from_json(curve["columns"])) for curve in each]
                for name, each in saved.get("cycles", {}).items()
            },
            {str(name): _table_from_json(table) for name, table in saved.get("tables", {}).items()},
        )


def _curve_from_json(saved: dict[str, Any], column: Column) -> Dependence:
    (grid,), classes = np.array(saved["grids"], float), list(saved["classes"])
    mean, lower, upper = values = np.array([saved[name] for name in ("mean", "lower", "upper")], float)
    has_shape = mean.shape == ((len(grid), len(classes)) if classes else (len(grid),))
    on_levels = not column.levels or np.isin(grid, range(len(column.levels))).all()
    if not (has_shape and on_levels and np.isfinite(values).all() and np.isfinite(grid).all()):
        raise ValueError("a curve is damaged")
    is_thin = np.broadcast_to(np.array(saved.get("is_thin", False), bool), grid.shape)
    return Dependence((column,), (grid,), mean, lower, upper, str(saved["quantity"]), classes, is_thin)


def _table_from_json(saved: dict[str, Any]) -> Table:
    table = {str(name): list(values) for name, values in saved.items()}
    is_plain = all(isinstance(value, str | float | int) for values in table.values() for value in values)
    if not is_plain or len(set(map(len, table.values()))) > 1:
        raise ValueError("a table is damaged")
    return table


def overview_of(posterior: Posterior, data: Data, sample: LeftOut, can_leave_out: bool) -> Overview:
    # Rows are taken at random. Every k-th one of a panel would all be of the same visit.
    order, columns = np.random.default_rng(0).permutation(len(data.y)), posterior.columns
    mass = data.counts[order].cumsum()
    n_typical = min(_ROWS, int(max(mass[-1], len(order))))
    typical = data.rows[order[np.searchsorted(mass, (np.arange(n_typical) + 0.5) * (mass[-1] / n_typical))]]
    few = posterior.thinned(_DRAWS)
    influence = Influence(few, typical, _ROWS)
    importance = influence.importance(LEVEL)[:_MOST_LISTED]
    leading = [columns.position(name) for name, size, _, _ in importance[:_MOST_CURVES] if size > 0]
    curves = [
        dependence(few, typical, [at], LEVEL, _CURVE_POINTS, True, data.rows, _commonest_levels(data, at))
        for at in leading
        if columns[at].kind != "group"
        and at not in few.family.strata
        and not np.isnan(typical.X[:, at]).all()
    ]
    cycles = {columns[at].name: [*calendar_curves(few, typical, at, LEVEL).values()] for at in leading}
    with np.errstate(all="ignore"):
        left_out = sample.scores(sample.folded) if can_leave_out else None
    return Overview(
        len(order),
        sample.scores(sample.fitted),
        importance,
        influence.interactions(leading, LEVEL)[:5],
        [curve for curve in curves if len(curve.mean) > 1],
        left_out=left_out,
        cycles={name: each for name, each in cycles.items() if each},
    )


def _commonest_levels(data: Data, position: int) -> dict[int, list[str]]:
    """As a grid, if the column has too many to draw."""
    levels, values = data.columns[position].levels, data.rows.X[:, position]
    if len(levels) <= _MOST_CURVE_LEVELS:
        return {}
    is_known = ~np.isnan(values)
    counts = np.bincount(values[is_known].astype(np.intp), data.counts[is_known], len(levels))
    commonest = np.argsort(-counts, kind="stable")[:_MOST_CURVE_LEVELS]
    return {position: [levels[level] for level in np.sort(commonest)]}


def notebook_summary(title: str, diagnostics: FitDiagnostics, checks: Checks, overview: Overview) -> str:
    scores = (
        f"In-sample, on {overview.in_sample.headline}"
        if overview.held_out is None
        else f"Held out, on {overview.held_out.headline}"
    )
    paragraphs = "".join(
        f"<p>{escape(text)}</p>" for text in (str(diagnostics), str(checks), *overview.notes, scores)
    )
    lines = "".join(
        f"<tr><td>{escape(name)}</td><td>{size:.3g}</td><td>{lower:.3g} to {upper:.3g}</td></tr>"
        for name, size, lower, upper in overview.importance[:8]
    )
    table = f"<table><tr><th>column</th><th>importance</th><th>{LEVEL:.0%} interval</th></tr>{lines}</table>"
    # These classes keep a notebook from reading dollar signs in a column's name as mathematics.
    return f'<div class="tex2jax_ignore mathjax_ignore"><code>{escape(title)}</code>{paragraphs}{table}</div>'
