"""Each vendor's own client and wire format, and servers that want another API."""

import os
import re

import pytest
from pydantic_ai.providers import _model_deprecations
from pydantic_ai.usage import RequestUsage

from ghconv.agent.models import build_server, cost, saved_by_the_cache
from ghconv.domain.errors import UsageError
from ghconv.practice.loopback import Response
from standins.vendor_errors import openai_error, tools_need_responses_api
from tests.agent.lone_agent import LOOK, change_responses, look, reads
from tests.support import ROOT
from tests.support.models import VENDORS, in_order, use
from tests.support.values import some_settings


def thinks_and_looks(agent):
    agent.model.script = lambda p: "Hello." if p.results else LOOK | {"reasoning_content": "Look first."}


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_plain_install_talks_to(agent, vendor):
    use(agent, vendor)
    agent.model.script = lambda prompt: "Hello." if prompt.results else LOOK
    assert agent.ask("one").text == "Hello."
    assert agent.ask("two").text == "Hello."
    last = agent.model.prompts[-1]
    assert "vendor-key" in str(last.request.headers)
    assert last.messages[0]["content"].startswith("You are @helper")
    assert "\none\n" in last.text
    assert last.results == ["It stops at step three."]
    assert ("cache_control" in str(last.request.json)) == (vendor == "anthropic")
    assert last.max_output > 20_000  # That leaves a thinking model room.
    assert not last.request.json.get("stream")
    assert agent.spent().usd > 0


def test_another_server_is_not_sent_openais_options(agent):
    agent.configure(include_reasoning=True)
    agent.ask()
    (prompt,) = agent.model.prompts
    assert prompt.request.json.keys() <= {"model", "messages", "tools", "tool_choice", "max_tokens", "stream"}
    assert prompt.max_output > 20_000
    assert not prompt.request.json.get("stream")


@pytest.mark.parametrize(("name", "key"), [vendor[:2] for vendor in VENDORS.values()])
def test_a_missing_key_is_named(name, key):
    with pytest.raises(UsageError, match=key):
        build_server(some_settings(model=name))


def test_a_missing_key_stops_the_worker_at_its_start(team):
    team.configure(model=VENDORS["openai"][0], model_url=None)
    result = team.cli("sweep")
    assert result.code == 2
    assert "OPENAI_API_KEY" in result.err


def test_a_session_goes_on_when_its_vendor_changes(agent):
    thinks_and_looks(agent)
    for vendor in ("local", "google", "openai", "anthropic"):
        use(agent, vendor)
        assert agent.ask().text == "Hello."


def test_openai_keeps_nothing_and_gets_its_reasoning_back_from_the_transcript(agent):
    use(agent, "openai")
    thinks_and_looks(agent)
    assert [agent.ask().text, agent.ask().text] == ["Hello."] * 2
    sent = [prompt.request.json for prompt in agent.model.prompts]
    assert [body["store"] for body in sent] == [False] * 4
    reasoning = [item for item in sent[-1]["input"] if item.get("type") == "reasoning"]
    assert [item["encrypted_content"] for item in reasoning] == ["sealed"] * 2


def test_reasoning_that_only_openai_held_is_not_referred_to(agent):
    def without_the_seal(answer, request):
        for item in answer["output"]:
            item.pop("encrypted_content", None)

    use(agent, "openai")
    change_responses(agent.model, without_the_seal)
    thinks_and_looks(agent)
    assert agent.ask().text == "Hello."


@pytest.mark.parametrize(
    ("vendor", "name"),
    [("anthropic", None), ("anthropic", "claude-haiku-4-5"), ("openai", None), ("google", None)],
)
def test_a_hosted_model_is_asked_for_its_reasoning(agent, vendor, name):
    use(agent, vendor, name)
    agent.configure(include_reasoning=True)
    thinks_and_looks(agent)
    assert agent.ask().reasoning == "Look first."


def test_anthropic_streams_a_larger_output(agent):
    use(agent, "anthropic")
    agent.configure(max_output_tokens=64_000)
    agent.model.script = reads(1, lines=1)
    assert agent.ask().text == "I read 1."
    assert [prompt.max_output for prompt in agent.model.prompts] == [64_000] * 2
    assert all(prompt.request.json["stream"] for prompt in agent.model.prompts)


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_no_proxy_may_hold_an_ipv6_network(agent, vendor):
    use(agent, vendor)
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "localhost,fd00:1:2::/64"
    assert agent.ask().text == "Re: go"


def test_no_model_that_ghconv_names_is_deprecated():
    tables = (table for name, table in vars(_model_deprecations).items() if name.endswith("_DEPRECATIONS"))
    # A few are plain words, such as "ada".
    deprecated = {name for table in tables for name in table if re.search(r"\d", name)}
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("man/*"), *ROOT.glob("ghconv/**/*.py")]
    text = "\n".join(file.read_text() for file in files).replace("\\-", "-")
    named = {word.rstrip(".") for word in set(re.findall(r"[a-z][\w.-]*", text))}
    assert "claude-sonnet-4-5" in deprecated
    assert any(name.startswith("claude-") for name in named)
    assert named & deprecated == set()


@pytest.mark.parametrize(("cached", "usd", "saved"), [({"cached": 0.5}, 0.0049, 450), ({}, 0.0058, 0)])
def test_model_price_prices_a_call(cached, usd, saved):
    settings = some_settings(model_price={"input": 2, "output": 10, **cached})
    usage = RequestUsage(input_tokens=2400, cache_read_tokens=600, output_tokens=100)
    assert cost(usage, None, settings) == pytest.approx(usd)
    assert saved_by_the_cache(usage, None, settings) == saved


def refusing(agent, ending, refusal):
    respond = agent.model.respond
    agent.model.respond = lambda request: refusal if request.path.endswith(ending) else respond(request)


@pytest.mark.parametrize("name", ["gpt-5.6-luna", "gpt-6-astra"])
def test_a_current_openai_model_behind_model_url_has_its_tools_and_nothing_is_stored(agent, name):
    agent.configure(model=name)
    thinks_and_looks(agent)
    assert agent.ask().text == "Hello."
    assert agent.model.refused == []
    assert {prompt.request.json["store"] for prompt in agent.model.prompts} == {False}


@pytest.mark.parametrize(
    ("name", "api", "refusal"),
    [
        pytest.param(
            "scripted", "/chat/completions", tools_need_responses_api("gpt-5.6"), id="under another name"
        ),
        pytest.param(
            "scripted",
            "/chat/completions",
            openai_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
            id="with another word for the cap",
        ),
        pytest.param("gpt-5.6-luna", "/responses", Response(404), id="a gateway with only the chat API"),
    ],
)
def test_a_server_that_refuses_one_api_is_asked_by_another(agent, name, api, refusal):
    agent.configure(model=name)
    refusing(agent, api, refusal)
    thinks_and_looks(agent)
    assert agent.ask().text == "Hello."


def test_a_passing_404_switches_reasoning_off_for_one_turn_only(agent):
    agent.configure(model="gpt-5.6-luna")
    respond, errors = agent.model.respond, [Response(404)]
    agent.model.respond = lambda request: errors.pop() if errors else respond(request)
    agent.ask()
    agent.ask()
    assert [prompt.request.path for prompt in agent.model.prompts] == [
        "/v1/chat/completions",
        "/v1/responses",
    ]


def thinking(script):
    def thoughtful(prompt):
        answer = script(prompt)
        return ({"content": answer} if isinstance(answer, str) else answer) | {"reasoning_content": "Hm."}

    return thoughtful


def test_bound_thinking_fails_no_call_when_results_are_cleared(agent):
    use(agent, "anthropic")
    agent.configure(context_tokens=20_000)
    agent.model.script = thinking(reads(7))
    assert agent.ask().text == "I read 7."
    assert "was cleared" in agent.model.prompts[-1].text
    assert agent.model.refused == []


def test_bound_thinking_fails_no_call_when_the_tools_change(agent):
    use(agent, "anthropic")
    in_order(agent, {"content": "Yes.", "reasoning_content": "Hm."})
    agent.ask()
    assert agent.ask(tools=[look]).text == "Yes."
    assert agent.model.refused == []


def test_the_stand_in_refuses_that_unless_it_is_asked_to_drop_the_thinking(agent, monkeypatch, recwarn):
    monkeypatch.setattr("ghconv.agent.meter.call_options", lambda *_, **__: {})
    use(agent, "anthropic")
    in_order(agent, {"content": "Yes.", "reasoning_content": "Hm."})
    agent.ask()
    agent.ask(tools=[look])
    assert len(agent.model.refused) == 1
