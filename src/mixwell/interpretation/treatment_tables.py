"""What the report shows of a treatment, as tables that hold no rows."""

from collections.abc import Sequence

import numpy as np

from mixwell.aliases import Floats
from mixwell.interpretation.effects import AverageEffect
from mixwell.interpretation.overlap import Overlap
from mixwell.interpretation.overview import Table

_N_BINS = 20


def effect_table(effects: Sequence[tuple[str, AverageEffect]]) -> Table:
    """Each effect comes with the rows that it is averaged over, in words."""
    lines = [(rows, each.comparison, each.value, *each.interval) for rows, each in effects]
    return dict(
        zip(
            ("rows", "comparison", "effect", "lower", "upper"),
            map(list, zip(*lines, strict=True)),
            strict=True,
        )
    )


def overlap_tables(overlap: Overlap, arms: Floats) -> dict[str, Table]:
    """`arms` has each row's. With more than two, each is drawn by the propensities of its own rows for it."""
    propensities = overlap.propensity
    if propensities.ndim == 2:
        propensities = propensities[np.arange(len(arms)), arms.astype(int)]
    counts = {
        f"{arm:g}": np.histogram(propensities, _N_BINS, (0, 1), weights=overlap.weights * (arms == arm))[0]
        .round()
        .tolist()
        for arm in np.unique(arms)
    }
    return {"propensities": counts, "overlap": {"is_poor": [overlap.is_poor], "headline": [overlap.headline]}}
