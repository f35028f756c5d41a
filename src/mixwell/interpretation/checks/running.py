"""Make the checks that suit a fit, and put the cause before its symptoms."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from mixwell.fitting.training import Training
from mixwell.interpretation.checks.evidence import Evidence
from mixwell.interpretation.checks.independence import check_autocorrelation, check_clusters
from mixwell.interpretation.checks.mean import check_bias, check_skill
from mixwell.interpretation.checks.order import check_order
from mixwell.interpretation.checks.outliers import check_outliers
from mixwell.interpretation.checks.results import Check, Checks
from mixwell.interpretation.checks.spread import check_changing_noise, check_coverage, check_skew
from mixwell.interpretation.left_out import LeftOut
from mixwell.io.words import listing

FEWEST_ROWS, FEWEST_DRAWS = 20, 50
_OF_ALL = check_order, check_bias, check_clusters, check_autocorrelation, check_skill
_SYMPTOMS = {
    "skew": ("outliers", "changing noise", "coverage", "bias"),
    "changing noise": ("outliers", "coverage"),
}


def run_checks(sample: LeftOut, training: Training, options: Mapping[str, Any]) -> Checks:
    """`options` are the estimator's parameters."""
    if len(sample) < FEWEST_ROWS:
        return Checks((), f"the checks need {FEWEST_ROWS} rows.")
    if len(sample.posterior.draws) < FEWEST_DRAWS:
        return Checks((), f"the checks need {FEWEST_DRAWS} draws in all. Fit with more.")
    if (sample.y == sample.y[0]).all():
        return Checks((), "the target is constant, or nearly so.")
    evidence, checks, errors = Evidence(sample, training, options), {}, []
    is_gross = False

    def outliers(evidence: Evidence) -> Check:
        nonlocal is_gross
        check, is_gross = check_outliers(evidence)
        return check

    of_numbers = [outliers, check_skew, check_changing_noise, check_coverage] * sample.family.has_intervals
    makers: list[Callable[[Evidence], Check | None]] = [*of_numbers, *_OF_ALL]
    for make in makers:
        try:
            with np.errstate(all="ignore"):
                if (check := make(evidence)) is not None:
                    checks[check.name] = check
        except Exception as error:  # A check must not cost the user a fit.
            errors.append(
                f"{make.__name__.removeprefix('check_').replace('_', ' ')} ({type(error).__name__})"
            )
    causes = {"outliers": tuple(name for name in checks if name != "outliers")} if is_gross else _SYMPTOMS
    blamed: dict[str, str] = {}
    for cause, symptoms in causes.items():
        if cause in checks and not checks[cause].passed and cause not in blamed:
            blamed = {name: cause for name in symptoms if name in checks and not checks[name].passed} | blamed
    for name, cause in blamed.items():
        checks[name] = replace(
            checks.pop(name), remedy=f"This may come from the {cause}, so mend that first.", cause=cause
        )
    return Checks(tuple(checks.values()), f"an error stopped {listing(errors)}." * bool(errors))
