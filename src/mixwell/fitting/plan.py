"""How many chains to run, for how long and with which moves: the defaults, and what "auto" means.

Every decision depends on the draws and on counts of work, never on the clock, so a seed fixes the result.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any, Self

from mixwell.fitting.limits import require_room_for_chains
from mixwell.fitting.specification import Specification
from mixwell.forest.moves import Schedule, make_schedule
from mixwell.settings import RunSettings, check_settings

_ENOUGH_CHAINS, _MOST_AUTO_CHAINS = 16, 24
_AUTO_DRAWS = 256
_FIRST_THIN = 2
_FIXED_WARMUP = 1000
# Two caps on an automatic run, over all its chains: on visits to a tree, and on moves times rows.
_MOST_VISITS = 32_768 * 200
_VISITS_PER_ROW = 440  # if that is more, since chains on a larger table agree less
_MOST_ROW_MOVES = 3.6e11
_ROW_MOVES_PER_LATENT = 50
# If the whole cap would not bring R-hat down to this, it is better spent on more chains than on longer ones.
_HOPEFUL_RHAT = 1.02

_FOREST_MOVES = {
    "twiggy": 0.1,
    "grow_prune": 0.3,
    "shift": 0.45,
    "change": 0.05,
    "rotate": 0.07,
    "splice": 0.03,
}
_TREE_MOVES = {
    "twiggy": 0.3,
    "informed_twiggy": 0.1,
    "shift": 0.25,
    "change": 0.05,
    "rotate": 0.2,
    "splice": 0.1,
}


def first_schedule(run: RunSettings, specification: Specification) -> Schedule:
    table, is_one_tree = specification.training.table, specification.model.n_trees == 1
    # Lifting a tree out of the residual costs more, beside a move, the more rows there are.
    usual = 64 if is_one_tree else 1 + (table.n_rows >= 2000)
    moves_per_tree = run.moves_per_tree or usual
    if run.moves == "auto":
        frequencies = _TREE_MOVES if is_one_tree else _FOREST_MOVES
        return make_schedule(table, frequencies, moves_per_tree)._replace(adapt_frequencies=True)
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

    @classmethod
    def first(cls, run: RunSettings, specification: Specification) -> Self:
        n_trees = specification.model.n_trees
        if run.n_draws == "auto":
            n_draws, thin = _AUTO_DRAWS, _FIRST_THIN * int(run.thin)
            moves_per_sweep = n_trees * first_schedule(run, specification).moves_per_tree
            by_rows = _MOST_ROW_MOVES / (
                moves_per_sweep * specification.n_rows + _ROW_MOVES_PER_LATENT * specification.model.n_latents
            )
            n_visits = max(_MOST_VISITS, _VISITS_PER_ROW * specification.n_rows)
            budget, n_warmup = (
                min(n_visits / max(n_trees, 50), by_rows) * run.thin,
                n_draws * thin,
            )
        else:
            n_draws, thin, budget, n_warmup = int(run.n_draws), int(run.thin), 0, _FIXED_WARMUP
        # A single tree has more modes, and its chains are cheap.
        n_chains = (8 if n_trees == 1 else 4) if run.n_chains == "auto" else int(run.n_chains)
        require_room_for_chains(specification, n_chains, n_draws)
        n_warmup = n_warmup if run.n_warmup == "auto" else int(run.n_warmup)
        return cls(n_chains, n_warmup, n_draws, thin, budget, run.n_chains == "auto", run.n_warmup == "auto")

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
        thin = run.thin * (_FIRST_THIN if self.budget else 1)
        return (
            self.thin == thin
            and 0 <= self.budget < 1e15
            and all(getattr(run, n) == v for n, v in stated.items())
        )

    @property
    def n_sweeps(self) -> int:
        return self.n_warmup + self.n_draws * self.thin

    def longer(self, rhat: float) -> Self | None:
        """The plan with twice the thinning, so that time grows and the model does not, if that is worth it."""
        plan = self._doubled()
        if plan.n_chains * plan.n_sweeps > self.budget:
            return None
        # In a chain that mixes, the square of R-hat approaches 1 in proportion to 1 / length.
        is_hopeful = (rhat**2 - 1) * self.n_chains * self.n_sweeps / self.budget <= _HOPEFUL_RHAT**2 - 1
        crowds_out_chains = self.may_add_chains and _ENOUGH_CHAINS * plan.n_sweeps > self.budget
        return plan if is_hopeful or not crowds_out_chains else None

    def _doubled(self) -> Self:
        n_discarded = self.n_draws // 2 * self.thin if self.may_add_warmup else 0
        return replace(self, n_warmup=self.n_warmup + n_discarded, thin=2 * self.thin)

    def as_reached(self, saved: dict[str, Any]) -> Self:
        """The later plan that a checkpoint names. It must be one that this plan can lead to."""
        plan = self
        while asdict(plan) != saved:
            plan = plan._doubled()
            if plan.n_chains * plan.n_sweeps > self.budget:
                raise ValueError("its plan does not follow from these settings")
        return plan

    @property
    def n_spare_chains(self) -> int:
        """How many more chains of this length the budget allows."""
        affordable = min(_MOST_AUTO_CHAINS, int(self.budget // self.n_sweeps))
        return max(affordable - self.n_chains, 0) if self.may_add_chains else 0
