"""Seeds, parallel chains and progress, for every sampler in the library."""

from mixwell.running.cluster import is_distributed
from mixwell.running.rounds import Run, run_chains
from mixwell.running.seeds import RandomState, spawn_generators

__all__ = ["RandomState", "Run", "is_distributed", "run_chains", "spawn_generators"]
