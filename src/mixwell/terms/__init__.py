"""What adds up to a predictor. To add a term, write its file and name it in `TERMS`."""

from mixwell.terms.base import Role, Term, TermDraws
from mixwell.terms.forest import ForestTerm

TERMS: tuple[type[Term], ...] = (ForestTerm,)

__all__ = ["TERMS", "Role", "Term", "TermDraws"]
