"""What draws say about convergence."""

from mixwell.diagnostics.convergence import Diagnosis, diagnose
from mixwell.diagnostics.estimate import Estimate
from mixwell.diagnostics.export import to_arviz
from mixwell.diagnostics.stein import stein_discrepancy, stein_thin
from mixwell.diagnostics.stein_tuning import SteinTuning, stein_tune

__all__ = [
    "Diagnosis",
    "Estimate",
    "SteinTuning",
    "diagnose",
    "stein_discrepancy",
    "stein_thin",
    "stein_tune",
    "to_arviz",
]
