"""Run chains wherever joblib has been told to: in threads, or on a Dask cluster."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from joblib import Parallel, delayed, parallel_config
from joblib.parallel import get_active_backend

_CONNECT_SECONDS = 10


def is_distributed() -> bool:
    """Whether a chain's state will leave this process between rounds."""
    return not getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)


@contextmanager
def round_runner(
    advance: Callable[[Any, Any, int], Any], data: Any, n_jobs: int | None
) -> Iterator[Callable[[Sequence[Any], int], list[Any]]]:
    """Give a function that takes the states and a number of steps, and returns `advance` of each state."""
    backend = get_active_backend(prefer="threads")[0]
    if hasattr(backend, "client"):
        from mixwell.running.dask_rounds import DaskRounds

        with closing(DaskRounds(backend, advance, data)) as rounds:
            yield rounds
    else:
        with Parallel(n_jobs=n_jobs, prefer="threads", batch_size=1) as parallel:
            yield lambda states, n_steps: parallel(delayed(advance)(data, state, n_steps) for state in states)


@contextmanager
def cluster_at(address: str) -> Iterator[None]:
    """Inside, chains run on the Dask cluster whose scheduler listens there."""
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise ValueError('A cluster needs Dask: pip install "mixwell[cluster]".') from error
    with (
        Client(address, timeout=_CONNECT_SECONDS, set_as_default=False) as client,
        parallel_config("dask", client=client),
    ):
        yield
