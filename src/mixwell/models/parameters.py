"""The parameters that all the estimators share, documented once."""

import inspect

_OF_SUMS = """\
additive : bool, default=True
    Add a slope and a small spline for each ordered column, an effect for each level of a category, and a date's
    weekday, time of day and season.
smooth : bool or "auto", default="auto"
    Add soft trees, whose splits are smooth ramps. "auto" does if a pilot run finds that they predict better.
    With ``additive=False, smooth=False`` the model is a plain sum of trees. Counts, amounts, survival times and
    three or more unordered classes have no soft trees.
groups : column, list of columns, dict or None, default=None
    Columns of X, by name or position, that say which group a row is in: a school, a patient. Each group gets a random
    intercept. A dict gives each column's random slopes too, as in ``{"subject": ["days"]}``. A group that training
    never saw gets a fresh draw.
"""
_SHARED = """\
n_chains, n_warmup, n_draws : int or "auto", default="auto"
    Independent chains, the sweeps that each discards first, and the draws that each keeps. An automatic run goes
    on until it has converged, or has reached a cap on its work. With numbers, a chain makes exactly
    ``n_warmup + n_draws * thin`` sweeps.
thin : int, default=1
    Sweeps for each kept draw. With ``n_draws="auto"``, it multiplies the run and its cap.
n_jobs : int or None, default=-1
    Threads; -1 is one for each core. It never changes the draws.
random_state : int, Generator or None, default=None
    The same seed gives the same draws.
progress : bool, default=True
    Show a bar, on a terminal or in a notebook.
weights : "auto", "counts", "survey" or "precision", default="auto"
    What `sample_weight` and repeated rows mean. Counts are independent observations. Survey weights are scaled to
    their effective sample size. Precisions divide the noise variance. "auto" takes counts where the table is a
    frequency table, and otherwise takes weights for survey weights and counts a copied row once.
categorical : column, list of columns, dict or None, default=None
    Columns, by name or position, that are categories whatever their type. A dict gives each one's levels from
    lowest to highest, None for no order, or False to keep a column of numbers that looks like an identifier.
max_bins : int, default=255
    Of each ordered column, at whose boundaries the trees can cut.
split_probability, depth_penalty, max_depth : float, float or "auto", and int
    A node at depth d splits with prior probability ``split_probability * (1 + d) ** -depth_penalty``, unless d is
    `max_depth`. "auto" is 0.7, or 1.2 for a plain sum of trees. One tree has 1.
leaf_sd : float or None, default=None
    The prior sd of a leaf's value: in the target's units for a number, and otherwise on the link's scale. By
    default it follows from the data.
leaf_df : float or "auto", default="auto"
    The leaves' variance has the prior ``leaf_df * leaf_sd ** 2 / chi2(leaf_df)``, so infinity fixes it. "auto" learns
    it under a half-Cauchy prior, or fixes it if `leaf_sd` is given or the model has only hard trees.
offset : float, str or None, default=None
    The prior mean of the predictor, on the link's scale. By default it matches the target's mean. Or the name of a
    column of X that holds a known offset, which is added to each row's predictor as it stands.
sparse : bool, default=False
    Use Linero's Dirichlet prior on the columns, for a wide table in which few matter.
moves : "auto", str or dict, default="auto"
    One move's name, or the frequencies of "grow_prune", "twiggy", "informed", "informed_twiggy", "shift",
    "change", "rotate" and "splice".
moves_per_tree : int or None, default=None
    In each sweep. By default it follows the size of the table.

Attributes
----------
diagnostics_ : FitDiagnostics
    Whether the chains have converged, and how far another seed would move a prediction.
checks_ : Checks
    Whether the model fits the rows, and if not what to do.
parameters_ : dict of ndarray
    Draws of the scalar parameters by name, shape (chain, draw, ...).
columns_ : Columns
    Each column's name, kind, levels and range.
overview_ : Overview
    Quick scores, importance and curves, which the report shows.
n_features_in_, feature_names_in_
    As in scikit-learn."""


def with_shared_parameters[Estimator: type](estimator: Estimator) -> Estimator:
    """Continue a docstring that ends in its list of parameters."""
    estimator.__doc__ = (
        f"{inspect.cleandoc(estimator.__doc__ or '')}\n{_OF_SUMS * hasattr(estimator, 'additive')}{_SHARED}"
    )
    return estimator
