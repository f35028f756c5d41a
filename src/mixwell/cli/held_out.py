"""Score a model on rows that its fit did not see, for `--holdout` and `--folds`."""

import warnings
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import typer
from sklearn.base import clone

from mixwell.cli.splits import Mask
from mixwell.cli.training import TrainingTable
from mixwell.interpretation.appraisal import unappraised
from mixwell.interpretation.scoring import Forecasts, Scores
from mixwell.running.cluster import cluster_at


def held_out_scores(
    estimator: Any, training: TrainingTable, threshold: float | None, scheduler: str | None
) -> Scores:
    """The folds' forecasts are pooled, and then scored."""
    if not (folds := training.folds):
        forecasts: Forecasts = estimator.evaluate(**training.held).forecasts
        return forecasts.scores(threshold, training.split)
    parts, n_unconverged = [], 0
    with nullcontext() if scheduler is None else cluster_at(scheduler):
        for number, fold in enumerate(folds, 1):
            typer.echo(f"Fold {number} of {len(folds)}.", err=True)
            try:
                # The fit to all the rows has said what matters.
                with warnings.catch_warnings(action="ignore"), unappraised():
                    model = clone(estimator).fit(**_among(training.fitted, fold.fitted))
                    parts.append(model.evaluate(**_among(training.fitted, fold.held)).forecasts)
                if len(getattr(model, "classes_", ())) != len(getattr(estimator, "classes_", ())):
                    raise ValueError("A class has no row to fit on. Merge the rare classes.")
            except ValueError as error:
                raise ValueError(
                    f"the model is saved, but fold {number} cannot be scored. {error}"
                ) from error
            n_unconverged += not model.diagnostics_.converged
    if n_unconverged:
        typer.echo(
            f"warning: the chains of {n_unconverged} of {len(folds)} folds have not converged.", err=True
        )
    method = ", ".join(filter(None, [f"{len(folds)}-fold cross-validation", training.split]))
    return Forecasts.joined(parts).scores(threshold, method)


def _among(arguments: dict[str, Any], rows: Mask) -> dict[str, Any]:
    return {
        name: replace(values, array=values.array[rows]) if name == "X" else values[rows]
        for name, values in arguments.items()
    }
