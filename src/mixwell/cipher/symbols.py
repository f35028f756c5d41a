"""Cut a ciphertext into pieces, and say which of them are enciphered symbols."""

import re
import unicodedata
from collections import Counter
from typing import NamedTuple

from .alphabet import APOSTROPHES, is_letter, lower, unaccented

KINDS = ("letters", "characters", "tokens")
PUNCTUATION = frozenset(
    APOSTROPHES + '.,;:!?"()[]-_*/«»„“”¿¡…\N{LEFT SINGLE QUOTATION MARK}\N{EN DASH}\N{EM DASH}'
)
# A character with whatever attaches to it: accents, skin tones, and the rest of a joined emoji.
_CHARACTER = re.compile(r"(?s).(?:[\u0300-\u036f\u20e3\ufe00-\ufe0f\U0001f3fb-\U0001f3ff]|\u200d.)*")
_SAMPLE = 5_000
_LEAST_USUAL_SHARE = 0.8
_MOST_TOKEN_CHARACTERS = 14  # ten digits, and some separators


class Pieces(NamedTuple):
    kind: str
    pieces: list[str]
    symbols: dict[str, str]  # each piece that is enciphered, and its symbol: "Q" and "q" are both "q"
    plain_letters: dict[str, str]  # each letter that the cipher left alone, and its unaccented form


def cut(text: str, kind: str, alphabet: str) -> Pieces:
    kind = _guess_kind(text[:_SAMPLE]) if kind == "auto" else kind
    if kind == "letters":
        return _letters(text, alphabet)
    pieces = _tokens(text) if kind == "tokens" else _CHARACTER.findall(text)
    return Pieces(kind, pieces, {piece: piece for piece in set(pieces) if not piece.isspace()}, {})


def _guess_kind(text: str) -> str:
    visible = "".join(text.split())
    letters = sum(map(is_letter, visible))
    if len(set(visible)) <= _MOST_TOKEN_CHARACTERS:
        # Few characters make many tokens, as in Morse code, and the tokens recur, as groups of five do not.
        tokens = [token for token in _tokens(text) if not token.isspace()]
        if len(set("".join(tokens))) < len(set(tokens)) <= 0.8 * len(tokens):
            return "tokens"
        if len(tokens) > 3 and all(token.isdigit() and len(token) <= 3 for token in tokens):
            return "tokens"
    oddities = sum(map(_is_odd, text, text[1:], strict=False))
    return "letters" if 2 * letters > len(visible) and oddities < 2 + 0.04 * len(visible) else "characters"


def _is_odd(first: str, second: str) -> bool:
    """Whether ordinary writing seldom has these two characters in a row."""
    if is_letter(first):
        return second.isdigit() or (first.islower() and second.isupper())
    if first.isdigit() or first in ".,;:!?)]":
        return is_letter(second)
    return not first.isspace() and first not in PUNCTUATION


def _letters(text: str, alphabet: str) -> Pieces:
    counts = Counter(text)
    symbols = {character: lower(character) for character in _enciphered_letters(text, counts)}
    # A cipher on a to z passes over the accent in "café". Frequent accents are part of the cipher's alphabet.
    accented = {
        character: unaccented(letter)
        for character, letter in symbols.items()
        if letter not in alphabet and unaccented(letter) in alphabet
    }
    if sum(counts[character] for character in accented) > 1 + 0.03 * sum(counts[c] for c in symbols):
        accented = {}
    symbols = {character: letter for character, letter in symbols.items() if character not in accented}
    return Pieces("letters", list(text), symbols, accented)


def _enciphered_letters(text: str, counts: Counter[str]) -> list[str]:
    """All the letters, but for those of a few whole words in another script, such as a name."""
    scripts = {
        letter: unicodedata.name(letter, " ").partition(" ")[0] for letter in counts if is_letter(letter)
    }
    if len(set(scripts.values())) <= 1:
        return list(scripts)
    usual = scripts[max(scripts, key=counts.__getitem__)]
    words = set(re.findall(r"[^\W\d_]+", text))
    mingled = {lower(letter) for word in words if usual in map(scripts.get, word) for letter in word}
    letters = [letter for letter in scripts if lower(letter) in mingled]
    n_mingled, n_all = (sum(counts[letter] for letter in group) for group in (letters, scripts))
    return letters if n_mingled > _LEAST_USUAL_SHARE * n_all else list(scripts)


def _tokens(text: str) -> list[str]:
    """The commonest separator parts the letters. Any other parts the words, and becomes white space."""
    is_numbers = re.search(r"\d", text) and not re.search(r"[^\W\d_]", text)
    parts = re.split(r"(\d+)" if is_numbers else r"([^\s/|]+)", text)
    tokens, separators = parts[1::2], parts[2:-1:2]
    usual = max(Counter(separators).items(), key=lambda item: item[1], default=("", 0))[0]
    has_words = any(separator != usual and "\n" not in separator for separator in separators)
    pieces = tokens[:1]
    for separator, token in zip(separators, tokens[1:], strict=True):
        if separator != usual and has_words:
            pieces.append("\n" if "\n" in separator else " ")
        pieces.append(token)
    return pieces
