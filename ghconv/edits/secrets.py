"""Finds what looks like a password or a key in a person's text.

The shapes in `redaction` never reach the model. These are the guesses that remain, and each costs somebody's
work a mask if it is wrong. So a plain word, a name, a version or a commit's id is never one.
"""

import re

_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9#$%^!*~@+._-]{7,}+")
_ENCODED = re.compile(r"[A-Za-z0-9+/]{24,}+")
_LABELLED = re.compile(
    r"""(?P<label>pass(?:word|wd|phrase)?|pwd|secret|token|key|\bpin)["'`*]{0,2}
        (?:\ {0,3}[:=]|\ is\b:?|\ was\b)[\ *]{0,4}
        (?P<quote>["'`]?)(?P<value>[^\s"'`,;()<>\[\]{}]{6,200})""",
    re.IGNORECASE | re.VERBOSE,
)
_IN_AN_ADDRESS = re.compile(r"://[^\s:/@]{1,100}:([^\s/@]{6,200})@")
_COMMIT_ID = re.compile(r"[0-9a-f]{7,12}|[0-9a-f]{40}")
_TECHNICAL_NUMBER = re.compile(
    r"""(?:base|sha|md|crc|aes|utf|ucs|latin|iso|rfc|pep|int|float|ipv|https?|tls|oauth|html|arm|amd|win
          |windows|ubuntu|python|java|node|postgres|mysql|sqlite|urllib|psycopg|boto)[0-9]{1,4}
        | i18n | l10n | k8s | log4j | e2e | ec2 | \#[0-9]+$ | ^[0-9]+[a-z]{1,3}$
        | [0-9]{2}T[0-9]{2} | ^0x[0-9a-f]{1,16}$""",
    re.IGNORECASE | re.VERBOSE,
)


def secrets_in(text: str) -> set[str]:
    tokens = {token.rstrip(".!*_-") for token in _TOKEN.findall(text)}
    found = set(filter(_is_a_jumble, tokens))
    found.update(filter(_is_encoded, _ENCODED.findall(text)))
    found.update(match["value"].rstrip(".?!*") for match in _LABELLED.finditer(text) if _is_given(match))
    found.update(value for value in _IN_AN_ADDRESS.findall(text) if value.lower() != "password")
    return {secret for secret in found if re.search("[A-Za-z0-9]", secret)}


def _is_a_jumble(token: str) -> bool:
    """Says whether it mixes letters and digits as no name does."""
    rest = _TECHNICAL_NUMBER.sub("-", token)
    if _COMMIT_ID.fullmatch(token) or not _has_letters_and_digits(rest):
        return False
    has_a_long_part = any(
        len(part) >= 8 and _has_letters_and_digits(part) for part in re.split(r"\W|_", rest)
    )
    digits_among_letters = len(re.findall(r"[A-Za-z][0-9]+(?=[A-Za-z])", rest))
    return has_a_long_part or digits_among_letters >= 2 or bool(re.search(r"[#$%^!*~]", rest))


def _is_encoded(run: str) -> bool:
    """About half of the letters in Base64 are capitals, and far fewer of those in a path."""
    return _has_letters_and_digits(run) and 0.3 < sum(map(str.isupper, run)) / len(run) < 0.8


def _is_given(match: re.Match[str]) -> bool:
    """Tells "the password is hunter2" from "the password is incorrect"."""
    value = _TECHNICAL_NUMBER.sub("", match["value"])
    is_a_quoted_password = bool(match["quote"]) and match["label"].lower().startswith(("pass", "secret"))
    return is_a_quoted_password or value.count("-") >= 3 or bool(re.search("[0-9]", value))


def _has_letters_and_digits(text: str) -> bool:
    return bool(re.search("[A-Za-z]", text) and re.search("[0-9]", text))
