"""Find the most probable of a single tree's draws."""

import math
from typing import Any, NamedTuple

import numpy as np

from mixwell.fitting.chain import Chain
from mixwell.fitting.loop import new_clock
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.specification import Specification
from mixwell.forest.draws import IS_SPLIT, Trees
from mixwell.forest.merging import first_alike
from mixwell.forest.moves import make_schedule
from mixwell.forest.recording import plant_forest
from mixwell.forest.state import DIRICHLET, with_room


class BestTree(NamedTuple):
    """Its lists have one entry for each leaf."""

    tree: Trees
    predictions: list[
        tuple[float, Any]
    ]  # the posterior mean, and the class whose probability that is or None
    n_rows: list[int]


def most_probable_tree(specification: Specification, posterior: Posterior) -> BestTree:
    """Leaf values are integrated out, and the parameters are held at their posterior medians."""
    table, family = specification.training.table, posterior.family
    draws: Any = posterior.draws.terms[0, "forest"]
    forests, parameters = (
        draws.forests,
        {n: float(np.median(v)) for n, v in posterior.draws.parameters.items()},
    )
    chain = Chain(
        specification, make_schedule(table, {"grow_prune": 1}, 1), new_clock(), np.random.default_rng(0)
    )
    state: Any = chain.terms[0, "forest"]
    forest = with_room(state.forest, 2 * int((forests.ends - forests.starts)[:, IS_SPLIT].max()))
    forest.leaf.precision = np.median(draws.leaf_sd) ** -2
    # Only with those leaves is the engine's own likelihood the model's, with no latents in it.
    forest.predictor.noise_precision[0] = forest.leaf.kind == DIRICHLET
    root = forest.nodes[forest.roots[0]]
    root["total"], root["weight"] = (
        forest.predictor.target.sum(dtype=np.float64),
        specification.model.values["weights"].sum() or table.n_rows,
    )

    def planted_leaves(draw: int) -> Any:
        plant_forest(table, forest, forests[draw])
        return forest.nodes[forest.leaves[: forest.visit.n_leaves]]

    def log_posterior(draw: int) -> float:
        leaves = planted_leaves(draw)
        splits = forest.nodes[forest.splits[: len(leaves) - 1]]
        # Rules that differ only in their coins, or that mirror each other, are the same rule.
        n_twins = splits["n_coins"].sum() + np.count_nonzero(
            table.columns["n_subset_words"][splits["column"]]
        )
        score = forest.nodes[forest.roots[0]]["score"] + n_twins * math.log(2)
        return score + family.leaf_evidence(forest, leaves, parameters).sum()

    best = max(np.unique(first_alike(forests.trees, forests.ends)), key=log_posterior)
    leaves = planted_leaves(best)
    return BestTree(
        forests[best], family.leaf_predictions(forest, leaves, parameters), leaves["n_rows"].tolist()
    )
