"""Rounds on a Dask cluster, any of whose workers may die.

This process holds the data and every chain's state, so whatever the cluster loses can be sent again. joblib's
own scattering cannot do that, and it leaves Dask free to drop all replicas of the data but one.
"""

import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from typing import Any

import cloudpickle
from distributed import Future, KilledWorker

_MOST_ATTEMPTS = 6
_REMEDY = "Check the cluster's logs and its workers' memory, then run again."


class DaskRounds:
    """Call it with the chains' states and a number of steps. `backend` is joblib's."""

    def __init__(self, backend: Any, advance: Callable[[Any, Any, int], Any], data: Any) -> None:
        self._backend, self._client = backend, backend.client
        self._advance, self._data = advance, data
        self._source: Future | None = None
        self._copies: dict[str, Future] = {}  # by the address of the worker that holds it

    def __call__(self, states: Sequence[Any], n_steps: int) -> list[Any]:
        # As bytes, so that a repeated task starts from the same state even if `advance` changes it in place.
        tasks = [cloudpickle.dumps((self._advance, state, n_steps)) for state in states]
        with self._backend.retrieval_context():  # If this is itself a Dask task, it gives up its thread.
            outcomes = self._until_done(tasks)
        for outcome in outcomes:
            if isinstance(outcome, Exception):
                raise outcome
        return outcomes

    def close(self) -> None:
        """Let the workers forget the data."""
        self._source, self._copies = None, {}

    def _until_done(self, tasks: list[bytes]) -> list[Any]:
        n_failures = 0
        while True:
            try:
                return self._client.gather(self._submit(tasks))
            except KilledWorker as error:
                raise ConnectionError(f"Several Dask workers died running one chain. {_REMEDY}") from error
            except (CancelledError, OSError) as error:
                self.close()
                n_failures += 1
                if n_failures == _MOST_ATTEMPTS or self._client.status != "running":
                    raise ConnectionError(f"The Dask cluster stopped answering. {_REMEDY}") from error

    def _submit(self, tasks: list[bytes]) -> list[Future]:
        copies = [self._copy_at(address) for address in self._places(len(tasks))]
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # A state is new in every round.
            return [
                self._client.submit(_advance_chain, copy, task, pure=False)
                for copy, task in zip(copies, tasks, strict=True)
            ]

    def _places(self, n_chains: int) -> list[str]:
        """A worker for each chain: every worker's first thread, then every worker's second, and so on."""
        while not (n_threads := self._client.nthreads()):
            self._backend.effective_n_jobs(-1)  # It waits for a worker, or raises TimeoutError.
        self._copies = {address: copy for address, copy in self._copies.items() if address in n_threads}
        threads = sorted(
            (thread, address not in self._copies, address)
            for address, count in n_threads.items()
            for thread in range(count)
        )
        return [threads[chain % len(threads)][-1] for chain in range(n_chains)]

    def _copy_at(self, address: str) -> Future:
        """Each worker holds the data under a key of its own, so Dask sees no spare replicas to drop."""
        if address not in self._copies:
            if self._source is None:
                (self._source,) = self._client.scatter([self._data], hash=False)
            self._copies[address] = self._client.submit(
                _hold_data, self._source, workers=[address], allow_other_workers=True, pure=False
            )
        return self._copies[address]


def _hold_data(data: Any) -> Any:
    return data


def _advance_chain(data: Any, task: bytes) -> Any:
    advance, state, n_steps = cloudpickle.loads(task)
    try:
        return advance(data, state, n_steps)
    except (CancelledError, OSError) as error:
        return error  # If raised, it would pass for a fault of the cluster.
