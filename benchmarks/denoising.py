"""The denoiser on noise that is not white: its error over the input's, and the 90% band's coverage.

    python -m benchmarks.denoising [--seeds 10] [--points 2000] [--noise independent]

Errors are root mean squares. Signals have sd 1 before each kind of noise rescales them.
"""

import numpy as np
from scipy.signal import lfilter

from benchmarks.common import new_parser, print_header, print_row
from mixwell import dyadic

SIGNALS = ("sine", *dyadic.STANDARD_SIGNALS)


def unit_signal(name, n):
    signal = np.sin(np.linspace(0, 6, n)) if name == "sine" else dyadic.standard_signal(name, n)
    return (signal - signal.mean()) / signal.std()


def counts(signal, rng, low=0.02, high=0.1):
    rate = low + (high - low) * (signal - signal.min()) / np.ptp(signal)
    return rng.poisson(rate).astype(float), rate


def rounded(signal, rng, size=0.07, sd=0.25):
    truth = 20 + size * signal
    return np.round(truth + rng.normal(0, sd, len(signal))), truth


def held(signal, rng, times=4, sd=0.5):
    """Only the noise is held: the signal moves on beneath it."""
    return signal + rng.normal(0, sd, len(signal)).repeat(times)[: len(signal)], signal


def logged_again(signal, rng, sd=0.5):
    """Each reading is logged one to five times."""
    which = np.arange(len(signal)).repeat(rng.integers(1, 6, len(signal)))[: len(signal)]
    truth = signal[np.searchsorted(which, which)]
    return truth + rng.normal(0, sd, len(signal))[which], truth


def filtered(signal, rng, ar=(0.7,), ma=(1.0,), sd=0.5, white=0.0):
    noise = lfilter(ma, [1, *np.negative(ar)], rng.normal(size=len(signal) + 500))[500:]
    return signal + sd * noise / noise.std() + rng.normal(0, white, len(signal)), signal


NOISES = {
    "counts, 0.02 to 0.1": (counts, {}),
    "counts, 0.05 to 3": (counts, {"low": 0.05, "high": 3}),
    "rounded; signal 0.07 steps, noise 0.25": (rounded, {}),
    "rounded; signal 0.7 steps, noise 0.25": (rounded, {"size": 0.7}),
    "rounded; signal 1 step, noise 0.1": (rounded, {"size": 1, "sd": 0.1}),
    "noise held 4 times": (held, {}),
    "logged 1 to 5 times": (logged_again, {}),
    "AR(0.7)": (filtered, {}),
    "AR(0.4)": (filtered, {"ar": [0.4]}),
    "AR(0.9)": (filtered, {"ar": [0.9]}),
    "AR(0.8) plus white": (filtered, {"ar": [0.8], "white": 0.25}),
    "moving average of 5": (filtered, {"ar": [], "ma": np.ones(5)}),
    "white": (filtered, {"ar": []}),
}


def scores(y, truth, **options):
    """The error over the input's, and the band's coverage."""
    found = dyadic.denoise(y, **options)
    lower, upper = found.band().T
    ratio = np.sqrt(np.mean((found.estimate - truth) ** 2) / np.mean((y - truth) ** 2))
    return ratio, np.mean((lower <= truth) & (truth <= upper))


def main(n_seeds, n, noise):
    print_header("noise", *SIGNALS)
    for name, (corrupt, settings) in NOISES.items():
        cells = []
        for signal in (unit_signal(name, n) for name in SIGNALS):
            cases = (corrupt(signal, np.random.default_rng(seed), **settings) for seed in range(n_seeds))
            ratio, coverage = np.mean([scores(*case, noise=noise) for case in cases], axis=0)
            cells.append(f"{ratio:.2f}, {coverage:.0%}")
        print_row(name, *cells)


if __name__ == "__main__":
    parser = new_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--points", type=int, default=2000)
    parser.add_argument("--noise", choices=["auto", "independent"], default="auto")
    given = parser.parse_args()
    main(given.seeds, given.points, given.noise)
