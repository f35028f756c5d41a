"""What the checks found."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from mixwell.io.words import listing, printable

_OPTION = re.compile(r'\b(noise|family|groups|target_scale)=("(?:[^"\\]|\\.)*"|)')


class ModelCheckWarning(UserWarning):
    """A fitted model fails one of its `checks_`."""


@dataclass(frozen=True)
class Check:
    """One question about a fit, and its answer.

    Attributes
    ----------
    name : {"outliers", "skew", "changing noise", "coverage", "order", "bias", "autocorrelation", "clusters", "skill"}
    passed : bool
    finding : str
        What was measured.
    remedy : str
        What to do. Empty if it passed.
    rows : tuple of int
        The outliers, worst first: positions in X, or after `mixwell fit` the file's data rows, from 1.
    column : str or None
        The one in which the misfit shows.
    cause : str
        Another failed check that may explain this one's failure, if there is one.
    first_row : int
        The number from which `rows` count.
    """

    name: str
    passed: bool
    finding: str
    remedy: str = ""
    rows: tuple[int, ...] = ()
    column: str | None = None
    cause: str = ""
    first_row: int = 0

    @property
    def message(self) -> str:
        """The finding, with its rows."""
        rows = f" See row{'s' * (len(self.rows) > 1)} {listing(self.rows)}{', counting from 0' * (not self.first_row)}."
        return printable(self.finding + rows * bool(self.rows))

    def __str__(self) -> str:
        return f"{self.name.capitalize()}: {self.message} {printable(self.remedy)}".rstrip()


@dataclass(frozen=True, repr=False)
class Checks:
    """Whether a model fits. Print it for the failures in words, loop over it, or look up a `Check` by name.

    Attributes
    ----------
    passed : bool or None
        None if no check was made.
    failed : list of Check
        The one to mend first comes first.
    why_missing : str
        Why some or all of the checks were not made, if so.
    """

    checks: tuple[Check, ...] = ()
    why_missing: str = ""

    @property
    def failed(self) -> list[Check]:
        return [check for check in self if not check.passed]

    @property
    def passed(self) -> bool | None:
        return not self.failed if self.checks else None

    def symptoms_of(self, check: Check) -> str:
        """A sentence on the other failures that this one may explain, or nothing."""
        symptoms = [each for each in self.failed if each.cause == check.name]
        return f" That may also mend: {_names(symptoms)}." * bool(symptoms)

    def __iter__(self) -> Iterator[Check]:
        return iter(self.checks)

    def __contains__(self, name: object) -> bool:
        return any(check.name == name for check in self)

    def __getitem__(self, name: str) -> Check:
        for check in self:
            if check.name == name:
                return check
        raise KeyError(f"This model has no check {name!r}. It has: {_names(self.checks) or 'none'}.")

    def __str__(self) -> str:
        if not self.checks:
            return f"Not checked: {self.why_missing}"
        missing = [f"Not fully checked: {self.why_missing}"] * bool(self.why_missing)
        if self.passed:
            return textwrap.fill(
                " ".join([f"The model passes its checks: {_names(self.checks)}.", *missing]), 100
            )
        paragraphs = (f"- {check}{self.symptoms_of(check)}" for check in self.failed if not check.cause)
        lines = (
            textwrap.fill(text, 100, subsequent_indent="  ", break_on_hyphens=False) for text in paragraphs
        )
        return "\n".join(
            [f"The model fails {len(self.failed)} of its {len(self.checks)} checks.", *lines, *missing]
        )

    __repr__ = __str__

    def for_command(self, row_numbers: NDArray[np.intp]) -> Self:
        """With the rows numbered as a file has them, and the remedies spelt as options of `mixwell fit`."""
        respelt = (
            replace(
                check,
                rows=tuple(row_numbers[list(check.rows)].tolist()),
                first_row=1,
                remedy=_OPTION.sub(_as_option, check.remedy),
            )
            for check in self
        )
        return replace(self, checks=tuple(respelt))

    def to_json(self) -> dict[str, Any]:
        """Plain dicts, lists, numbers and text."""
        return asdict(self)

    @classmethod
    def from_json(cls, saved: dict[str, Any] | None) -> Self:
        """The inverse of `to_json`. A file of format 1 gives None."""
        if saved is None:
            return cls((), "this model was saved before mixwell had checks. Fit or extend it to get them.")
        checks = (
            Check(
                str(each["name"]),
                bool(each["passed"]),
                str(each["finding"]),
                str(each["remedy"]),
                tuple(map(int, each["rows"])),
                None if each["column"] is None else str(each["column"]),
                str(each["cause"]),
                int(each["first_row"]),
            )
            for each in saved["checks"]
        )
        return cls(tuple(checks), str(saved["why_missing"]))


def _names(checks: Sequence[Check]) -> str:
    return ", ".join(check.name for check in checks)


def _as_option(match: re.Match[str]) -> str:
    name, value = match.groups()
    value = value[1:-1] if re.fullmatch(r'"[\w.]+"', value) else value
    return "--log-target" if name == "target_scale" else f"--{name} {value}".rstrip()
