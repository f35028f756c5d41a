"""Samplers for any target, given its log density in plain Python or compiled with Numba."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
