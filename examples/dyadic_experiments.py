"""When does Bayesian CART mix? Experiments in the style of Kim and Rockova's, as one figure.

    python examples/dyadic_experiments.py [figure.png]

Every node of the full-tree signal rewards the move that adds it. The deep signal has one non-zero
coefficient, behind ancestors that only cost: a sampler that adds one node at a time never gets there.
"""

import sys

import numpy as np
from matplotlib.figure import Figure

from mixwell import dyadic

# The non-zero coefficients of each signal, and of a version small enough for exact matrices.
SIGNALS = {"full tree": range(1, 16), "deep single node": [16]}
SMALL_SIGNALS = {"full tree": [1, 2, 3], "deep single node": [4]}
STYLES = dict(zip(dyadic.SAMPLERS, ["o-", "s-", "x--", "^--"], strict=True))
N_STEPS, N_CHAINS = 100_000, 5

rng = np.random.default_rng(0)


def simulate(nodes, n, depth=None, coefficient=2.0):
    return dyadic.DyadicCART(dyadic.haar_signal(nodes, n, coefficient) + rng.normal(size=n), depth=depth)


def draw_signal(ax, name, nodes):
    cart = simulate(nodes, 512)
    ax.plot(cart.y, ".", color="0.7", markersize=3)
    ax.plot(cart.exact().mean(), color="black", linewidth=1)
    ax.set(title=f"{name.capitalize()}: data, exact mean", xlabel="point")


def draw_exact_mixing_times(ax, name, nodes):
    sizes = [64, 128, 256, 512, 1024]
    carts = [simulate(nodes, n, depth=3) for n in sizes]
    for sampler, style in STYLES.items():
        times = [cart.chain(sampler).mixing_time() for cart in carts]
        ax.loglog(sizes, times, style, label=sampler)
        print(f"{name:18}{sampler:17}", *(f"{time:10.4g}" for time in times))
    ax.set_xscale("log", base=2)
    ax.set(
        title="Exact mixing time, depth 3", xlabel="n", ylabel="lazy steps", ylim=(1, 3 * ax.get_ylim()[1])
    )


def draw_hitting_times(ax, nodes):
    sizes = 2 ** np.arange(7, 14)
    carts = [simulate(nodes, n) for n in sizes]
    for sampler, style in STYLES.items():
        runs = (cart.sample(sampler, N_STEPS, n_chains=N_CHAINS, random_state=rng) for cart in carts)
        medians = np.array([np.median(run.hitting_times(dyadic.smallest_tree(nodes))) for run in runs])
        ax.loglog(sizes, np.minimum(medians, N_STEPS), style)
    ax.axhline(N_STEPS, color="0.5", linestyle=":")
    ax.text(sizes[0], 1.4 * N_STEPS, f"not found in {N_STEPS:,} steps", color="0.4")
    ax.set_xscale("log", base=2)
    ax.set(
        title="Reaching the true tree, depth 6 to 12",
        xlabel="n",
        ylabel="median steps",
        ylim=(1, 4 * N_STEPS),
    )


def draw_distances(ax, nodes):
    cart = simulate(nodes, 2048)
    exact = cart.exact().node_probabilities
    steps = np.geomspace(10, N_STEPS, 13).round().astype(int)
    for sampler, style in STYLES.items():
        run = cart.sample(sampler, N_STEPS, n_chains=N_CHAINS, random_state=rng)
        ax.loglog(steps, [np.abs(run.node_probabilities(n_steps=t) - exact).max() for t in steps], style)
    ax.set(title="Error in node probabilities, depth 10", xlabel="steps", ylabel="largest error")


def draw_consistency(ax):
    sizes = 2 ** np.arange(6, 16)
    for (name, nodes), style in zip(SIGNALS.items(), ["ko-", "k^--"], strict=True):
        posteriors = ([simulate(nodes, n, coefficient=0.4).exact() for _ in range(20)] for n in sizes)
        logs = [
            [posterior.log_probability(dyadic.smallest_tree(nodes)) for posterior in row]
            for row in posteriors
        ]
        ax.semilogx(sizes, np.exp(logs).mean(axis=1), style, base=2, label=name)
    ax.set(
        title="Posterior probability of the true tree (coefficients 0.4, mean of 20 data sets)", xlabel="n"
    )
    ax.legend()


def draw_counts(ax):
    depths = range(1, 8)
    ax.semilogy(depths, [float(dyadic.count_trees(depth) - 1) for depth in depths], "ko-", label="subtrees")
    ax.semilogy(depths, [dyadic.count_twigs(depth) for depth in depths], "k^--", label="twigs")
    ax.set(title="Why twigs: the moves that can grow from one leaf", xlabel="levels beneath the leaf")
    ax.legend()


def main(path="dyadic_experiments.png"):
    figure = Figure(figsize=(16, 11), layout="constrained")
    grid = figure.add_gridspec(3, 4)
    print(f"{'Exact mixing time at n =':35}", *(f"{64 << doubling:10}" for doubling in range(5)))
    for row, (name, nodes) in enumerate(SIGNALS.items()):
        axes = [figure.add_subplot(grid[row, column]) for column in range(4)]
        draw_signal(axes[0], name, nodes)
        draw_exact_mixing_times(axes[1], name, SMALL_SIGNALS[name])
        draw_hitting_times(axes[2], nodes)
        draw_distances(axes[3], nodes)
    figure.legend(*axes[1].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    draw_consistency(figure.add_subplot(grid[2, :2]))
    draw_counts(figure.add_subplot(grid[2, 2:]))
    figure.savefig(path)
    print(f"Wrote {path}", file=sys.stderr)


if __name__ == "__main__":
    main(*sys.argv[1:])
