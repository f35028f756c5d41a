"""Exact analysis of finite Markov chains: how fast they mix, and what the classical bounds say."""

from mixwell.chains.chain import MarkovChain
from mixwell.chains.limits import TooLargeError

__all__ = ["MarkovChain", "TooLargeError"]
