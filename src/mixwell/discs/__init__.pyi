from .box import Box as Box
from .configuration import Configuration as Configuration
from .estimates import PairCorrelation as PairCorrelation
from .lattices import densest_packing as densest_packing
from .lattices import lattice as lattice
from .saving import load as load
from .simulation import Simulation as Simulation
from .simulation import simulate as simulate
