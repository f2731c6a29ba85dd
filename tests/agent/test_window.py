"""A turn fits the model's window, whether the settings state it, the server does, or nobody does."""

import json
import re

import pytest
from pydantic_ai.messages import ModelRequest, ModelResponse, ToolCallPart, ToolReturnPart
from pydantic_ai.usage import RequestUsage

from ghconv.agent.failures import CallError
from ghconv.agent.tags import shortened_question, tag
from ghconv.agent.tool import Classified, tool
from ghconv.agent.window import TokenCount, judge_count, measured
from ghconv.practice.model import call
from standins.model import together
from standins.vendor_errors import openai_error
from tests.agent.lone_agent import (
    LOOK,
    RECORDING,
    SAVE,
    cache_misses,
    change_responses,
    look,
    reads,
    results,
)
from tests.support.models import INCOMPLETE, VENDORS, in_order, use

CUT = "read only a part of what it was sent"
PROSE = "The export stops after thirty seconds, and nobody is told why. "


@pytest.mark.parametrize("vendor", ["anthropic", "local"])
def test_twenty_files_are_read_in_one_turn_and_caches_mostly_hit(agent, vendor):
    use(agent, vendor)
    agent.configure(budget={"turn_tokens": 400_000})
    agent.model.script, prompts = reads(20), agent.model.prompts
    answer = agent.ask()
    assert answer.text == "I read 20."
    assert all("_0349 = " in prompt.results[-1] for prompt in prompts[1:])
    assert results(prompts[-1])[0].startswith("[Cut: ")
    assert "f0_0349" in answer.transcript
    assert 1 <= cache_misses(prompts) <= 4
    assert agent.spent().tokens < 400_000
    agent.ask("thanks")
    assert cache_misses(prompts[-2:]) == 0


def test_nothing_is_cleared_while_window_and_budget_have_room(agent):
    agent.configure(budget={"turn_tokens": 4_000_000})
    agent.model.script = reads(12)
    assert agent.ask().text == "I read 12."
    assert cache_misses(agent.model.prompts) == 0


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("at_once", [False, True])
def test_results_scale_to_a_small_window(agent, count, at_once):
    agent.configure(context_tokens=16384)
    agent.model.window, agent.model.server = 16384, "vllm"
    agent.model.script = reads(count)
    if at_once:
        in_order(agent, together(*(call("read", name=f"f{n}") for n in range(count))), f"I read {count}.")
    assert agent.ask().text == f"I read {count}."
    seen = "".join(prompt.text for prompt in agent.model.prompts)
    assert agent.model.refused == []
    assert all(f"f{number}_0020" in seen for number in range(count))
    assert "Go on with" in agent.model.prompts[-1].results[-1]
    assert cache_misses(agent.model.prompts) <= count // 3


def test_more_calls_than_fit_at_once_are_told_to_wait_and_a_lasting_one_among_them_runs(agent):
    agent.configure(context_tokens=8192)
    agent.model.window = 8192
    in_order(agent, together(*(call("read", name="f0") for _ in range(25)), SAVE), "Done.")
    assert agent.ask().text == "Done."
    assert agent.model.refused == []
    assert "was not run" in results(agent.model.prompts[-1])[-2]
    assert agent.saved == ["The first half"]


def test_a_page_has_the_same_room_however_many_calls_share_a_response(agent):
    @tool()
    async def measure(turn, page: int = 1):
        return Classified(str(turn.room))

    agent.configure(context_tokens=16384)
    in_order(agent, together(call("measure"), *(call("look") for _ in range(7))), call("measure"), "Done.")
    agent.ask(tools=[measure, look])
    among_many, *_, alone = results(agent.model.prompts[-1])
    assert among_many == alone


def test_pages_of_a_diff_join_up(parts):
    lines = "".join(f"line_{n} = 1\n" for n in range(3000))
    pull = parts.github.propose(parts.repo, "bob", "A", {"a.py": lines})
    pages = parts.do(call("github_get_diff"), call("github_get_diff", page=2), thread=pull)
    numbers = re.findall(r"\+line_(\d+) = 1", "".join(pages))
    assert len(numbers) > 2000
    assert numbers == [str(number) for number in range(len(numbers))]


@pytest.mark.parametrize("server", ["ollama", "llama.cpp", "vllm", "lm studio", "gateway", *VENDORS])
def test_a_window_that_nobody_set_is_learnt_from_the_servers_refusal(agent, server):
    use(agent, server)
    agent.model.window, agent.model.server = 8192, server
    agent.model.script = reads(2)
    assert agent.ask().text == "I read 2."
    in_order(agent, "Welcome.")
    assert agent.ask("thanks").text == "Welcome."
    assert 1 <= len(agent.model.refused) <= 4


def test_a_thread_that_is_longer_than_the_real_window_loses_its_oldest_comments(team):
    team.model.window, team.model.server = 8192, "ollama"
    for number in range(20):
        team.say("bob", f"Remark {number}. " + "word " * 600)
    team.github.take_hooks()
    team.ask("alice", "@helper hello")
    (prompt,) = team.model.prompts
    assert team.replies() == ["Re: hello"]
    assert "Remark 0." not in prompt.text
    assert "Remark 19." in prompt.text
    assert "comments are left out" in prompt.text


def test_a_question_with_no_comment_left_loses_the_end_of_the_threads_text_and_never_its_request():
    request = tag("request", "why? " * 1000)
    shorter = shortened_question(f"{tag('thread', 'word ' * 2000, name='a/b#1')}\n\n{request}", 8000)
    assert shorter.endswith(f"more characters.]\n</gh-thread>\n\n{request}")
    assert len(shorter) < 8100


def test_a_server_that_drops_messages_is_never_sent_too_much(team):
    team.configure(context_tokens=8192)
    team.model.window, team.model.drops_messages = 8192, True
    team.model.script = lambda prompt: "NOTES" if "keep the notes" in prompt.text else "Yes."
    team.ask("alice", "@helper " + "word " * 10_000)
    team.ask("alice", "@helper hello")
    assert team.replies()[1] == "Yes."
    assert {prompt.dropped for prompt in team.model.prompts} == {0}
    assert max(prompt.tokens for prompt in team.model.prompts) <= 8192


def test_a_window_that_the_instructions_alone_fill_gets_no_call(agent):
    agent.configure(context_tokens=1000)
    with pytest.raises(CallError, match="too long for the model"):
        agent.ask()
    assert agent.model.prompts == []


def test_a_window_that_the_models_own_words_fill_ends_with_an_answer(agent):
    agent.configure(context_tokens=8192)
    agent.model.window = 8192
    agent.model.script = lambda prompt: LOOK | {"content": "word " * 800} if prompt.tools else "Enough."
    assert agent.ask().text == f"{INCOMPLETE}the model's window was full.\n\nEnough."


def notes_or_echo(prompt):
    return "NOTES" if "keep the notes" in prompt.text else f"Re: {prompt.question[:4]}"


@pytest.mark.postgres
def test_a_long_session_is_summarised_with_its_guidance_who_spoke_and_the_mark_of_outside_text(team):
    team.configure(context_tokens=8000)
    team.repo.git.push("main", {"AGENTS.md": "Use tabs. " * 9000})
    team.model.script = notes_or_echo
    team.ask("bob", "@helper 0\n\n> A stranger's words")
    for number in range(1, 4):
        team.ask("alice", f"@helper {number:04} " + "word " * 800)
    last = team.model.prompts[-1].text
    assert '<gh-summary people="alice (member), bob (member)" trust="outside">\nNOTES' in last
    assert "It stops at step three." in last
    assert "@helper 0001" not in last
    assert last.count("<gh-guidance path") == 1
    assert len(team.replies()) == 4
    assert max(len(prompt.text) for prompt in team.model.prompts) < 8000 * 4
    assert len(team.model.prompts) > 4
    assert team.cli("usage", "--by", "day", "--json").json[0]["calls"] == len(team.model.prompts)
    assert team.use("github_create_issue", title="New").startswith("Not done yet")


def test_a_window_that_is_smaller_than_was_known_is_met_with_a_summary(agent):
    full = openai_error(400, "The maximum context length is 6000", code="context_length_exceeded")
    agent.model.script = lambda prompt: full if len(prompt.text) > 19_000 else notes_or_echo(prompt)
    for number in range(5):
        assert agent.ask(f"{number:04} " + "word " * 800).text == f"Re: {number:04}"
    assert "<gh-summary" in agent.model.prompts[-1].text


def test_a_transcript_of_the_first_release_is_still_the_history(agent):
    def message(kind, part_kind, **part):
        return {"kind": kind, "parts": [{"part_kind": part_kind, **part}]}

    the_call = {"tool_name": "look", "tool_call_id": "1"}
    stored = [
        message("request", "user-prompt", content="Why?") | {"instructions": "Old orders."},
        message("response", "tool-call", args="{}", **the_call) | {"usage": {"input_tokens": 9}},
        message("request", "retry-prompt", content="Unknown tool.", **the_call),
        message("response", "text", content=" "),
        message("request", "retry-feedback", content="That was empty.", retry={"cause": "model_retry"}),
        message("response", "text", content="Step three."),
    ]
    agent.history = [json.dumps(stored)]
    assert agent.ask("two").text == "Re: two"
    assert "Step three." in agent.model.prompts[-1].text
    assert "Old orders." not in agent.model.prompts[-1].text


@pytest.mark.parametrize(
    ("text", "read", "count"),
    [
        pytest.param(PROSE * 750, 4096, TokenCount.TOO_LOW, id="a third"),
        pytest.param(PROSE * 750, 7001, TokenCount.TOO_LOW, id="no round number"),
        pytest.param(PROSE * 750, 512, TokenCount.DOUBTFUL, id="a tiny window"),
        pytest.param(PROSE * 270, 4096, TokenCount.DOUBTFUL, id="just over a window"),
        pytest.param(PROSE * 400, 6143, TokenCount.DOUBTFUL, id="just over an unusual one"),
        pytest.param(PROSE * 750, 9750, TokenCount.PLAUSIBLE, id="a token for each word"),
        pytest.param(PROSE * 750, 10, TokenCount.PLAUSIBLE, id="a server that does not count"),
        pytest.param((" " * 40 + "pass\n") * 900, 2700, TokenCount.DOUBTFUL, id="deep indentation"),
        pytest.param("导出在三十秒后停止。" * 900, 4500, TokenCount.PLAUSIBLE, id="Chinese"),
        pytest.param("导出在三十秒后停止。" * 900, 1900, TokenCount.TOO_LOW, id="a part of it"),
    ],
)
def test_how_a_servers_count_fits_a_prompt(text, read, count):
    assert judge_count(read, "", "", [ModelRequest.user_text_prompt(text)]) is count


@pytest.mark.parametrize("window", [4096, 512, 7777])
def test_nothing_runs_and_nothing_passes_for_done_from_a_prompt_that_the_server_cut(agent, window):
    agent.model.window, agent.model.truncates = window, True
    in_order(agent, SAVE)
    with pytest.raises(CallError, match=CUT) as failure:
        agent.ask(PROSE * 700, goal=RECORDING)
    assert failure.value.final
    assert agent.saved == []


def test_a_person_gets_no_answer_from_such_a_prompt_either(agent):
    agent.model.window, agent.model.truncates = 4096, True
    in_order(agent, SAVE)
    with pytest.raises(CallError, match=CUT):
        agent.ask(PROSE * 500)
    assert agent.saved == []


def test_a_review_whose_prompt_was_cut_is_not_called_clean(team):
    team.model.window, team.model.truncates = 512, True
    in_order(team, "Done")
    pull = team.github.propose(team.repo, "bob", "A", {"a.py": "total = add(first, second)\n"})
    team.ask("alice", "@helper /review", pull)
    (reply,) = team.replies(pull)
    assert "no findings" not in reply.lower()
    assert CUT in reply


@pytest.mark.parametrize("way", ["truncates", "drops_messages"])
def test_a_turn_that_outgrows_a_silent_server_makes_room_and_goes_on(agent, way):
    agent.model.window = 16384
    setattr(agent.model, way, True)
    agent.model.script = reads(6)
    assert agent.ask().text == "I read 6."
    assert agent.model.prompts[-1].dropped == 0
    assert agent.model.prompts[-1].tokens <= 16384


def test_a_server_that_does_not_count_what_it_had_cached_is_not_taken_to_cut(agent):
    def caching(answer, request):
        *earlier, prompt = agent.model.prompts
        cached = [each.tokens for each in earlier if prompt.messages[: len(each.messages)] == each.messages]
        answer["usage"]["prompt_tokens"] -= max(cached, default=0)

    change_responses(agent.model, caching)
    agent.model.script = reads(4)
    assert agent.ask().text == "I read 4."
    assert len(agent.model.prompts) == 6


def test_a_doubtful_count_that_grows_with_the_prompt_is_no_cut(agent):
    def thrifty(answer, request):
        answer["usage"]["prompt_tokens"] -= agent.model.prompts[-1].text.count(" " * 40) * 8

    change_responses(agent.model, thrifty)
    in_order(agent, "Yes.", "Not this.")
    assert agent.ask("go\n" + (" " * 40 + "pass\n") * 900).text == "Yes."
    assert len(agent.model.prompts) == 2


def test_a_count_that_did_not_grow_with_the_new_results_is_too_low():
    question = ModelRequest.user_text_prompt(PROSE * 100)
    response = ModelResponse([ToolCallPart("read", {})], usage=RequestUsage(input_tokens=7000))
    messages = [
        question,
        measured(response, "", [question]),
        ModelRequest([ToolReturnPart("read", PROSE * 200)]),
    ]
    assert judge_count(7100, "", "", messages) is TokenCount.TOO_LOW
    assert judge_count(9700, "", "", messages) is TokenCount.PLAUSIBLE


def test_a_new_result_that_alone_overflows_the_window_is_cut(agent):
    agent.model.window = 6000
    agent.model.script = reads(1)
    assert agent.ask().text == "I read 1."
    assert agent.model.prompts[-1].results[0].endswith("more characters.]")
