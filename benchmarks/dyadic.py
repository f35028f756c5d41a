"""The dyadic model beside its peers. Needs PyWavelets and scikit-image.

python -m benchmarks.dyadic exact | steps | denoise | accuracy | mixing
"""

import math
import time
from functools import partial

import numpy as np
import pywt
from skimage.restoration import cycle_spin, denoise_wavelet

from benchmarks.common import run_job
from mixwell import dyadic

rng = np.random.default_rng(0)


def best_times(*jobs, repeats):
    """Seconds for each job. They take turns, so that all meet the same load."""
    times = np.empty((repeats + 1, len(jobs)))
    for repeat, index in np.ndindex(times.shape):
        started = time.perf_counter()
        jobs[index]()
        times[repeat, index] = time.perf_counter() - started
    return times[1:].min(axis=0)


def bayes_shrink(y, n_shifts):
    settings = {"wavelet": "haar", "method": "BayesShrink", "mode": "soft", "rescale_sigma": True}
    return cycle_spin(y, denoise_wavelet, n_shifts - 1, func_kw=settings, workers=1, channel_axis=None)


def scaled(name, n, signal_to_noise):
    signal = dyadic.standard_signal(name, n)
    return signal * signal_to_noise / signal.std()


def exact():
    y = scaled("blocks", 2**20, 7) + rng.normal(size=2**20)

    def summarised():
        posterior = dyadic.DyadicCART(y).exact()
        return posterior.log_evidence, posterior.most_probable_tree, posterior.mean()

    jobs = {
        "PyWavelets Haar transform": lambda: pywt.wavedec(y, "haar"),
        "model and node probabilities": lambda: dyadic.DyadicCART(y).exact(),
        "with evidence, mode and mean": summarised,
        "model and band": lambda: dyadic.DyadicCART(y).exact().band(),
    }
    times = best_times(*jobs.values(), repeats=7)
    for name, seconds in zip(jobs, times, strict=True):
        print(f"{name:30}{1e3 * seconds:7.1f} ms {seconds / times[0]:5.1f}x")


def steps(n_steps=1_000_000, nodes=(1, 2, 3, 5)):
    print("ns per step, set-up included   depth 8  depth 16  ratio")
    carts = [dyadic.DyadicCART(dyadic.haar_signal(nodes, n) + rng.normal(size=n)) for n in (2**9, 2**17)]
    for sampler in dyadic.SAMPLERS:
        jobs = [partial(cart.sample, sampler, n_steps, n_chains=1, random_state=0) for cart in carts]
        shallow, deep = best_times(*jobs, repeats=2) * 1e9 / n_steps
        print(f"{sampler:30}{shallow:8.0f}{deep:10.0f}{deep / shallow:7.2f}")


def denoise():
    print("      n  mixwell, all shifts   BayesShrink, 16 shifts   BayesShrink, 64 shifts")
    for n, repeats in ((2**11, 20), (2**15, 5), (2**20, 2)):
        y = scaled("doppler", n, 7) + rng.normal(size=n)
        peers = (partial(bayes_shrink, y, n_shifts) for n_shifts in (16, 64))
        ours, *theirs = 1e3 * best_times(lambda y=y: dyadic.denoise(y).band(), *peers, repeats=repeats)
        print(f"{n:7}{ours:18.1f} ms", *(f"{ms:14.1f} ms {ms / ours:5.1f}x" for ms in theirs))


def accuracy(n_repeats=10):
    """Geometric means over lengths 512 to 8,192 and signal-to-noise ratios 3 and 7, with unit noise."""
    print("squared error   mixwell  BayesShrink 16  BayesShrink 64  90% coverage  on the steepest 5%")
    rows = {}
    for name in dyadic.STANDARD_SIGNALS:
        results = []
        for n in (512, 2048, 8192):
            for signal in [scaled(name, n, 3), scaled(name, n, 7)] * n_repeats:
                y = signal + rng.normal(size=n)
                result = dyadic.denoise(y)
                estimates = result.estimate, bayes_shrink(y, 16), bayes_shrink(y, 64)
                lower, upper = result.band().T
                covered, slope = (lower <= signal) & (signal <= upper), np.abs(np.gradient(signal))
                steep = (slope > 0) & (slope >= np.quantile(slope, 0.95))
                errors = [math.log(np.mean((estimate - signal) ** 2)) for estimate in estimates]
                results.append([*errors, covered.mean(), covered[steep].mean()])
        rows[name] = np.mean(results, axis=0)
    rows["all"] = np.mean(list(rows.values()), axis=0)
    for name, row in rows.items():
        print(f"{name:10}", *(f"{value:14.4f}" for value in (*np.exp(row[:3]), *row[3:])))


def mixing():
    """Exact mixing times of the lazy kernels at depth 4 and n = 64, with caps of e^10 and no noise."""
    print(f"{'':6}", *(f"{sampler:>16}" for sampler in dyadic.SAMPLERS))
    for name, nodes in {"full": range(1, 8), "spine": (1, 2, 4, 8), "deep": (8,)}.items():
        cart = dyadic.DyadicCART(dyadic.haar_signal(nodes, 64), depth=4)
        chains = (
            cart.chain(sampler, grow_cap=math.e**10, prune_cap=math.e**10) for sampler in dyadic.SAMPLERS
        )
        print(f"{name:6}", *(f"{chain.mixing_time():16.4g}" for chain in chains))


if __name__ == "__main__":
    run_job(__doc__, exact, steps, denoise, accuracy, mixing)
