"""The chain on cipher keys, and breaking ciphers with it."""

import json
import math
import re
import string
from collections import Counter
from itertools import pairwise

import exact
import numpy as np
import pytest

from mixtime import samplers as mt
from mixtime.experiments import decipher
from mixtime.experiments.cli import main
from mixtime.experiments.gallery.code_breaking import MESSAGE
from mixtime.samplers.models.substitution import default_reference, translate

LETTERS = string.ascii_lowercase
GREEK = "αβγδεζηθικλμνξοπρστυφχψωϊϋ"


def enciphered(text, seed, alphabet=LETTERS):
    return translate(text, np.random.default_rng(seed).permutation(len(alphabet)), alphabet)


def accuracy(reading, text):
    return np.mean([a == b for a, b in zip(reading, text, strict=True) if b.isalpha()])


def test_the_chain_is_metropolis_on_the_likelihood_of_the_reading():
    reference, ciphertext = " abba cab dad bad a cad dab add " * 3, "Bad, cabb -- dc aa!"
    known = " " + " ".join(reference.split()) + " "
    singles, pairs = Counter(known), Counter(pairwise(known))

    def chance(a, b):
        prior = (singles[b] + 15 / 5) / (len(known) + 15)
        return (pairs[a, b] + 15 * prior) / (known[:-1].count(a) + 15)

    def weight(key):
        reading = " bad cabb dc aa ".translate(str.maketrans("abcd", "".join("abcd"[i] for i in key)))
        return math.prod(chance(a, b) for a, b in pairwise(reading))

    matrix = exact.metropolis(exact.random_transpositions(4), weight)
    chain = mt.substitution(ciphertext, reference, alphabet="abcd")
    for key in matrix.states:
        assert chain.target(np.array(key), chain.params) == pytest.approx(math.log(weight(key)))
    samples = mt.simulate(chain, 3, 50_000, rng=0)
    assert matrix.fit(samples, matrix.law(3, range(4))) > 1e-4
    assert matrix.fit(samples, matrix.law(4, range(4))) < 1e-9


def test_a_step_sees_only_tables_of_the_alphabet():
    assert [table.shape for table in mt.substitution(MESSAGE * 50).params[1]] == [(27, 27)] * 2


def test_translating_keeps_case_and_all_else():
    assert translate("Ab, c?\tÉ$ B", [1, 2, 0], "abc") == "Bc, a?\tÉ$ C"


@pytest.mark.parametrize("seed", range(3))
def test_the_default_reference_breaks_english(seed):
    result = decipher(enciphered(MESSAGE, seed), rng=seed)
    assert accuracy(result.text, MESSAGE) >= 0.98
    assert result.agreeing > 5


def test_a_reference_that_is_not_the_language_fails():
    assert accuracy(decipher(enciphered(MESSAGE, 0), default_reference()[::-1], rng=0).text, MESSAGE) < 0.9


def test_text_in_groups_of_five():
    grouped = " ".join(re.findall(".{1,5}", re.sub("[^A-Z]", "", MESSAGE.upper())))
    assert accuracy(decipher(enciphered(grouped, 0), rng=0).text, grouped) >= 0.85


def test_spaces_may_be_enciphered_too():
    text, alphabet = " ".join(MESSAGE.lower().split()), LETTERS + " "
    assert accuracy(decipher(enciphered(text, 0, alphabet), alphabet=alphabet, rng=0).text, text) >= 0.95


def test_one_seed_gives_one_answer_even_on_two_letters():
    one, other = (decipher("ab", restarts=8, rng=1, threads=threads) for threads in (1, 2))
    assert (one.text, one.key) == (other.text, other.key)
    assert (one.scores == other.scores).all()


@pytest.mark.parametrize(
    ("arguments", "alphabet", "message"),
    [
        (("",), LETTERS, "the ciphertext has too few letters"),
        ((GREEK + "ab",), LETTERS, "for another script, give its alphabet"),
        ((MESSAGE, "1 2 3"), LETTERS, "the reference has too few letters"),
        ((MESSAGE,), "abA", "differ in more than case"),
        ((b"abc",), LETTERS, "must be a str"),
    ],
)
def test_bad_input_is_refused(arguments, alphabet, message):
    with pytest.raises((ValueError, TypeError), match=message):
        mt.substitution(*arguments, alphabet=alphabet)


def test_the_command_prints_the_reading_in_any_script(tmp_path, capsys):
    to_greek = str.maketrans(LETTERS + LETTERS.upper(), GREEK + GREEK.upper())
    text, secret, reference = MESSAGE.translate(to_greek), tmp_path / "secret.txt", tmp_path / "reference.txt"
    secret.write_text(enciphered(text, 0, GREEK), encoding="utf-8-sig", newline="\r\n")
    reference.write_text(text, encoding="utf-8")
    words = [
        "decipher",
        secret,
        "--reference",
        reference,
        "--alphabet",
        GREEK,
        "--seed",
        0,
        "--out",
        tmp_path,
    ]
    assert main(list(map(str, words))) == 0
    assert capsys.readouterr().out == text + "\n"
    assert (tmp_path / "secret-deciphered.txt").read_text(encoding="utf-8") == text
    assert (tmp_path / "secret-deciphered.png").stat().st_size
    assert main([*map(str, words), "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["text"] == text
    secret.write_bytes(b"caf\xe9")
    assert main(list(map(str, words))) == 2
    assert "--encoding" in capsys.readouterr().err
