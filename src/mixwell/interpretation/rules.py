"""The most probable of a single tree's draws, as rules that people can read."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from mixwell.fitting.most_probable import BestTree
from mixwell.fitting.posterior import Posterior
from mixwell.forest.reading import bins_going_left
from mixwell.io.words import counted, printable


class Rule(NamedTuple):
    """One leaf: the `conditions` that lead to it, its `prediction`, and its `n_rows` in training."""

    conditions: tuple[str, ...]  # from the root down
    prediction: float  # the posterior mean given this tree; for a classifier, of `label`'s probability
    n_rows: int  # in training
    label: str | None = None  # the second of two classes, or the likeliest of more


@dataclass(frozen=True)
class TreeRules:
    """One tree, as a sequence of `Rule`, one for each leaf. Print it to read it."""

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


def rules_of(best: BestTree, posterior: Posterior) -> TreeRules:
    tree, layouts = best.tree, posterior.binning.columns
    n_splits_before: list[int] = (np.cumsum(tree.is_split) - tree.is_split).tolist()
    split_columns = tree.rules["column"]
    left_bins: dict[Any, set[int]] = {
        split: set(np.flatnonzero(flags).tolist())
        for column in np.unique(split_columns)
        for split, flags in zip(
            np.flatnonzero(split_columns == column), bins_going_left(tree, layouts, column), strict=True
        )
    }

    def below(node: int, conditions: tuple[str, ...], available: dict[int, set[int]]) -> Iterator[Rule]:
        split = n_splits_before[node]
        if not tree.is_split[node]:
            prediction, label = best.predictions[node - split]
            yield Rule(
                conditions,
                prediction,
                best.n_rows[node - split],
                None if label is None else printable(str(label)),
            )
            return
        index = int(split_columns[split])
        bins = available.get(
            index, set(range(1 - layouts[index]["has_missing"], layouts[index]["n_bins"] + 1))
        )
        for child, side in enumerate((bins & left_bins[split], bins - left_bins[split]), 2 * split + 1):
            condition = _condition(posterior, tree.rules[split], bins, side, is_left=child % 2 == 1)
            yield from below(child, (*conditions, condition), available | {index: side})

    return TreeRules(tuple(below(0, (), {})))


def _condition(posterior: Posterior, rule: Any, bins: set[int], side: set[int], is_left: bool) -> str:
    """That a row is in the bins of `side`, given that it is in `bins`."""
    index = int(rule["column"])
    column = posterior.columns[index]
    if side == {0}:
        return f"{printable(column.name)} is missing"
    if side == bins - {0}:
        return f"{printable(column.name)} is not missing"
    if posterior.binning.columns["n_subset_words"][index]:
        condition = column.describe_levels(level - 1 for level in sorted(side - {0}))
    else:
        condition = column.describe_cut(posterior.binning.cuts[index][rule["cut"] - 1], is_left)
    return condition + " or missing" * (0 in side)
