"""Small random choices."""

from numpy.random import Generator

from mixwell.compiling import inlined


@inlined
def below(rng: Generator, n: int) -> int:
    """Uniform on 0..n-1, to within 2**-53, and several times quicker than `rng.integers`."""
    return int(rng.random() * n)


@inlined
def coin(rng: Generator) -> bool:
    return rng.random() < 0.5
