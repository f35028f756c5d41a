"""Recover the density of matter in 32 x 32 x 32 cells from galaxy counts, in the manner of BORG.

The log density is a Gaussian field with a known power spectrum. A cell's count is Poisson, with a mean that
the survey dims with distance and masks altogether near one plane. The unknowns are the field's 32,768 white
noise values, whose prior is a standard normal. The chains fill in the masked cells from their surroundings.
"""

import numpy as np
from matplotlib.figure import Figure
from scipy import fft

import mixwell as mw

SIDE, GALAXIES_PER_CELL, LOG_SD = 32, 2.0, 0.8
SHAPE = (SIDE,) * 3


def amplitudes():
    """The root of a power spectrum that falls as k^-3, scaled to give the field an sd of LOG_SD."""
    squares = sum(k**2 for k in np.meshgrid(*[fft.fftfreq(SIDE, 1 / SIDE)] * 3, indexing="ij"))
    power = np.where(squares > 0, (squares + 4.0) ** -1.5 * np.exp(-squares / 200), 0)
    return LOG_SD * np.sqrt(power / power.mean())[..., : SIDE // 2 + 1]


def survey():
    """The mean count in each cell at unit density."""
    x, y, z = np.indices(SHAPE) - (SIDE - 1) / 2
    distance = np.sqrt(x**2 + y**2 + z**2)
    return GALAXIES_PER_CELL * np.exp(-((distance / (0.6 * SIDE)) ** 2)) * (np.abs(x) > 0.25 * distance)


AMPLITUDES, SELECTION = amplitudes(), survey()


def colour(white):
    """A symmetric linear map, so it also carries gradients back."""
    return fft.irfftn(fft.rfftn(white.reshape(SHAPE)) * AMPLITUDES, SHAPE)


def expected_counts(field):
    return SELECTION * np.exp(field - LOG_SD**2 / 2)


def log_posterior(white, counts):
    field = colour(white)
    return np.sum(counts * field - expected_counts(field)) - white @ white / 2


def gradient(white, counts):
    return colour(counts - expected_counts(colour(white))).ravel() - white


def infer(seed=0, n_draws=200):
    """The true field, the counts, the draws of the field as (chain, draw, x, y, z), and their diagnosis."""
    rng = np.random.default_rng(seed)
    truth = colour(rng.standard_normal(SHAPE))
    counts = rng.poisson(expected_counts(truth))
    found = mw.sample(
        log_posterior,
        starts=rng.standard_normal((4, SIDE**3)),
        n_draws=n_draws,
        kernel=mw.samplers.Hamiltonian(n_steps=30, mass="fixed"),
        gradient=gradient,
        args=(counts,),
        keep=lambda white: colour(white).astype(np.float32),
        n_warmup=80,
        thin=1,
        random_state=seed,
    )
    return truth, counts, found.draws, mw.diagnose(found.draws[..., 2::6, 2::6, 2::6])


def coverage(truth, draws):
    """The share of cells inside their 90% intervals: of all, of those seen, and of those masked."""
    lower, upper = np.quantile(draws, [0.05, 0.95], axis=(0, 1), method="weibull")
    inside = (lower <= truth) & (truth <= upper)
    return inside.mean(), inside[SELECTION > 0].mean(), inside[SELECTION == 0].mean()


def picture(truth, counts, draws):
    figure, middle = Figure(figsize=(13, 3.6), layout="constrained"), draws[..., SIDE // 2]
    panels = {
        "true log density": truth[..., SIDE // 2],
        "galaxies seen": np.ma.masked_where(SELECTION == 0, counts)[..., SIDE // 2],
        "posterior mean": middle.mean(axis=(0, 1)),
        "posterior sd": middle.std(axis=(0, 1)),
    }
    for column, (axes, (title, image)) in enumerate(zip(figure.subplots(1, 4), panels.items(), strict=True)):
        limits = {} if column % 2 else {"vmin": -2, "vmax": 2}
        figure.colorbar(axes.imshow(image, cmap="magma", **limits), shrink=0.8)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


if __name__ == "__main__":
    truth, counts, draws, diagnosis = infer()
    print(f"At {diagnosis.mean.size} cells: {diagnosis}")
    print(
        "90% intervals cover {:.1%} of all cells, {:.1%} of seen and {:.1%} of masked.".format(
            *coverage(truth, draws)
        )
    )
    picture(truth, counts, draws).savefig("density-field.png")
