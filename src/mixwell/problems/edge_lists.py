"""Make a graph of the cells that `mixwell.io` finds in a user's edge list."""

import re

import numpy as np
import polars as pl

from mixwell.aliases import FilePath
from mixwell.io.cells import Cells, naming, read_cells, spelt_out
from mixwell.io.column_types import is_number, type_columns
from mixwell.problems.graphs import Graph

_COMMENT = r"^(%|#+(\s|$))"
_COLUMN_NAME = re.compile(
    r"#?(source|target|src|dst|from|to|node|vertex)[ _]?(node)?[ _]?(id)?[ _]?[12ab]?", re.I
)


def read_edges(
    path: FilePath, *, weighted: bool = False, header: bool | None = None, sheet: str | None = None
) -> Graph:
    """Read a graph from a table with two vertex names in each row.

    Names are read as text. A row with one name is a vertex that may have no edges.

    Parameters
    ----------
    path : str or path
    weighted : bool, default False
        Whether the third column holds weights. Otherwise it is ignored, but that a 0 there means no edge.
    header : bool, optional
        Whether the first row names the columns. It is needed only when an error asks for it.
    sheet : str, optional
        The sheet to read, if a workbook has several.

    Returns
    -------
    Graph
    """
    with naming(path):
        cells = read_cells(path, sheet)
        if isinstance(cells, pl.DataFrame):
            cells, header = spelt_out(cells).rows(slice(1, None)), False
        cells = _edge_rows(cells)
        if _has_header(cells) if header is None else header:
            cells = cells.rows(slice(1, None))
        _refuse_other_layouts(cells)
        ends = cells.text.select(one=pl.nth(0), other=pl.nth(1))
        names = ends.unpivot()["value"].drop_nulls().unique(maintain_order=True)
        edges = cells.rows(ends["one"].is_not_null() & ends["other"].is_not_null())
        pairs = edges.text[:, :2].cast(pl.Enum(names)).select(pl.all().to_physical()).to_numpy()
        if weighted:
            return Graph(names, pairs, _weights(edges))
        if edges.text.width > 2:
            pairs = pairs[~edges.text[:, 2].str.contains(r"^-?0+([.,]0*)?$").fill_null(False).to_numpy()]
        return Graph(names, pairs)


def _edge_rows(cells: Cells) -> Cells:
    """Drop blank rows, comments and a column of row numbers, and part names that only spaces divide."""
    cells = cells.rows((cells.filled() > 0) & ~cells.text[:, 0].str.contains(_COMMENT).fill_null(False))
    if cells.text.is_empty():
        raise ValueError("it holds no edges.")
    text = cells.text.select(column for column in cells.text if column.count())
    if text.width == 1:
        words = text[:, 0].str.extract_all(r"\S+")
        if words.list.len().max() == 1:
            raise ValueError(
                "each row has only one name. Divide an edge's two names by a comma, a tab or a space."
            )
        text = pl.DataFrame({str(place): words.list.get(place, null_on_oob=True) for place in range(4)})
        text = text.select(column for column in text if column.count())
    if text.width > 2 and text[0, 0] is None and text[1:, 0].is_unique().all():
        if text.width == text.height > 2 and text.row(0)[1:] == tuple(text[1:, 0]):
            raise ValueError("it is a matrix, not a list of edges. Write two vertex names in each row.")
        text = text[:, 1:]
    return cells.with_text(text)


def _has_header(cells: Cells) -> bool:
    first, body = cells.text.row(0), cells.text[1:]
    if None in first[:2] or body.is_empty():
        return False
    if any((body[:, place] == name).any() for name in first[:2] for place in (0, 1)):
        return False
    if all(_COLUMN_NAME.fullmatch(name) for name in first[:2]):
        return True
    columns_of_numbers = [
        place for place in range(min(3, body.width)) if all(map(is_number, body[:100, place]))
    ]
    if columns_of_numbers:
        return not any(is_number(first[place]) for place in columns_of_numbers)
    raise ValueError(
        f"cannot tell whether {first[0]!r} and {first[1]!r} in row {cells.row_numbers[0]} name columns or vertices. "
        "Read it with read_edges(path, header=True), or header=False."
    )


def _refuse_other_layouts(cells: Cells) -> None:
    text = cells.text
    if text.is_empty():
        raise ValueError("it holds no edges.")
    if text.width > 2 and set(text[:, 0].unique()) - {"c"} == {"p", "e"}:
        raise ValueError(
            "it is in DIMACS format. Keep the two numbers after each 'e', and remove the other lines."
        )
    if text.width == text.height > 2 and all(map(is_number, text.row(0))):
        square = text.to_numpy()
        if text.width > 3 or np.array_equal(square, square.T):
            raise ValueError("it is a matrix, not a list of edges. Write two vertex names in each row.")


def _weights(edges: Cells) -> np.ndarray:
    if edges.text.width < 3:
        raise ValueError("it has no third column. Write each edge's weight after its two names.")
    text = pl.DataFrame({"weight": edges.text[:, 2]})
    typed = type_columns(text, edges.row_numbers, {"weight": "number"}, None, edges.delimiter)
    weights = typed["weight"].cast(pl.Float64).to_numpy()
    if not np.isfinite(weights).all():
        raise ValueError(f"row {edges.row_numbers[int(np.isfinite(weights).argmin())]} has no finite weight.")
    return weights
