"""The numbers behind a chain's figure."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from mixwell.chains import distance
from mixwell.chains.bounds import spectral_tv_bound
from mixwell.chains.chain import MarkovChain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

POINTS = 200
# The whole spectrum of more states than this takes longer than the rest of the figure.
MOST_EIGENVALUES = 2000


def plot(chain: MarkovChain, eps: float = 0.25, start: Any = None, title: str = "") -> Figure:
    """The distance curve from the state `start` or the slowest state, the stationary law and the spectrum.

    With several closed classes, the distance is from the stationary law that this start leads to.

    Parameters
    ----------
    chain : MarkovChain
        The chain to analyse.
    eps : float, default 0.25
        The total-variation distance that counts as mixed.
    start : state, optional
        Where the curve begins. By default, the slowest state.
    title : str, default ""
        The figure's title.
    """
    from mixwell.plots.chains import plot_chain

    laws = chain.stationary_laws()
    if start is None:
        start = chain.slowest_start(eps) if len(laws) == 1 else chain.labels[int(laws.sum(axis=0).argmin())]
    position = chain.index(start)
    if len(laws) == 1:
        limit, time = laws[0], chain.mixing_time(eps, start)
    else:
        limit = chain.absorption_probabilities()[position] @ laws
        time = math.inf
        if chain.period() == 1:
            time = distance.mixing(chain._evolution, limit, chain._states.law(start), eps).time
    horizon = max(2.5 * time, 10) if time < math.inf else max(4 * chain.period(), 3 * min(chain.n_states, 60))
    times = sorted({int(step) for step in np.linspace(0, horizon, POINTS)})
    has_bound = chain.is_irreducible() and chain.is_reversible() and chain.period() == 1
    return plot_chain(
        times,
        distance.curve(chain._evolution, limit, chain._states.law(start), times, distance.total_variation),
        laws,
        chain.labels,
        eigenvalues=chain.eigenvalues() if chain.n_states <= MOST_EIGENVALUES else None,
        bound=spectral_tv_bound(chain, times, start) if has_bound else None,
        eps=eps,
        mixing_time=time,
        start=chain.labels[position],
        title=title,
    )
