"""Which rows ask the model about something that training never showed it."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from .column import Column

USUAL, UNSEEN_LEVEL, NEW_MISSING, OUT_OF_RANGE = range(4)
_WORDS = {
    UNSEEN_LEVEL: "unseen level",
    NEW_MISSING: "never missing in training",
    OUT_OF_RANGE: "outside the training range",
}


@dataclass(frozen=True, eq=False)
class RowFindings:
    """What is unusual in each cell of some new rows: at most one finding per cell.

    Attributes
    ----------
    names : list of str
        The model's columns.
    codes : ndarray of shape (row, column)
        Each cell's finding, 0 for none. The three masks, of the same shape, spell it out.
    """

    names: list[str]
    codes: np.ndarray

    @property
    def unseen_level(self) -> np.ndarray:
        """Levels that training never saw. The trees treat them as missing."""
        return self.codes == UNSEEN_LEVEL

    @property
    def new_missing(self) -> np.ndarray:
        """Missing values in a column that had none in training."""
        return self.codes == NEW_MISSING

    @property
    def out_of_range(self) -> np.ndarray:
        """Values beyond those of training, where the trees' prediction is flat."""
        return self.codes == OUT_OF_RANGE

    @property
    def unusual(self) -> np.ndarray:
        """Whether each row has any finding, shape (row,)."""
        return np.asarray(self.codes.any(axis=1))

    def notes(self) -> list[str]:
        """Each row's findings in words, and "" for a row with none."""
        notes = np.full(len(self), "", dtype=object)
        rows = np.flatnonzero(self.unusual)
        # Few patterns occur among many rows, so put each into words once.
        as_bytes = np.ascontiguousarray(self.codes[rows]).view(f"V{len(self.names)}").ravel()
        _, firsts, patterns = np.unique(as_bytes, return_index=True, return_inverse=True)
        notes[rows] = np.array([self._note(row) for row in rows[firsts]], dtype=object)[patterns]
        return notes.tolist()

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        return str(Tally().add(self))

    def _note(self, row: int) -> str:
        codes = self.codes[row]
        return "; ".join(f"{self.names[column]}: {_WORDS[codes[column]]}" for column in np.flatnonzero(codes))


@dataclass
class Tally:
    """How many rows have each finding, over any number of batches."""

    n_rows: int = 0
    n_unusual: int = 0
    counts: Counter[str] = field(default_factory=Counter)

    def add(self, findings: RowFindings) -> Tally:
        self.n_rows += len(findings)
        self.n_unusual += int(findings.unusual.sum())
        self.counts.update(
            {words: int((findings.codes == code).any(axis=1).sum()) for code, words in _WORDS.items()}
        )
        return self

    def __str__(self) -> str:
        details = "; ".join(f"{words}: {count:,}" for words, count in self.counts.items() if count)
        summary = f"{self.n_unusual:,} of {self.n_rows:,} rows are unlike the training data"
        return f"{summary} ({details})" if details else summary


def find(column: Column, numbers: np.ndarray, is_unseen: np.ndarray) -> np.ndarray:
    """The code of each row's finding in one encoded column."""
    low, high = column.bounds or (np.inf, -np.inf)
    codes = np.zeros(len(numbers), dtype=np.uint8)
    codes[(numbers < low) | (numbers > high)] = OUT_OF_RANGE
    if not column.has_missing:
        codes[np.isnan(numbers)] = NEW_MISSING
    codes[is_unseen] = UNSEEN_LEVEL
    return codes
