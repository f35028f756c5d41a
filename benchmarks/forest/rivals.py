"""Contenders that are not BART. Each takes X, y and new rows, and gives the means at those rows."""

import numpy as np
import pandas as pd
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import KFold

N_TRIALS, N_INNER_FOLDS, PATIENCE, MOST_ROUNDS = 8, 3, 30, 2000
SEARCH = {
    "num_leaves": [4, 8, 16, 31, 63],
    "min_data_in_leaf": [3, 5, 10, 20, 40],
    "feature_fraction": [0.4, 0.7, 1.0],
    "bagging_fraction": [0.7, 1.0],
    "lambda_l2": [0, 1, 10],
}


def constant(X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame) -> np.ndarray:
    return np.full(len(X_new), y.mean())


def ridge(X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame) -> np.ndarray:
    """For complete numeric columns. Leave-one-out chooses the penalty."""
    return RidgeCV(np.logspace(-4, 4, 33)).fit(X, y).predict(X_new)


def catboost(X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame) -> np.ndarray:
    """Its defaults, with text columns declared as categories."""
    from catboost import CatBoostClassifier, CatBoostRegressor

    text = _text_columns(X)
    X, X_new = (rows.fillna(dict.fromkeys(text, "(missing)")) for rows in (X, X_new))
    options = {"cat_features": text, "thread_count": 1, "verbose": False, "allow_writing_files": False}
    if y.dtype == bool:
        return CatBoostClassifier(**options).fit(X, y.astype(int)).predict_proba(X_new)[:, 1]
    return CatBoostRegressor(**options).fit(X, y).predict(X_new)


def lightgbm(X: pd.DataFrame, y: pd.Series, X_new: pd.DataFrame) -> np.ndarray:
    """Its default shape and random others, each stopped early by inner cross-validation. The best is refitted."""
    import lightgbm as lgb

    text = _text_columns(X)
    levels = {name: pd.Index(X[name].dropna().unique()) for name in text}
    codes, new_codes = (
        rows.assign(**{name: levels[name].get_indexer(rows[name]) for name in text}).to_numpy(float)
        for rows in (X, X_new)
    )  # A code of -1 is a missing value to LightGBM.
    categories = [X.columns.get_loc(name) for name in text]
    rows = lgb.Dataset(codes, y.to_numpy(float), categorical_feature=categories, free_raw_data=False)
    fixed = {"objective": "binary" if y.dtype == bool else "regression", "learning_rate": 0.05}
    fixed |= {"bagging_freq": 1, "num_threads": 1, "verbose": -1, "feature_pre_filter": False, "seed": 0}
    rng, folds = np.random.default_rng(0), list(KFold(N_INNER_FOLDS).split(codes))
    shapes = [{}] + [
        {name: rng.choice(values) for name, values in SEARCH.items()} for _ in range(N_TRIALS - 1)
    ]
    trials = []
    for shape in shapes:
        stopping = [lgb.early_stopping(PATIENCE, verbose=False)]
        history = lgb.cv(fixed | shape, rows, MOST_ROUNDS, folds, callbacks=stopping)
        (losses,) = (values for name, values in history.items() if name.endswith("-mean"))
        trials.append((min(losses), int(np.argmin(losses)) + 1, shape))
    _, n_rounds, shape = min(trials, key=lambda trial: trial[0])
    return lgb.train(fixed | shape, rows, n_rounds).predict(new_codes)


def _text_columns(X: pd.DataFrame) -> list[str]:
    return list(X.select_dtypes(exclude=["number", "bool"]))


RIVALS = {rival.__name__: rival for rival in (catboost, lightgbm, constant, ridge)}
