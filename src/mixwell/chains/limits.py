"""Where exact analysis stops: a bound on work, and the range of doubles."""

from mixwell.memory import TooLargeError

# Sparse multiply-adds that one request may spend on iterating: a few minutes of one core.
MAX_WORK = 1e11
# A sparse product costs at least this much, however few its entries.
CALL_OVERHEAD = 10_000
# Probabilities below 1e-308 vanish in doubles, which goes unnoticed over fewer steps than this.
MAX_TIME = 1e280


def beyond_doubles() -> TooLargeError:
    return TooLargeError(
        f"this chain takes over {MAX_TIME:.0e} steps to pass between some of its states, which is beyond "
        "double precision; analyse its nearly closed parts separately"
    )
