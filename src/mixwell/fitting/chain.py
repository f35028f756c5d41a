"""One Markov chain: a Gibbs sweep over each predictor's likelihood and terms."""

import copy
import itertools
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.compiling.arrays import Record, aligned_zeros
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import PredictorPrior, State
from mixwell.fitting.draws import Draws, TermKey
from mixwell.fitting.loop import STEP, new_clock, reset_residual, run_steps, temper
from mixwell.fitting.specification import Specification
from mixwell.forest.moves import Schedule
from mixwell.forest.routing import Singles
from mixwell.forest.state import Predictor
from mixwell.forest.tuning import schedule_from_json, schedule_to_json, sweeps_to_next_tuning, tune
from mixwell.running.seeds import generator_at
from mixwell.terms.base import EARLY, KEEP, REBUILD, Step
from mixwell.terms.trace import Trace

_FIRST_OBSERVATIONS = 250  # what the data are worth when warm-up begins
_PHASES = {REBUILD: 0, KEEP: 2}  # of a sweep; all other steps lie between


class Snapshot(NamedTuple):
    """A chain between two sweeps, without its masks: small enough to save, or to send to another machine."""

    sampler: dict[str, Any]  # the generator, the tuning and the clock, as JSON. It says nothing of any row
    draw: Draws  # the present value
    rows: dict[
        str, Singles
    ]  # `Chain.row_arrays`. Without them the chain is valid, but not bit for bit the same


class Chain:
    def __init__(
        self, specification: Specification, schedule: Schedule, clock: Record, rng: Generator
    ) -> None:
        """With every term at 0, and the likelihood switched off until the family's first update."""
        self.specification, self.schedule, self.clock = specification, schedule, clock
        model = specification.model
        sizes = {name: parameter.size or 1 for name, parameter in model.family.parameters.items()}
        starts = (np.broadcast_to(model.start.get(name, 1.0), size) for name, size in sizes.items())
        self._vector = np.concatenate([np.zeros(0), *starts])
        self._places = {
            name: slice(stop - sizes[name], stop)
            for name, stop in zip(sizes, np.cumsum([*sizes.values()]), strict=True)
        }
        self.state = State(*_new_predictors(specification), self._by_name(self._vector), rng)
        self.terms = {
            (number, term.kind): term.new_state(specification.training, self.state.predictors[number])
            for number, predictor in enumerate(model.predictors)
            for term in predictor.terms
        }
        self._couple_terms()
        self._trace = Trace(self._vector)
        self._steps: list[tuple[TermKey | None, Step]] = []  # with the term that owns each
        self._program = np.zeros(0, STEP)

    @classmethod
    def start(
        cls, specification: Specification, schedule: Schedule, n_warmup: int, thin: int, rng: Generator
    ) -> Self:
        chain = cls(specification, copy.deepcopy(schedule), new_clock(0, n_warmup, thin), rng)
        for term in chain.terms.values():
            term.start(rng, specification.model.starts_flat)
        return chain

    def advance(self, n_sweeps: int) -> Draws:
        """Make that many sweeps, and return the draws that they keep."""
        self.run(n_sweeps)
        return self.take_draws()

    def run(self, n_sweeps: int) -> None:
        if not self._steps:
            self._bind()
        clock = self.clock
        stop = clock.n_sweeps + n_sweeps
        while (done := clock.n_sweeps) < stop:
            tuning = done + sweeps_to_next_tuning(done, clock.n_warmup) if done < clock.n_warmup else stop + 1
            while not run_steps(self._program, clock, min(stop, tuning)):
                self._make_room(self._steps[clock.step][0])
            if clock.n_sweeps == tuning:
                tune(self.schedule, self.specification.training.table, self.specification.model.n_trees)

    def take_draws(self) -> Draws:
        terms = {
            (number + later, kind): draws
            for (number, kind), term in self.terms.items()
            for later, draws in enumerate(term.take_draws())
        }
        return Draws(self._by_name(self._trace.take()), terms)

    def _couple_terms(self) -> None:
        model = self.specification.model
        links = [*((k, k, None) for k in range(len(model.predictors))), *model.family.links(model)]
        for (source, _), other in self.terms.items():
            for part, (inner, outer, multiplier) in itertools.product(other.linear_parts(), links):
                for (number, _), term in self.terms.items():
                    if (source, number) == (inner, outer):
                        term.couple(part, multiplier)

    def _bind(self) -> None:
        """List a sweep's steps."""
        model, state = self.specification.model, self.state
        updates, first_power = model.family.steps(model, state), _first_power(self.specification)
        steps: list[tuple[TermKey | None, Step]] = []
        for number, predictor in enumerate(state.predictors):
            steps.append((None, Step(REBUILD, BoundCall(reset_residual, predictor))))
            steps += [(None, step) for step in updates.get(number, [])]
            if first_power < 1:
                steps.append((None, Step(EARLY, BoundCall(temper, predictor, first_power, self.clock))))
            for term in model.predictors[number].terms:
                steps += [((number, term.kind), step) for step in self._steps_of((number, term.kind))]
        steps += [(None, Step(KEEP, call)) for call in model.family.summaries(model, state)]
        self._steps = sorted([*steps, (None, self._trace.step)], key=_phase)
        self._program = np.array(
            [(when, call.address, *turn) for _, (when, call, *turn) in self._steps], STEP
        )

    def _steps_of(self, key: TermKey) -> list[Step]:
        steps = self.terms[key].steps(self.schedule, self.state.rng)
        return sorted(steps, key=lambda step: _phase((key, step)))

    def _make_room(self, key: TermKey | None) -> None:
        if key is None:
            self._trace.make_room()
            return
        self.terms[key].make_room()
        places = [place for place, (owner, _) in enumerate(self._steps) if owner == key]
        for place, step in zip(places, self._steps_of(key), strict=True):
            self._steps[place], self._program["address"][place] = (key, step), step.call.address

    def _by_name(self, values: Floats) -> dict[str, Floats]:
        return {name: values[..., place] for name, place in self._places.items()}

    def sampler_state(self) -> dict[str, Any]:
        return schedule_to_json(self.schedule) | {
            "rng": self.state.rng.bit_generator.state,
            "clock": {name: int(self.clock[name]) for name in ("n_sweeps", "n_warmup", "thin")},
            "terms": [term.to_json() for term in self.terms.values()],
        }

    def current(self) -> Draws:
        return Draws(
            self._by_name(self._vector[None].copy()),
            {key: term.current() for key, term in self.terms.items()},
        )

    def with_row_precisions(self) -> Self:
        """The same chain, of one predictor whose rows had a precision of 1, with room for each row's own."""
        model, (sampler, draw, rows) = self.specification.model, self.snapshot()
        ((role, terms),) = model.predictors
        weighted = replace(model, predictors=(PredictorPrior(role._replace(is_weighted=True), terms),))
        del rows["precision"]
        return self.restore(replace(self.specification, model=weighted), Snapshot(sampler, draw, rows))

    def row_arrays(self) -> dict[str, Singles]:
        arrays = {name: getattr(self.state.stack, name) for name in ("target", "residual", "precision")}
        for (number, kind), term in self.terms.items():
            arrays |= {f"{number}/{kind}/{name}": values for name, values in term.row_arrays().items()}
        return arrays

    def snapshot(self) -> Snapshot:
        rows = {name: values.copy() for name, values in self.row_arrays().items()}
        return Snapshot(self.sampler_state(), self.current(), rows)

    @classmethod
    def restore(cls, specification: Specification, snapshot: Snapshot) -> Self:
        """The snapshot may come from a file, so anything that a kernel would trip over raises ValueError."""
        sampler, draw, rows = snapshot
        try:
            clock, schedule = (
                new_clock(**sampler["clock"]),
                schedule_from_json(sampler, specification.training.table),
            )
            is_sound = all(0 <= count < 1e15 for count in clock.tolist()) and clock.thin > 0
            if not (is_sound and all(np.all(abs(values) < 1e30) for values in rows.values())):
                raise ValueError("a number is out of range")
            chain = cls(specification, schedule, clock, generator_at(sampler["rng"]))
            for (key, term), saved in zip(chain.terms.items(), sampler["terms"], strict=True):
                term.restore(draw.terms[key], saved)
            for name, values in chain.state.parameters.items():
                values[:] = draw.parameters[name][0]
            for name, row_values in rows.items():
                chain.row_arrays()[name][:] = row_values
        except (AttributeError, LookupError, OverflowError, TypeError, ValueError) as error:
            raise ValueError(f"A chain's saved state is damaged ({error}), so it cannot go on.") from error
        return chain


def _phase(owned: tuple[TermKey | None, Step]) -> int:
    return _PHASES.get(owned[1].when, 1)


def _new_predictors(specification: Specification) -> tuple[list[Predictor], Predictor]:
    """Each one, and all of them stacked."""
    model, n_padded, rows = (
        specification.model,
        specification.training.table.bins.shape[1],
        slice(specification.n_rows),
    )
    roles, weights = [predictor.role for predictor in model.predictors], model.values["weights"]
    lengths = [n_padded * bool(role.is_weighted or len(weights)) for role in roles]
    arrays = (aligned_zeros((len(roles), n), np.float32) for n in (n_padded, n_padded, max(lengths)))
    stack, predictors = Predictor(*arrays, np.zeros((len(roles), 1))), []  # type: ignore[call-arg]
    first_precision = weights.astype(np.float32) if len(weights) else 1
    for role, length, (target, residual, precision, noise) in zip(
        roles, lengths, zip(*stack, strict=True), strict=True
    ):
        precision[:length][rows] = first_precision
        target[rows] = residual[rows] = 1 if role.multiplies else first_precision * model.values["y"]
        predictors.append(Predictor(target, residual, precision[:length], noise))
    return predictors, stack


def _first_power(specification: Specification) -> float:
    """A forest that meets all the data at once grows splits that it takes thousands of sweeps to shed.

    So the likelihood comes in gradually. A single tree needs its whole warm-up to grow.
    """
    model = specification.model
    if model.n_trees == 1 or model.starts_flat:
        return 1.0
    return min(_FIRST_OBSERVATIONS / model.n_observations, 1.0)
