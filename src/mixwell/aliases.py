"""Names for the types that every package uses."""

import os
from typing import Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats: TypeAlias = NDArray[np.float64]
FilePath: TypeAlias = str | os.PathLike[str]


class Frame(Protocol):
    """A pandas, polars or Arrow table."""

    @property
    def shape(self) -> tuple[int, ...]: ...


Tabular: TypeAlias = Frame | ArrayLike  # rows of columns
