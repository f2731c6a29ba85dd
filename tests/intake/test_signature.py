import json

import pytest

from ghconv.intake.signature import is_signed, likely_cause, sign

SECRET = "right-secret"
BODY = '{"body":"café"}'.encode()


def test_githubs_own_example():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert is_signed("It's a Secret to Everybody", b"Hello, World!", signature)
    assert not is_signed("It's a Secret to Everybody", b"Hello, World?", signature)


@pytest.mark.parametrize(
    ("body", "signature", "cause"),
    [
        (BODY + b"\n", sign(SECRET, BODY), "final newline"),
        (BODY + b"\r\n", sign(SECRET, BODY), "final newline"),
        (b"\xef\xbb\xbf" + BODY, sign(SECRET, BODY), "byte-order mark"),
        (b"{\r\n}", sign(SECRET, b"{\n}"), "CRLF"),
        (json.dumps(json.loads(BODY), indent=2).encode(), sign(SECRET, BODY), "reformatted"),
        (b"{}", sign(SECRET, b"payload=%7B%7D"), "application/json"),
        (BODY, sign(f"{SECRET}\n", BODY), "ends in a space or newline"),
        (BODY, sign("wrong-secret", BODY), "different secret"),
        (BODY, "sha1=" + "a" * 40, "SHA-1"),
        (BODY, sign(SECRET, BODY)[7:], "prefix"),
        (BODY, "sha256=" + sign(SECRET, BODY)[7:].upper(), "capitals"),
        (BODY, "sha256=é", "64 hexadecimal digits"),
    ],
)
def test_a_mismatch_names_its_cause(body, signature, cause):
    assert not is_signed(SECRET, body, signature)
    said = likely_cause(SECRET, body, signature)
    assert cause in said
    assert SECRET not in said
    assert sign(SECRET, body) not in said


def test_the_command_verifies_a_saved_body(listener, tmp_path):
    def verify(signature, *flags):
        return listener.cli("verify-signature", tmp_path / "body", "--signature", signature, *flags)

    (tmp_path / "body").write_bytes(BODY)
    listener.configure(webhook_secret=SECRET)
    match = verify(sign(SECRET, BODY), "--json")
    assert match.code == 0
    assert match.json == {"valid": True, "cause": None}

    mismatch = verify(sign("wrong-secret", BODY))
    assert mismatch.code == 1
    assert "different secret" in mismatch.err
    assert SECRET not in mismatch.out + mismatch.err
    assert sign(SECRET, BODY) not in mismatch.out + mismatch.err

    listener.configure(webhook_secret=None)
    without_a_secret = verify("sha256=0")
    assert without_a_secret.code == 2
    assert "GHCONV_WEBHOOK_SECRET" in without_a_secret.err
