"""Interventional Shapley values: how far each column moves a row's prediction from the background's average."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mixwell.aliases import Floats
from mixwell.checks import require_choice, require_count, require_level
from mixwell.columns import Column
from mixwell.families import Family
from mixwell.fitting.posterior import Posterior, in_blocks, interval
from mixwell.forest.prediction import BLOCK_ROWS
from mixwell.io.words import counted, printable
from mixwell.terms.rows import Rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MOST_BACKGROUND, FEWEST_OWN_BACKGROUND = 1000, 10
_MOST_CELLS, _FEWEST_ROWS = 2**24, 8


@dataclass(frozen=True, eq=False, repr=False)
class Explanation:
    """Shapley values. `base + values.sum(axis=1)` is the prediction, on the scale named in `scale`.

    Where several predictors are explained, as three or more classes are, every array has a last axis for them.

    Attributes
    ----------
    values, lower, upper : ndarray of shape (row, column)
        The posterior mean of each column's contribution, and its credible interval.
    base : float
        The average prediction over the background.
    prediction : ndarray of shape (row,)
    scale : str
        What they are measured in: the mean itself or, with a link, such a thing as the log of the mean.
    names : list of str
        Of the columns.
    predictors : list of str
        Those that are explained, as `trees()` names them.
    table : polars.DataFrame
        One line for each value: `row`, `column`, `value` (the row's own, as text), `shapley`, `lower` and `upper`.
    """

    values: Floats
    lower: Floats
    upper: Floats
    base: Any
    scales: list[str]  # one for each predictor
    predictors: list[str]
    level: float
    columns: tuple[Column, ...]
    X: Floats  # as encoded

    @property
    def scale(self) -> str:
        return "; ".join(dict.fromkeys(self.scales))

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def prediction(self) -> Floats:
        return self.base + self.values.sum(axis=1)

    @property
    def table(self) -> pl.DataFrame:
        row, column, predictor = np.indices(np.atleast_3d(self.values).shape).reshape(3, -1)
        lines = {
            "row": row,
            "column": pl.Series(self.names)[column],
            "value": pl.Series(self._spelt(slice(None))[row, column].tolist()),
        }
        lines |= {"predictor": pl.Series(self.predictors)[predictor]} if self.values.ndim > 2 else {}
        numbers = {"shapley": self.values, "lower": self.lower, "upper": self.upper}
        return pl.DataFrame(lines | {name: each.ravel() for name, each in numbers.items()})

    def plot_waterfall(self, row: int = 0, of: Any = None, n_columns: int = 10) -> Figure:
        """Draw the steps from the base to one row's prediction, each with its interval.

        Parameters
        ----------
        row : int, default=0
            Its position.
        of : str, optional
            One of `predictors`, if there are several. By default the first or, if they share a scale, the highest.
        n_columns : int, default=10
            The most to name. The others make one step.
        """
        from mixwell.plots.explanations import plot_waterfall

        row = require_count("row", row, 0, len(self.X) - 1)
        place = int(np.argmax(self.prediction[row])) if len(set(self.scales)) == 1 else 0
        place = place if of is None else self._place(of)
        values, lower, upper = (
            np.atleast_3d(a)[row, :, place] for a in (self.values, self.lower, self.upper)
        )
        return plot_waterfall(
            list(zip(self.names, self._spelt(slice(row, row + 1))[0], strict=True)),
            np.ravel(self.base)[place],
            np.array([values, lower, upper]),
            self._title(place),
            require_count("n_columns", n_columns),
        )

    def plot_summary(self, of: Any = None, n_columns: int = 15) -> Figure:
        """Draw every row's value for the leading columns, coloured by the rank of the row's own value.

        Parameters
        ----------
        of : str, optional
            One of `predictors`. By default, each has a panel.
        n_columns : int, default=15
            The most to show.
        """
        from mixwell.plots.explanations import plot_summary

        places = range(len(self.predictors)) if of is None else [self._place(of)]
        panels = [(self._title(place), np.atleast_3d(self.values)[..., place]) for place in places]
        ordered = np.where(
            [column.kind not in ("category", "group") for column in self.columns], self.X, np.nan
        )
        return plot_summary(self.names, ordered, panels, require_count("n_columns", n_columns))

    def to_shap(self) -> Any:
        """The same as a `shap.Explanation`, for that package's plots. It needs ``pip install shap``."""
        try:
            import shap
        except ImportError as error:
            raise ImportError("to_shap needs the package shap: pip install shap") from error
        return shap.Explanation(
            self.values,
            base_values=np.broadcast_to(self.base, self.prediction.shape).copy(),
            data=self.X,
            display_data=self._spelt(slice(None)),
            feature_names=self.names,
            output_names=self.predictors if self.values.ndim > 2 else None,
        )

    def __repr__(self) -> str:
        bases = ", ".join(f"{each:.5g}" for each in np.ravel(self.base))
        heading = f"Shapley values of {counted(len(self.X), 'row')}, from a base of {bases}."
        return f"{heading} The scale is: {printable(self.scale)}.\n{self.table!r}"

    def _place(self, of: Any) -> int:
        require_choice("of", str(of), self.predictors)
        return self.predictors.index(str(of))

    def _title(self, place: int) -> str:
        return f"{self.predictors[place]}: {self.scales[place]}" if self.values.ndim > 2 else self.scale

    def _spelt(self, rows: slice) -> NDArray[np.object_]:
        pairs = zip(self.columns, self.X[rows].T, strict=True)
        return np.column_stack([_as_text(column, values) for column, values in pairs])


def _as_text(column: Column, values: Floats) -> NDArray[np.object_]:
    def spell(value: float) -> str:
        if np.isnan(value):
            return "missing"
        if column.kind == "boolean":
            return str(bool(value)).lower()
        return "new" if column.levels and value < 0 else column.spell(value)

    distinct, places = np.unique(values, return_inverse=True)
    return np.array(list(map(spell, distinct)), object)[places]


def background_keys(start: int, n_rows: int) -> Floats:
    """Of a large background, the rows with the least keys are used. They are the same if it comes in batches."""
    return np.random.Generator(np.random.PCG64(0).advance(start)).random(n_rows)


def explain(
    posterior: Posterior,
    rows: Rows,
    background: Rows,
    of: Any,
    level: float,
    n_background: int,
    n_jobs: int | None,
) -> Explanation:
    family, n_columns, numbers = posterior.family, len(posterior.columns), _chosen(posterior, of)
    level, meanings = require_level(level), family.predictors
    keys = background_keys(0, len(background))
    usual = background.X[np.sort(np.argsort(keys)[: require_count("n_background", n_background)])]
    blocks = [posterior.block(each) for each in np.split(usual, range(BLOCK_ROWS, len(usual), BLOCK_ROWS))]
    # Adding one function to every class changes no probability, so it must not show as a contribution.
    are_classes = _are_classes(family)
    needed = list(range(len(meanings))) if are_classes else numbers
    terms = {key: term for key, term in posterior.draws.terms.items() if key[0] in needed}
    explainers = [
        [(needed.index(k), term.shapley(each)) for (k, _), term in terms.items()] for each in blocks
    ]
    shares = [len(block.X) / len(usual) for block in blocks]
    offsets, scales = np.array([(meanings[k].offset, meanings[k].scale) for k in needed]).T

    def wanted(values: NDArray[Any]) -> NDArray[Any]:
        """From a first axis of the needed predictors."""
        return (values - values.mean(axis=0))[numbers] if are_classes else values

    def summarise(part: slice) -> Floats:
        block = posterior.block(rows.X[part])
        total = np.zeros((len(needed), len(posterior.draws), *block.X.shape[::-1]), np.float32)
        for number, (share, some) in enumerate(zip(shares, explainers, strict=True)):
            values = np.zeros_like(total) if number else total
            for place, add in some:
                add(block, values[place])
            values *= np.float32(share)
            if number:
                total += values
        draws = np.moveaxis(wanted(total), 0, -1)[:, :n_columns]
        means = draws.mean(axis=0, dtype=np.float64)[..., None]
        return np.concatenate([means, interval(draws, level)], axis=-1).swapaxes(0, 1)

    size = int(
        np.clip(_MOST_CELLS // (len(needed) * len(posterior.draws) * n_columns), _FEWEST_ROWS, BLOCK_ROWS)
    )
    summary = in_blocks(len(rows), size, summarise, n_jobs)
    summary *= np.array([meanings[k].scale for k in numbers])[:, None]
    summary[..., 1:].sort()  # A scale may be negative.
    sums = [posterior.sums(block, terms)[needed].mean(axis=(1, 2), dtype=np.float64) for block in blocks]
    base = wanted(offsets + scales * (np.array(shares) @ sums))
    is_one = len(numbers) == 1
    values, lower, upper = np.moveaxis(summary[:, :, 0] if is_one else summary, -1, 0)
    return Explanation(
        values,
        lower,
        upper,
        float(base[0]) if is_one else base,
        list(map(family.scale_name, numbers)),
        [meanings[k].name for k in numbers],
        level,
        posterior.columns.columns,
        np.array(rows.X[:, :n_columns]),
    )


def _are_classes(family: Family) -> bool:
    """Whether each class has a predictor of its own."""
    return sorted(each.name for each in family.predictors) == sorted(map(str, family.labels))


def _chosen(posterior: Posterior, of: Any) -> list[int]:
    family, meanings = posterior.family, posterior.family.predictors
    names = [meaning.name for meaning in meanings]
    if of is not None:
        require_choice("of", str(of), names)
        numbers = [names.index(str(of))]
    else:
        numbers = (
            [names.index(str(label)) for label in family.labels] if _are_classes(family) else family.explained
        )
    for position, extra in enumerate(family.extra_columns, len(posterior.columns)):
        for (number, _), term in posterior.draws.terms.items():
            if number in numbers and term.part([position], jointly=False) is not None:
                raise ValueError(
                    f"{names[number]!r} cannot be explained: X lacks the {extra.strip('()')}, which it uses."
                )
    return numbers
