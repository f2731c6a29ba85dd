"""Each way in which a model's server can refuse a call, and what the asker and the operator are told."""

import json
import os
import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins import vendor_errors
from standins.model import StandInModel
from standins.vendor_errors import google_error, openai_error
from tests.support.models import in_order, until_notice, use


def each(responses, reason):
    return [
        pytest.param(server, answer, reason, id=f"{server}: {reason}") for server, answer in responses.items()
    ]


@pytest.mark.parametrize(
    ("server", "answer", "reason"),
    [
        *each(vendor_errors.NO_CREDIT, "credit or quota is used up"),
        *each(vendor_errors.NO_TOOLS, "cannot call tools"),
        *each(vendor_errors.OVERLOADED, "overloaded"),
        *each(vendor_errors.WRONG_KEY, "refused our key"),
        ("local", Response(402, {"error": "Payment required"}), "credit or quota is used up"),
        (
            "local",
            openai_error(429, "Request too large: too many tokens per minute"),
            "limiting our requests",
        ),
        ("local", Response(200, {"error": "this model does not support tools"}), "cannot call tools"),
        ("local", Response(200, {"choices": []}), "the model failed"),
        ("local", Response(200, content=b"<html>Sign in</html>"), "the model failed"),
        ("anthropic", Response(200, vendor_errors.OVERLOADED["anthropic"].json), "the model failed"),
        ("openai", Response(200, vendor_errors.NO_CREDIT["openai"].json), "credit or quota is used up"),
        ("google", Response(200, {}), "did not say that it had finished"),
    ],
)
def test_the_notice_names_the_cause(team, later, server, answer, reason):
    use(team, server)
    in_order(team, answer)
    team.ask("alice", "@helper hello")
    until_notice(team, later)
    (notice,) = team.replies()
    assert reason in notice


def test_an_error_inside_a_stream_is_named(team, later):
    use(team, "anthropic")
    team.configure(max_output_tokens=64_000)
    event = f"event: error\ndata: {json.dumps(vendor_errors.OVERLOADED['anthropic'].json)}\n\n"
    in_order(team, Response(200, headers={"Content-Type": "text/event-stream"}, content=event.encode()))
    team.ask("alice", "@helper hello")
    until_notice(team, later)
    assert "overloaded" in team.replies()[0]


@pytest.mark.parametrize(
    "refusal",
    [
        *(pytest.param(refuse(9000, 8000), id=server) for server, refuse in vendor_errors.OVERFLOWS.items()),
        openai_error(
            400, "The decoder prompt (length 9000) is longer than the maximum model length of 8000."
        ),
        openai_error(500, "Context size has been exceeded."),
        openai_error(400, "This model's maximum prompt length is 8000 but the request contains 9000 tokens."),
        openai_error(400, "Range of input length should be [1, 8000]"),
        openai_error(422, "Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8000."),
        openai_error(400, "Trying to keep the first 9000 tokens when context the overflows. n_keep >= n_ctx"),
        openai_error(500, "no user query found in messages"),
        openai_error(
            400,
            "'max_tokens' is too large: 32000. This model's maximum context length is 8000 tokens and your "
            "request has 9000 input tokens",
        ),
        Response(413, content=b"<html>413</html>"),
    ],
)
def test_any_servers_overflow_is_known_for_one(team, refusal):
    in_order(team, refusal)
    team.ask("alice", "@helper hello")
    assert "too long for the model" in team.replies()[0]
    assert len(team.model.prompts) <= 4
    assert team.cli("usage", "--by", "day", "--json").json[0]["tokens"] == 0


@pytest.mark.parametrize(
    ("vendor", "cap", "refusal"),
    [
        (
            "local",
            16384,
            openai_error(400, "max_tokens is too large: 32000. This model supports at most 16384"),
        ),
        (
            "local",
            8192,
            openai_error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]"),
        ),
        (
            "local",
            8192,
            openai_error(
                400,
                "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is "
                "less than the `context_window` for this model",
            ),
        ),
        ("local", 4096, openai_error(416, "max_completion_tokens is limited for this model")),
        (
            "google",
            8192,
            google_error(
                400,
                "It has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) "
                "to 8193 (exclusive).",
            ),
        ),
    ],
)
def test_a_model_with_a_lower_cap_on_output_is_asked_for_less(team, vendor, cap, refusal):
    use(team, vendor)
    team.script(call("github_get_issue"), then="Hello.")
    script = team.model.script
    team.model.script = lambda prompt: refusal if prompt.max_output > cap else script(prompt)
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Hello."]
    assert [prompt.max_output for prompt in team.model.prompts[-2:]] == [cap, cap]


@pytest.mark.parametrize("fault", [IndexError, TimeoutError, ValueError])
def test_a_fault_of_ours_is_not_blamed_on_the_model(team, monkeypatch, capfd, fault):
    def broken(*_, **__):
        raise fault("ours")

    monkeypatch.setattr("ghconv.features.lookups.files.tag", broken)
    team.repo.git.push("main", {"a.py": "x = 1\n"})
    team.script(call("github_get_file", path="a.py"))
    team.ask("alice", "@helper hello")
    assert "in broken" in capfd.readouterr().err
    assert f"unexpected {fault.__name__}" in team.messages()[0]["error"]


def self_signed(path):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=own"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(
            name, name, key.public_key(), 1, now - timedelta(days=1), now + timedelta(days=1)
        )
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


@pytest.mark.parametrize("vendor", ["anthropic", "google", "local"])
def test_a_private_certificate_authority_is_named_with_a_remedy_that_works(team, tmp_path, vendor):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem := self_signed(tmp_path / "own.pem"))
    team.model = StandInModel(lambda _: call("report_ready"))
    team.model._server.socket = tls.wrap_socket(team.model._server.socket, server_side=True)
    team.model.origin = team.model.origin.replace("http:", "https:")
    team.configure(model_url=f"{team.model.origin}/v1")
    use(team, vendor)
    with team.model:
        untrusted = team.cli("doctor")
        os.environ["SSL_CERT_FILE"] = str(pem)
        trusted = team.cli("doctor")
    assert "SSL_CERT_FILE" in untrusted.out
    assert "called a tool" in trusted.out
