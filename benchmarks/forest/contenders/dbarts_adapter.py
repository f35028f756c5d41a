"""dbarts, in an R process that lives as long as the adapter."""

import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.forest.contenders.base import N_TREES, Peer, Seconds, given


class Adapter(Peer):
    def sample(self, X: np.ndarray, y: np.ndarray) -> Seconds:
        run = self.settings
        self.n_chains = run.n_chains or 1
        self.folder = tempfile.TemporaryDirectory()
        self._write("x", X)
        self._write("y", y)
        options = given(
            ntree=N_TREES, nchain=self.n_chains, nskip=run.n_warmup, ndpost=run.n_draws, seed=self.seed
        )
        as_list = f"list({', '.join(f'{name} = {value}L' for name, value in options.items())})"
        command = ["Rscript", Path(__file__).with_name("dbarts.R"), self.folder.name, as_list]
        self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        return Seconds(*map(float, self._answer().split()))

    def seconds_per_sweep(self, X: pd.DataFrame, y: pd.Series) -> float:
        # The draws of the fit end the warm-up; as many again then take their place.
        run = self.settings
        self.settings = run._replace(n_warmup=max(1, run.n_warmup - run.n_draws))
        self.fit(X, y)
        return float(self._ask("resume")) / (self.n_chains * run.n_draws)

    def mean_draws(self, X: pd.DataFrame) -> np.ndarray:
        self._write("x", self.encode(X))
        self._ask("predict")
        return self._read("draws", (self.n_chains, -1, len(X)))

    def sigma_draws(self) -> np.ndarray:
        return self._read("sigma", (self.n_chains, -1))

    def _write(self, name: str, array: np.ndarray) -> None:
        array.ravel(order="F").tofile(Path(self.folder.name, name))

    def _read(self, name: str, shape: tuple[int, ...]) -> np.ndarray:
        return np.fromfile(Path(self.folder.name, name)).reshape(shape, order="F")

    def _ask(self, request: str) -> str:
        print(request, file=self.process.stdin, flush=True)
        return self._answer()

    def _answer(self) -> str:
        line = self.process.stdout.readline()
        if not line:
            raise RuntimeError("dbarts stopped; R's message is above")
        return line
