"""One arrangement of discs, checked to be legal."""

from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial import KDTree

from mixwell.aliases import FilePath, Floats
from mixwell.storage import atomic_write

from .box import LEAST_PACKING, Box, disc_count
from .grid import build_grid
from .structure import fill_local_order, new_scratch

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: An overlap smaller than this is rounding.
TOLERANCE = 1e-9
_LINES_PER_WRITE = 50_000


class Configuration:
    """One arrangement of discs of diameter 1.

    Parameters
    ----------
    positions : array-like of shape (n, 2)
        The centres. A periodic box wraps them into itself.
    box : Box
        The box that holds them.

    Attributes
    ----------
    smallest_gap : float
        The least clearance between two discs, or a disc and a wall. Rounding can make it just negative.

    Raises
    ------
    ValueError
        If two discs overlap, or one crosses a wall.
    """

    def __init__(self, positions: ArrayLike, box: Box) -> None:
        if not isinstance(box, Box):
            raise ValueError(f"box must be a mixwell.discs.Box, not {box!r}.")
        centres = np.asarray(positions)
        if centres.dtype.kind not in "iuf" or centres.ndim != 2 or centres.shape[1] != 2:
            raise ValueError(
                f"Positions must be numbers of shape (n, 2), not {centres.dtype} {centres.shape}."
            )
        if (packing := box.packing(disc_count(len(centres)))) < LEAST_PACKING - TOLERANCE:
            raise ValueError(f"The packing must be at least {LEAST_PACKING}, not {packing:.3g}.")
        centres = np.array(centres, dtype=float, order="C")
        if not (finite := np.isfinite(centres).all(axis=1)).all():
            raise ValueError(f"The position of disc {finite.argmin()} is NaN or infinite.")
        if not box.walls:
            centres = centres % box.sides % box.sides  # The first can round up to the side itself.
        centres.flags.writeable = False
        self._positions, self._box = centres, box
        #: The least clearance between two discs, or a disc and a wall. Rounding can make it just negative.
        self.smallest_gap = self._checked_gap()

    @property
    def positions(self) -> Floats:
        """The centres, as a read-only array of shape (n, 2)."""
        return self._positions

    @property
    def box(self) -> Box:
        """The box that holds the discs."""
        return self._box

    @property
    def n(self) -> int:
        """The number of discs."""
        return len(self.positions)

    @property
    def packing(self) -> float:
        """The share of the box that the discs cover."""
        return self.box.packing(self.n)

    def local_order(self) -> NDArray[np.complex128]:
        """Each disc's psi6. Its modulus is 1 inside a perfect hexagon, and its angle is 6 times the hexagon's."""
        order = np.empty(self.n, complex)
        fill_local_order(build_grid(self.positions, self.box), new_scratch(self.n), order)
        return order

    def plot(self, colour: str = "order") -> Figure:
        """Draw the discs, coloured by the strength of their local "order" or by its "orientation"."""
        from mixwell.plots.discs import plot_discs

        box, title = self.box, f"{self.n:,} discs at packing {self.packing:.4g}"
        return plot_discs(
            self.positions, self.local_order(), box.sides, box.walls, colour=colour, title=title
        )

    def write_xyz(self, path: FilePath) -> None:
        """Write extended XYZ, with the box, the radius, and each disc's psi6 as a modulus and an angle."""
        order, repeats = self.local_order(), "F" if self.box.walls else "T"
        header = (
            f'{self.n}\nLattice="{self.box.width!r} 0 0 0 {self.box.height!r} 0 0 0 1" '
            f'Properties=species:S:1:pos:R:3:radius:R:1:order:R:1:angle:R:1 pbc="{repeats} {repeats} F"\n'
        )
        table = np.column_stack([self.positions, np.abs(order), np.angle(order)])
        with atomic_write(path) as file:
            file.write(header.encode())
            for rows in np.split(table, range(_LINES_PER_WRITE, self.n, _LINES_PER_WRITE)):
                file.write(b"X %r %r 0.0 0.5 %.4f %.4f\n" * len(rows) % tuple(rows.ravel().tolist()))

    def __repr__(self) -> str:
        return f"<{self.n:,} discs at packing {self.packing:.4g} in a {self.box}>"

    def _checked_gap(self) -> float:
        """Search with a tree, which shares no code with the cell list that it vouches for."""
        centres, box, to_wall = self.positions, self.box, np.array([np.inf])
        if box.walls:
            to_wall = np.minimum(centres, box.sides - centres).min(axis=1) - 0.5
            if to_wall.min() < -TOLERANCE:
                raise ValueError(
                    f"Disc {to_wall.argmin()} crosses a wall: centres must stay 0.5 inside the box."
                )
        # A tree is slow to search among many copies of one point, so find those by sorting.
        if len(np.unique(centres.view(complex))) < self.n:
            raise ValueError("Two discs have the same position.")
        tree = KDTree(centres, boxsize=None if box.walls else box.sides, balanced_tree=False)
        distances, nearest = (found[:, 0] for found in tree.query(centres, k=[2]))
        disc = distances.argmin()
        if distances[disc] < 1 - TOLERANCE:
            raise ValueError(
                f"Discs {disc} and {nearest[disc]} overlap: their centres are {distances[disc]:.10g} apart, "
                "and lengths are in diameters."
            )
        return float(min(distances[disc] - 1, to_wall.min()))
