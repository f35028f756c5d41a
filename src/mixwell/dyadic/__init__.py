"""Bayesian CART in one dimension: its exact posterior, four samplers, their mixing theory, and a denoiser."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
