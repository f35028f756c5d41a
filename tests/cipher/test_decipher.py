"""The solver on prose that its model has not seen, and its chain against every key of a small alphabet."""

import itertools
import json
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mixwell as mw
from mixwell import cipher
from mixwell.cipher import attempt
from tests.cli.running import run

PROSE = (
    "Nobody in the village could remember who had built the bridge, and the question would never have been asked "
    "if the river had not risen so quickly that spring. By morning the water was level with the road. My father, "
    "who was always the first to be awake, walked down with a lantern to judge the danger for himself, and came "
    "back to say that we must pack whatever we could carry. We children thought it a very fine adventure."
)
LETTERS = "".join(filter(str.isalpha, PROSE.lower()))


def test_case_and_punctuation_survive():
    found = cipher.decipher(cipher.encipher(PROSE, random_state=0), random_state=0)
    assert (found.plaintext, found.spaces, found.converged) == (PROSE, "kept", True)
    assert not found.uncertain()


def test_five_letter_groups_are_solved_and_divided_into_words():
    found = cipher.decipher(cipher.encipher(PROSE, spaces="none", random_state=0), random_state=0)
    assert "".join(found.plaintext.lower().split()) == LETTERS
    assert "could remember who had built the bridge" in found.with_spaces.lower()


def test_enciphered_spaces_and_arbitrary_symbols():
    plain = " ".join("".join(filter(str.isalpha, word)) for word in PROSE.lower().split())
    assert (
        cipher.decipher(cipher.encipher(plain, spaces="enciphered", random_state=0), random_state=0).plaintext
        == plain
    )
    assert (
        cipher.decipher(" ".join(str(7 * ord(letter)) for letter in plain), random_state=0).plaintext == plain
    )
    assert (
        cipher.decipher("".join(chr(0x2600 + ord(letter)) for letter in plain), random_state=0).plaintext
        == plain
    )


def test_the_talks_algorithm_reads_most_of_a_long_text():
    found = cipher.decipher(cipher.encipher(PROSE, random_state=0), method="bigram", random_state=0)
    assert np.mean([a == b for a, b in zip(found.plaintext, PROSE, strict=True)]) > 0.9


def test_known_letters_are_kept_and_progress_is_shown():
    secret, seen = cipher.encipher("the vat is on the mat", random_state=0), []
    found = cipher.decipher(
        secret, known={secret[4]: "v"}, watch=lambda _, text: seen.append(text), random_state=0
    )
    assert found.key[secret[4]] == "v"
    assert found.uncertain()
    assert seen[-1] == found.plaintext


def test_random_letters_are_not_called_readable():
    noise = "".join(np.random.default_rng(0).choice(list("abcdefghijklmnopqrstuvwxyz"), 400))
    assert not cipher.decipher(noise, max_steps=50, random_state=0).readable


def worst_error(method):
    """Against the 120 keys of five letters. Each one's score comes from a run in which all letters are known."""
    rng = np.random.default_rng(0)
    words = [
        "".join(rng.choice(list("abcde"), rng.integers(1, 4), p=[0.3, 0.25, 0.2, 0.15, 0.1]))
        for _ in range(9000)
    ]
    model, secret = cipher.LanguageModel.train(" ".join(words)), "ab cad e"
    options = {"model": model, "method": method, "spaces": "kept", "max_steps": 2, "random_state": 0}
    keys = list(itertools.permutations("abcde"))
    scores = np.array(
        [
            cipher.decipher(
                secret, known=dict(zip("abcde", key, strict=True)), n_draws=1, **options
            ).log_posteriors[0, 0]
            for key in keys
        ]
    )
    weights = np.exp(scores - scores.max()) / np.exp(scores - scores.max()).sum()
    found = cipher.decipher(secret, n_draws=5000, **options)
    drawn = mw.diagnose(found.log_posteriors)
    exact = weights @ [key[0] == "a" for key in keys]
    return max(
        abs(drawn.mean - weights @ scores) / drawn.mcse, abs(found.probabilities["a"]["a"] - exact) / 0.005
    )


@pytest.mark.parametrize("method", ["tempered", "bigram"])
def test_the_chain_draws_keys_from_the_posterior(method):
    assert worst_error(method) < 4


def test_a_chain_at_the_wrong_temperature_does_not(monkeypatch):
    right = attempt.build_target

    def too_hot(sequence, free, spaced, table, weights, **options):
        return right(sequence, free, spaced, table * np.float32(0.7 if free.any() else 1), weights, **options)

    monkeypatch.setattr(attempt, "build_target", too_hot)
    assert worst_error("bigram") > 4


@given(st.text(max_size=40))
def test_any_text_gives_a_one_to_one_key_or_a_clear_error(text):
    try:
        found = cipher.decipher(text, max_steps=2, n_draws=2, random_state=0)
    except ValueError:
        return
    letters = [meaning for meaning in found.key.values() if meaning.isalpha()]
    assert len(set(letters)) == len(letters)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_the_command_reads_a_file_however_it_was_saved(encoding, tmp_path):
    plain = PROSE + " \u201cIt\u2019s time,\u201d he said."
    (tmp_path / "secret.txt").write_text(cipher.encipher(plain, random_state=0), encoding)
    assert (
        json.loads(run("decipher", tmp_path / "secret.txt", "--json", "--seed", 0).stdout)["plaintext"]
        == plain
    )


def test_the_command_learns_another_language(tmp_path):
    to_cyrillic = str.maketrans("abcdefghijklmnopqrstuvwxyz", "".join(map(chr, range(0x430, 0x44A))))
    plain = PROSE.lower().translate(to_cyrillic)
    (tmp_path / "corpus.txt").write_text((plain + "\n") * 60, "utf-8")
    alphabet = "".join(sorted(set(filter(str.isalpha, plain))))
    (tmp_path / "secret.txt").write_text(cipher.encipher(plain, alphabet=alphabet, random_state=0), "utf-8")
    assert (
        run("decipher", "--corpus", tmp_path / "corpus.txt", "--save-model", tmp_path / "model").error is None
    )
    assert (
        run("decipher", tmp_path / "secret.txt", "--model", tmp_path / "model", "--seed", 0).stdout.strip()
        == plain
    )
    assert "overwrite" in run("decipher", tmp_path / "secret.txt", "--out", tmp_path / "secret.txt").error


@pytest.mark.parametrize("name", ["Дмитрий Иванович", "茬百肪敛"])
def test_a_name_in_another_script_is_no_part_of_the_cipher(name):
    found = cipher.decipher(f"{cipher.encipher(PROSE, random_state=0)} {name}", random_state=0)
    assert found.plaintext == f"{PROSE} {name}"


def test_standard_input_s_file_is_not_overwritten(tmp_path):
    path = tmp_path / "secret.txt"
    path.write_text(PROSE)
    with path.open() as file:
        command = [sys.executable, "-m", "mixwell", "decipher", "-", "--out", path]
        assert "overwrite" in subprocess.run(command, stdin=file, capture_output=True, text=True).stderr
