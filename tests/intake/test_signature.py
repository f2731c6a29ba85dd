import json

import pytest

from ghconv.intake.signature import is_signed, sign

BODY = '{"body":"café"}'.encode()


def test_githubs_own_example():
    signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17"
    assert is_signed("It's a Secret to Everybody", b"Hello, World!", signature)
    assert not is_signed("It's a Secret to Everybody", b"Hello, World?", signature)


@pytest.fixture
def verify(team, tmp_path):
    team.configure(webhook_secret="right-secret")

    def verify(body, signature, *flags):
        (tmp_path / "body").write_bytes(body)
        return team.cli("verify-signature", tmp_path / "body", "--signature", signature, *flags)

    return verify


def test_a_match_exits_0(verify):
    result = verify(BODY, sign("right-secret", BODY), "--json")
    assert (result.code, result.json) == (0, {"valid": True, "cause": None})


@pytest.mark.parametrize(
    ("body", "signature", "cause"),
    [
        (BODY + b"\n", sign("right-secret", BODY), "final newline"),
        (BODY + b"\r\n", sign("right-secret", BODY), "final newline"),
        (b"\xef\xbb\xbf" + BODY, sign("right-secret", BODY), "byte-order mark"),
        (b"{\r\n}", sign("right-secret", b"{\n}"), "CRLF"),
        (json.dumps(json.loads(BODY), indent=2).encode(), sign("right-secret", BODY), "reformatted"),
        (b"{}", sign("right-secret", b"payload=%7B%7D"), "application/json"),
        (BODY, sign("right-secret\n", BODY), "ends in a space or newline"),
        (BODY, sign("wrong-secret", BODY), "different secret"),
        (BODY, "sha1=" + "a" * 40, "SHA-1"),
        (BODY, sign("right-secret", BODY)[7:], "prefix"),
        (BODY, "sha256=" + sign("right-secret", BODY)[7:].upper(), "capitals"),
        (BODY, "sha256=é", "64 hexadecimal digits"),
    ],
)
def test_a_mismatch_names_its_cause(verify, body, signature, cause):
    result = verify(body, signature)
    assert result.code == 1
    assert cause in result.err
    assert "right-secret" not in result.out + result.err
    assert sign("right-secret", body) not in result.out + result.err


def test_without_a_secret_it_says_what_to_set(team, verify):
    team.configure(webhook_secret=None)
    result = verify(BODY, "sha256=0")
    assert result.code == 2
    assert "GHCONV_WEBHOOK_SECRET" in result.err
