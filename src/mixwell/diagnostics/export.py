"""Hand draws to ArviZ."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike


def to_arviz(
    variables: Mapping[str, ArrayLike],
    dims: Mapping[str, list[str]] | None = None,
    **groups: Mapping[str, ArrayLike],
) -> Any:
    """An ArviZ data tree whose posterior holds these arrays, each of shape (chain, draw, ...)."""
    try:
        from arviz_base import from_dict
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("Export to ArviZ needs `pip install arviz-base`.") from error
    return from_dict({"posterior": dict(variables)} | groups, dims=dict(dims or {}))
