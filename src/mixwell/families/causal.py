"""Any outcome under a treatment, as in Hahn, Murray and Carvalho's causal forest.

The outcome's predictor is a baseline, plus each effect times a multiplier that the row's treatment sets. The outcome's
own family sees only that sum. The effects are the first predictors, and the baselines follow.
"""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.columns import Columns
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
from mixwell.families.causal_update import collect, lend
from mixwell.families.noise import Noise
from mixwell.families.numeric import standardise
from mixwell.families.treatment import Treatment
from mixwell.forest.state import Predictor
from mixwell.settings import Settings
from mixwell.terms import Role
from mixwell.terms.base import ALWAYS, REBUILD, Step
from mixwell.terms.rows import Rows

_EFFECT_SHARE = 0.5  # of the baseline's prior sd
_INTERCEPT_SHARE = 4.0  # of the effect's, so that a trial of few groups is not shrunk towards no effect
_BEND_SHARE, _BEND_TREES = 0.4, 0.2  # of those of a dose's slope, for its other effects


@dataclass(frozen=True, eq=False)
class Causal(Family):
    """Its mean function is the effect: the difference that the treatment makes to the outcome's mean."""

    outcome: Family
    treatment: Treatment
    baselines: list[
        tuple[int, bool]
    ]  # the outcome's predictors that have effects, and whether each multiplies

    name = "causal"
    outcome_type: ClassVar[type[Family]]

    def __post_init__(self) -> None:
        super().__post_init__()
        if isinstance(self.treatment, dict):
            object.__setattr__(self, "treatment", Treatment(**self.treatment))
        if not (self.baselines and all(k in range(len(self.outcome.predictors)) for k, _ in self.baselines)):
            raise ValueError("the effects do not match the outcome")
        # These go by the class in other families.
        object.__setattr__(self, "has_intervals", self.outcome.has_intervals)
        object.__setattr__(self, "multiplies", self.outcome.multiplies)
        names = (
            ["(propensity)"]
            if self.n_propensities == 1
            else [f"(propensity of {a})" for a in self.treatment.arms[1:]]
        )
        object.__setattr__(self, "extra_columns", tuple(names))  # which only the baselines see

    @classmethod
    def of(cls, outcome: type[Family]) -> type[Family]:
        """The class that specifies models of this outcome."""
        borrowed = ("has_intervals", "multiplies", "usual_trees", "is_piloted", "can_hold_out", "settled")
        return type(
            cls.__name__,
            (cls,),
            {name: getattr(outcome, name) for name in borrowed} | {"outcome_type": outcome},
        )

    @classmethod
    def reserved_columns(cls, settings: Settings, columns: Columns) -> list[int]:
        return cls.outcome_type.reserved_columns(settings, columns)

    @classmethod
    def model_of(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        """A known offset belongs to the outcome."""
        return cls.specify(settings, data, pilot)

    @classmethod
    def specify(cls, settings: Settings, data: Data, pilot: Pilot) -> Model:
        model, values = cls.outcome_type.model_of(settings, data, pilot), data.rows.given["treatment"]
        treatment = Treatment.learn(settings.arms, values, data.counts)
        roles = {number: role for number, (role, _) in enumerate(model.predictors) if role.takes_effects}
        if settings.is_format_1:  # where a given leaf_sd did not reach the effect
            roles[0] = roles[0]._replace(sd=standardise(data, data.y, settings).sd)
        effects = [
            prior for role in roles.values() for prior in _effect_priors(settings, data, treatment, role)
        ]
        baselines = [(number, role.multiplies) for number, role in roles.items()]
        return replace(
            model,
            family=Causal(0.0, model.family.scale, model.family, treatment, baselines),
            values=model.values | {"treatment": values},
            predictors=(*effects, *model.predictors),
        )

    @property
    def n_effects(self) -> int:
        return len(self.baselines) * self.treatment.n_effects

    @property
    def n_propensities(self) -> int:
        return max(len(self.treatment.arms) - 1, 1)

    def _effects(self, values: Floats) -> Iterator[tuple[int, bool, Floats]]:
        """For each in turn: its baseline's number in the outcome, whether that multiplies, and its multipliers."""
        for number, multiplies in self.baselines:
            for multipliers in self.treatment.multipliers(values, multiplies):
                yield number, bool(multiplies), multipliers

    def links(self, model: Model) -> list[tuple[int, int, Floats]]:
        effects = enumerate(self._effects(model.values["treatment"]))
        return [
            (effect, self.n_effects + number, multipliers) for effect, (number, _, multipliers) in effects
        ]

    def updates(self, model: Model, state: State) -> dict[int, BoundCall]:
        """The outcome's own, by its own numbers."""
        first, values = (
            self.n_effects,
            {name: each for name, each in model.values.items() if name != "treatment"},
        )
        return self.outcome.updates(
            replace(model, family=self.outcome, values=values, predictors=model.predictors[first:]),
            state._replace(
                predictors=state.predictors[first:],
                stack=Predictor._make(each[first:] for each in state.stack),
            ),
        )

    def steps(self, model: Model, state: State) -> dict[int, list[Step]]:
        """An outcome's update comes before the first of its effects, so that it never sees one half collected."""
        updates, values, first = self.updates(model, state), model.values["treatment"], self.n_effects
        steps: dict[int, list[Step]] = {number: [] for number in range(len(state.predictors))}
        before, nothing = np.zeros(len(values)), {False: np.zeros(len(values)), True: np.ones(len(values))}
        for effect, (number, multiplies, multipliers) in enumerate(self._effects(values)):
            shared = state.predictors[first + number], state.predictors[effect], multipliers, multiplies
            if number in updates:
                steps[effect].append(Step(ALWAYS, updates.pop(number)))
            steps[effect].append(Step(ALWAYS, BoundCall(lend, *shared, before)))
            steps[effect + 1].append(Step(ALWAYS, BoundCall(collect, *shared, before)))
            steps[first + number].append(Step(REBUILD, BoundCall(collect, *shared, nothing[multiplies])))
        for number, call in updates.items():
            steps[first + number].append(Step(ALWAYS, call))
        return steps

    @property
    def parameters(self) -> dict[str, Parameter]:
        return self.outcome.parameters

    def in_user_units(self, parameters: dict[str, Floats]) -> dict[str, Floats]:
        return self.outcome.in_user_units(parameters)

    @property
    def predictors(self) -> list[Meaning]:
        meanings, arms, effects = self.outcome.predictors, self.treatment.arms, []
        for number, _ in self.baselines:
            name, _, scale, prefix = meanings[number]
            for place in range(1, 1 + self.treatment.n_effects):
                which = "" if self.treatment.n_effects == 1 else f" {arms[place] if arms else place}"
                on = f" on {name}" * (len(self.baselines) > 1)
                effects.append(
                    Meaning(f"effect{which}{on}", 0.0, scale, f"{prefix}effect{which}_".replace(" ", "_"))
                )
        return effects + [each._replace(name="baseline") if len(meanings) == 1 else each for each in meanings]

    @property
    def quantity(self) -> str:
        return "effect"

    @property
    def is_linear(self) -> bool:
        return self.outcome.is_linear and len(self.treatment.arms) == 2

    @property
    def labels(self) -> list[Any]:
        return self.treatment.arms[1:] if len(self.treatment.arms) > 2 else []

    @property
    def target_labels(self) -> list[Any]:
        return self.outcome.target_labels

    @property
    def reserved(self) -> list[int]:
        return self.outcome.reserved

    @property
    def explained(self) -> list[int]:
        return list(range(self.n_effects))

    def scale_name(self, predictor: int) -> str:
        if predictor >= self.n_effects:
            return self.outcome.scale_name(predictor - self.n_effects)
        scale = self.outcome.scale_name(self.baselines[predictor // self.treatment.n_effects][0])
        return f"effect on the {scale}" if self.treatment.arms else f"dose's coefficient in the {scale}"

    def check_rows(self, rows: Rows) -> None:
        self.outcome.check_rows(rows)

    def under(self, latent: Latent, treatment: float | None = None) -> Latent:
        """As the outcome's family reads it, had every row this treatment, or else its own."""
        rows, predictors = latent.rows, latent.predictors[self.n_effects :].copy()
        if treatment is not None:
            rows = Rows(rows.X, rows.given | {"treatment": np.full(len(rows), float(treatment))})
        for effect, (number, _, multipliers) in enumerate(self._effects(rows.given["treatment"])):
            predictors[number] += latent.predictors[effect] * multipliers.astype(np.float32)
        return Latent(predictors, latent.parameters, rows)

    def expected(self, latent: Latent, treatment: float | None = None) -> Floats:
        """The outcome's mean."""
        return self.outcome.mean(self.under(latent, treatment))

    def mean(self, latent: Latent) -> Floats:
        if self.is_linear:
            return self.link(latent.predictors[0])
        control = self.expected(latent, self.treatment.comparisons[0][1])
        effects = [self.expected(latent, treated) - control for treated, _ in self.treatment.comparisons]
        return np.stack(effects, axis=2) if self.labels else effects[0]

    def variance(self, latent: Latent) -> Floats:
        shares = self.treatment.shares or [0.25, 0.25]
        treated, control = self.treatment.comparisons[0]
        return sum(
            self.outcome.variance(self.under(latent, z)) / share
            for z, share in zip((control, treated), shares, strict=False)
        )  # type: ignore[return-value]

    def observe(self, latent: Latent, noise: Noise) -> NDArray[Any]:
        return self.outcome.observe(self.under(latent), noise)

    def limits(self, quantiles: Floats) -> Floats:
        return self.outcome.limits(quantiles)

    def log_density(self, latent: Latent, y: NDArray[Any]) -> Floats:
        return self.outcome.log_density(self.under(latent), y)

    def watched_noise(self, latent: Latent) -> Floats | None:
        return self.outcome.watched_noise(self.under(latent))

    def calibration(self, latent: Latent, y: NDArray[Any]) -> tuple[Floats, Floats, Floats]:
        return self.outcome.calibration(self.under(latent), y)

    def accuracy(
        self, forecast: Floats, observed: Floats, y: NDArray[Any], weights: Floats
    ) -> dict[str, float]:
        return self.outcome.accuracy(forecast, observed, y, weights)

    def to_json(self) -> dict[str, Any]:
        described = {
            "outcome": self.outcome.to_json(),
            "treatment": asdict(self.treatment),
            "baselines": self.baselines,
        }
        return described | {"name": self.name, "offset": self.offset, "scale": self.scale}


def is_constant_within(values: Floats, groups: NDArray[Any]) -> bool:
    _, firsts, places = np.unique(groups, return_index=True, return_inverse=True)
    return bool(np.array_equal(values, values[firsts][places]))


def _effect_priors(
    settings: Settings, data: Data, treatment: Treatment, baseline: Role
) -> list[PredictorPrior]:
    """The effect varies between groups too, unless the treatment was given to them whole."""
    values, df = data.rows.given["treatment"], settings.effect_leaf_df
    groups: list[Any] = [
        (key, [])
        for key, _ in settings.groups or []
        if not is_constant_within(values, data.rows.X[:, data.columns.position(key)])
    ]
    if df == "auto" and (settings.effect_leaf_sd is not None or not settings.additive):
        df = 3.0
    of_effect = Settings(
        n_trees=settings.n_effect_trees,
        additive=settings.additive,
        split_probability=settings.effect_split_probability,
        depth_penalty=settings.effect_depth_penalty,
        max_depth=settings.max_depth,
        leaf_sd=settings.effect_leaf_sd,
        leaf_df=math.inf if baseline.multiplies and df != "auto" else df,
        sparse=settings.sparse,
        groups=groups,
    )
    role = baseline._replace(
        sd=_EFFECT_SHARE * baseline.sd,
        prefix="effect_",
        is_weighted=True,
        n_columns=len(data.columns),
        has_groups=True,
        intercept_share=_INTERCEPT_SHARE,
    )
    first = PredictorPrior.of(of_effect, role)
    bend = replace(of_effect, n_trees=math.ceil(_BEND_TREES * of_effect.n_trees), groups=None)
    is_even = treatment.arms or baseline.multiplies
    later = first if is_even else PredictorPrior.of(bend, role._replace(sd=_BEND_SHARE * role.sd))
    return [first, *[later] * (treatment.n_effects - 1)]
