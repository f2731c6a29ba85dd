import pytest

from ghconv.text.redaction import redact


@pytest.mark.parametrize(
    "secret",
    [
        "ghp_" + "a1B2" * 9,
        "github_pat_" + "11AB_" * 12,
        "ghs_12345_" + ".".join(["eyJhbGciOiJSUzI1NiJ9", "eyJpc3MiOiIx-_In0", "c2ln-_" * 20]),
        "sk-ant-api03-" + "x" * 40,
        "-----BEGIN RSA PRIVATE KEY-----\n"
        + ("MIIE" * 16 + "\n") * 3
        + "AB==\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_known_by_their_shape(secret):
    assert redact(f"before {secret} after") == "before [redacted] after"


def test_a_placeholder_key_is_not_taken_for_a_secret():
    assert redact("Run ollama, or none.", ["ollama", "none", ""]) == "Run ollama, or none."
