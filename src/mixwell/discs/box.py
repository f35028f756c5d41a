"""The box, and the limits on what it may hold."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from mixwell.aliases import Floats
from mixwell.checks import require_count, require_positive

DISC_AREA = math.pi / 4
CLOSE_PACKING = math.pi / math.sqrt(12)
MOST_DISCS = 2_000_000
LEAST_PACKING = 0.001  # Cells cost memory and time even when they are empty.
# On longer sides a coordinate is rounded by more than 1e-12.
SHORTEST_SIDE, LONGEST_SIDE = 1.1, 8000.0


@dataclass(frozen=True)
class Box:
    """The rectangle from (0, 0) to (width, height).

    Parameters
    ----------
    width, height : float
        In disc diameters, from 1.1 to 8,000.
    walls : bool, default False
        Give the box hard walls. Otherwise it is periodic.
    """

    width: float
    height: float
    walls: bool = False

    def __post_init__(self) -> None:
        for name in ("width", "height"):
            side = require_positive(f"The box's {name}", getattr(self, name))
            if not SHORTEST_SIDE <= side <= LONGEST_SIDE:
                raise ValueError(
                    f"The box's {name} would be {side:,.5g} diameters, and must lie between {SHORTEST_SIDE} and "
                    f"{LONGEST_SIDE:,.0f}. Change the number of discs, the packing or the aspect."
                )
            object.__setattr__(self, name, side)
        if self.walls not in (True, False):
            raise ValueError(f"walls must be True or False, not {self.walls!r}.")
        object.__setattr__(self, "walls", bool(self.walls))

    @classmethod
    def holding(cls, n: int, packing: float, aspect: float = 1.0, walls: bool = False) -> Self:
        """The box, `aspect` times as wide as it is high, of which `n` discs cover the share `packing`."""
        return cls(*sides_for(n, packing, aspect), walls)

    @property
    def sides(self) -> Floats:
        """The width and the height, as an array."""
        return np.array([self.width, self.height])

    @property
    def area(self) -> float:
        """In square diameters."""
        return self.width * self.height

    @property
    def room(self) -> Floats:
        """The sides of the rectangle that the discs' centres can reach."""
        return self.sides - self.walls

    def packing(self, n: int) -> float:
        """The share of the box that `n` discs cover."""
        return n * DISC_AREA / self.area

    def __str__(self) -> str:
        return (
            f"{'walled' if self.walls else 'periodic'} box of {self.width:.5g} x {self.height:.5g} diameters"
        )


def sides_for(n: int, packing: float, aspect: float) -> tuple[float, float]:
    n, aspect = disc_count(n), require_positive("aspect", aspect)
    if require_positive("packing", packing) >= 1:
        raise ValueError(f"packing is the share of the box that discs cover, such as 0.65, not {packing:g}.")
    height = math.sqrt(n * DISC_AREA / float(packing) / aspect)
    return aspect * height, height


def disc_count(n: int) -> int:
    return require_count("The number of discs", n, 2, MOST_DISCS)
