"""R's .rds and .RData files, by way of the rdata package. Nothing in them is run."""

import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from .notation import spell_range
from .stored import Stored
from .words import listing, require_distinct

_CLASSES = ["data.frame", "factor", "Date", "POSIXct", "difftime", "integer64", "haven_labelled"]
_SECONDS = {"secs": 1, "mins": 60, "hours": 3600, "days": 86_400, "weeks": 604_800}


class _Classed(NamedTuple):
    """An object of one of those classes, before it is converted."""

    value: Any
    attributes: Mapping[str, Any]


def read_r(content: bytes, name: str | None) -> Stored:
    """The data frame of that name, or the only one. Failing any, a matrix or a vector."""
    objects = _objects(content)
    frames = [key for key, found in objects.items() if _is_frame(found)]
    arrays = [key for key, found in objects.items() if getattr(found, "ndim", 0) in (1, 2)]
    if name not in frames + arrays:
        if not frames + arrays:
            raise ValueError(
                "it is an R file with no data frame. Save one with saveRDS(as.data.frame(x), file)."
            )
        if len(frames or arrays) > 1 or name is not None:
            raise ValueError(f"it holds {listing(map(repr, frames or arrays))}. Choose one with --sheet.")
        (name,) = frames or arrays
    columns = objects[name].value if name in frames else _columns_of_array(objects[name])
    if not isinstance(columns, dict):
        raise ValueError("its data frame has no column names. Give each column one.")
    if name in frames:
        require_distinct(map(str, objects[name].attributes["names"]), "columns")
    labels = {str(key): _value_labels(column) for key, column in columns.items()}
    missing = {str(key): _declared_codes(column) for key, column in columns.items()}
    frame = pl.DataFrame({str(key): _series(column) for key, column in columns.items()})
    return Stored(frame, labels, missing=missing)


def _declared_codes(column: Any) -> list[str]:
    """Those for a missing value, which the haven package keeps from an SPSS file."""
    attributes = column.attributes if isinstance(column, _Classed) else {}
    codes = _plain_series(attributes.get("na_values", np.zeros(0))).drop_nulls()
    ranges = [spell_range(*attributes["na_range"].tolist())] if "na_range" in attributes else []
    return [code if isinstance(code, str) else spell_range(code, code) for code in codes] + ranges


def _value_labels(column: Any) -> dict[Any, str]:
    """Those that the haven package keeps from a Stata or SPSS file."""
    codes: Any = column.attributes.get("labels") if isinstance(column, _Classed) else None
    if not hasattr(codes, "dims"):
        return {}
    return dict(zip(codes.values.tolist(), codes[codes.dims[0]].values.tolist(), strict=True))


def _is_frame(found: object) -> bool:
    return isinstance(found, _Classed) and "data.frame" in found.attributes["class"]


def _objects(content: bytes) -> dict[str, Any]:
    """By name, the objects of a workspace or of a saved list."""
    try:
        from rdata import conversion, parser
    except ImportError:
        raise ValueError("it is an R file. To read it, run: pip install 'mixwell[r]'") from None

    try:
        with warnings.catch_warnings(action="ignore"):  # of each class, such as a tibble, that needs no care
            parsed = parser.parse_data(content)
            convert = conversion.SimpleConverter(
                dict.fromkeys(_CLASSES, _Classed), default_encoding=parsed.extra.encoding or "utf-8"
            ).convert
            if content.startswith(b"RD"):
                return {convert(tag): convert(found) for tag, found in _data_in_workspace(parsed.object)}
            found = convert(parsed.object)
    except Exception as error:  # The parser meets a damaged file with errors of every kind.
        reason = str(error)[:200] or type(error).__name__
        raise ValueError(
            f"it cannot be read as an R file ({reason!r}). Save the table alone with saveRDS."
        ) from error
    is_list_of_frames = isinstance(found, dict) and any(map(_is_frame, found.values()))
    return {str(key): each for key, each in found.items()} if is_list_of_frames else {"x": found}


def _data_in_workspace(node: Any) -> Iterator[tuple[Any, Any]]:
    """Pass over functions and fitted models, which cannot all be converted."""
    while node.info.type.name == "LIST":
        tag, (found, node) = node.tag, node.value
        is_vector = found.info.type.name in ("INT", "REAL") and not found.info.object
        if is_vector or b"row.names" in _attribute_names(found):
            yield tag, found


def _attribute_names(found: Any) -> Iterator[bytes]:
    node = found.attributes
    while node is not None and node.info.type.name == "LIST":
        yield (node.tag.referenced_object or node.tag).value.value
        node = node.value[1]


def _columns_of_array(array: Any) -> dict[str, Any]:
    values = getattr(array, "values", array)
    values = values.reshape(len(values), -1)
    coordinates = getattr(array, "coords", {})
    if array.ndim == 2 and len(coordinates) == 2 and values.shape[0] == values.shape[1]:
        side, top = (coordinates[dimension].values for dimension in array.dims)
        return {"": side} | dict(zip(top, values.T, strict=True))
    if array.ndim == 2 and coordinates and array.dims[1] in coordinates:
        return dict(zip(coordinates[array.dims[1]].values, values.T, strict=True))
    return {f"V{position}": column for position, column in enumerate(values.T, start=1)}


def _series(column: Any) -> pl.Series:
    if not isinstance(column, _Classed):
        return _plain_series(column)
    classes, attributes = column.attributes["class"], column.attributes
    if "data.frame" in classes:
        return pl.DataFrame({str(key): _series(inner) for key, inner in column.value.items()}).to_struct()
    if "integer64" in classes:
        return pl.Series(np.asarray(column.value, np.float64).view(np.int64)).replace(-(2**63), None)
    values = _plain_series(column.value)
    if "factor" in classes:
        levels = _plain_series(attributes["levels"]).cast(pl.String)
        kind = (
            pl.Enum(levels.drop_nulls().unique(maintain_order=True))
            if "ordered" in classes
            else pl.Categorical
        )
        return levels.gather(values.cast(pl.Int64).replace(0, None) - 1).cast(kind)
    if "Date" in classes:
        return values.floor().cast(pl.Int32, strict=False).cast(pl.Date)
    if "POSIXct" in classes or "difftime" in classes:
        unit = _SECONDS[attributes["units"][0]] if "difftime" in classes else 1
        microseconds = (values * (1e6 * unit)).round().cast(pl.Int64, strict=False)
        return microseconds.cast(pl.Duration("us") if "difftime" in classes else pl.Datetime("us"))
    is_declared = values.is_in(
        _plain_series(attributes.get("na_values", np.zeros(0))).cast(values.dtype).to_list()
    )
    if "na_range" in attributes:
        is_declared |= values.is_between(*attributes["na_range"].tolist())
    return values.set(is_declared.fill_null(False), None)


def _plain_series(column: Any) -> pl.Series:
    if isinstance(column, list | dict):
        return pl.Series(
            [[str(cell)] for cell in column]
        )  # Refused, as any column of lists is, if it is used.
    array = getattr(column, "values", column)
    if array.ndim == 2 and array.shape[1] == 1:  # as `scale` leaves a column
        array = array[:, 0]
    if array.dtype.kind == "f":
        return pl.Series(np.ma.filled(array, np.nan).astype(np.float64), nan_to_null=True)
    if array.dtype.kind in "bi" or array.ndim > 1:
        return pl.Series(array.tolist())
    return pl.Series([None if cell is None else str(cell) for cell in array.tolist()], dtype=pl.String)
