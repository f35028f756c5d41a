"""What `decipher` returns."""

from dataclasses import dataclass, field

import numpy as np

from mixwell.checks import require_level

_READABLE_FIT = 0.35


@dataclass(frozen=True)
class Decipherment:
    """What `decipher` returns: the most probable reading of a ciphertext, and how sure it is.

    Attributes
    ----------
    plaintext : str
        The text under the most probable key.
    key : dict of str to str
        The meaning of each symbol that occurs.
    probabilities : dict of str to dict
        For each symbol, the posterior probability of each meaning, likeliest first.
    with_spaces : str
        The plaintext, divided into words if the cipher had no spaces.
    symbols : {"letters", "characters", "tokens"}
        How the text was read.
    spaces : {"kept", "none", "enciphered"}
        What the cipher was taken to have done with the spaces.
    fit : float
        1 if the plaintext is as predictable as the corpus, and 0 if its letters' order tells nothing.
    n_chains, n_agreeing : int
        The number of chains, and of those that found this key by themselves.
    n_swaps : int
        The swaps proposed, in all chains and at all temperatures.
    log_posteriors : ndarray of shape (chain, draw)
        For `mixwell.diagnose`.
    """

    plaintext: str
    key: dict[str, str]
    probabilities: dict[str, dict[str, float]] = field(repr=False)
    with_spaces: str = field(repr=False)
    symbols: str
    spaces: str
    fit: float
    n_chains: int = field(repr=False)
    n_agreeing: int = field(repr=False)
    n_swaps: int = field(repr=False)
    log_posteriors: np.ndarray = field(repr=False, compare=False)

    @property
    def converged(self) -> bool:
        """Whether every chain, and there were several, found this key from its own random start."""
        return self.n_agreeing == self.n_chains > 1

    @property
    def readable(self) -> bool:
        """Whether the plaintext resembles the language. If not, the cipher or language is of another kind."""
        return self.fit >= _READABLE_FIT

    def uncertain(self, level: float = 0.95) -> dict[str, dict[str, float]]:
        """The symbols whose meaning in `key` has a posterior probability below `level`."""
        if level != 1:
            require_level(level)
        return {
            symbol: meanings
            for symbol, meanings in self.probabilities.items()
            if meanings.get(self.key[symbol], 0) < level
        }
