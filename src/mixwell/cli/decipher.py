"""`mixwell decipher`: from a substitution cipher to its plaintext, its key and the letters in doubt."""

import json
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mixwell.cli.options import Out, panel
from mixwell.io.words import printable_lines

if TYPE_CHECKING:
    from mixwell.cipher import Decipherment, LanguageModel

_cipher, _tongue, _search = map(panel, ("The cipher", "The language", "The search"))
_MOST_BYTES = 200_000_000
_LINE = 100
_SPACES = {"kept": "spaces kept", "none": "no spaces", "enciphered": "spaces enciphered"}


def decipher(
    secret: Annotated[Path | None, typer.Argument(help="The ciphertext, or - for standard input.")] = None,
    out: Out = None,
    as_json: Annotated[bool, typer.Option("--json", help="Give the text, key and doubts as JSON.")] = False,
    add_spaces: Annotated[bool, typer.Option("--add-spaces", help="Put missing spaces back.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Show the text emerging.")] = False,
    known: Annotated[
        list[str] | None, _cipher("Known letters: q=e, or xkq=the.", metavar="SYMBOL=LETTER")
    ] = None,
    spaces: Annotated[str, _cipher("auto, kept, none or enciphered.")] = "auto",
    symbols: Annotated[str, _cipher("auto, letters, characters or tokens.")] = "auto",
    corpus: Annotated[list[Path] | None, _tongue("Learn the language from this text.")] = None,
    words: Annotated[list[Path] | None, _tongue("A list of words to add to the corpus.")] = None,
    alphabet: Annotated[str | None, _tongue("Its letters, if not all of the corpus's.")] = None,
    save_model: Annotated[Path | None, _tongue("Save what was learnt, for --model.")] = None,
    model: Annotated[Path | None, _tongue("A saved language, instead of English.")] = None,
    method: Annotated[str, _search("tempered, or bigram for plain Metropolis.")] = "tempered",
    chains: Annotated[int, _search("Independent chains, which must agree.")] = 4,
    max_steps: Annotated[int | None, _search("Stop searching after this many steps.")] = None,
    seed: Annotated[int | None, _search("The same seed gives the same result.")] = None,
) -> None:
    """Break a substitution cipher, and say which letters are in doubt."""
    if secret is None and save_model is None:
        raise ValueError("name the file to decipher, or give - to read standard input.")
    if corpus and model:
        raise ValueError("--corpus and --model each give the language. Choose one.")
    if not corpus and (words or alphabet or save_model):
        raise ValueError("--words, --alphabet and --save-model need a --corpus to learn from.")
    from mixwell.io import check_outputs

    inputs = [secret, model, *(corpus or []), *(words or [])]
    check_outputs([out, save_model], ["/dev/stdin" if path == Path("-") else path for path in inputs])
    given = _parse_known(known or [])
    text = None if secret is None else _read(secret)

    from mixwell import cipher, storage

    language = _language(corpus, words, alphabet, model)
    if save_model is not None:
        language.save(save_model)
        typer.echo(f"Saved a model of the letters {language.alphabet} as {save_model}.", err=True)
    if text is None:
        return
    result = cipher.decipher(
        text,
        model=language,
        known=given,
        spaces=spaces,
        symbols=symbols,
        method=method,
        n_chains=chains,
        max_steps=max_steps,
        watch=_watcher() if watch else None,
        random_state=seed,
    )
    answer = _as_json(result) if as_json else result.with_spaces if add_spaces else result.plaintext
    answer = answer.removesuffix("\n") + "\n"
    if out is None:
        sys.stdout.write(printable_lines(answer) if sys.stdout.isatty() else answer)
        sys.stdout.flush()
    else:
        with storage.atomic_write(out) as file:
            file.write(answer.encode())
    if not result.readable:
        raise ValueError(
            f"the best key found does not give readable text (fit {result.fit:.2f}; prose has about 1). The text "
            "may be in another language (see --corpus), too short, or no simple substitution."
        )
    typer.echo(printable_lines("\n".join(_remarks(result))), err=True)


def _read(path: Path) -> str:
    from mixwell.io.text import decode

    if path == Path("-"):
        content = sys.stdin.buffer.read(_MOST_BYTES + 1)
    else:
        with path.open("rb") as file:
            content = file.read(_MOST_BYTES + 1)
    try:
        if len(content) > _MOST_BYTES:
            raise ValueError(f"it is larger than {_MOST_BYTES // 10**6} MB. Give a part of it.")
        return decode(content)
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from None


def _language(
    corpus: list[Path] | None, words: list[Path] | None, alphabet: str | None, model: Path | None
) -> LanguageModel:
    from mixwell.cipher import LanguageModel, english

    if not corpus:
        return english() if model is None else LanguageModel.load(model)
    word_lists = [_read(path) for path in words or []]
    return LanguageModel.train("\n".join(map(_read, corpus)), alphabet=alphabet, word_lists=word_lists)


def _parse_known(options: list[str]) -> dict[str, str]:
    known: dict[str, str] = {}
    for entry in (part for option in options for part in re.split(r"(?<=\w),\s*(?=[^=]+=)", option)):
        symbols, _, letters = entry.rpartition("=")
        if not symbols or len(letters) not in (1, len(symbols)):
            raise ValueError(
                f"write --known as q=e, or xkq=the with a letter for each symbol, not {entry!r}."
            )
        for symbol, letter in zip([symbols] if len(letters) == 1 else symbols, letters, strict=True):
            if symbol + letter != "  " and known.setdefault(symbol, letter) != letter:
                raise ValueError(f"{symbol!r} cannot stand for both {known[symbol]!r} and {letter!r}.")
    return known


def _watcher() -> Callable[[int, str], None]:
    def show(n_swaps: int, plaintext: str) -> None:
        opening = " ".join(plaintext[: 3 * _LINE].split())[: _LINE - 10]
        typer.echo(f"{n_swaps:8,}  {printable_lines(opening)}", err=True)

    typer.echo("   swaps  best text so far", err=True)
    return show


def _remarks(result: Decipherment) -> list[str]:
    import textwrap

    def shown(symbol: str) -> str:
        return "space" if symbol == " " else symbol

    key = " ".join(f"{shown(symbol)}={shown(meaning)}" for symbol, meaning in result.key.items())
    lines = [f"Read as {result.symbols}, with {_SPACES[result.spaces]}."]
    lines += textwrap.wrap(f"Key: {key}", _LINE, subsequent_indent="     ", break_on_hyphens=False)
    for symbol, meanings in result.uncertain().items():
        odds = ", ".join(f"{shown(meaning)} {share:.0%}" for meaning, share in list(meanings.items())[:4])
        lines.append(f"Uncertain: {shown(symbol)} may be {odds}.")
    if result.converged:
        lines.append(f"All {result.n_chains} chains found this key.")
    else:
        lines.append(
            f"Only {result.n_agreeing} of {result.n_chains} chains found this key, so a better one may exist. "
            "Raise --max-steps or --chains, or give --known letters."
        )
    return lines


def _as_json(result: Decipherment) -> str:
    names = ("plaintext", "with_spaces", "key", "symbols", "spaces", "fit", "readable", "converged")
    fields = {name: getattr(result, name) for name in names} | {"uncertain": result.uncertain()}
    return json.dumps(fields, ensure_ascii=False, indent=2)
