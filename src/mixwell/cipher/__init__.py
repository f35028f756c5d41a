"""Break substitution ciphers by sampling from the posterior over keys."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
