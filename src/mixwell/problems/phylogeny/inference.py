"""Run chains on trees, from random starts, until they agree."""

import math
import os
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from mixwell.aliases import FilePath
from mixwell.checks import require_count, require_positive
from mixwell.problems.phylogeny.alignment import find_patterns, read_fasta
from mixwell.problems.phylogeny.likelihood import Sites, face_first_taxon, log_likelihood, new_sites
from mixwell.problems.phylogeny.moves import LONGEST_PATH, Model, sweep
from mixwell.problems.phylogeny.posterior import Phylogeny
from mixwell.problems.phylogeny.tree import Shapes, Tree, empty_shapes, random_tree, record_shape
from mixwell.running import RandomState, Run, run_chains, spawn_generators

_FIRST_SWEEPS, _MOST_DRAWS = 500, 2000
# An automatic run stops doubling before a chain's sweeps times taxa times patterns pass this: a minute or so.
_MOST_WORK, _PATTERNS_OF_OVERHEAD = 4e9, 200
_COOLING_SWEEPS, _FIRST_HEAT = 50, 30.0
_STEP_SCALE = 3.0


class Plan(NamedTuple):
    model: Model
    taxon_keys: NDArray[np.uint64]
    n_cooling: int


@dataclass
class Chain:
    tree: Tree
    sites: Sites
    rng: np.random.Generator
    thin: int
    slot: int = 0
    n_sweeps: int = 0


Piece = tuple[NDArray, ...]  # Each draw's log likelihood, and then the fields of `Shapes`.


def infer_phylogeny(
    sequences: FilePath | Mapping[str, str],
    *,
    n_sweeps: int | Literal["auto"] = "auto",
    n_chains: int = 4,
    mean_branch_length: float = 0.1,
    n_jobs: int | None = 1,
    progress: bool = True,
    random_state: RandomState = None,
) -> Phylogeny:
    """Sample unrooted trees under the Jukes-Cantor model, with a uniform prior on topologies.

    Parameters
    ----------
    sequences : path or mapping of str to str
        A FASTA file of aligned DNA, or each taxon's sequence. Alignment gaps count as unknown bases.
    n_sweeps : int or "auto", default "auto"
        Tours of the tree by each chain, of which the first quarter are warm-up. "auto" doubles them, up to a
        limit, until the chains converge.
    n_chains : int, default 4
        The number of independent chains.
    mean_branch_length : float, default 0.1
        The mean of each branch's exponential prior, in substitutions per site.
    n_jobs : int or None, default 1
        The number of threads, or -1 for one on each core. It does not change the result.
    progress : bool, default True
        Show a progress bar, if stderr is a terminal.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    Phylogeny
    """
    planned = _FIRST_SWEEPS if n_sweeps == "auto" else require_count("n_sweeps", n_sweeps, least=8)
    require_count("n_chains", n_chains)
    require_positive("mean_branch_length", mean_branch_length)
    if not 1e-6 <= mean_branch_length <= 100:
        raise ValueError(f"mean_branch_length must lie between 1e-6 and 100, not {mean_branch_length!r}.")
    key_rng, *rngs = spawn_generators(random_state, 1 + n_chains)
    patterns = find_patterns(read_fasta(sequences) if isinstance(sequences, str | os.PathLike) else sequences)
    n_taxa, n_patterns = patterns.bases.shape
    rate = 1 / float(mean_branch_length)
    model = Model(rate, _STEP_SCALE / math.sqrt(patterns.counts.sum() + rate))
    plan = Plan(model, key_rng.integers(1, 2**64, n_taxa, np.uint64), min(_COOLING_SWEEPS, planned // 8))
    thin = -(-planned // _MOST_DRAWS)
    chains = [
        Chain(random_tree(n_taxa, min(1 / rate, 0.1), rng), new_sites(patterns), rng, thin) for rng in rngs
    ]
    for chain in chains:
        face_first_taxon(chain.tree, chain.sites)
    results: list[Phylogeny] = []

    def more_sweeps(run: Run[Chain, Piece]) -> int:
        results[:] = [_gather(run, patterns.taxa, plan)]
        work = 2 * run.n_steps * n_taxa * (n_patterns + _PATTERNS_OF_OVERHEAD)
        if n_sweeps != "auto" or n_chains == 1 or work > _MOST_WORK or results[0].converged:
            return 0
        if run.n_steps >= _MOST_DRAWS:
            for chain, pieces in zip(run.states, run.draws, strict=True):
                pieces[:] = [tuple(field[1::2] for field in _joined(pieces))]
                chain.thin *= 2
        return run.n_steps

    label = "Sampling trees" if progress else None
    run_chains(_advance, plan, chains, planned, n_jobs=n_jobs, progress=label, more_steps=more_sweeps)
    return results[0]


def _advance(plan: Plan, chain: Chain, n_sweeps: int) -> tuple[Chain, Piece]:
    tree, sites, path = chain.tree, chain.sites, np.zeros(LONGEST_PATH + 1, np.intp)
    shapes = empty_shapes((chain.n_sweeps % chain.thin + n_sweeps) // chain.thin, tree.n_taxa)
    log_likelihoods: list[float] = []
    for _ in range(n_sweeps):
        model = plan.model
        if chain.n_sweeps < plan.n_cooling:  # A random tree that is cooled at once sticks in a poor mode.
            model = model._replace(heat=_FIRST_HEAT ** (1 - chain.n_sweeps / plan.n_cooling))
        chain.slot = sweep(model, tree, sites, chain.slot, path, chain.rng)
        chain.n_sweeps += 1
        if chain.n_sweeps % chain.thin == 0:
            record_shape(tree, plan.taxon_keys, shapes, len(log_likelihoods))
            log_likelihoods.append(log_likelihood(tree, sites, chain.slot))
    return chain, (np.array(log_likelihoods), *shapes)


def _joined(pieces: list[Piece]) -> Piece:
    return tuple(map(np.concatenate, zip(*pieces, strict=True)))


def _gather(run: Run[Chain, Piece], taxa: tuple[str, ...], plan: Plan) -> Phylogeny:
    kept = [tuple(field[len(field) // 4 :] for field in _joined(pieces)) for pieces in run.draws]
    log_likelihoods, *shapes = _joined(kept)
    return Phylogeny(
        taxa, log_likelihoods.reshape(len(kept), -1), run.n_steps, Shapes(*shapes), plan.taxon_keys
    )
