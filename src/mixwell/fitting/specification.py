"""A model with its rows laid out for sampling: what all chains share, and none changes."""

import hashlib
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mixwell.families import Data, Model
from mixwell.forest.arranging import format_1_order, row_order
from mixwell.forest.table import indexed, rearrange
from mixwell.terms.rows import TrainingRows


@dataclass(frozen=True)
class Specification:
    model: Model  # with its values in the engine's order
    training: TrainingRows

    @classmethod
    def of(cls, model: Model, data: Data, is_format_1: bool = False) -> Self:
        table, values = data.table, model.values
        order = (format_1_order if is_format_1 else row_order)(table, values["y"] + values.get("labels", 0))
        if order is not None:
            rearrange(table, order)
            values = {name: each[order] if len(each) else each for name, each in values.items()}
        training = TrainingRows(
            table, values, slice(None) if order is None else order, data.binning, data.columns
        )
        predictors = tuple(
            predictor._replace(
                terms=tuple(filter(None, (term.prepared(data.rows.X, training) for term in predictor.terms)))
            )
            for predictor in model.predictors
        )
        # The index comes last, so that the terms' scratch is free by then.
        return cls(
            replace(model, values=values, predictors=predictors), training._replace(table=indexed(table))
        )

    @property
    def n_rows(self) -> int:
        return self.training.table.n_rows

    def fingerprint(self) -> str:
        """Equal only for the same posterior, with its rows in the same order."""
        model = self.model
        priors = (
            model.family.name,
            model.family.offset,
            model.noise_prior,
            [each.terms for each in model.predictors],
        )
        digest = hashlib.sha256(repr(priors).encode())
        for array in (self.training.table.bins, *model.values.values()):
            digest.update(np.ravel(array).data)
        return digest.hexdigest()
