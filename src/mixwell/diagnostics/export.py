"""Hand draws to ArviZ."""

from collections.abc import Mapping
from typing import Any

from numpy.typing import ArrayLike


def to_arviz(
    variables: Mapping[str, ArrayLike],
    dims: Mapping[str, list[str]] | None = None,
    **groups: Mapping[str, ArrayLike],
) -> Any:
    """Put draws in an ArviZ data tree. This needs ``mixwell[arviz]``.

    Parameters
    ----------
    variables : mapping of str to array-like
        The posterior's variables, each of shape (chain, draw, ...).
    dims : mapping of str to list of str, optional
        For each variable, the names of its axes after (chain, draw).
    **groups : mapping of str to array-like
        Other ArviZ groups, such as ``log_likelihood`` or ``observed_data``.

    Returns
    -------
    xarray.DataTree
    """
    try:
        from arviz_base import from_dict
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("Export to ArviZ needs `pip install arviz-base`.") from error
    return from_dict({"posterior": dict(variables)} | groups, dims=dict(dims or {}))
