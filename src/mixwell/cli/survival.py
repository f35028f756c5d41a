"""What `fit` and `predict` do for survival alone."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from mixwell.cli.survival_columns import as_event_value, refuse_ambiguous_event
from mixwell.cli.training import TrainingTable
from mixwell.families.survival_times import check_times, numbered_causes
from mixwell.io.spellings import find_columns
from mixwell.io.words import listing


@dataclass(frozen=True)
class SurvivalOptions:
    """Those of `fit`, as the user gave them."""

    event: str | None
    censored: str | None
    upper: str | None
    entry: str | None
    cause: list[str] | None
    proportional: bool
    treatment: str | None
    control: str | None
    at: list[float] | None
    horizon: float | None

    def __post_init__(self) -> None:
        if self.event and self.censored:
            raise ValueError("--event and --censored say the same thing in opposite ways. Give one.")
        if self.cause and not self.event:
            raise ValueError("--cause names a value of the --event column. Give that too.")
        if self.event and not self.cause:
            refuse_ambiguous_event(self.event)
        for name in ("entry", "proportional", "at", "horizon"):
            if getattr(self, name) not in (None, False) and not self.is_survival:
                raise ValueError(f"--{name} is for survival. Give --event, --censored or --upper too.")
        if self.is_survival and not self.treatment and (self.control or self.at or self.horizon is not None):
            raise ValueError(
                "in fit, --control, --at and --horizon describe an effect. Give --treatment too."
            )
        _require_times(self.at or [], self.horizon)

    @property
    def is_survival(self) -> bool:
        return bool(self.event or self.censored or self.upper)

    @property
    def roles(self) -> dict[str, str | None]:
        """The treatment has none, since it stays among the predictors."""
        return {"event": self.event, "censoring": self.censored, "upper": self.upper, "entry": self.entry}

    def settings(self, training: TrainingTable) -> dict[str, Any]:
        """The estimator's. Whatever is wrong with the times or the options is found here, before any sampling."""
        if not self.is_survival:
            return {}
        causes = (
            list(dict.fromkeys(as_event_value(each, training.fitted["event"]) for each in self.cause or []))
            or None
        )
        _check_rows(training, causes)
        treatment = self.treatment and find_columns([self.treatment], training.columns.names)[0]
        if self.control is not None and self.control not in (arms := self._last_times(training)):
            raise ValueError(f"--control must be one of {listing(arms, spell=repr)}, not {self.control!r}.")
        return {"causes": causes, "treatment": treatment, "proportional": self.proportional}

    def describe_effects(self, estimator: Any, training: TrainingTable) -> None:
        """Add to its notes each arm's average effect, beside the control's."""
        if not (self.is_survival and self.treatment):
            return
        horizon = self.horizon or _rounded_down(min(self._last_times(training).values()))
        causes = estimator.causes_ if len(estimator.causes_) > 1 else []
        asked: list[dict[str, Any]] = [
            {"horizon": horizon},
            *({"at": at, "cause": each} for at in self.at or [] for each in [None, *causes]),
        ]
        control, notes = self.control or estimator.arms_[0], list(estimator.overview_.notes)
        X, weights = training.fitted["X"], training.fitted.get("sample_weight")
        for arm in [arm for arm in estimator.arms_ if arm != control]:
            for options in asked:
                effect = estimator.average_effect(X, arms=(arm, control), sample_weight=weights, **options)
                name = estimator.quantity(**options).name
                notes.append(f"Average effect of {arm!r} against {control!r} on the {name}: {effect}")
        estimator.overview_ = replace(estimator.overview_, notes=notes)

    def _last_times(self, training: TrainingTable) -> dict[str, float]:
        """By arm."""
        names, times = training.columns.names, training.fitted["y"]
        position = names.index(find_columns([self.treatment or ""], names)[0])
        values, spell = training.fitted["X"].array[:, position], training.columns[position].spell
        return {spell(arm): times[values == arm].max() for arm in np.unique(values[~np.isnan(values)])}


def survival_results(
    fitted: Any,
    table: pl.DataFrame,
    level: float,
    times: list[float],
    horizon: float | None,
    entry: float | None,
) -> dict[str, Any]:
    """`predict`'s columns. A `horizon` or an `entry` replaces the usual prediction."""
    _require_times(times, horizon, entry)
    results: dict[str, Any] = {}
    since = {"entry": entry or 0.0}
    if horizon is not None or entry is not None:
        summary = fitted.quantity(horizon=horizon or fitted.horizon_, **since).predict_summary(table, level)
        results |= dict(zip(("prediction", "lower", "upper"), summary.T, strict=True))
    curves: dict[tuple[str, str], Any] = {("survival", ""): (fitted.survival, fitted.survival_interval, {})}
    for cause in fitted.causes_ if len(fitted.causes_) > 1 else []:
        methods = fitted.cumulative_incidence, fitted.cumulative_incidence_interval
        curves["incidence", f"{cause}_"] = (*methods, {"cause": cause})
    for (name, label), (mean, band, options) in curves.items() if times else []:
        means, bands = (
            mean(table, times, **options, **since),
            band(table, times, level=level, **options, **since),
        )
        for index, time in enumerate(times):
            names = (f"{each}_{label}{time:.15g}" for each in (name, "lower", "upper"))
            results |= dict(zip(names, (means[:, index], *bands[:, index].T), strict=True))
    return results


def _require_times(at: list[float], horizon: float | None, entry: float | None = None) -> None:
    if not all(0 <= time < math.inf for time in (*at, entry or 0)):
        raise ValueError("a time must be finite, and 0 or more.")
    if horizon is not None and not 0 < horizon < math.inf:
        raise ValueError(f"--horizon must be a time above 0, not {horizon:g}.")


def _check_rows(training: TrainingTable, causes: list[Any] | None) -> None:
    """With the library's complaints in the terms of the command and its file."""
    given = {name: training.fitted.get(name) for name in ("event", "upper", "entry")}
    try:
        times = check_times(training.fitted["y"], causes, **given)
        if causes is None:
            numbered_causes(times)
    except ValueError as error:
        message = re.sub(
            r"\brow (\d+)", lambda row: f"data row {training.row_numbers[int(row[1])]}", str(error)
        )
        message = re.sub(r"causes=\[(\w+)\]", r"--cause \1", message).replace("in `causes`", "with --cause")
        raise ValueError(message.replace("before y,", "before the target,")) from error


def _rounded_down(time: float) -> float:
    """To two digits, so that it is no row's own time."""
    step = 10.0 ** (math.floor(math.log10(time)) - 1) if time > 0 else 1.0
    return float(f"{time // step * step:.2g}")
