"""What adds up to a predictor. To add a term, write its file and name it in `TERMS`."""

from mixwell.terms.additive import AdditiveTerm
from mixwell.terms.base import Role, Term, TermDraws
from mixwell.terms.calendar import CalendarTerm
from mixwell.terms.forest import ForestTerm
from mixwell.terms.groups import GroupTerm
from mixwell.terms.levels import LevelTerm
from mixwell.terms.offset import OffsetTerm
from mixwell.terms.soft import SoftTerm

# In the order of their updates, so that a trend goes first to the terms that hold it best.
TERMS: tuple[type[Term], ...] = (
    OffsetTerm,
    AdditiveTerm,
    CalendarTerm,
    LevelTerm,
    GroupTerm,
    SoftTerm,
    ForestTerm,
)

__all__ = ["TERMS", "Role", "Term", "TermDraws"]
