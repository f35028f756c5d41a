"""The ways to read a ciphertext's spaces, and how plausible each is before any key is tried."""

import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .alphabet import APOSTROPHES, upper
from .symbols import PUNCTUATION, Pieces

SPACINGS = ("kept", "none", "enciphered")
MARK = "_"  # shown for a symbol that stands for punctuation or a digit
MOST_MARKS = 40
_SPARE_MARKS = 6
_LOG_ODDS_OF_KEPT, _LOG_ODDS_OF_HIDDEN = 6.0, -2.0  # each against no spaces at all
_LOG_STRAY_SPACE = -3.0
_BREAK, _APOSTROPHE, _SKIPPED = -1, -2, -3


@dataclass
class Reading:
    """The ciphertext as a sequence of slots. Its symbols come first, then the codes that are given."""

    text: Pieces
    spaces: str
    alphabet: str
    symbols: list[str]
    given: list[int]  # the codes of the breaks and plain letters
    sequence: np.ndarray
    origins: np.ndarray  # the piece that each entry of `sequence` comes from
    log_ignored: float  # the price of the white space that this reading does not explain

    @cached_property
    def codes(self) -> list[int]:
        """The codes on offer to the symbols. Several symbols can be marks."""
        space = len(self.alphabet)
        codes = list(range(space + (self.spaces == "enciphered")))
        if self.text.kind != "letters":
            codes += [space + 1] * min(max(len(self.symbols) - len(codes), 0) + _SPARE_MARKS, MOST_MARKS)
        return codes

    def meaning(self, code: int) -> str:
        return (self.alphabet + " " + MARK)[code]

    def render(self, key: np.ndarray) -> list[str]:
        """What each piece says under a key."""
        meanings = dict(zip(self.symbols, map(self.meaning, key), strict=False))
        # A cipher that leaves the spaces alone has probably left the punctuation too.
        marks_show = self.spaces != "enciphered" and self.text.kind == "characters"
        plain = {" ": meanings[" "]} if " " in meanings else {}
        for piece, symbol in self.text.symbols.items():
            meaning = meanings[symbol]
            if meaning == MARK and marks_show and (piece in PUNCTUATION or piece.isdigit()):
                meaning = piece
            plain[piece] = meaning if piece == symbol else upper(meaning)
        if " " in meanings and all(piece != symbol for piece, symbol in self.text.symbols.items()):
            plain[" "] = upper(plain[" "])  # A space has no case, so it follows a text in capitals.
        return [plain.get(piece, piece) for piece in self.text.pieces]

    def log_odds(self, word_lengths: np.ndarray) -> float:
        """How much better the best candidate for the space fits words' lengths than a random symbol would."""
        if self.spaces == "none":
            return 0.0
        if self.spaces == "kept":
            breaks = np.isin(self.sequence, len(self.symbols) + np.arange(2))
            return _LOG_ODDS_OF_KEPT + _fit_of_word_lengths(breaks, word_lengths)
        # A space that stands for itself is the reading "kept", and a rare symbol is no candidate.
        commonest = np.argsort(-np.bincount(self.sequence, minlength=len(self.symbols))[: len(self.symbols)])
        candidates = [slot for slot in commonest[:6] if self.symbols[slot] != " "]
        return _LOG_ODDS_OF_HIDDEN + max(
            _fit_of_word_lengths(self.sequence == slot, word_lengths) for slot in candidates
        )


def read(text: Pieces, spaces: str, alphabet: str) -> Reading:
    in_groups, pieces = is_in_groups(text), text.pieces
    symbol_of = dict(text.symbols)
    if spaces == "enciphered" and not in_groups and " " in pieces:
        symbol_of[" "] = " "
    symbols = sorted(set(symbol_of.values()), key=lambda symbol: (len(symbol), symbol))
    plain_letters = sorted(set(text.plain_letters.values()))
    space = len(alphabet)
    slot_of = {piece: symbols.index(symbol) for piece, symbol in symbol_of.items()}
    slot_of |= {p: len(symbols) + 2 + plain_letters.index(letter) for p, letter in text.plain_letters.items()}
    if spaces == "kept":
        slot_of = dict.fromkeys(APOSTROPHES, _APOSTROPHE) | slot_of
    elif spaces == "enciphered" and not in_groups and not _is_wrapped(text):
        slot_of["\n"] = _BREAK
    default = _BREAK if spaces == "kept" else _SKIPPED
    slots = np.array([slot_of.get(piece, default) for piece in pieces])
    origins = np.flatnonzero(slots != _SKIPPED)
    slots = slots[origins]

    after_symbol, before_symbol = np.append(False, slots[:-1] >= 0), np.append(slots[1:] >= 0, False)
    within_word = (slots == _APOSTROPHE) & after_symbol & before_symbol
    needed = (slots >= 0) | after_symbol | (np.arange(len(slots)) == 0)  # One break stands for several.
    for end in (np.argmax(needed), len(needed) - 1 - np.argmax(needed[::-1])):
        # White space at either end does not show that the word there is whole.
        needed[end] = slots[end] >= 0 or not pieces[origins[end]].isspace()
    sequence = np.where(slots >= 0, slots, len(symbols) + within_word)[needed]
    n_stray = pieces.count(" ") if spaces == "none" and not in_groups else 0
    given = [space, space + 1, *map(alphabet.index, plain_letters)]
    return Reading(
        text, spaces, alphabet, symbols, given, sequence, origins[needed], _LOG_STRAY_SPACE * n_stray
    )


def possible_spacings(text: Pieces) -> list[str]:
    """Only a text with spaces of uneven spacing, or a word to a line, can have kept them."""
    outline = _outline(text).strip()
    has_breaks = " " in outline or ("\n" in outline and not _is_wrapped(text))
    return list(SPACINGS if (has_breaks and not is_in_groups(text)) or len(outline) < 20 else SPACINGS[1:])


def is_in_groups(text: Pieces) -> bool:
    """Whether spaces come after every fifth symbol, or at any other fixed interval."""
    *whole, last = map(len, _outline(text).split())
    return len(whole) >= 4 and len(set(whole)) == 1 and last <= whole[0]


def _is_wrapped(text: Pieces) -> bool:
    """Whether lines end at a fixed width, and so not between words."""
    *whole, last = map(len, filter(None, _outline(text).split("\n")))
    return len(set(whole)) == 1 and whole[0] >= max(last, 20)


def _outline(text: Pieces) -> str:
    """The start of the text, with an x for each piece that is not white space."""
    start = "".join(piece[0] if piece.isspace() else "x" for piece in text.pieces[:3_000])
    return re.sub(r"[^\S\n]", " ", start.lstrip()) or "x"


def _fit_of_word_lengths(is_space: np.ndarray, word_lengths: np.ndarray) -> float:
    """The log likelihood ratio of the distances between spaces, as words against a symbol strewn at random."""
    n, n_spaces = len(is_space), max(int(is_space.sum()), 1)
    lengths = np.diff(np.flatnonzero(is_space), prepend=-1, append=n) - 1
    longest = len(word_lengths) - 1
    at_least = np.cumsum(word_lengths[::-1])[::-1]  # The words at the two ends may be cut short.
    capped = np.minimum(lengths, longest)
    as_words = np.log(word_lengths[capped[1:-1]]).sum() + np.log(at_least[capped[[0, -1]]]).sum()
    as_words += np.log(0.75) * (lengths - capped).sum()
    share = n_spaces / (n + 1)
    return float(as_words - n_spaces * np.log(share) - (n - n_spaces) * np.log1p(-share))
