"""How many chains to run, for how long and with which moves: the defaults, and what "auto" means.

Every decision depends on the draws and on counts of work, never on the clock, so a seed fixes the result.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from mixwell.fitting.limits import require_room_for_chains
from mixwell.fitting.specification import Specification
from mixwell.forest.moves import Schedule, make_schedule
from mixwell.settings import RunSettings, check_settings

_ENOUGH_CHAINS, _MOST_AUTO_CHAINS = 16, 24
# The draws that a chain keeps, and the first thinnings to choose from. With many trees it keeps fewer, so that the
# model stays small.
_FIRST_DRAWS, _MANY_TREES = ((256, (2,)), (160, (3, 4, 5))), 350
_FIXED_WARMUP = 1000
_OVERDRAFT = 2
_ROW_MOVES_PER_LATENT = 50


class _Effort(NamedTuple):
    """An automatic run has two caps, over all its chains: on visits to a tree, and on moves times rows."""

    moves: dict[str, float]
    moves_per_tree: tuple[int, int]  # on a small table, and on a large one
    rows: tuple[int, ...]
    most_visits: tuple[float, ...]  # at those numbers of rows, since chains on a larger table agree less
    most_row_moves: float
    # If the whole cap would not bring R-hat down to this, it is better spent on more chains than on longer ones.
    hopeful_rhat: float


_LARGE_TABLE = 2000
_PLAIN = _Effort(
    {"twiggy": 0.1, "grow_prune": 0.3, "shift": 0.45, "change": 0.05, "rotate": 0.07, "splice": 0.03},
    (1, 2),
    (14_895, 1_000_000),
    (32_768 * 200, 4.4e8),
    3.6e11,
    1.02,
)
# A single tree has no residual to share, so lifting it out is the least of its costs.
_ONE_TREE = _PLAIN._replace(
    moves={
        "twiggy": 0.3,
        "informed_twiggy": 0.1,
        "shift": 0.25,
        "change": 0.05,
        "rotate": 0.2,
        "splice": 0.1,
    },
    moves_per_tree=(64, 64),
)
# Small leaves come and go freely, so these trees gain more from new rules than from nudged ones.
_SMALL_TREES = _Effort(
    {"twiggy": 0.25, "grow_prune": 0.3, "shift": 0.22, "change": 0.15, "rotate": 0.03, "splice": 0.05},
    (3, 2),
    (1000, 3000, 8000, 20_000),
    (1e7, 1.25e7, 1.25e7, 2.2e7),
    8.8e11,
    1.15,
)


def _effort(specification: Specification) -> _Effort:
    model = specification.model
    return _ONE_TREE if model.n_trees == 1 else _PLAIN if model.is_plain else _SMALL_TREES


def first_schedule(run: RunSettings, specification: Specification) -> Schedule:
    table, effort = specification.training.table, _effort(specification)
    moves_per_tree = run.moves_per_tree or effort.moves_per_tree[table.n_rows >= _LARGE_TABLE]
    if run.moves == "auto":
        return make_schedule(table, effort.moves, moves_per_tree)._replace(adapt_frequencies=True)
    return make_schedule(table, {run.moves: 1} if isinstance(run.moves, str) else run.moves, moves_per_tree)


@dataclass(frozen=True)
class Plan:
    n_chains: int
    n_warmup: int
    n_draws: int
    thin: int
    budget: float  # the most sweeps, over all chains, that "auto" may reach; 0 for a stated length
    may_add_chains: bool
    may_add_warmup: bool
    hopeful_rhat: float = _PLAIN.hopeful_rhat

    @classmethod
    def first(cls, run: RunSettings, specification: Specification) -> Plan:
        model, effort, n_rows = specification.model, _effort(specification), specification.n_rows
        factors: tuple[int, ...]
        n_draws, factors, budget = run.n_draws, (1,), 0.0
        if run.n_draws == "auto":
            n_draws, factors = _FIRST_DRAWS[not model.is_plain and model.n_trees > _MANY_TREES]
            row_moves = model.n_visits * first_schedule(run, specification).moves_per_tree * n_rows
            by_rows = effort.most_row_moves / (row_moves + _ROW_MOVES_PER_LATENT * model.n_latents)
            by_visits = float(np.interp(n_rows, effort.rows, effort.most_visits)) / max(model.n_visits, 50)
            budget = min(by_visits * model.family.budget_factor, by_rows) * run.thin
        # A single tree has more modes, and its chains are cheap.
        n_chains = (8 if model.n_trees == 1 else 4) if run.n_chains == "auto" else int(run.n_chains)
        require_room_for_chains(specification, n_chains, n_draws)
        is_automatic = run.n_chains == "auto", run.n_warmup == "auto"

        def thinned_by(thin: int) -> Plan:
            usual_warmup = n_draws * thin if budget else _FIXED_WARMUP
            n_warmup = usual_warmup if run.n_warmup == "auto" else run.n_warmup
            return cls(
                n_chains, int(n_warmup), int(n_draws), thin, budget, *is_automatic, effort.hopeful_rhat
            )

        return max((thinned_by(int(run.thin) * factor) for factor in factors), key=cls._longest_run)

    def _longest_run(self) -> int:
        """The sweeps that doubling can reach within the budget, or 0 if this plan is already past it."""
        is_affordable = self.n_chains * self.n_sweeps <= self.budget
        return max(self.n_sweeps, self._doubled()._longest_run()) if is_affordable else 0

    def follows(self, run: RunSettings) -> bool:
        """Whether a first plan that a checkpoint names has what these settings state, and is sound."""
        check_settings(n_chains=self.n_chains, n_warmup=self.n_warmup, n_draws=self.n_draws, thin=self.thin)
        is_automatic = {
            "n_chains": self.may_add_chains,
            "n_warmup": self.may_add_warmup,
            "n_draws": self.budget > 0,
        }
        stated = {
            name: "auto" if automatic else getattr(self, name) for name, automatic in is_automatic.items()
        }
        factors = dict(_FIRST_DRAWS).get(self.n_draws, ()) if self.budget else (1,)
        return (
            self.thin / run.thin in factors
            and 0 <= self.budget < 1e15
            and all(getattr(run, n) == v for n, v in stated.items())
        )

    @property
    def n_sweeps(self) -> int:
        return self.n_warmup + self.n_draws * self.thin

    def longer(self, rhat: float, is_close: bool = False) -> Self | None:
        """The plan with twice the thinning, so that time grows and the model does not, if that is worth it.

        A run that `is_close` to convergence may overdraw the budget.
        """
        plan = self._doubled()
        if is_close and plan.n_chains * plan.n_sweeps <= _OVERDRAFT * self.budget:
            return plan
        if plan.n_chains * plan.n_sweeps > self.budget:
            return None
        # In a chain that mixes, the square of R-hat approaches 1 in proportion to 1 / length.
        is_hopeful = (rhat**2 - 1) * self.n_chains * self.n_sweeps / self.budget <= self.hopeful_rhat**2 - 1
        crowds_out_chains = self.may_add_chains and _ENOUGH_CHAINS * plan.n_sweeps > self.budget
        return plan if is_hopeful or not crowds_out_chains else None

    def _doubled(self) -> Self:
        n_discarded = self.n_draws // 2 * self.thin if self.may_add_warmup else 0
        return replace(self, n_warmup=self.n_warmup + n_discarded, thin=2 * self.thin)

    def as_reached(self, saved: dict[str, Any]) -> Self:
        """The later plan that a checkpoint names. It must be one that this plan can lead to."""
        plan = self
        while plan != type(self)(**saved):
            plan = plan._doubled()
            if plan.n_chains * plan.n_sweeps > _OVERDRAFT * self.budget:
                raise ValueError("its plan does not follow from these settings")
        return plan

    @property
    def n_spare_chains(self) -> int:
        """How many more chains of this length the budget allows."""
        affordable = min(_MOST_AUTO_CHAINS, int(self.budget // self.n_sweeps))
        return max(affordable - self.n_chains, 0) if self.may_add_chains else 0

    @property
    def n_added_chains(self) -> int:
        """Spare chains come in pairs, since an odd one would leave a core idle."""
        return self.n_spare_chains // 2 * 2
