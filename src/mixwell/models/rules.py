"""The most probable of a single tree's draws, as rules that people can read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.forest.draws import IS_SPLIT
from mixwell.forest.ensemble import bare_ensemble, with_room
from mixwell.forest.merging import first_alike
from mixwell.forest.recording import plant_forest
from mixwell.forest.state import NO_NODE, Forest, Node
from mixwell.forest.table import as_flags
from mixwell.io.words import counted, printable
from mixwell.models.posterior import Posterior
from mixwell.models.responses import Binary, Classes, Numeric
from mixwell.models.training import Training


class Rule(NamedTuple):
    conditions: tuple[str, ...]  # from the root down
    prediction: float  # the posterior mean given this tree; for a classifier, of `label`'s probability
    n_rows: int  # in training
    label: str | None = None  # the second of two classes, or the likeliest of more


@dataclass(frozen=True)
class TreeRules:
    rules: tuple[Rule, ...]  # one per leaf, from left to right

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
        for conditions, prediction, n_rows, label in self:
            new = [d for d in range(len(conditions)) if conditions[: d + 1] != previous[: d + 1]]
            lines += [f"{'    ' * depth}if {conditions[depth]}:" for depth in new] or ["always:"]
            quantity = "mean" if label is None else f"P({label}) ="
            lines[-1] += f" {quantity} {prediction:.{digits}g} ({counted(n_rows, 'row')})"
            previous = conditions
        return "\n".join(lines)

    __repr__ = __str__

    def to_json(self) -> dict[str, Any]:
        return {"rules": self.rules}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> Self:
        rules = [
            Rule(tuple(map(printable, path)), float(mean), int(n), label and printable(label))
            for path, mean, n, label in saved["rules"]
        ]
        if not rules or not all(math.isfinite(rule.prediction) for rule in rules):
            raise ValueError("the most probable tree is damaged")
        return cls(tuple(rules))


def most_probable_rules(training: Training, posterior: Posterior) -> TreeRules:
    """Leaf values are integrated out, and the noise is held at its posterior median."""
    draws, problem, response = posterior.first_forest, training.problem, posterior.response
    sigma, leaf_sd = np.median(draws.scales, axis=0)
    forest = with_room(bare_ensemble(problem), 2 * int((draws.ends - draws.starts)[:, IS_SPLIT].max())).first
    if isinstance(response, Classes):  # The engine's own score then includes the likelihood.
        forest.status.noise_precision, forest.status.leaf_precision = 1.0, leaf_sd**-2
    root = forest.nodes[forest.roots[0]]
    root["total"] = forest.target.sum(dtype=np.float64)
    root["weight"] = problem.n_observations

    def weigh(draw: int) -> tuple[float, Floats]:
        """The tree's log posterior, and its leaves' predictions. It stays planted."""
        plant_forest(problem.table, forest, draws.forest(draw))
        n_leaves = forest.status.n_leaves
        leaves, splits = forest.nodes[forest.leaves[:n_leaves]], forest.nodes[forest.splits[: n_leaves - 1]]
        # Rules that differ only in their coins, or that mirror each other, are the same rule.
        n_twins = splits["n_coins"].sum() + np.count_nonzero(
            problem.table.columns["n_subset_words"][splits["column"]]
        )
        score = forest.nodes[forest.roots[0]]["score"] + n_twins * math.log(2)
        if isinstance(response, Classes):
            return score, np.zeros(0)
        assert isinstance(response, Binary | Numeric)
        evidence, predictions = response.fit_leaves(leaves["total"], leaves["weight"], leaf_sd, sigma)
        return score + evidence.sum(), predictions

    best = max(np.unique(first_alike(draws.trees, draws.ends)), key=lambda draw: weigh(draw)[0])
    predictions = weigh(best)[1]
    leaves = forest.leaves[: forest.status.n_leaves].tolist()
    if isinstance(response, Classes):
        by_node = {leaf: _likeliest_class(response, forest, leaf) for leaf in leaves}
    else:
        label = printable(str(response.classes[1])) if isinstance(response, Binary) else None
        by_node = {
            leaf: (float(prediction), label) for leaf, prediction in zip(leaves, predictions, strict=True)
        }
    return TreeRules(tuple(_rules_below(training, forest, forest.nodes[forest.roots[0]], (), {}, by_node)))


def _likeliest_class(response: Classes, forest: Forest, leaf: int) -> tuple[float, str | None]:
    in_leaf = as_flags(forest.rows[leaf])
    counts = (forest.tallies @ in_leaf)[response.forests] + forest.status.leaf_precision
    return float(counts.max() / counts.sum()), printable(str(response.classes[counts.argmax()]))


def _rules_below(
    training: Training,
    forest: Forest,
    node: Node,
    conditions: tuple[str, ...],
    available: dict[int, set[int]],
    predictions: dict[int, tuple[float, str | None]],
) -> Iterator[Rule]:
    if node["left"] == NO_NODE:
        prediction, label = predictions[node["id"]]
        yield Rule(conditions, prediction, int(node["n_rows"]), label)
        return
    index = int(node["column"])
    column, layout = training.columns[index], training.binning.columns[index]
    bins = available.get(index, set(range(1 - layout["has_missing"], layout["n_bins"] + 1)))
    if layout["n_subset_words"]:
        bits = as_flags(forest.subsets[node["id"]])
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
