"""A quick description of a fit, made while its rows are at hand. It holds averages, and none of the rows."""

from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any, Self

import numpy as np

from mixwell.columns import Columns
from mixwell.families import Data
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.verdict import FitDiagnostics
from mixwell.interpretation.checks import Checks
from mixwell.interpretation.dependence import Dependence, dependence
from mixwell.interpretation.influence import Influence
from mixwell.interpretation.scoring import Scores, scores_of

LEVEL = 0.9
_SCORED_ROWS, _SCORED_DRAWS = 1000, 128
_ROWS, _DRAWS = 256, 48
_MOST_LISTED, _MOST_CURVES, _CURVE_POINTS, _MOST_CURVE_LEVELS = 25, 6, 16, 40


@dataclass(frozen=True, eq=False)
class Overview:
    n_rows: int
    in_sample: Scores
    importance: list[tuple[str, float, float, float]]  # the column; the value and its interval
    interactions: list[tuple[str, str, float, float, float]]
    curves: list[Dependence]
    held_out: Scores | None = None
    notes: list[str] = field(default_factory=list)
    roles: dict[str, str] = field(
        default_factory=dict
    )  # a file's columns for the target, the weights and so on

    def to_json(self) -> dict[str, Any]:
        curves = [vars(curve) | {"columns": curve.columns[0].name} for curve in self.curves]
        scores = {
            name: getattr(self, name) and asdict(getattr(self, name)) for name in ("in_sample", "held_out")
        }
        return vars(self) | scores | {"curves": curves}

    @classmethod
    def from_json(cls, saved: dict[str, Any], columns: Columns) -> Self:
        return cls(
            int(saved["n_rows"]),
            Scores.from_json(saved["in_sample"]),
            [(str(name), float(a), float(b), float(c)) for name, a, b, c in saved["importance"]],
            [
                (str(one), str(other), float(a), float(b), float(c))
                for one, other, a, b, c in saved["interactions"]
            ],
            [_curve_from_json(curve, columns) for curve in saved["curves"]],
            None if saved["held_out"] is None else Scores.from_json(saved["held_out"]),
            list(map(str, saved["notes"])),
            {str(role): str(name) for role, name in saved.get("roles", {}).items()},
        )


def _curve_from_json(saved: dict[str, Any], columns: Columns) -> Dependence:
    column, (grid,), classes = (
        columns[saved["columns"]],
        np.array(saved["grids"], float),
        list(saved["classes"]),
    )
    mean, lower, upper = values = np.array([saved[name] for name in ("mean", "lower", "upper")], float)
    has_shape = mean.shape == ((len(grid), len(classes)) if classes else (len(grid),))
    on_levels = not column.levels or grid.tolist() == list(range(len(column.levels)))
    if not (has_shape and on_levels and np.isfinite(values).all() and np.isfinite(grid).all()):
        raise ValueError("a curve is damaged")
    is_thin = np.broadcast_to(np.array(saved.get("is_thin", False), bool), grid.shape)
    return Dependence((column,), (grid,), mean, lower, upper, str(saved["quantity"]), classes, is_thin)


def overview_of(posterior: Posterior, data: Data) -> Overview:
    # Rows are taken at random. Every k-th one of a panel would all be of the same visit.
    order, weights, columns = (
        np.random.default_rng(0).permutation(len(data.y)),
        data.counts,
        posterior.columns,
    )
    scored = np.sort(order[:_SCORED_ROWS])
    scores = scores_of(
        posterior.thinned(_SCORED_DRAWS), data.rows[scored], data.y[scored], weights[scored], 1
    )
    mass = weights[order].cumsum()
    n_typical = min(_ROWS, int(max(mass[-1], len(order))))
    typical = data.rows[order[np.searchsorted(mass, (np.arange(n_typical) + 0.5) * (mass[-1] / n_typical))]]
    few = posterior.thinned(_DRAWS)
    influence = Influence(few, typical, _ROWS)
    importance = influence.importance(LEVEL)[:_MOST_LISTED]
    leading = [columns.position(name) for name, size, _, _ in importance[:_MOST_CURVES] if size > 0]
    curves = [
        dependence(few, typical, [position], LEVEL, _CURVE_POINTS, True, data.rows)
        for position in leading
        if len(columns[position].levels) <= _MOST_CURVE_LEVELS
    ]
    curves = [curve for curve in curves if len(curve.mean) > 1]
    return Overview(len(order), scores, importance, influence.interactions(leading, LEVEL)[:5], curves)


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
