"""Exact analysis of finite Markov chains: how fast they mix, and what the classical bounds say."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
