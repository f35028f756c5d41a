"""What is learnt of a fit while its rows are at hand: its overview and its checks."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from typing import Any

from mixwell.fitting.posterior import Posterior
from mixwell.fitting.training import Training
from mixwell.interpretation.checks import Checks, run_checks
from mixwell.interpretation.left_out import LeftOut
from mixwell.interpretation.overview import Overview, Table, overview_of
from mixwell.interpretation.scoring import Scores

_IS_WANTED = ContextVar("appraisal_is_wanted", default=True)


@contextmanager
def unappraised() -> Iterator[None]:
    """Fits made inside are to be used once and dropped, so they get no overview and no checks."""
    token = _IS_WANTED.set(False)
    try:
        yield
    finally:
        _IS_WANTED.reset(token)


def appraise(
    posterior: Posterior,
    training: Training,
    options: Mapping[str, Any],
    tabulate: Callable[[LeftOut], dict[str, Table]],
) -> tuple[Overview, Checks]:
    """`options` are the estimator's parameters."""
    data = training.data
    if not _IS_WANTED.get():
        return Overview(len(data.y), Scores(0, {}, []), [], [], []), Checks((), "the fit was only a trial.")
    sample = LeftOut.sample(posterior, data, training.specification.model.weights_are_precisions)
    checks = run_checks(sample, training, options)
    can_leave_out = checks.passed is not None
    overview = overview_of(posterior, data, sample, can_leave_out)
    return replace(overview, notes=training.notes, tables=tabulate(sample) if can_leave_out else {}), checks
