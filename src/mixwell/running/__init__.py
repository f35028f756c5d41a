"""Seeds, parallel chains and progress, for every sampler in the library."""

from mixwell.running.rounds import Run, run_chains
from mixwell.running.seeds import RandomState, spawn_generators

__all__ = ["RandomState", "Run", "run_chains", "spawn_generators"]
