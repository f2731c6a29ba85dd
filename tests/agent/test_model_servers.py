"""Servers that cut a prompt unsaid, want another API, or bind a model's thinking to its history."""

import pytest
from pydantic_ai.messages import ModelRequest

from ghconv.agent.window import TokenCount as Count
from ghconv.agent.window import judge_count
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.vendor_errors import openai_error, tools_need_responses_api
from tests.support.models import add_files, in_order, reads, use

CUT = "read only a part of what it was sent"
PROSE = "The export stops after thirty seconds, and nobody is told why. "


def review(team, lines):
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "total = add(first, second)\n" * lines})
    team.ask("alice", "@helper /review", pull)
    return team.replies(pull)[0]


@pytest.mark.parametrize("window", [4096, 512, 7777])
def test_a_review_whose_prompt_was_cut_is_not_called_clean(team, window):
    team.model.window, team.model.truncates = window, True
    in_order(team, "Done")
    reply = review(team, 1200)
    assert "no findings" not in reply.lower()
    assert CUT in reply


def test_no_call_runs_and_no_answer_is_posted_from_a_prompt_that_was_cut(team):
    team.model.window, team.model.truncates = 4096, True
    in_order(team, call("github_create_issue", title="New"))
    team.ask("alice", "@helper " + PROSE * 500)
    (notice,) = team.replies()
    assert CUT in notice
    assert not any(write.endswith("/issues") for write in team.writes())


@pytest.mark.parametrize("way", ["truncates", "drops_messages"])
def test_a_turn_that_outgrows_a_silent_server_makes_room_and_goes_on(team, way):
    team.model.window = 16384
    setattr(team.model, way, True)
    add_files(team, 6)
    team.model.script = reads(6)
    team.ask("alice", "@helper read them")
    last = team.model.prompts[-1]
    assert team.replies() == ["I read 6."]
    assert last.dropped == 0
    assert last.tokens <= 16384


def test_a_server_that_does_not_count_what_it_had_cached_is_not_taken_to_cut(team):
    respond = team.model.respond

    def caching(request):
        response, (*earlier, prompt) = respond(request), team.model.prompts
        cached = [each.tokens for each in earlier if prompt.messages[: len(each.messages)] == each.messages]
        response.json["usage"]["prompt_tokens"] -= max(cached, default=0)
        return response

    team.model.respond = caching
    add_files(team, 4)
    team.model.script = reads(4)
    team.ask("alice", "@helper read them")
    assert team.replies() == ["I read 4."]
    assert len(team.model.prompts) == 6


@pytest.mark.parametrize(
    ("text", "read", "count"),
    [
        pytest.param(PROSE * 750, 4096, Count.TOO_LOW, id="a third"),
        pytest.param(PROSE * 750, 7001, Count.TOO_LOW, id="no round number"),
        pytest.param(PROSE * 750, 512, Count.DOUBTFUL, id="a tiny window"),
        pytest.param(PROSE * 270, 4096, Count.DOUBTFUL, id="just over a window"),
        pytest.param(PROSE * 400, 6143, Count.DOUBTFUL, id="just over an unusual one"),
        pytest.param(PROSE * 750, 9750, Count.PLAUSIBLE, id="a token for each word"),
        pytest.param(PROSE * 750, 10, Count.PLAUSIBLE, id="a server that does not count"),
        pytest.param((" " * 40 + "pass\n") * 900, 2700, Count.DOUBTFUL, id="deep indentation"),
        pytest.param("导出在三十秒后停止。" * 900, 4500, Count.PLAUSIBLE, id="Chinese"),
        pytest.param("导出在三十秒后停止。" * 900, 1900, Count.TOO_LOW, id="a part of it"),
    ],
)
def test_how_a_count_fits_a_prompt(text, read, count):
    assert judge_count(read, "", "", [ModelRequest.user_text_prompt(text)]) is count


def test_a_doubtful_count_that_grows_with_the_prompt_is_no_cut(team):
    respond = team.model.respond

    def thrifty(request):
        response = respond(request)
        response.json["usage"]["prompt_tokens"] -= team.model.prompts[-1].text.count(" " * 40) * 8
        return response

    team.model.respond = thrifty
    in_order(team, "Yes.", "Not this.")
    team.ask("alice", "@helper go\n" + (" " * 40 + "pass\n") * 900)
    assert team.replies() == ["Yes."]
    assert len(team.model.prompts) == 2


def refusing(team, ending, refusal):
    respond = team.model.respond
    team.model.respond = lambda request: refusal if request.path.endswith(ending) else respond(request)


def thinks_and_reads(team):
    team.script(call("github_get_issue") | {"reasoning_content": "Hm."}, then="Read.")
    team.ask("alice", "@helper go")


@pytest.mark.parametrize("name", ["gpt-5.6-luna", "gpt-6-astra"])
def test_a_current_openai_model_behind_model_url_has_its_tools_and_nothing_is_stored(team, name):
    team.configure(model=name)
    thinks_and_reads(team)
    assert team.replies() == ["Read."]
    assert team.model.refused == []
    assert {prompt.request.json["store"] for prompt in team.model.prompts} == {False}


@pytest.mark.parametrize(
    "refusal",
    [
        tools_need_responses_api("gpt-5.6"),
        openai_error(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    ],
)
def test_so_has_one_that_is_deployed_under_another_name(team, refusal):
    refusing(team, "/chat/completions", refusal)
    thinks_and_reads(team)
    assert team.replies() == ["Read."]


def test_so_has_one_behind_a_gateway_with_only_the_chat_api(team):
    team.configure(model="gpt-5.6-luna")
    refusing(team, "/responses", Response(404))
    thinks_and_reads(team)
    assert team.replies() == ["Read."]


def test_a_passing_404_switches_reasoning_off_for_one_turn_only(team):
    team.configure(model="gpt-5.6-luna", concurrency=1)
    respond, errors = team.model.respond, [Response(404)]
    team.model.respond = lambda request: errors.pop() if errors else respond(request)
    for _ in range(2):
        team.github.open(team.repo, "alice", "A", "@helper go")
    team.hear()
    assert [prompt.request.path for prompt in team.model.prompts] == ["/v1/chat/completions", "/v1/responses"]


def thinking(script):
    def thoughtful(prompt):
        answer = script(prompt)
        return ({"content": answer} if isinstance(answer, str) else answer) | {"reasoning_content": "Hm."}

    return thoughtful


def test_bound_thinking_fails_no_call_when_results_are_cleared(team):
    use(team, "anthropic")
    team.configure(context_tokens=20_000)
    add_files(team, 5)
    team.model.script = thinking(reads(5))
    team.ask("alice", "@helper read them")
    assert "was cleared" in team.model.prompts[-1].text
    assert team.model.refused == []
    assert team.replies() == ["I read 5."]


@pytest.mark.parametrize("asks_to_drop", [True, False])
def test_bound_thinking_is_refused_after_the_tools_change_unless_ghconv_asks_to_drop_it(
    team, monkeypatch, recwarn, asks_to_drop
):
    use(team, "anthropic")
    if not asks_to_drop:
        monkeypatch.setattr("ghconv.agent.meter.call_options", lambda *_, **__: {})
    team.model.script = thinking(lambda _: "Yes.")
    for login in ("alice", "alice", "boss"):
        team.ask(login, "@helper hello")
    assert team.replies() == ["Yes."] * 3
    assert len(team.model.refused) == (0 if asks_to_drop else 1)
