"""A fit that is under way, and its file. docs/model-file.md describes the format."""

import os
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from typing import Any, Self

from numpy.random import Generator

from mixwell.aliases import FilePath
from mixwell.fitting import format_1
from mixwell.fitting.chain import Chain, Snapshot
from mixwell.fitting.draws import Draws
from mixwell.fitting.plan import Plan
from mixwell.fitting.specification import Specification
from mixwell.fitting.training import Training
from mixwell.settings import RunSettings, Settings, check_settings
from mixwell.storage import arrays_under, read_archive, read_kind, write_archive

KIND, VERSION = "tree checkpoint", 2

ChainState = Generator | Chain | Snapshot  # yet to start, in memory, or packed


def settings_to_resume(path: FilePath | None, requested: Settings) -> Settings:
    """Those that the checkpoint's fit settled on, since pilot runs may not repeat to the last bit on another machine.

    If it is of another request, or is damaged, `Checkpoint.resumed` will say so.
    """
    if path is None or not os.path.isfile(path):
        return requested
    kind, version, metadata, _ = read_archive(path)
    if (kind, version) == (KIND, 1):
        return format_1.format_1_settings(requested)
    with suppress(LookupError, TypeError, ValueError):
        if metadata["settings"]["requested"] == requested.to_json():
            return replace(Settings.among(metadata["settings"]["settled"]), categorical=requested.categorical)
    return requested


@dataclass
class Track:
    """One chain, and the draws that it has kept."""

    state: ChainState
    pieces: list[Draws] = field(default_factory=list)

    @property
    def sampler(self) -> dict[str, Any]:
        assert not isinstance(self.state, Generator)
        return self.state.sampler if isinstance(self.state, Snapshot) else self.state.sampler_state()

    @property
    def n_sweeps(self) -> int:
        return 0 if isinstance(self.state, Generator) else self.sampler["clock"]["n_sweeps"]

    def packed(self) -> Snapshot:
        assert not isinstance(self.state, Generator)
        return self.state if isinstance(self.state, Snapshot) else self.state.snapshot()


@dataclass
class Checkpoint:
    identity: dict[str, Any]  # the data's fingerprint, the seed that was given, and the moves
    settings: dict[str, Any]  # as `requested`, and as `settled`
    seed: int
    first_plan: Plan
    plan: Plan
    tracks: list[Track]
    n_chains: int  # that the fit is to have, which exceeds the plan's once spare ones are being added

    def save(self, path: FilePath) -> None:
        arrays: dict[str, Any] = {}
        samplers = []
        for number, track in enumerate(self.tracks):
            sampler, draw, rows = track.packed()
            track.pieces[:] = [Draws.concatenate(track.pieces)]
            parts = {"state": draw.to_arrays(), "rows": rows, "kept": track.pieces[0].to_arrays()}
            arrays |= {
                f"{number}/{part}/{name}": array for part in parts for name, array in parts[part].items()
            }
            samplers.append(sampler)
        plans = {"first_plan": asdict(self.first_plan), "plan": asdict(self.plan)}
        metadata = {
            "identity": self.identity,
            "settings": self.settings,
            "seed": str(self.seed),
            "chains": samplers,
            "n_chains": self.n_chains,
        }
        write_archive(path, KIND, VERSION, metadata | plans, arrays, private=True)

    def resumed(self, path: FilePath, training: Training, run: RunSettings) -> Self:
        """This fit, as far as the file had got with it."""
        specification = training.specification
        migrations = {1: partial(format_1.checkpoint_of, specification=specification)}
        other = ValueError(
            f"{path} is the checkpoint of other data or other settings. Delete it, or name another file."
        )
        with read_kind(path, KIND, VERSION, "Delete it to start again.", migrations) as (metadata, arrays):
            identity, first_plan = dict(metadata["identity"]), Plan(**metadata["first_plan"])
            if format_1.is_fingerprint_of(identity["fingerprint"], specification, training.data):
                identity["fingerprint"] = self.identity["fingerprint"]
            if identity == self.identity and first_plan.follows(run):
                plan = first_plan.as_reached(metadata["plan"])
                chains = enumerate(metadata["chains"])
                tracks = [
                    _track(specification, plan, arrays_under(arrays, f"{n}/"), sampler)
                    for n, sampler in chains
                ]
                seed, n_chains = int(metadata["seed"]), metadata["n_chains"]
                check_settings(n_chains=n_chains)
                if (
                    seed < 0
                    or len(tracks) > n_chains
                    # Format 1 may have added an odd number.
                    or n_chains - plan.n_chains not in (0, plan.n_added_chains, plan.n_spare_chains)
                ):
                    raise ValueError("its chains do not match its plan")
                return replace(
                    self, seed=seed, first_plan=first_plan, plan=plan, tracks=tracks, n_chains=n_chains
                )
        raise other


def _track(
    specification: Specification, plan: Plan, arrays: dict[str, Any], sampler: dict[str, Any]
) -> Track:
    layout = specification.model.family, specification.training.binning
    draw, kept = (Draws.from_arrays(arrays_under(arrays, part), *layout) for part in ("state/", "kept/"))
    rows = arrays_under(arrays, "rows/")
    chain = Chain.restore(specification, snapshot := Snapshot(sampler, draw, rows))
    layouts = ({name: (a.shape, a.dtype) for name, a in each.items()} for each in (rows, chain.row_arrays()))
    if next(layouts) != next(layouts):
        raise ValueError("a chain does not match its rows")
    clock = chain.clock
    is_on_plan = (clock.n_warmup, clock.thin) == (
        plan.n_warmup,
        plan.thin,
    ) and clock.n_sweeps <= plan.n_sweeps
    if not (is_on_plan and len(kept) == max(clock.n_sweeps - clock.n_warmup, 0) // clock.thin):
        raise ValueError("a chain does not match its plan")
    return Track(snapshot, [Draws.concatenate([chain.take_draws(), kept])])
