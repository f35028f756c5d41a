"""A step of `ForestSampler` from Python, beside a built-in sweep and stochtree's low-level step, with 200 trees."""

import time

import numpy as np
import stochtree

import mixwell as mw
from benchmarks.common import print_header, print_row
from benchmarks.forest.contenders.mixwell_adapter import started_chains
from benchmarks.forest.data import friedman

N_ROWS, N_TREES = 10_000, 200


def stochtree_step(X, y):
    dataset, residual, rng = stochtree.Dataset(), stochtree.Residual(y.copy()), stochtree.RNG(0)
    dataset.add_covariates(X)
    noise = stochtree.GlobalModelConfig(global_error_variance=1.0)
    prior = stochtree.ForestModelConfig(
        num_trees=N_TREES,
        num_features=X.shape[1],
        num_observations=len(y),
        feature_types=np.zeros(X.shape[1], int),
        variable_weights=np.full(X.shape[1], 1 / X.shape[1]),
        alpha=0.95,
        beta=1.2,
        leaf_model_type=0,
        leaf_model_scale=np.array([[y.var() / N_TREES]]),
    )
    kept, forest = (
        stochtree.ForestContainer(N_TREES, 1, True, False),
        stochtree.Forest(N_TREES, 1, True, False),
    )
    sampler = stochtree.ForestSampler(dataset, noise, prior)
    sampler.prepare_for_sampler(dataset, residual, forest, 0, np.zeros(1))
    return lambda: sampler.sample_one_iteration(
        kept, forest, dataset, residual, rng, noise, prior, False, False, 1
    )


def main():
    X, y = (each.to_numpy() for each in friedman(N_ROWS))
    y = y - y.mean()
    sampler = mw.ForestSampler(X, y.std(), random_state=0)
    (chain,) = started_chains(
        mw.BARTRegressor(additive=False, smooth=False), X, y, 200, [np.random.default_rng(0)]
    )
    # Each is a call, its sweeps, and how often to make it in a round.
    steps = {
        "built-in sweep": (lambda: chain.advance(100), 100, 1),
        "ForestSampler.step": (lambda: sampler.step(y, 1.0), 1, 100),
        "stochtree": (stochtree_step(X, y), 1, 10),
    }
    seconds = {name: [] for name in steps}
    for _ in range(12):
        for name, (step, n_sweeps, n_calls) in steps.items():
            started = time.process_time()
            for _ in range(n_calls):
                step()
            seconds[name].append((time.process_time() - started) / (n_sweeps * n_calls))
    print_header("", "ms a sweep")
    for name, rounds in seconds.items():
        print_row(name, f"{1e3 * np.median(rounds[6:]):.2f}")


if __name__ == "__main__":
    main()
