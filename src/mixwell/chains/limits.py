"""Where exact analysis stops: the memory at hand, a bound on work, and the range of doubles."""

import psutil

# Sparse multiply-adds that one request may spend on iterating: a few minutes of one core.
MAX_WORK = 1e11
# A sparse product costs at least this much, however few its entries.
CALL_OVERHEAD = 10_000
# Probabilities below 1e-308 vanish in doubles, which goes unnoticed over fewer steps than this.
MAX_TIME = 1e280


class TooLargeError(ValueError, MemoryError):
    """A request that needs more memory, time or range than there is."""


def fits_in_memory(n_doubles: float) -> bool:
    return 8 * n_doubles < 1e7 or 8 * n_doubles < psutil.virtual_memory().available


def require_memory(n_doubles: float, request: str, remedy: str) -> None:
    if not fits_in_memory(n_doubles):
        raise TooLargeError(
            f"{request} needs {8 * n_doubles / 1e9:,.1f} GB of memory, and "
            f"{psutil.virtual_memory().available / 1e9:,.1f} GB is free; {remedy}"
        )


def beyond_doubles() -> TooLargeError:
    return TooLargeError(
        f"this chain takes over {MAX_TIME:.0e} steps to pass between some of its states, which is beyond "
        "double precision; analyse its nearly closed parts separately"
    )
