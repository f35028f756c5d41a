"""Between the user's target and the engine's. Each file poses one kind of problem, and reads its draws."""

from mixwell.models.responses.base import Latent, Response
from mixwell.models.responses.causal import Causal
from mixwell.models.responses.classes import Binary, Classes
from mixwell.models.responses.count import Count
from mixwell.models.responses.numeric import Numeric
from mixwell.models.responses.survival import Survival

RESPONSES = {kind.__name__: kind for kind in (Binary, Causal, Classes, Count, Numeric, Survival)}

__all__ = [
    "RESPONSES",
    "Binary",
    "Causal",
    "Classes",
    "Count",
    "Latent",
    "Numeric",
    "Response",
    "Survival",
]
