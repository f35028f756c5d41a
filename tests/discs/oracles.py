"""Exact answers and naive methods, which share no code with the package."""

import numpy as np


def offsets(positions, box):
    """From each disc to each other, by the nearest image. Shape (..., n, n, 2)."""
    between = positions[..., None, :, :] - positions[..., :, None, :]
    return between if box.walls else between - box.sides * np.rint(between / box.sides)


def pair_distances(positions, box):
    first, second = np.triu_indices(positions.shape[-2], 1)
    return np.linalg.norm(offsets(positions, box)[..., first, second, :], axis=-1)


def uniform_points(box, shape, rng):
    return 0.5 * box.walls + rng.random((*shape, 2)) * (box.sides - box.walls)


def direct_samples(n, box, n_trials, rng):
    """Independent, exact samples: throw all the discs at once, and keep the throws with no overlap."""
    throws = uniform_points(box, (n_trials, n), rng)
    return throws[pair_distances(throws, box).min(axis=-1) >= 1]


def local_order(positions, box):
    """psi6 of each disc in (..., n, 2)."""
    bonds = offsets(positions, box) @ [1, 1j]
    bonds = np.take_along_axis(bonds, np.abs(bonds).argsort(axis=-1), axis=-1)[..., 1:]
    n_walls = box.walls * (np.minimum(positions, box.sides - positions) < 1).sum(axis=-1)
    counted = np.arange(bonds.shape[-1]) < 6 - 2 * n_walls[..., None]
    return (np.exp(6j * np.angle(bonds)) * counted).sum(axis=-1) / counted.sum(axis=-1)


def two_disc_compressibility(box):
    """Z, as the slope of the log of the legal volume, for boxes with sides of 2 or more."""

    def log_volume(log_area):
        a, b = box.sides * np.exp(log_area / 2) - box.walls
        excluded = np.pi * a * b - box.walls * (4 / 3 * (a + b) - 1 / 2)
        return np.log((a * b) ** 2 - excluded)

    return (log_volume(1e-5) - log_volume(-1e-5)) / 2e-5 / 2


def virial_compressibility(n, packing):
    """Six terms of the virial series, with the 1/n corrections of the first two."""
    ratios = [1, 4 / 3 - np.sqrt(3) / np.pi, 0.5322318, 0.3335560, 0.1988425]
    x = 2 * packing
    series = 1 + sum(ratio * x ** (k + 1) for k, ratio in enumerate(ratios))
    return series - (x + (3 * ratios[1] - 2) * x**2) / n
