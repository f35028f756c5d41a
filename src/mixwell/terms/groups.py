"""Random intercepts and slopes: each group's effects are normal about 0, with a learnt covariance for its column."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
from numpy.random import Generator

from mixwell.aliases import Floats
from mixwell.columns import Columns
from mixwell.compiling.calls import BoundCall
from mixwell.forest.moves import Schedule
from mixwell.forest.state import Predictor
from mixwell.memory import require_memory
from mixwell.settings import Settings
from mixwell.terms.base import ALWAYS, REBUILD, LinearPart, Role, Step, Term, rounded
from mixwell.terms.basis import to_hundredth
from mixwell.terms.coefficients import CoefficientState
from mixwell.terms.groups_draws import GroupDraws, Grouping, split
from mixwell.terms.groups_update import (
    Effects,
    Membership,
    find_gram,
    subtract_effects,
    update_gamma,
    update_normal,
)
from mixwell.terms.products import MOST_LOG_SD
from mixwell.terms.ridges import Ridges, find_ridges, move_along
from mixwell.terms.rows import TrainingRows
from mixwell.terms.scales import HalfCauchy

_SHARE = 0.5  # of the predictor's prior sd, for the half-Cauchy scale
_LEAST_SHARE, _MOST_SHARE = 1e-6, 1e3  # of that scale, so that single precision holds the effects
_USUAL_DRAWS, _BYTES_PER_EFFECT = 1024, 12  # at the peak, while pieces are joined


@dataclass(frozen=True)
class GroupTerm(Term):
    role: Role
    wanted: Any = field(repr=False)  # as `Settings.groups`
    groupings: tuple[Grouping, ...] = ()
    members: tuple[Membership, ...] = field(default=(), repr=False, compare=False)
    checksum: int = 0  # of who is in which group, so that a fit can go on only with the same

    kind = "groups"
    draws = GroupDraws

    @classmethod
    def for_role(cls, settings: Settings, role: Role) -> Self | None:
        has_groups = settings.groups and role.takes_effects
        return cls(role._replace(sd=rounded(role.sd), unit=1.0), settings.groups) if has_groups else None

    def prepared(self, X: Floats, training: TrainingRows) -> Self:
        groupings = tuple(_grouping(training.columns, X, key, slopes) for key, slopes in self.wanted)
        n_effects = sum(each.n_groups * each.size for each in groupings)
        require_memory(
            n_effects * _USUAL_DRAWS,
            f"Keeping draws of {n_effects:,} group effects",
            "use fewer groups.",
            _BYTES_PER_EFFECT,
        )
        members = tuple(
            Membership(
                X[training.order, each.column].astype(np.uint32),
                np.ascontiguousarray(each.standardised(X)[:, training.order]),
                self.sd_prior,
                self.role.multiplies,
            )
            for each in groupings
        )
        checksum = sum(zlib.crc32(each.groups.data) + zlib.crc32(each.slopes.tobytes()) for each in members)
        return replace(self, groupings=groupings, members=members, checksum=checksum)

    @property
    def sd_prior(self) -> HalfCauchy:
        scale = _SHARE * self.role.sd
        return HalfCauchy(
            scale, _LEAST_SHARE * scale, MOST_LOG_SD if self.role.multiplies else _MOST_SHARE * scale
        )

    def new_state(self, training: TrainingRows, predictor: Predictor) -> _State:
        return _State(self, predictor)


def _grouping(columns: Columns, X: Floats, key: str | int, slopes: Sequence[str | int]) -> Grouping:
    column = columns[key]
    if column.has_missing:
        raise ValueError(f"Some rows have no group in {column.name!r}. Fill them in, or leave them out.")
    if len(column.levels) < 2:
        raise ValueError(f"Column {column.name!r} has only one group. Leave it out of the groups.")
    positions, described = tuple(dict.fromkeys(map(columns.position, slopes))), []
    for position in positions:
        slope, values = columns[position], X[:, position]
        is_measure = slope.kind in ("number", "boolean", "duration") or (
            slope.kind != "group" and len(slope.levels) == 2
        )
        if not (is_measure and slope.bounds and 1e-290 < (spread := float(np.nanstd(values))) < 1e290):
            raise ValueError(
                f"A random slope needs a column of numbers or two levels that varies, not {slope.name!r}."
            )
        described.append((to_hundredth(np.nanmean(values), spread), to_hundredth(spread, spread)))
    return Grouping(columns.position(key), len(column.levels), positions, *zip(*described, strict=True))


class _State(CoefficientState):
    def __init__(self, term: GroupTerm, predictor: Predictor) -> None:
        groupings, self._term, self._predictor = term.groupings, term, predictor
        n_effects = sum(each.n_groups * each.size for each in groupings)
        factors = (
            np.concatenate([np.eye(each.size).ravel() for each in groupings]) * _SHARE * term.role.sd / 2
        )
        super().__init__(
            GroupDraws(np.zeros((0, n_effects), np.float32), np.zeros((0, 0)), groupings), factors
        )
        self._effects = [Effects.of(*views) for _, *views in split(groupings, self.coefficients, self.sds)]
        self._ridges: list[tuple[Ridges, Effects, LinearPart, bool]] = []

    def start(self, rng: Generator, is_flat: bool) -> None:
        super().start(rng, is_flat)
        self.sds.clip(max=self._term.sd_prior.most / 2, out=self.sds)

    def linear_parts(self) -> list[LinearPart]:
        """Those with intercepts alone, within which other groups may be nested."""
        return [
            LinearPart.of_levels(effects.values[:, 0], effects.factor[0], members.groups)
            for members, effects in zip(self._term.members, self._effects, strict=True)
            if not len(members.slopes)
        ]

    def couple(self, part: LinearPart, multiplier: Floats | None) -> None:
        for members, effects in zip(self._term.members, self._effects, strict=True):
            is_itself = np.shares_memory(part.coefficients, effects.values)
            can_move = multiplier is None or part.subtracting is not None
            if (
                can_move
                and not is_itself
                and (ridges := find_ridges(members, len(effects.values), part, multiplier))
            ):
                self._ridges.append((ridges, effects, part, multiplier is not None))

    def steps(self, schedule: Schedule, rng: Generator) -> list[Step]:
        role, steps = self._term.role, [self.trace.step]
        for members, effects in zip(self._term.members, self._effects, strict=True):
            shared = members, self._predictor
            gram = BoundCall(find_gram, *shared, effects.gram)
            gram()
            steps.append(Step(REBUILD, BoundCall(subtract_effects, *shared, effects.values)))
            steps += [Step(ALWAYS, gram)] * (role.precision_varies or role.is_weighted)
            steps.append(
                Step(
                    ALWAYS,
                    BoundCall(update_gamma if role.multiplies else update_normal, *shared, effects, rng),
                )
            )
        for ridges, effects, part, is_elsewhere in self._ridges:
            change = np.zeros(len(part.coefficients))
            steps.append(
                Step(
                    ALWAYS,
                    BoundCall(
                        move_along, ridges, effects, part.coefficients, part.sds, part.sd_places, change, rng
                    ),
                )
            )
            if (
                is_elsewhere and part.subtracting
            ):  # This predictor's sum is as it was, but that of the part's own is not.
                steps.append(Step(ALWAYS, part.subtracting(change)))
        return steps
