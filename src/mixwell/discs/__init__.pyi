from .box import Box as Box
from .configuration import Configuration as Configuration
from .estimates import PairCorrelation as PairCorrelation
from .lattices import densest_packing as densest_packing
from .lattices import lattice as lattice
from .simulation import Simulation as Simulation
from .simulation import load as load
from .simulation import simulate as simulate
