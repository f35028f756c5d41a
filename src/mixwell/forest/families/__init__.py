"""Outcome families. `update(outcome, ensemble, index, rng)` runs before each sweep of forest `index`. It draws
the family's latents and parameters, and sets that forest's `target`, `precision` and `noise_precision`.

To add one, write its file and name it in `UPDATES`. Only the families that are used are compiled.
"""

from mixwell.forest.families import causal, classes, count, gaussian, probit, student, survival, varying

UPDATES = {
    "none": gaussian.ignore_outcome,
    "normal": gaussian.update_gaussian,
    "varying": varying.update_varying,
    "student": student.update_student,
    "causal": causal.update_causal,
    "probit": probit.update_probit,
    "multinomial": classes.update_multinomial,
    "dirichlet": classes.update_dirichlet,
    "count": count.update_by_mean,
    "reciprocal count": count.update_by_reciprocal,
    "survival": survival.update_survival,
}
