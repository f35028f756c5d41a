"""The most probable of a single tree's draws, as rules that people can read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixwell.forest.chain import bare_forest
from mixwell.forest.draws import IS_SPLIT
from mixwell.forest.merging import first_alike
from mixwell.forest.recording import plant_forest
from mixwell.forest.state import NO_NODE, Forest, Node, enlarged
from mixwell.io.text import printable
from mixwell.models.posterior import Posterior
from mixwell.models.responses import Binary, Floats
from mixwell.models.training import Training


class Rule(NamedTuple):
    conditions: tuple[str, ...]  # from the root down
    prediction: (
        float  # the posterior mean given this tree; for a classifier, of the second class's probability
    )
    n_rows: int  # in training


@dataclass(frozen=True)
class TreeRules:
    rules: tuple[Rule, ...]  # one per leaf, from left to right
    quantity: str  # what is predicted

    def __len__(self) -> int:
        return len(self.rules)

    def __iter__(self) -> Iterator[Rule]:
        return iter(self.rules)

    def __str__(self) -> str:
        predictions = np.array([rule.prediction for rule in self])
        # Enough digits to tell apart predictions that are far from zero.
        digits = 4 + int(np.log10(max(np.abs(predictions).max() / (np.ptp(predictions) or np.inf), 1)))
        lines: list[str] = []
        previous: tuple[str, ...] = ()
        for conditions, prediction, n_rows in self:
            new = [d for d in range(len(conditions)) if conditions[: d + 1] != previous[: d + 1]]
            lines += [f"{'    ' * depth}if {conditions[depth]}:" for depth in new] or ["always:"]
            lines[-1] += f" {self.quantity} {prediction:.{digits}g} ({n_rows:,} row{'s' * (n_rows != 1)})"
            previous = conditions
        return "\n".join(lines)

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        return {"quantity": self.quantity, "rules": self.rules}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        rules = [Rule(tuple(map(printable, path)), float(mean), int(n)) for path, mean, n in saved["rules"]]
        if not rules or not all(math.isfinite(rule.prediction) for rule in rules):
            raise ValueError("the most probable tree is damaged")
        return cls(tuple(rules), printable(saved["quantity"]))


def most_probable_rules(training: Training, posterior: Posterior) -> TreeRules:
    """Leaf values are integrated out, and the noise is held at its posterior median."""
    draws, problem, response = posterior.draws, training.problem, posterior.response
    sigma, leaf_sd = np.median(draws.scales, axis=0)
    forest = bare_forest(problem)
    forest = enlarged(forest, 2 * int((draws.ends - draws.starts)[:, IS_SPLIT].max()) + len(forest.nodes))
    root = forest.nodes[forest.roots[0]]
    root["total"] = forest.target.sum(dtype=np.float64)
    root["weight"] = problem.outcome.repeats.sum() or problem.table.n_rows

    def weigh(draw: int) -> tuple[float, Floats]:
        """The tree's log posterior, and its leaves' predictions. It stays planted."""
        plant_forest(problem.table, forest, draws.forest(draw))
        n_leaves = forest.status.n_leaves
        leaves, splits = forest.nodes[forest.leaves[:n_leaves]], forest.nodes[forest.splits[: n_leaves - 1]]
        # Rules that differ only in their coins, or that mirror each other, are the same rule.
        n_twins = splits["n_coins"].sum() + np.count_nonzero(
            problem.table.columns["n_subset_words"][splits["column"]]
        )
        log_prior = forest.nodes[forest.roots[0]]["score"] + n_twins * math.log(2)  # the likelihood is off
        evidence, predictions = response.fit_leaves(leaves["total"], leaves["weight"], leaf_sd, sigma)
        return log_prior + evidence.sum(), predictions

    best = max(np.unique(first_alike(draws.trees, draws.ends)), key=lambda draw: weigh(draw)[0])
    predictions = weigh(best)[1]
    by_node = dict(zip(forest.leaves.tolist(), predictions.tolist(), strict=False))
    rules = tuple(_rules_below(training, forest, forest.nodes[forest.roots[0]], (), {}, by_node))
    quantity = f"P({printable(str(response.classes[1]))}) =" if isinstance(response, Binary) else "mean"
    return TreeRules(rules, quantity)


def _rules_below(
    training: Training,
    forest: Forest,
    node: Node,
    conditions: tuple[str, ...],
    available: dict[int, set[int]],
    predictions: dict[int, float],
) -> Iterator[Rule]:
    if node["left"] == NO_NODE:
        yield Rule(conditions, predictions[node["id"]], int(node["n_rows"]))
        return
    index = int(node["column"])
    column, layout = training.columns[index], training.binning.columns[index]
    bins = available.get(index, set(range(1 - layout["has_missing"], layout["n_bins"] + 1)))
    if layout["n_subset_words"]:
        bits = np.unpackbits(forest.subsets[node["id"]].view(np.uint8), bitorder="little")
        goes_left = set(np.flatnonzero(bits).tolist())
    else:
        goes_left = set(range(1 - node["missing_left"], int(node["cut"]) + 1))
    for child, side in ((node["left"], bins & goes_left), (node["right"], bins - goes_left)):
        if side == {0}:
            condition = f"{printable(column.name)} is missing"
        elif side == bins - {0}:
            condition = f"{printable(column.name)} is not missing"
        else:
            if layout["n_subset_words"]:
                condition = column.describe_levels(level - 1 for level in sorted(side - {0}))
            else:
                condition = column.describe_cut(
                    training.binning.cuts[index][node["cut"] - 1], child == node["left"]
                )
            condition += " or missing" * (0 in side)
        below = (*conditions, condition)
        yield from _rules_below(
            training, forest, forest.nodes[child], below, available | {index: side}, predictions
        )
