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
from pydantic_ai.exceptions import ModelHTTPError

from ghconv.agent.agent import Models
from ghconv.agent.failures import OUTPUT_CAP, OVERFLOW, CallError, call_error
from ghconv.agent.tool import tool
from ghconv.domain.errors import ModelError
from ghconv.engine.policy import Cause, failure_of
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins import vendor_errors
from standins.model import StandInModel
from standins.vendor_errors import google_error, openai_error
from tests.agent.lone_agent import LOOK
from tests.support.models import in_order, use
from tests.support.values import MORNING


def each(responses, reason):
    return [
        pytest.param(server, answer, reason, id=f"{server}: {reason}") for server, answer in responses.items()
    ]


def as_raised(response):
    """Returns the failure for a response that pydantic-ai has no class of its own for."""
    return call_error(ModelHTTPError(response.status, "scripted", response.json))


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
    ],
)
def test_the_failure_names_its_cause(agent, server, answer, reason):
    use(agent, server)
    in_order(agent, answer)
    with pytest.raises(CallError) as failure:
        agent.call(max_output=8000)
    assert reason in failure.value.summary


@pytest.mark.parametrize(
    "trouble",
    [
        vendor_errors.OVERLOADED["anthropic"],
        vendor_errors.WRONG_KEY["anthropic"],
        vendor_errors.NO_CREDIT["anthropic"],
        Response(429),
        Response(500),
    ],
)
def test_a_vendors_trouble_is_waited_out_and_not_held_against_the_request(agent, trouble):
    use(agent, "anthropic")
    in_order(agent, trouble)
    with pytest.raises(CallError) as failure:
        agent.call(max_output=8000)
    assert failure_of(failure.value, MORNING, ()).cause is Cause.OUTAGE


def test_googles_empty_body_is_no_answer(agent):
    use(agent, "google")
    in_order(agent, Response(200, {}))
    with pytest.raises(ModelError, match="did not say that it had finished"):
        agent.ask()


def test_an_error_inside_a_stream_is_named(agent):
    use(agent, "anthropic")
    event = f"event: error\ndata: {json.dumps(vendor_errors.OVERLOADED['anthropic'].json)}\n\n"
    in_order(agent, Response(200, headers={"Content-Type": "text/event-stream"}, content=event.encode()))
    with pytest.raises(CallError, match="overloaded"):
        agent.call(max_output=64_000)


def test_the_asker_is_told_the_cause(team):
    in_order(team, vendor_errors.NO_TOOLS["ollama"])
    team.ask("alice", "@helper hello")
    (notice,) = team.replies()
    assert "I could not answer this: the model cannot call tools" in notice


@pytest.mark.parametrize(
    "refusal",
    [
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
        *(pytest.param(refuse(9000, 8000), id=server) for server, refuse in vendor_errors.OVERFLOWS.items()),
    ],
)
def test_any_servers_overflow_is_known_for_one(refusal):
    assert as_raised(refusal).cause is OVERFLOW


@pytest.mark.parametrize("server", ["llama.cpp", "gateway"])
def test_a_request_that_overflows_is_tried_only_a_few_times_and_costs_nothing(agent, server):
    in_order(agent, vendor_errors.OVERFLOWS[server](9000, 8000))
    with pytest.raises(CallError, match="too long for the model"):
        agent.ask()
    assert len(agent.model.prompts) <= 4
    assert agent.spent().tokens == 0


@pytest.mark.parametrize(
    ("cap", "refusal"),
    [
        (16384, openai_error(400, "max_tokens is too large: 32000. This model supports at most 16384")),
        (8192, openai_error(400, "Invalid max_tokens value, the valid range of max_tokens is [1, 8192]")),
        (
            8192,
            openai_error(
                400,
                "`max_tokens` must be less than or equal to `8192`, the maximum value for `max_tokens` is "
                "less than the `context_window` for this model",
            ),
        ),
        (8192, openai_error(416, "max_completion_tokens is limited for this model")),
        (
            8192,
            google_error(
                400,
                "It has a maxOutputTokens value of 32000 but the supported range is from 1 (inclusive) "
                "to 8193 (exclusive).",
            ),
        ),
    ],
)
def test_a_refusal_of_the_cap_on_output_says_which_to_try(cap, refusal):
    error = as_raised(refusal)
    assert error.cause is OUTPUT_CAP
    assert error.output_cap_below(32_000) == cap


def test_a_model_with_a_lower_cap_on_output_is_asked_for_less_from_then_on(agent):
    def script(prompt):
        if prompt.max_output > 4096:
            return openai_error(416, "max_completion_tokens is limited for this model")
        return "Hello." if prompt.results else LOOK

    agent.model.script = script
    assert agent.ask().text == "Hello."
    assert [prompt.max_output for prompt in agent.model.prompts] == [32_000, 8192, 4096, 4096]


@pytest.mark.parametrize("fault", [IndexError, TimeoutError, ValueError])
def test_a_fault_of_ours_is_not_blamed_on_the_model(agent, fault):
    @tool()
    async def broken(turn):
        raise fault("ours")

    in_order(agent, call("broken"))
    with pytest.raises(fault, match="ours"):
        agent.ask(tools=[broken])


def test_such_a_fault_is_logged_with_its_traceback(team, monkeypatch, capfd):
    def broken(*_, **__):
        raise IndexError("ours")

    monkeypatch.setattr("ghconv.agent.gate.coerce_arguments", broken)
    team.use("github_get_issue")
    assert "in broken" in capfd.readouterr().err
    assert "unexpected IndexError" in team.messages()[0]["error"]


def self_signed(path):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    name, day = x509.Name.from_rfc4514_string("CN=own"), timedelta(days=1)
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([x509.IPAddress(ip_address("127.0.0.1"))]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    return path


@pytest.mark.parametrize("vendor", ["anthropic", "google", "local"])
def test_a_private_certificate_authority_is_named_with_a_remedy_that_works(agent, tmp_path, vendor):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem := self_signed(tmp_path / "own.pem"))
    agent.model = StandInModel(lambda _: "Hello.")
    agent.model.secure(tls)
    agent.model.origin = agent.model.origin.replace("http:", "https:")
    agent.configure(model_url=f"{agent.model.origin}/v1")
    use(agent, vendor)
    with agent.model:
        with pytest.raises(CallError, match="set SSL_CERT_FILE"):
            agent.ask()
        os.environ["SSL_CERT_FILE"] = str(pem)
        agent.models = Models()
        assert agent.ask().text == "Hello."
