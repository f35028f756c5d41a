"""A curved target, started far away: how long to run, a mean without bias, and twenty points to stand for it.

The target has x ~ N(0, 1) and y ~ N(x^2 / 2, 1), so its mean is (0, 0.5).
"""

import numpy as np

import mixwell as mw


def log_density(point):
    x, y = point
    return -(x**2 + (y - x**2 / 2) ** 2) / 2


def gradient(point):
    x, y = point
    return np.array([x * (y - x**2 / 2) - x, x**2 / 2 - y])


walk = mw.samplers.CoupledWalk(log_density, start=[8, -8], random_state=0)
print(walk.meet(random_state=0))
print(walk.estimate(n_pairs=100, random_state=0))

draws = mw.sample(log_density, [8, -8], random_state=0).draws
choices = {
    "evenly spaced": draws.reshape(-1, 2)[::200],
    "Stein-thinned": draws[mw.diagnostics.stein_thin(draws, gradient, 20)],
}
for name, points in choices.items():
    print(f"20 {name} draws: discrepancy {mw.diagnostics.stein_discrepancy(points, gradient):.2f}")
