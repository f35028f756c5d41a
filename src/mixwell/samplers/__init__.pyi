from .adaptive import AdaptiveMetropolis as AdaptiveMetropolis
from .contract import Kernel as Kernel
from .hastings import Gibbs as Gibbs
from .hastings import MetropolisHastings as MetropolisHastings
from .random_walk import BallWalk as BallWalk
from .random_walk import RandomWalk as RandomWalk
from .result import Sample as Sample
from .sampling import sample as sample
