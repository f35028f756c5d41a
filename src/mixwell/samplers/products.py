"""The arithmetic of a leap, fused. Temporary arrays and calls to BLAS would cost more than a cheap density.

These are compiled even for a plain density. A `root` is empty if the shape is diagonal.
"""

from mixwell.aliases import Floats
from mixwell.compiling import allocating


@allocating
def displaced(origin: Floats, size: float, noise: Floats, root: Floats, scales: Floats) -> Floats:
    """origin + size * root @ noise."""
    moved = origin.copy()
    for row in range(moved.size):
        total = 0.0 if root.size else scales[row] * noise[row]
        for column in range(root.shape[1]):
            total += root[row, column] * noise[column]
        moved[row] += size * total
    return moved


@allocating
def squared_distance(position: Floats, mean: Floats, inverse_root: Floats, scales: Floats) -> float:
    """The squared length of inverse_root @ (position - mean)."""
    squares = 0.0
    for row in range(position.size):
        total = 0.0 if inverse_root.size else (position[row] - mean[row]) / scales[row]
        for column in range(inverse_root.shape[1]):
            total += inverse_root[row, column] * (position[column] - mean[column])
        squares += total * total
    return squares


@allocating
def squared_length(vector: Floats) -> float:
    squares = 0.0
    for k in range(vector.size):
        squares += vector[k] * vector[k]
    return squares
