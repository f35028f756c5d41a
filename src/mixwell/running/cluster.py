"""Run chains wherever joblib has been told to: in threads, or on a Dask cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from joblib import Parallel, parallel_config
from joblib.parallel import get_active_backend

_CONNECT_SECONDS = 10


def is_distributed() -> bool:
    """Whether a chain's state will leave this process between rounds."""
    return not getattr(get_active_backend(prefer="threads")[0], "supports_sharedmem", False)


@contextmanager
def workers(data: Any, n_jobs: int | None) -> Iterator[Parallel]:
    """Every worker of a Dask cluster is sent `data` once, and keeps it for all the rounds."""
    client = getattr(get_active_backend(prefer="threads")[0], "client", None)
    config = parallel_config() if client is None else parallel_config("dask", client=client, scatter=[data])
    with (
        config,
        Parallel(n_jobs=n_jobs if client is None else -1, prefer="threads", batch_size=1) as parallel,
    ):
        yield parallel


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
