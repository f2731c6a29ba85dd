"""Finds what looks like a password or a key in a person's text.

The shapes in `redaction` never reach the model. These are the guesses that remain, and each costs somebody's
work a mask if it is wrong. So a plain word, a name, a version or a commit's id is never one.
"""

import re

_TOKEN = re.compile(r"[A-Za-z0-9][A-Za-z0-9#$%^!*~@&+._-]{7,}+")
_ENCODED = re.compile(r"[A-Za-z0-9+/]{24,}+")
_LABELLED = re.compile(
    r"""(?P<label>pass(?:word|wd|phrase)?|pwd|secret|token|key|\bpin)["'`*]{0,2}
        (?P<sign>\ {0,3}[:=]|\ is\b:?|\ was\b|(?<=--password)\ )[\ *]{0,4}
        (?:["'`](?P<quoted>[^\n"'`]{6,200})["'`] | (?P<plain>[^\s"'`,;()<>\[\]{}]{6,200}+)(?![(\[]))
        (?P<ends_line>[^\S\n]*$)?""",
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_STANDS_FOR_ONE = {"password", "secret", "string", "required", "optional", "invalid", "incorrect", "hidden"}
_IN_AN_ADDRESS = re.compile(r"://[^\s:/@]{1,100}:([^\s/@]{6,200})@")
_SHORT_COMMIT_ID = re.compile(r"[0-9a-f]{7,12}")
# A whole id has the shape of a Gitea token, so it passes for one unless the text says what it is.
_NAMED_COMMIT = re.compile(
    r"(?:@|/(?:blob|tree|compare)/|\b(?:commits?|sha|rev|revision|ref)\b.{0,20}?)[0-9a-f]{40}\b",
    re.IGNORECASE,
)
_TECHNICAL_NUMBER = re.compile(
    r"""(?:base|sha|md|crc|aes|utf|ucs|latin|iso|rfc|pep|int|float|ipv|https?|tls|oauth|html|arm|amd|win
          |windows|ubuntu|python|java|node|postgres|mysql|sqlite|urllib|psycopg|boto|resnet|issue)[0-9]{1,4}
        | i18n | l10n | k8s | log4j | e2e | ec2 | \#[0-9]+$ | ^[0-9]+[a-z]{1,3}$
        | (?-i: (?<=[A-Za-z])[0-9]{1,2}(?=[A-Z][a-z]{3}) | (?<=[a-z]{3})[0-9]d?(?![A-Za-z0-9]) )
        | ^s3(?=[a-z]{4}) | \*\* | @[\^~] | [0-9]{2}T[0-9]{2} | ^0x[0-9a-f]{1,16}$""",
    re.IGNORECASE | re.VERBOSE,
)
_USED_AS_A_NAME = re.compile(r"\b(?:import|class|def|func|fn|function) (\w++)|\b(\w++)(?=[(\[]| = )")


def secrets_in(text: str) -> set[str]:
    runs = _TOKEN.findall(_NAMED_COMMIT.sub(" ", text))
    # In an address, `&` ends a value.
    tokens = {token.rstrip(".!*_-") for run in runs for token in (run, run.partition("&")[0])}
    found = set(filter(_is_a_jumble, tokens))
    # It can be repeated without what it was joined to.
    found.update(filter(_is_a_jumble, re.findall("[A-Za-z0-9]{8,}", " ".join(found))))
    found.update(filter(_is_encoded, _ENCODED.findall(text)))
    found.update(filter(None, map(_value_given, _LABELLED.finditer(text))))
    found.update(value for value in _IN_AN_ADDRESS.findall(text) if value.lower() != "password")
    return {secret for secret in found if re.search("[A-Za-z0-9]", secret)}


def _is_a_jumble(token: str) -> bool:
    """Says whether it mixes letters and digits as no name does."""
    rest = _TECHNICAL_NUMBER.sub("-", token)
    if _SHORT_COMMIT_ID.fullmatch(token) or not _has_letters_and_digits(rest):
        return False
    has_a_long_part = any(
        len(part) >= 8 and _has_letters_and_digits(part) for part in re.split(r"\W|_", rest)
    )
    digits_among_letters = len(re.findall(r"[A-Za-z][0-9]+(?=[A-Za-z])", rest))
    return has_a_long_part or digits_among_letters >= 2 or bool(re.search(r"[#$%^!*~]", rest))


def _is_encoded(run: str) -> bool:
    """About half of the letters in Base64 are capitals, and far fewer of those in a path."""
    return _has_letters_and_digits(run) and 0.3 < sum(map(str.isupper, run)) / len(run) < 0.8


def _value_given(match: re.Match[str]) -> str | None:
    """Tells "the password is hunter2" from "the password is incorrect" and `password = form.password`."""
    value: str = match["quoted"] or match["plain"].rstrip(".?!*")
    may_be_a_name = bool(match["plain"] and re.search(r"[_.$]", value))
    if not match["label"].lower().startswith(("pass", "pwd", "secret")):
        has_a_digit = re.search("[0-9]", _TECHNICAL_NUMBER.sub("", value))
        is_long = len(value) >= 20 and value.isalnum()
        return value if (has_a_digit or is_long) and not may_be_a_name else None
    if re.search("[0-9]", value):
        return value
    # These are the forms of a shell's variable and of a line in YAML.
    is_a_variable = match["sign"] == "=" and match["label"].isupper()
    is_a_setting = match["sign"] == ":" and match["ends_line"] is not None
    is_given = match["quoted"] or is_a_variable or is_a_setting or value.count("-") >= 3
    return value if is_given and not may_be_a_name and value.lower() not in _STANDS_FOR_ONE else None


def names_in(code: str) -> set[str]:
    """Returns the words that code uses as names, as no password is: it calls, assigns or declares them."""
    return {name for match in _USED_AS_A_NAME.findall(code) for name in match if name}


def _has_letters_and_digits(text: str) -> bool:
    return bool(re.search("[A-Za-z]", text) and re.search("[0-9]", text))
