"""Refuse a request that the free memory cannot hold, before any of it is taken."""

import psutil

_ALWAYS_FREE = 1e7  # Asking the system costs more than allocating this.


class TooLargeError(ValueError, MemoryError):
    """A request that needs more memory, time or range than there is."""


def free_bytes() -> int:
    return int(psutil.virtual_memory().available)


def fits_in_memory(n_values: float, bytes_each: float = 8) -> bool:
    return n_values * bytes_each < _ALWAYS_FREE or n_values * bytes_each < free_bytes()


def require_memory(n_values: float, request: str, remedy: str, bytes_each: float = 8) -> None:
    if not fits_in_memory(n_values, bytes_each):
        raise TooLargeError(
            f"{request} needs {n_values * bytes_each / 1e9:,.1f} GB of memory, and "
            f"{free_bytes() / 1e9:,.1f} GB is free; {remedy}"
        )
