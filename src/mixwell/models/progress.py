"""A fit that is under way, and its checkpoint file. docs/model-file.md describes the format."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from mixwell.aliases import FilePath
from mixwell.forest.chain import Chain
from mixwell.forest.draws import Draws
from mixwell.forest.problem import Problem
from mixwell.forest.snapshots import ROW_FIELDS, Snapshot, bookmark_of, restore, snapshot_of
from mixwell.models.plan import Plan
from mixwell.models.settings import check_settings
from mixwell.storage import arrays_under, read_kind, typed, write_archive

KIND, VERSION = "tree checkpoint", 1

State = Generator | Chain | Snapshot  # yet to start, in memory, or packed


@dataclass
class Track:
    """One chain, and the draws that it has kept."""

    state: State
    pieces: list[Draws] = field(default_factory=list)

    @property
    def bookmark(self) -> dict[str, Any]:
        assert not isinstance(self.state, Generator)
        return self.state.bookmark if isinstance(self.state, Snapshot) else bookmark_of(self.state)

    @property
    def n_sweeps(self) -> int:
        return 0 if isinstance(self.state, Generator) else self.bookmark["clock"]["n_sweeps"]

    def packed(self, problem: Problem) -> Snapshot:
        assert not isinstance(self.state, Generator)
        return self.state if isinstance(self.state, Snapshot) else snapshot_of(problem, self.state)


@dataclass
class Progress:
    identity: str  # of the data and the settings
    seed: int
    plan: Plan
    tracks: list[Track]
    n_chains: int  # that the fit is to have, which exceeds the plan's once spare ones are being added

    def save(self, path: FilePath, problem: Problem) -> None:
        arrays: dict[str, Any] = {}
        bookmarks = []
        for number, track in enumerate(self.tracks):
            bookmark, forests, rows = track.packed(problem)
            track.pieces[:] = [Draws.concatenate(track.pieces)]
            parts = {"state": forests.to_arrays() | rows, "kept": track.pieces[0].to_arrays()}
            arrays |= {
                f"{part}{number}_{name}": array for part in parts for name, array in parts[part].items()
            }
            bookmarks.append(bookmark)
        metadata = {"identity": self.identity, "seed": str(self.seed), "plan": asdict(self.plan)}
        write_archive(
            path, KIND, VERSION, metadata | {"chains": bookmarks, "n_chains": self.n_chains}, arrays
        )

    def resumed(self, path: FilePath, problem: Problem) -> Self:
        """This fit, as far as the file had got with it."""
        with read_kind(path, KIND, VERSION, "Delete it to start again.") as (metadata, arrays):
            if metadata["identity"] == self.identity:
                plan = self.plan.as_reached(metadata["plan"])
                tracks = [_track(problem, plan, arrays, *each) for each in enumerate(metadata["chains"])]
                seed, n_chains = int(metadata["seed"]), metadata["n_chains"]
                check_settings(n_chains=n_chains)
                if (
                    seed < 0
                    or not len(tracks) <= n_chains
                    or n_chains - plan.n_chains not in (0, plan.n_spare_chains)
                ):
                    raise ValueError("its chains do not match its plan")
                return type(self)(self.identity, seed, plan, tracks, n_chains)
        raise ValueError(
            f"{path} is the checkpoint of other data or other settings. Delete it, or name another file."
        )


def _track(
    problem: Problem, plan: Plan, arrays: dict[str, Any], number: int, bookmark: dict[str, Any]
) -> Track:
    state, kept = arrays_under(arrays, f"state{number}_"), arrays_under(arrays, f"kept{number}_")
    sizes, layout = (
        [prior.n_trees for prior in problem.priors],
        (2 + problem.n_parameters, problem.table.columns),
    )
    rows = {name: typed(state, name, np.float32, state[name].shape[-1]) for name in ROW_FIELDS}
    snapshot = Snapshot(bookmark, Draws.from_arrays(state, sizes, *layout), rows)
    draws = Draws.from_arrays(kept, sizes * (problem.n_outputs // len(sizes)), *layout)
    clock = restore(problem, snapshot).clock
    is_on_plan = (clock.n_warmup, clock.thin) == (
        plan.n_warmup,
        plan.thin,
    ) and clock.n_sweeps <= plan.n_sweeps
    if not (is_on_plan and len(draws) == max(clock.n_sweeps - clock.n_warmup, 0) // clock.thin):
        raise ValueError("a chain does not match its plan")
    return Track(snapshot, [draws])
