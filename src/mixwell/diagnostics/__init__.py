"""What draws say about convergence."""

from mixwell.diagnostics.convergence import Diagnosis, diagnose
from mixwell.diagnostics.export import to_arviz

__all__ = ["Diagnosis", "diagnose", "to_arviz"]
