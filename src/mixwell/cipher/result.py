"""What `decipher` returns."""

from dataclasses import dataclass, field

import numpy as np

from mixwell.checks import require_level

_READABLE_FIT = 0.35


@dataclass(frozen=True)
class Decipherment:
    """The most probable reading of a ciphertext, and how sure it is."""

    plaintext: str
    key: dict[str, str]  # the meaning of each symbol that occurs
    probabilities: dict[str, dict[str, float]] = field(repr=False)  # its meanings, likeliest first
    with_spaces: str = field(repr=False)  # the plaintext, divided into words if the cipher had no spaces
    symbols: str  # how the text was read: "letters", "characters" or "tokens"
    spaces: str  # "kept", "none" or "enciphered"
    fit: float  # 1 if the plaintext is as predictable as the corpus, 0 if its letters' order tells nothing
    n_chains: int = field(repr=False)
    n_agreeing: int = field(repr=False)  # chains that found this key by themselves
    n_swaps: int = field(repr=False)  # proposed, in all chains and rungs
    log_posteriors: np.ndarray = field(repr=False, compare=False)  # (chain, draw), for mixwell.diagnose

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
