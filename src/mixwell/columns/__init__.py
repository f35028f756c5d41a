"""From a user's array or data frame to the matrix of numbers that the trees split on."""

from .column import MAX_LEVELS, Column
from .findings import RowFindings
from .identifiers import IdentifierWarning
from .inputs import EncodedInput
from .table import Categorical, Columns

__all__ = [
    "MAX_LEVELS",
    "Categorical",
    "Column",
    "Columns",
    "EncodedInput",
    "IdentifierWarning",
    "RowFindings",
]
