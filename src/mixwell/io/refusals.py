"""How the readers of a column say which cell is at fault."""

import polars as pl


class BadCellError(ValueError):
    """Whoever knows the column's name and the rows' numbers turns this into the user's message."""

    def __init__(self, where: pl.Series, problem: str) -> None:
        super().__init__(problem)
        self.place: int = where.arg_true()[0]
