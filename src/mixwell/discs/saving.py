"""A simulation as an archive. Loading trusts nothing, because the compiled kernels check no bounds."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from mixwell.aliases import FilePath
from mixwell.checks import require_count
from mixwell.running.seeds import generator_at
from mixwell.storage import read_kind, write_archive

from .box import Box
from .chain import IMAGINARY, MOVES, N_CENTRES, N_ROWS, N_VIRIALS, PAIRS, REAL, Chain, sweeps_per_row
from .configuration import Configuration
from .estimates import FEWEST_SWEEPS
from .plan import Plan, make_plan
from .stopping import MOST_SWEEPS, require_room

KIND, VERSION = "hard-disc simulation", 1


def write_run(plan: Plan, chains: Sequence[Chain], path: FilePath) -> None:
    metadata = {
        "box": asdict(chains[0].configuration.box),
        "method": plan.method,
        "step": None if plan.event_chain else plan.step,
        "r_max": plan.r_max,
        "n_bins": plan.n_bins,
        "n_sweeps": chains[0].n_sweeps,
        "generators": [chain.rng.bit_generator.state for chain in chains],
    }
    arrays = {
        "positions": np.array([chain.configuration.positions for chain in chains]),
        "tables": np.array([chain.table for chain in chains]),
    }
    write_archive(path, KIND, VERSION, metadata, arrays)


def read_run(path: FilePath) -> tuple[Plan, list[Chain]]:
    with read_kind(path, KIND, VERSION) as (metadata, arrays):
        return _rebuild(metadata, arrays["positions"], arrays["tables"])


def _rebuild(saved: dict[str, Any], positions: np.ndarray, tables: np.ndarray) -> tuple[Plan, list[Chain]]:
    box, n_sweeps = Box(**saved["box"]), require_count("n_sweeps", saved["n_sweeps"], FEWEST_SWEEPS)
    require_room(box, len(positions))
    configurations = [Configuration(centres, box) for centres in positions]
    plan = make_plan(
        configurations[0].n, box, saved["method"], saved["step"], saved["r_max"], saved["n_bins"]
    )
    _check_tables(tables, plan, n_sweeps)
    parts = zip(
        configurations, map(generator_at, saved["generators"]), np.ascontiguousarray(tables), strict=True
    )
    return plan, [Chain(*part, n_sweeps) for part in parts]


def _check_tables(tables: np.ndarray, plan: Plan, n_sweeps: int) -> None:
    if tables.dtype != np.float64 or tables.shape[1:] != (N_ROWS, PAIRS + plan.n_bins):
        raise ValueError("its measurements have the wrong shape")
    if not np.isfinite(tables).all() or (np.delete(tables, [REAL, IMAGINARY], axis=2) < 0).any():
        raise ValueError("its measurements are negative or not finite")
    n_complete = n_sweeps // sweeps_per_row(n_sweeps)
    counts = [N_VIRIALS] + [N_CENTRES] * (plan.r_max > 1) + [MOVES] * (not plan.event_chain)
    if (
        n_sweeps > MOST_SWEEPS
        or (tables[:, :n_complete, counts] < 1).any()
        or tables[:, n_complete + 1 :].any()
    ):
        raise ValueError("its measurements do not match its number of sweeps")
