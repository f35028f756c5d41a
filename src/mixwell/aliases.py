"""Names for the types that every package uses."""

import os
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

type Floats = NDArray[np.float64]
type FilePath = str | os.PathLike[str]


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


type Tabular = Frame | ArrayLike  # rows of columns
