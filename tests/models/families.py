"""A small fit of every family to the penguins, for the tests of files and of interpretation."""

import numpy as np

import mixwell as mw

PENGUINS = mw.datasets.penguins().drop_nulls("body_mass_g")
X, Y = PENGUINS.drop("body_mass_g", "species"), PENGUINS["body_mass_g"].to_numpy()
TINY = {"n_chains": 2, "n_warmup": 20, "n_draws": 4, "n_jobs": 1, "random_state": 0}
FEW = {"n_trees": 6} | TINY
COIN = np.arange(len(Y)) % 3 > 0

FAMILIES = {
    "normal": (mw.BARTRegressor(sparse=True, target_scale="log", **FEW), {"y": Y}),
    "varying": (mw.BARTRegressor(noise="varying", n_noise_trees=3, **FEW), {"y": Y}),
    "student": (mw.BARTRegressor(noise="student", smooth=True, **FEW), {"y": Y}),
    "count": (mw.BARTRegressor(family="count", exposure="bill_depth_mm", **FEW), {"y": Y // 200}),
    "binary": (mw.BARTClassifier(**FEW), {"y": Y > 4000}),
    "classes": (mw.BARTClassifier(**FEW), {"y": PENGUINS["species"]}),
    "hurdle": (mw.BARTRegressor(family="hurdle", **FEW), {"y": COIN * Y / 7}),
    "count_hurdle": (mw.BARTRegressor(family="hurdle", **FEW), {"y": COIN * (Y // 1000)}),
    "ordinal": (mw.BARTClassifier(ordinal=[5, 4, 3, 2], **FEW), {"y": np.minimum(Y // 1000, 5)}),
    "tree": (mw.BayesianCARTRegressor(**TINY), {"y": Y}),
    "tree_of_classes": (mw.BayesianCARTClassifier(**TINY), {"y": PENGUINS["species"]}),
    "survival": (mw.BARTSurvival(**FEW), {"y": Y, "event": COIN}),
    "groups": (
        mw.BARTRegressor(groups={"island": ["bill_depth_mm"]}, offset="flipper_length_mm", **FEW),
        {"y": Y},
    ),
    "causal": (mw.CausalBART(n_effect_trees=4, **FEW), {"y": Y, "treatment": COIN}),
}
