"""`decipher`: check the request, try the plausible readings of the text, and keep the best."""

import unicodedata
from collections import Counter
from collections.abc import Callable, Mapping

from mixwell.checks import require_choice, require_count
from mixwell.running import RandomState, spawn_generators

from .alphabet import lower
from .attempt import Attempt, Settings, attempt, describe
from .model import LanguageModel, english
from .reading import MARK, MOST_MARKS, SPACINGS, Reading, possible_spacings, read
from .result import Decipherment
from .symbols import KINDS, Pieces, cut

METHODS = ("tempered", "bigram")
MAX_CHARACTERS, MIN_SYMBOLS = 5_000_000, 4
MAX_CHAINS, MAX_STEPS = 64, 1_000_000
# A good fit ends the search among readings. A fair one rules out those whose word lengths are far less likely.
_GOOD_FIT, _FAIR_FIT, _FAR_LESS_LIKELY = 0.85, 0.6, 5.0


def decipher(
    text: str,
    *,
    model: LanguageModel | None = None,
    known: Mapping[str, str] | None = None,
    spaces: str = "auto",
    symbols: str = "auto",
    method: str = "tempered",
    n_chains: int = 4,
    max_steps: int | None = None,
    n_draws: int = 50,
    watch: Callable[[int, str], None] | None = None,
    random_state: RandomState = None,
) -> Decipherment:
    """Break a cipher in which each symbol always stands for the same letter.

    Parameters
    ----------
    text : str
        The ciphertext.
    model : LanguageModel, optional
        The plaintext's language, by default English.
    known : mapping of str to str, optional
        Symbols, and the letters that they are known to stand for.
    spaces : {"auto", "kept", "none", "enciphered"}, default "auto"
        What the cipher did with the spaces. "auto" lets the text decide.
    symbols : {"auto", "letters", "characters", "tokens"}, default "auto"
        What counts as a symbol: a letter, any character, or a token such as a number.
    method : {"tempered", "bigram"}, default "tempered"
        Parallel tempering on runs of letters and on words, or plain Metropolis on pairs of letters.
    n_chains : int, default 4
        The number of independent chains.
    max_steps : int, optional
        The search ends when all chains have found the same best key, or after this many steps.
    n_draws : int, default 50
        The least number of draws that each chain makes after the search.
    watch : callable, optional
        ``watch(n_swaps, plaintext)`` is called at every improvement.
    random_state : int, Generator, RandomState or None
        The seed. The same one gives the same result.

    Returns
    -------
    Decipherment
    """
    if not isinstance(text, str):
        raise TypeError(
            f"give the ciphertext as text, not {type(text).__name__}. mixwell.io.read_text reads a file."
        )
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"the text has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}.")
    require_choice("spaces", spaces, ("auto", *SPACINGS))
    require_choice("symbols", symbols, ("auto", *KINDS))
    require_choice("method", method, METHODS)
    require_count("the number of chains", n_chains, most=MAX_CHAINS)
    require_count("the number of steps", 1 if max_steps is None else max_steps, most=MAX_STEPS)
    require_count("the number of draws", n_draws, most=MAX_STEPS)
    model = english() if model is None else model
    generators = spawn_generators(random_state, n_chains)

    pieces = cut(unicodedata.normalize("NFC", text), symbols, model.alphabet)
    _require_enough_and_not_too_many(pieces, model.alphabet)
    known = _checked(known or {}, pieces, model.alphabet)
    spacings = possible_spacings(pieces) if spaces == "auto" else [spaces]
    readings = _feasible([read(pieces, spacing, model.alphabet) for spacing in spacings], known)
    settings = Settings(model, known, method, max_steps, n_draws, watch)

    ranked = sorted(((r.log_odds(model.word_lengths), r) for r in readings), key=lambda pair: -pair[0])
    attempts: list[Attempt] = []
    for log_odds, reading in ranked:
        enough = _FAIR_FIT if log_odds < ranked[0][0] - _FAR_LESS_LIKELY else _GOOD_FIT
        if any(done.fit >= enough for done in attempts):
            break
        attempts.append(attempt(reading, settings, generators))
    return describe(max(attempts, key=lambda done: done.evidence), model)


def _require_enough_and_not_too_many(text: Pieces, alphabet: str) -> None:
    if (length := sum(piece in text.symbols for piece in text.pieces)) < MIN_SYMBOLS:
        raise ValueError(f"the text has {length} {text.kind} to decipher, and needs at least {MIN_SYMBOLS}.")
    n_symbols = len(set(text.symbols.values()))
    if n_symbols > len(alphabet) + (1 if text.kind == "letters" else MOST_MARKS):
        raise ValueError(_too_many(n_symbols, text.kind, alphabet))


def _too_many(n_symbols: int, kind: str, alphabet: str) -> str:
    if kind == "letters":
        remedy = (
            "Train a model on a corpus in its language, or set symbols to characters if some are punctuation."
        )
    else:
        remedy = "A cipher with several symbols for one letter is beyond this solver."
    return (
        f"the text has {n_symbols:,} different {kind}, and the language has {len(alphabet)} letters. {remedy}"
    )


def _checked(known: Mapping[str, str], text: Pieces, alphabet: str) -> dict[str, str]:
    checked: dict[str, str] = {}
    for symbol, letter in known.items():
        symbol, letter = (unicodedata.normalize("NFC", str(part)) for part in (symbol, letter))
        if len(letter) != 1 or lower(letter) not in alphabet + " " + MARK:
            raise ValueError(f"{letter!r}, given for {symbol!r}, is not one of the letters {alphabet}.")
        symbol, letter = (
            lower(symbol) if text.kind == "letters" and len(symbol) == 1 else symbol,
            lower(letter),
        )
        if symbol not in text.symbols.values() and not (symbol == " " and " " in text.pieces):
            raise ValueError(f"{symbol!r} is given as known, but is not among the text's {text.kind}.")
        if checked.get(symbol, letter) != letter:
            raise ValueError(f"{symbol!r} cannot stand for both {checked[symbol]!r} and {letter!r}.")
        if letter != MARK and (rivals := [s for s in checked if checked[s] == letter and s != symbol]):
            raise ValueError(f"{rivals[0]!r} and {symbol!r} cannot both stand for {letter!r}.")
        checked[symbol] = letter
    return checked


def _feasible(readings: list[Reading], known: Mapping[str, str]) -> list[Reading]:
    """The readings with a code for each symbol, and room for all that is known."""
    roomy = [reading for reading in readings if len(reading.symbols) <= len(reading.codes)]
    if not roomy:
        raise ValueError(_too_many(len(readings[0].symbols), readings[0].text.kind, readings[0].alphabet))
    wanted = Counter(known.values())
    feasible = [
        r for r in roomy if known.keys() <= set(r.symbols) and wanted <= Counter(map(r.meaning, r.codes))
    ]
    if not feasible:
        raise ValueError(
            "what is given as known does not fit: a space needs spaces set to enciphered, "
            f"and {MARK} needs symbols set to characters or tokens."
        )
    return feasible
