"""The cipher solver on passages of a book that its model has never seen, and beside subbreaker.

python -m benchmarks.cipher accuracy | bigram | peer | long pride_and_prejudice.txt
python -m benchmarks.cipher language effi_briest_de.txt
"""

import time
from importlib.resources import files

import numpy as np

from benchmarks.common import add_job, new_parser
from mixwell import cipher, io
from mixwell.cipher.alphabet import split_words

LENGTHS = (64, 128, 256)
ENGLISH = "abcdefghijklmnopqrstuvwxyz"


def passages(book, length, count, alphabet=ENGLISH):
    """Small letters and single spaces, cut at random and so mostly in mid-word. More only adds to the list."""
    text = " ".join(split_words(book, alphabet)).replace(" '", "")
    rng = np.random.default_rng(length)
    starts = (rng.integers(len(text) - length) for _ in range(count))
    return [text[start : start + length].strip() for start in starts]


def n_wrong(plain, answer, ciphertext, spaces):
    """Among the letters. A letter that is read as a space counts too."""
    if spaces == "none":
        answer = [letter for letter, symbol in zip(answer.lower(), ciphertext, strict=True) if symbol != " "]
        plain = plain.replace(" ", "")
    return sum(a != b for a, b in zip(plain, answer, strict=True) if a != " ")


def solve(texts, spaces, model, tell=False, **settings):
    """Each text's letters wrong, seconds and result. Unless `tell`, the solver must work out the spacing."""
    for seed, plain in enumerate(texts):
        secret = cipher.encipher(plain, alphabet=model.alphabet, spaces=spaces, random_state=seed)
        started = time.process_time()
        result = cipher.decipher(
            secret, model=model, spaces=spaces if tell else "auto", random_state=seed + 1, **settings
        )
        yield n_wrong(plain, result.plaintext, secret, spaces), time.process_time() - started, result, secret


def percent(wrong, texts):
    return 100 * sum(wrong) / sum(len(text.replace(" ", "")) for text in texts)


def table(book, lengths, count, spacings, model, **settings):
    print(
        "spaces      length  letters wrong  perfect  converged  median ms  worst ms  wrong symbols, flagged"
    )
    for spaces in spacings:
        for length in lengths:
            texts = passages(book, length, count, model.alphabet)
            wrong, seconds, results, secrets = zip(*solve(texts, spaces, model, **settings), strict=True)
            flagged = np.concatenate(
                list(map(errors_flagged, texts, secrets, results, [spaces] * count, strict=True))
            )
            print(
                f"{spaces:12}{length:6}{percent(wrong, texts):14.3f}%{wrong.count(0):5}/{count}"
                f"{sum(result.converged for result in results):11}{1e3 * np.median(seconds):11.0f}"
                f"{1e3 * max(seconds):10.0f}{len(flagged):15},{int(flagged.sum()):8}",
                flush=True,
            )


def errors_flagged(plain, secret, result, spaces):
    """For each symbol that the key has wrong, whether it is reported as uncertain."""
    if spaces == "none":
        plain, secret = plain.replace(" ", ""), secret.replace(" ", "").lower()
    truth, doubts = dict(zip(secret, plain, strict=True)), result.uncertain()
    return [symbol in doubts for symbol, meaning in result.key.items() if meaning != truth.get(symbol)]


def accuracy(book, counts):
    table(book, LENGTHS, counts[0], ["kept"], cipher.english())
    table(book, LENGTHS, counts[-1], ["none", "enciphered"], cipher.english())


def bigram(book, counts):
    table(book, (*LENGTHS, 2000), counts[0], ["kept"], cipher.english(), tell=True, method="bigram")


def long(book, counts):
    table(book, [1000], counts[0], ["enciphered"], cipher.english())


def language(book, counts):
    """Train on the first nine tenths, and test on the rest."""
    split, started = len(book) * 9 // 10, time.process_time()
    model = cipher.LanguageModel.train(book[:split])
    print(f"{model.alphabet}: trained in {time.process_time() - started:.2f} s")
    table(book[split:], (128, 256, 1000), counts[0], ["kept", "enciphered"], model)


def peer(book, counts):
    """subbreaker ignores spaces, so one run of it stands beside both of ours."""
    from subbreaker.breaker import Breaker

    with (files("subbreaker") / "quadgram" / "EN.json").open() as quadgrams:
        breaker = Breaker(quadgrams)
    print(
        "length  passages  solver               letters wrong  median s  total s  ratio of medians, of totals"
    )
    for length, count in zip(LENGTHS, np.resize(counts, len(LENGTHS)), strict=True):
        texts, theirs = passages(book, length, count), []
        for seed, plain in enumerate(texts):
            secret, started = cipher.encipher(plain, random_state=seed), time.process_time()
            answer = breaker.break_cipher(secret).plaintext
            theirs.append((n_wrong(plain, answer, secret, "kept"), time.process_time() - started))
        runs = {"subbreaker": theirs}
        for spaces in ("kept", "none"):
            runs[f"mixwell, spaces {spaces}"] = [run[:2] for run in solve(texts, spaces, cipher.english())]
        their_seconds = [seconds for _, seconds in theirs]
        for name, run in runs.items():
            wrong, seconds = zip(*run, strict=True)
            print(
                f"{length:6}{count:10}  {name:21}{percent(wrong, texts):12.2f}%{np.median(seconds):10.3f}"
                f"{sum(seconds):9.2f}{np.median(their_seconds) / np.median(seconds):17.1f},"
                f"{sum(their_seconds) / sum(seconds):10.1f}",
                flush=True,
            )


def main():
    parser = new_parser(__doc__)
    add_job(parser, accuracy, bigram, peer, long, language)
    parser.add_argument("book")
    parser.add_argument(
        "--passages",
        type=int,
        nargs="+",
        default=[50],
        help="For peer, one count per length. For accuracy, with spaces kept and then otherwise.",
    )
    arguments = parser.parse_args()
    for spaces in ("kept", "none"):  # Compile, and build the tables.
        cipher.decipher("a first call", spaces=spaces, max_steps=1)
    arguments.job(io.read_text(arguments.book), arguments.passages)


if __name__ == "__main__":
    main()
