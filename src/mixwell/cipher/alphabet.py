"""A language's letters, and the small integers that stand for them.

The letters take the codes from 0. The next code is the space, and the last is the mark: an apostrophe, or any
other character that is neither letter nor space.
"""

import re
import unicodedata
from collections import Counter

import numpy as np

MAX_LETTERS = 150
APOSTROPHES = "'\N{RIGHT SINGLE QUOTATION MARK}"
# Anything rarer belongs to a quotation from another language.
_LEAST_SHARE, _LEAST_ACCENTED_SHARE = 2e-5, 5e-4


def is_letter(character: str) -> bool:
    """Vowel signs count, which `str.isalpha` leaves out."""
    return unicodedata.category(character)[0] in "LM"


def lower(character: str) -> str:
    return character.lower()[0]


def upper(letter: str) -> str:
    """The capital as a single character, so that it can be lowered again."""
    capital = "\N{LATIN CAPITAL LETTER SHARP S}" if letter == "ß" else letter.upper()
    return capital if capital.lower() == letter else letter


def unaccented(letter: str) -> str:
    return unicodedata.normalize("NFD", letter)[0]


def find_alphabet(text: str) -> str:
    """The letters that a text's own language uses."""
    counts: Counter[str] = Counter()
    for character, count in Counter(text).items():
        if is_letter(character):
            counts[lower(character)] += count
    total, letters = counts.total(), set()
    for letter, count in counts.items():
        if count >= _LEAST_SHARE * total:
            letters.add(letter if count >= _LEAST_ACCENTED_SHARE * total else unaccented(letter))
    return "".join(sorted(letters))


def check_alphabet(alphabet: str) -> None:
    if not 2 <= len(alphabet) <= MAX_LETTERS:
        raise ValueError(f"a language needs from 2 to {MAX_LETTERS} letters, and this has {len(alphabet):,}.")
    if len(set(alphabet)) < len(alphabet) or not all(is_letter(c) and c == lower(c) for c in alphabet):
        raise ValueError("write the alphabet out in small letters, each once and with nothing between them.")


def split_words(text: str, alphabet: str) -> list[str]:
    """A text's words, spelt in the alphabet. An apostrophe within a word starts another: don, 't."""
    spellings = {ord(character): _spelling(character, alphabet) for character in set(text)}
    letter = f"[{alphabet}]"
    return re.findall(f"(?:(?<={letter})')?{letter}+", text.translate(spellings))


def encode(text: str, alphabet: str) -> np.ndarray:
    """The codes of a text that holds only the alphabet, spaces and apostrophes."""
    codes = {ord(character): code for code, character in enumerate(alphabet + " '")}
    return np.frombuffer(text.translate(codes).encode("latin-1"), np.uint8).copy()


def _spelling(character: str, alphabet: str) -> str:
    if character in APOSTROPHES:
        return "'"
    for spelling in (lower(character), "".join(map(unaccented, character.casefold()))):
        if set(spelling) <= set(alphabet):
            return spelling
    return " "
