"""Each vendor's own client and wire format, against the practice model."""

import os
import re

import pytest
from pydantic_ai.providers import _model_deprecations

from ghconv.practice.model import call
from tests.support import ROOT
from tests.support.models import VENDORS, in_order, use


@pytest.mark.parametrize("vendor", VENDORS)
def test_a_plain_install_talks_to(team, vendor):
    use(team, vendor)
    team.script(call("github_get_issue"), then="Hello.")
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    last = team.model.prompts[-1]
    assert team.replies() == ["Hello.", "Hello."]
    assert "vendor-key" in str(last.request.headers)
    assert last.messages[0]["content"].startswith("You are @helper")
    assert "@helper one" in last.text
    assert "It stops at step three." in last.results[0]
    assert ("cache_control" in str(last.request.json)) == (vendor == "anthropic")
    assert team.cli("usage", "--by", "day", "--json").json[0]["usd"] > 0


@pytest.mark.parametrize(("name", "key"), [vendor[:2] for vendor in VENDORS.values()])
def test_a_missing_key_is_named_at_the_start(team, name, key):
    team.configure(model=name, model_url=None)
    result = team.cli("sweep")
    assert result.code == 2
    assert key in result.err


def test_a_thread_goes_on_when_its_vendor_changes(team):
    team.script(call("github_get_issue") | {"reasoning_content": "Look first."}, then="Hello.")
    for vendor in (None, "google", "openai", "anthropic"):
        use(team, vendor)
        team.ask("alice", "@helper go")
    assert team.replies() == ["Hello."] * 4


def test_openai_keeps_nothing_and_gets_its_reasoning_back_from_the_transcript(team):
    use(team, "openai")
    team.script(call("github_get_issue") | {"reasoning_content": "Look first."}, then="Hello.")
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    sent = [prompt.request.json for prompt in team.model.prompts]
    assert team.replies() == ["Hello.", "Hello."]
    assert [body["store"] for body in sent] == [False] * 4
    assert [item["encrypted_content"] for item in sent[-1]["input"] if item.get("type") == "reasoning"] == [
        "sealed"
    ] * 2


def test_reasoning_that_only_openai_held_is_not_referred_to(team):
    use(team, "openai")
    respond = team.model.respond

    def without_the_seal(request):
        response = respond(request)
        for item in response.json.get("output", []):
            item.pop("encrypted_content", None)
        return response

    team.model.respond = without_the_seal
    team.script(call("github_get_issue") | {"reasoning_content": "Look first."}, then="Hello.")
    team.ask("alice", "@helper one")
    assert team.replies() == ["Hello."]


def test_another_server_is_not_sent_openais_options(team):
    team.configure(include_reasoning=True)
    team.ask("alice", "@helper hello")
    assert team.model.prompts[0].request.json.keys() <= {
        "model",
        "messages",
        "tools",
        "tool_choice",
        "max_tokens",
        "stream",
    }


@pytest.mark.parametrize(
    ("vendor", "name"),
    [("anthropic", None), ("anthropic", "claude-haiku-4-5"), ("openai", None), ("google", None)],
)
def test_a_hosted_model_is_asked_for_its_reasoning(team, vendor, name):
    use(team, vendor, name)
    team.configure(include_reasoning=True)
    in_order(team, call("github_get_issue") | {"reasoning_content": "Look first."}, "Use a lock.")
    team.ask("alice", "@helper how?")
    assert team.replies() == [
        "Use a lock.\n\n<details>\n<summary>Reasoning</summary>\n\nLook first.\n\n</details>"
    ]


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_the_default_output_fits_a_thinking_model_and_needs_no_stream(team, vendor):
    use(team, vendor)
    team.ask("alice", "@helper hello")
    (prompt,) = team.model.prompts
    assert prompt.max_output > 20_000
    assert not prompt.request.json.get("stream")


def test_anthropic_streams_a_larger_output(team):
    use(team, "anthropic")
    team.configure(max_output_tokens=64_000)
    team.script(call("github_get_issue", number=1), then="Hello.")
    team.ask("alice", "@helper hello")
    assert team.replies() == ["Hello."]
    assert [(p.max_output, p.request.json["stream"]) for p in team.model.prompts] == [(64_000, True)] * 2


@pytest.mark.parametrize("vendor", [*VENDORS, "local"])
def test_no_proxy_may_hold_an_ipv6_network(team, vendor):
    use(team, vendor)
    team.model.script = lambda _: call("report_ready")
    os.environ["NO_PROXY"] = os.environ["no_proxy"] = "localhost,fd00:1:2::/64"
    rows = team.cli("doctor", "--json").json
    assert [row["result"] for row in rows if row["check"] == "model"] == ["ok"]


def test_no_model_that_ghconv_names_is_deprecated():
    tables = (table for name, table in vars(_model_deprecations).items() if name.endswith("_DEPRECATIONS"))
    # A few are plain words, such as "ada".
    deprecated = {name for table in tables for name in table if re.search(r"\d", name)}
    files = [ROOT / "README.md", *ROOT.glob("docs/*.md"), *ROOT.glob("man/*"), *ROOT.glob("ghconv/**/*.py")]
    named = {
        word.rstrip(".")
        for file in files
        for word in re.findall(r"[a-z][\w.-]*", file.read_text().replace("\\-", "-"))
    }
    assert "claude-sonnet-4-5" in deprecated
    assert any(name.startswith("claude-") for name in named)
    assert named & deprecated == set()
