"""Whether a model fits, judged on rows left out. docs/checks.md gives the rules.

A check fails only if its misfit is both beyond chance and large enough to matter.
"""

from mixwell.interpretation.checks.results import Check, Checks, ModelCheckWarning
from mixwell.interpretation.checks.running import run_checks

__all__ = ["Check", "Checks", "ModelCheckWarning", "run_checks"]
