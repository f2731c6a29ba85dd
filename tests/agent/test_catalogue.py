"""A tool that is only named can be called at once, and is guarded as one that is described."""

import json

import pytest

from ghconv.agent.calls import tool_calls
from ghconv.practice.model import call
from standins.model import together
from tests.agent.lone_agent import cache_misses, look, save
from tests.agent.test_models import thinking, use

TOOLS = [look, save.only_named("if asked")]


def using(name, **arguments):
    return call("use_tool", name=name, arguments=arguments)


def results_of(agent, *calls):
    agent.model.script = lambda p: calls[len(p.results)] if len(p.results) < len(calls) else "Done."
    agent.ask(tools=TOOLS)
    return agent.model.prompts[-1].results


def test_it_is_sent_as_its_name_and_those_of_its_arguments(agent):
    results_of(agent)
    declared = [each["function"] for each in agent.model.prompts[0].request.json["tools"]]
    assert [each["name"] for each in declared] == ["look", "use_tool"]
    assert declared[1]["description"].endswith(" save(text) if asked")
    assert save.description not in json.dumps(declared)


@pytest.mark.parametrize(
    "made",
    [
        pytest.param(using("save", text="it"), id="as declared"),
        pytest.param(call("save", text="it"), id="directly"),
        pytest.param(call("use_tool", name="save", arguments='{"text": "it"}'), id="as text"),
        pytest.param(call("use_tool", name="save", text="it"), id="beside the name"),
        pytest.param(call("use_tool", name="save(text)", text="it", describe="false"), id="as listed"),
    ],
)
def test_right_arguments_lose_no_call(agent, made):
    assert results_of(agent, made) == ["Saved."]
    assert agent.saved == ["it"]
    (shown,) = tool_calls(agent.history[-1])
    assert (shown.tool, json.loads(shown.arguments)) == ("save", {"text": "it"})


@pytest.mark.parametrize(
    "made",
    [
        pytest.param(using("save", words="it"), id="a wrong name"),
        pytest.param(call("save"), id="none, directly"),
        pytest.param(call("use_tool", name="save", arguments='{"text": "i'), id="cut off"),
        pytest.param(call("use_tool", name="save", arguments={"text": "it"}, describe=True), id="asked for"),
    ],
)
def test_its_description_comes_with_wrong_arguments_or_when_asked_for(agent, made):
    (told,) = results_of(agent, made)
    assert "save: Keep a text." in told
    assert '"required":["text"]' in told
    assert agent.saved == []


def test_a_call_that_names_no_tool_is_told_which_there_are(agent):
    unnamed, unknown = results_of(agent, call("use_tool"), using("load"))
    assert unnamed == "use_tool needs a tool's `name`. You have: look, save."
    assert unknown.startswith("Unknown tool name: 'load'")


@pytest.mark.parametrize("vendor", ["anthropic", "openai", "google"])
def test_a_description_changes_nothing_that_a_vendor_has_cached_and_stays_for_later_turns(agent, vendor):
    use(agent, vendor)
    steps = [call("use_tool", name="save", describe=True), using("save", text="it"), "Done.", "Again."]
    agent.model.script = thinking(lambda prompt: steps.pop(0))
    agent.ask(tools=TOOLS)
    agent.ask(tools=TOOLS)
    prompts = agent.model.prompts
    assert agent.saved == ["it"]
    assert len({json.dumps(prompt.request.json["tools"]) for prompt in prompts}) == 1
    assert cache_misses(prompts) == 0
    assert "save: Keep a text." in prompts[-1].text
    assert agent.model.refused == []


def test_guardrails_and_roles_hold_through_it(team):
    team.configure(guardrails={"github_create_issue": "ask", "github_label": "deny"})
    waits, denied, for_admins = team.do(
        using("github_create_issue", title="New"),
        using("github_label", add=["bug"]),
        using("github_update_issue", state="closed"),
    )
    assert "waiting for a person's approval" in waits
    assert denied.startswith("Unknown tool")
    assert for_admins.startswith("Unknown tool")
    assert "github_label" not in json.dumps(team.model.prompts[0].request.json["tools"])
    assert [row["tool"] for row in team.approvals()] == ["github_create_issue"]


def test_a_write_that_cannot_be_read_stops_those_after_it(team):
    broken = call("use_tool", name="github_create_issue", arguments="{")
    _, later = team.do(together(broken, using("github_create_issue", title="New")))
    assert later.startswith("Denied")
    assert len(team.repo.threads) == 1
