"""Models whose exact values are known from brute-force enumeration."""

import math

import numpy as np

from mixwell.dyadic import DyadicCART, haar_signal

SMALL_Y = [1.5, 2, 0.5, 1, -1, -0.5, 1, 0.5, 0, -0.5, 0.5, -1, -2, -1.5, 1, 0]
SMALL_CAPS = {"grow_cap": 1.5, "prune_cap": 10}
LARGE_CAPS = {"grow_cap": math.exp(10), "prune_cap": math.exp(10)}


def small_cart():
    return DyadicCART(SMALL_Y, depth=3, c=0.25)


def signal_nodes(name, depth):
    spine = [2**level for level in range(depth)]
    return {"full": range(1, 2 ** (depth - 1)), "spine": spine, "deep": spine[-1:]}[name]


def noiseless_cart(name, depth, n):
    return DyadicCART(haar_signal(signal_nodes(name, depth), n), depth=depth)


def design_matrix(n, depth):
    columns = np.zeros((n, 2**depth))
    columns[:, 0] = 1
    for level in range(depth):
        width = n >> level
        for k in range(2**level):
            columns[k * width : (k + 1) * width, 2**level + k] = np.repeat([1, -1], width // 2) * 2 ** (
                level / 2
            )
    return columns
