"""MCMC in other fields: planted cliques, spin glasses, counting, phylogenetics and cosmology."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
