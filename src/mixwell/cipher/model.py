"""A language model: train it, save it, load it."""

import unicodedata
from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from mixwell.aliases import FilePath
from mixwell.storage import read_kind, write_archive

from .alphabet import check_alphabet, find_alphabet
from .counts import Counts, are_consistent, count_corpus
from .letters import LetterModel, last_two, letter_model
from .lexicon import Lexicon, build_lexicon

MAX_CORPUS_CHARACTERS = 50_000_000
_KIND, _VERSION = "language model", 1


class LanguageModel:
    """Counts of letters and words in one language. Get one from `english`, `train` or `load`.

    Attributes
    ----------
    alphabet : str
        The language's letters, in lower case.
    counts : Counts
        Of runs of letters, of words and of pairs of words.
    """

    def __init__(self, alphabet: str, counts: Counts) -> None:
        self.alphabet = alphabet
        self.counts = counts
        self._letter_models: dict[tuple[bool, bool], LetterModel] = {}

    def __repr__(self) -> str:
        return f"<LanguageModel: {len(self.alphabet)} letters, {len(self.counts.words) - 1:,} words>"

    @classmethod
    def train(
        cls, corpus: str, *, alphabet: str | None = None, word_lists: Sequence[str] = ()
    ) -> LanguageModel:
        """Count the letters and words of a corpus.

        Parameters
        ----------
        corpus : str
            The text itself. `mixwell.io.read_text` reads a file.
        alphabet : str, optional
            By default the corpus's own. Letters outside it lose their accents or are skipped.
        word_lists : sequence of str, optional
            Texts of further words, whose order and frequencies are ignored.

        Returns
        -------
        LanguageModel
        """
        word_lists = [word_lists] if isinstance(word_lists, str) else word_lists
        texts = [corpus, *word_lists]
        if not all(isinstance(text, str) for text in texts):
            raise TypeError("give the corpus and word lists as text. mixwell.io.read_text reads a file.")
        if (size := sum(map(len, texts))) > MAX_CORPUS_CHARACTERS:
            raise ValueError(f"the corpus has {size:,} characters; the limit is {MAX_CORPUS_CHARACTERS:,}.")
        corpus, *word_lists = (unicodedata.normalize("NFC", text) for text in texts)
        alphabet = find_alphabet(corpus) if alphabet is None else unicodedata.normalize("NFC", alphabet)
        check_alphabet(alphabet)
        return cls(alphabet, count_corpus(corpus, alphabet, word_lists))

    def save(self, path: FilePath) -> None:
        """Write the model to the file `path`, for `load`."""
        write_archive(path, _KIND, _VERSION, {"alphabet": self.alphabet}, self.counts._asdict())

    @classmethod
    def load(cls, path: FilePath) -> LanguageModel:
        """Read what `save` wrote. Nothing in the file is executed, and a damaged one raises ValueError."""
        with read_kind(path, _KIND, _VERSION, "Train the model again.") as (metadata, arrays):
            alphabet = metadata["alphabet"]
            if not (isinstance(alphabet, str) and are_consistent(Counts(**arrays), len(alphabet))):
                raise ValueError("its counts do not fit together")
            check_alphabet(alphabet)
        return cls(alphabet, Counts(**arrays))

    def letters(self, spaced: bool, pairs_only: bool = False) -> LetterModel:
        """The letter table for text with or without spaces, built on first use."""
        if (spaced, pairs_only) not in self._letter_models:
            counts = self.counts.spaced if spaced else self.counts.unspaced
            built = letter_model(last_two(counts) if pairs_only else counts, spaced)
            self._letter_models[spaced, pairs_only] = built
        return self._letter_models[spaced, pairs_only]

    @cached_property
    def lexicon(self) -> Lexicon:
        """The table of words and word pairs, built on first use."""
        return build_lexicon(self.counts)

    @cached_property
    def word_lengths(self) -> np.ndarray:
        """The probability of each length of word, from 0. The last entry stands for all longer words."""
        longest = 30
        ends = np.flatnonzero(self.counts.vocabulary == len(self.alphabet))
        lengths = np.minimum(np.diff(ends, prepend=-1) - 1, longest)
        shares = np.bincount(lengths, self.counts.words[1:], longest + 1) / self.counts.words.sum()
        # Some doubled spaces, and some words run together.
        return 0.97 * shares + 0.03 * 0.25 * 0.75 ** np.arange(longest + 1)


@cache
def english() -> LanguageModel:
    """The model that ships with mixwell: War and Peace in the Maudes' translation, and SCOWL's word lists."""
    return LanguageModel.load(Path(__file__).with_name("english.mixwell"))
