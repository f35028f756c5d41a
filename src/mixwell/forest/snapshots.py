"""A chain between two sweeps, without its masks: small enough to save, or to send to another machine."""

from typing import Any, NamedTuple

import numpy as np

from mixwell.forest.chain import Chain, new_clock
from mixwell.forest.draws import Draws, Trees
from mixwell.forest.ensemble import bare_ensemble, view_forest, with_room
from mixwell.forest.moves import MOST_MOVES_PER_TREE, MOVES, Schedule, make_schedule
from mixwell.forest.problem import Problem
from mixwell.forest.recording import plant_forest, write_forest
from mixwell.forest.routing import Singles
from mixwell.running.seeds import generator_at

ROW_FIELDS = ("targets", "residuals", "precisions")
_CLOCK = ("n_sweeps", "n_warmup", "thin")
_CARRIED = ("n_leaves_swept", "sum_of_squares", "concentration")


class Snapshot(NamedTuple):
    bookmark: dict[str, Any]  # the generator, the tuning and the clock, as JSON. It says nothing of any row
    forests: Draws  # one draw
    rows: dict[str, Singles]  # ROW_FIELDS. Without them the chain is valid, but not bit for bit the same


def bookmark_of(chain: Chain) -> dict[str, Any]:
    schedule = chain.schedule
    return {
        "rng": chain.rng.bit_generator.state,
        "clock": {name: int(chain.clock[name]) for name in _CLOCK},
        "moves": dict(zip(MOVES, schedule.moves.tolist(), strict=True)),
        "moves_per_tree": schedule.moves_per_tree,
        "reach": schedule.reach.tolist(),
        "shifts": schedule.shifts.tolist(),
        "adapt_frequencies": schedule.adapt_frequencies,
        "relaxation": schedule.relaxation,
    } | {name: chain.ensemble.statuses[name].tolist() for name in _CARRIED}


def snapshot_of(problem: Problem, chain: Chain) -> Snapshot:
    ensemble, ends = chain.ensemble, np.zeros((len(problem.priors), 4), np.int64)
    trees, position = Trees.empty(*ensemble.first.subsets.shape), np.zeros(4, np.int64)
    for index in range(len(ends)):
        write_forest(problem.table, view_forest(ensemble, index), trees, position)
        ends[index] = position
    forests = Draws(trees.part(0 * position, position), ends, ensemble.scales[None].copy(), len(ends))
    return Snapshot(
        bookmark_of(chain), forests, {name: getattr(ensemble, name).copy() for name in ROW_FIELDS}
    )


def restore(problem: Problem, snapshot: Snapshot) -> Chain:
    """The snapshot may come from a file, so anything that a kernel would trip over raises ValueError."""
    bookmark, forests, rows = snapshot
    ensemble = with_room(bare_ensemble(problem), len(forests.trees.is_split))
    try:
        for index in range(len(problem.priors)):
            forest, trees = view_forest(ensemble, index), forests.forest(index)
            is_visible = trees.rules["column"] < forest.status.n_columns
            fits = len(trees.values) - len(trees.rules) == len(forest.roots) and is_visible.all()
            if not (fits and plant_forest(problem.table, forest, trees)):
                raise ValueError("its trees do not fit these rows and this prior")
            ensemble.statuses["n_used"] = forest.status.n_used
        ensemble.scales[:] = forests.scales[0]
        for name, values in rows.items():
            getattr(ensemble, name)[:] = values
        for name in _CARRIED:
            ensemble.statuses[name] = bookmark[name]
        clock = new_clock(*(bookmark["clock"][name] for name in _CLOCK))
        numbers = np.concatenate(
            [np.ravel(each) for each in (clock.tolist(), *(bookmark[name] for name in _CARRIED))]
        )
        is_sound = np.all((numbers >= 0) & (numbers < 1e15)) and all(
            np.all(abs(a) < 1e30) for a in rows.values()
        )
        if not (is_sound and clock.thin > 0 and ensemble.statuses["concentration"].min() > 0):
            raise ValueError("a number is out of range")
        return Chain(ensemble, _schedule(problem, bookmark), clock, generator_at(bookmark["rng"]))
    except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
        raise ValueError(f"A chain's saved state is damaged ({error}), so it cannot go on.") from error


def _schedule(problem: Problem, bookmark: dict[str, Any]) -> Schedule:
    moves = {name: tuple(fields) for name, fields in bookmark["moves"].items()}
    schedule = make_schedule(
        problem.table, {name: moves[name][0] for name in moves}, bookmark["moves_per_tree"]
    )
    saved = np.array(
        [moves.get(name, schedule.moves[k].item()) for k, name in enumerate(MOVES)], schedule.moves.dtype
    )
    if np.allclose(saved["cumulative"], schedule.moves["cumulative"]):  # keep the very same roundings
        schedule.moves[["frequency", "cumulative"]] = saved[["frequency", "cumulative"]]
    schedule.moves[["n_proposed", "n_accepted"]] = saved[["n_proposed", "n_accepted"]]
    schedule.reach[:], schedule.shifts[:] = bookmark["reach"], bookmark["shifts"]
    relaxation, most_reach = float(bookmark["relaxation"]), problem.table.columns["n_bins"]
    in_range = 0 <= relaxation < 1 and 1 <= schedule.moves_per_tree <= MOST_MOVES_PER_TREE
    counts = np.concatenate([saved["n_proposed"], saved["n_accepted"], schedule.shifts.ravel()])
    if not (in_range and counts.min() >= 0 and np.all(np.abs(schedule.reach) <= most_reach)):
        raise ValueError("its tuning is out of range")
    return schedule._replace(relaxation=relaxation, adapt_frequencies=bool(bookmark["adapt_frequencies"]))
