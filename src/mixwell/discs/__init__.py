"""Hard discs in a box, by single-disc Metropolis and by event chains. Lengths are in disc diameters."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
