"""Make a cipher to break."""

import string
import unicodedata

from mixwell.checks import require_choice
from mixwell.running import RandomState, spawn_generators

from .alphabet import check_alphabet, split_words, upper
from .reading import SPACINGS


def encipher(
    text: str,
    *,
    alphabet: str = string.ascii_lowercase,
    spaces: str = "kept",
    random_state: RandomState = None,
) -> str:
    """Apply a random substitution of the alphabet.

    Parameters
    ----------
    text : str
        The plaintext.
    alphabet : str, default "abcdefghijklmnopqrstuvwxyz"
        The letters to permute.
    spaces : {"kept", "none", "enciphered"}, default "kept"
        With "kept", case and all other characters survive. With "none" the letters come out in capitals, in
        groups of five. With "enciphered" the space is permuted with the letters, and all else is dropped.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    str
        The ciphertext.
    """
    check_alphabet(alphabet)
    require_choice("spaces", spaces, SPACINGS)
    text = unicodedata.normalize("NFC", text)
    plain = alphabet + " " * (spaces == "enciphered")
    cipher = "".join(spawn_generators(random_state, 1)[0].permutation(list(plain)))
    capitals, cipher_capitals = ("".join(map(upper, letters)) for letters in (plain, cipher))
    if spaces == "kept":
        return text.translate(str.maketrans(capitals + plain, cipher_capitals + cipher))
    words = split_words(text, alphabet)
    if spaces == "enciphered":
        return " ".join(words).replace(" '", "").translate(str.maketrans(plain, cipher))
    letters = "".join(words).replace("'", "").translate(str.maketrans(plain, cipher_capitals))
    return " ".join(letters[start : start + 5] for start in range(0, len(letters), 5))
