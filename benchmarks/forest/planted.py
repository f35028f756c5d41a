"""An exactness check at full scale: do 90% intervals cover a function that was drawn from the model's own prior?

The default model settles its prior on a real table. A chain without a likelihood draws a function from that prior,
noise of the real size is added, and the model is fitted again under the very same prior.
"""

from dataclasses import replace

import numpy as np

import mixwell as mw
from benchmarks.forest import script
from benchmarks.forest.contenders.base import TAILS
from benchmarks.forest.data import splits
from benchmarks.forest.default_fits import N_MONITORED_ROWS, cpu_timed
from mixwell.families.external import External
from mixwell.fitting import sampling
from mixwell.fitting.chain import Chain
from mixwell.fitting.plan import first_schedule
from mixwell.fitting.posterior import Posterior
from mixwell.fitting.specification import Specification
from mixwell.fitting.training import Training
from mixwell.settings import RunSettings
from mixwell.terms.rows import Rows

N_WARMUP, N_SWEEPS = 400, 1000  # of the chains that give the noise level and the planted function


def last_draw(training: Training, specification: Specification, run: RunSettings, rng) -> Posterior:
    chain = Chain.start(specification, first_schedule(run, specification), N_WARMUP, N_SWEEPS, rng)
    chain.run(N_SWEEPS)
    data = training.data
    return Posterior(data.columns, data.binning, specification.model.family, chain.current(), 1, len(data.y))


def without_likelihood(specification: Specification) -> Specification:
    model = specification.model
    family = External(model.family.offset, model.family.scale)
    return replace(specification, model=replace(model, family=family, starts_flat=True))


def with_target(training: Training, y: np.ndarray) -> Training:
    """The offset, the scale and every term's prior stay as they were."""
    specification = training.specification
    model, rows = specification.model, specification.training
    standard = ((y - model.family.offset) / model.family.scale).astype(np.float32)
    values = model.values | {"y": standard[rows.order]}
    return training._replace(
        data=training.data._replace(y=y),
        specification=Specification(replace(model, values=values), rows._replace(values=values)),
    )


def check(training: Training, run: RunSettings, held_out: Rows, sigma: float, rng) -> dict[str, object]:
    planted = last_draw(training, without_likelihood(training.specification), run, rng)
    signal, truth = (planted.mean_draws(rows)[0, 0] for rows in (training.data.rows, held_out))
    fit, seconds = cpu_timed(
        sampling.sample, with_target(training, rng.normal(signal, sigma)), run, None, training.settings
    )
    draws = fit.posterior.mean_draws(held_out)
    lower, upper = np.quantile(draws, TAILS, axis=(0, 1))
    return {
        "sd of the function / noise": f"{truth.std() / sigma:.1f}",
        "covered": f"{np.mean((lower <= truth) & (truth <= upper)):.1%}",
        "error / posterior sd": f"{np.sqrt(np.mean((draws.mean((0, 1)) - truth) ** 2) / draws.var((0, 1)).mean()):.2f}",
        "R-hat": f"{np.median(mw.diagnose(draws[..., :N_MONITORED_ROWS]).rhat):.3f}",
        "converged": "yes" if fit.diagnostics.converged else "no",
        "seconds": f"{seconds:.0f}",
    }


def main() -> None:
    parser = script.parser(__doc__, ["Computers"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="one for each function")
    arguments = parser.parse_args()
    for data in arguments.data:
        X, y, X_test, _ = splits(data)[0]
        model = mw.BARTRegressor(n_jobs=1, random_state=0, progress=False, **dict(arguments.set))
        training = model._prepare(X, y, None, model._settings(), None, {})
        run, held_out = RunSettings.among(model.get_params()), Rows(training.data.columns.encode(X_test), {})
        real = last_draw(training, training.specification, run, np.random.default_rng(0))
        sigma = real.parameters["sigma"].item()
        rows = []
        for seed in arguments.seeds:
            rows.append(
                {"seed": seed} | check(training, run, held_out, sigma, np.random.default_rng([1, seed]))
            )
            script.log.info("%s", rows[-1])
        terms = ", ".join(term.kind for term in training.specification.model.predictors[0].terms)
        title = f"{data}: {terms}; {training.settings.n_trees} trees; noise sd {sigma:.3g}."
        script.print_table(
            f"{title} The true function inside 90% intervals, at {len(X_test):,} held-out rows.", rows
        )


if __name__ == "__main__":
    main()
