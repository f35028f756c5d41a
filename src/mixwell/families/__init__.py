"""One file for each likelihood. To add one, write its file and name it in `FAMILIES`."""

from mixwell.families import (
    by_arm,
    causal,
    count,
    dirichlet,
    gamma,
    hurdle,
    multinomial,
    normal,
    ordinal,
    probit,
    student,
    survival,
    varying,
)
from mixwell.families.base import Data, Family, Latent, Model

FAMILIES: dict[str, type[Family]] = {
    family.name: family
    for family in (
        normal.Normal,
        varying.VaryingNormal,
        by_arm.NormalByArm,
        student.Student,
        count.Count,
        gamma.Gamma,
        hurdle.Hurdle,
        probit.Probit,
        multinomial.Multinomial,
        ordinal.Ordinal,
        dirichlet.Dirichlet,
        survival.Survival,
        causal.Causal,
    )
}

__all__ = ["FAMILIES", "Data", "Family", "Latent", "Model"]
