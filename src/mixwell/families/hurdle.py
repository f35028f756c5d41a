"""Amounts or counts with many zeros: a probit for whether a row is above 0, and another predictor for how far."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import log_ndtr, ndtr

from mixwell.aliases import Floats
from mixwell.compiling.calls import BoundCall
from mixwell.families.base import (
    Data,
    Family,
    Latent,
    Meaning,
    Model,
    Parameter,
    Pilot,
    PredictorPrior,
    State,
)
from mixwell.families.count import PositiveCount
from mixwell.families.gamma import Gamma
from mixwell.families.noise import HURDLE_STREAM, Noise
from mixwell.families.probit import Probit
from mixwell.settings import Settings

_PREFIX = "hurdle_"
_AMOUNTS: dict[str, type[Family]] = {family.name: family for family in (Gamma, PositiveCount)}
_MOST_USUAL_COUNT, _USUAL_SHARE = 100, 0.9


def are_counts(y: Floats) -> bool:
    """Money can be in whole units too, but is then mostly larger."""
    return not (y % 1).any() and bool(np.quantile(y[y > 0], _USUAL_SHARE) <= _MOST_USUAL_COUNT)


@dataclass(frozen=True, eq=False)
class Hurdle(Family):
    """The first predictor is the amount's. A row is above 0 with probability `Phi(hurdle_offset + second)`."""

    amount: Family  # of the rows above 0
    hurdle_offset: float

    name = "hurdle"
    multiplies = True

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.amount, Family):
            fields = dict(self.amount)
            object.__setattr__(self, "amount", _AMOUNTS[fields.pop("name")](**fields))
        if not abs(self.hurdle_offset) <= 10 or self.amount.reserved or self.scale != 1:
            raise ValueError("the hurdle is impossible")

    @staticmethod
    def _amount_family(settings: Settings, y: Floats) -> type[Family]:
        if not y.any():
            raise ValueError("Every value of the target is 0, so there is no amount to fit.")
        is_count = are_counts(y) if settings.family == "hurdle" else settings.family == "hurdle_count"
        if y.all():
            other = "count" if is_count else "gamma"
            raise ValueError(f"The target has no zeros, so it needs no hurdle. Use family='{other}'.")
        return PositiveCount if is_count else Gamma

    @classmethod
    def settled(cls, settings: Settings, data: Data, pilot: Pilot) -> Settings:
        return cls._amount_family(settings, data.y).settled(settings, data, pilot)

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        amount = cls._amount_family(settings, data.y).specify(settings, data, pilot)
        # A given offset is the amount's. It frees the prior from the target, so the hurdle's is then 0.
        own = replace(settings, offset=None if settings.offset is None else 0.0)
        hurdle = Probit.specify(own, data._replace(y=data.y > 0), pilot)
        role = hurdle.predictors[0].role._replace(prefix=_PREFIX, has_groups=True)
        return replace(
            amount,
            family=cls(amount.family.offset, 1.0, amount.family, hurdle.family.offset),
            values=amount.values | {"signs": hurdle.values["y"]},
            predictors=(*amount.predictors, PredictorPrior.of(settings, role)),
            n_latents=hurdle.n_latents,
            starts_flat=hurdle.starts_flat,
        )

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        values = {name: each for name, each in model.values.items() if name != "signs"}
        hurdle = Probit(self.hurdle_offset, 1.0, np.array([False, True])).updates(
            replace(model, values=values | {"y": model.values["signs"]}),
            state._replace(predictors=state.predictors[1:]),
        )
        return self.amount.updates(replace(model, values=values), state) | {1: hurdle[0]}

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.amount.parameters

    @property
    def predictors(self) -> list[Meaning]:
        amount = self.amount.predictors[0]._replace(name="amount")
        return [amount, Meaning("hurdle", self.hurdle_offset, 1.0, _PREFIX)]

    @property
    def quantity(self) -> str:
        return self.amount.quantity

    @property
    def explained(self) -> list[int]:
        return [0, 1]

    def scale_name(self, predictor: int) -> str:
        return "probit of P(y > 0)" if predictor else f"{self.amount.scale_name(0)}, given y > 0"

    def mean(self, latent: Latent) -> Floats:
        return ndtr(self._margins(latent)) * self.amount.mean(latent)

    def variance(self, latent: Latent) -> Floats:
        cleared = ndtr(self._margins(latent))
        return cleared * (self.amount.variance(latent) + (1 - cleared) * self.amount.mean(latent) ** 2)

    def zero_probability(self, latent: Latent) -> Floats:
        return ndtr(-self._margins(latent))

    def watched_noise(self, latent: Latent) -> Floats | None:
        return self.amount.watched_noise(latent)

    def observe(self, latent: Latent, noise: Noise) -> Floats:
        is_zero = noise.uniform(HURDLE_STREAM) < self.zero_probability(latent)
        return np.where(is_zero, 0.0, self.amount.observe(latent, noise))

    def limits(self, quantiles: Floats) -> Floats:
        return self.amount.limits(quantiles)

    def log_density(self, latent: Latent, y: Floats) -> Floats:
        of_amount = self.amount.log_density(latent, np.where(y > 0, y, 1))
        return log_ndtr(np.where(y > 0, 1, -1) * self._margins(latent)) + np.where(y > 0, of_amount, 0)

    def to_json(self) -> dict[str, Any]:
        return super().to_json() | {"amount": self.amount.to_json()}

    def _margins(self, latent: Latent) -> Floats:
        return latent.predictors[1] + np.float64(self.hurdle_offset)
