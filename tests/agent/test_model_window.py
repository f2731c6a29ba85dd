"""A turn fits the model's window and its budget, and answers from what it found when it reaches a limit."""

import json
import re
import sqlite3
from itertools import pairwise

import pytest

from ghconv.practice.model import call
from standins.model import together
from tests.support.models import INCOMPLETE, VENDORS, add_files, in_order, reads, use


def tokens_spent(team):
    return team.cli("usage", "--by", "day", "--json").json[0]["tokens"]


def cache_misses(prompts):
    return sum(
        after.messages[: len(before.messages)] != before.messages for before, after in pairwise(prompts)
    )


def results(prompt):
    return [message["content"] for message in prompt.messages if message["role"] == "tool"]


@pytest.mark.parametrize("vendor", ["anthropic", "local"])
def test_twenty_files_are_read_in_one_turn_and_caches_mostly_hit(team, vendor):
    use(team, vendor)
    team.configure(budget={"turn_tokens": 400_000})
    add_files(team, 20)
    team.model.script = reads(20)
    team.ask("alice", "@helper read them all")
    assert team.replies() == ["I read 20."]
    assert all("_0349 = " in prompt.results[-1] for prompt in team.model.prompts[1:])
    assert results(team.model.prompts[-1])[0].startswith("[Cut: ")
    assert 1 <= cache_misses(team.model.prompts) <= 4
    assert tokens_spent(team) < 400_000

    team.ask("alice", "@helper thanks")
    assert cache_misses(team.model.prompts[-2:]) == 0
    assert "f0_0349" in team.cli("sessions", "show", "acme/widgets#1", "--json").out


def test_nothing_is_cleared_while_window_and_budget_have_room(team):
    team.configure(budget={"turn_tokens": 4_000_000})
    add_files(team, 12)
    team.model.script = reads(12)
    team.ask("alice", "@helper read them all")
    assert (team.replies(), cache_misses(team.model.prompts)) == (["I read 12."], 0)


@pytest.mark.parametrize("count", [3, 12])
@pytest.mark.parametrize("at_once", [False, True])
def test_results_scale_to_a_small_window(team, count, at_once):
    team.configure(context_tokens=16384)
    team.model.window, team.model.server = 16384, "vllm"
    add_files(team, count)
    team.model.script = reads(count)
    if at_once:
        in_order(
            team,
            together(*(call("github_get_file", path=f"f{n}.py") for n in range(count))),
            f"I read {count}.",
        )
    team.ask("alice", "@helper read them")
    seen = "".join(prompt.text for prompt in team.model.prompts)
    assert (team.replies(), team.model.refused) == ([f"I read {count}."], [])
    assert all(f"f{number}_0020" in seen for number in range(count))
    assert "Go on with start_line=" in team.model.prompts[-1].results[-1]
    assert cache_misses(team.model.prompts) <= count // 3


def test_more_calls_than_fit_at_once_are_told_to_wait_and_a_write_among_them_runs(team):
    team.configure(context_tokens=8192)
    team.model.window = 8192
    add_files(team, 1)
    many = [call("github_get_file", path="f0.py") for _ in range(25)]
    in_order(team, together(*many, call("github_create_issue", title="New")), "Done.")
    team.ask("alice", "@helper read them")
    *_, last_read, write = results(team.model.prompts[-1])
    assert (team.replies(), team.model.refused) == (["Done."], [])
    assert "was not run" in last_read
    assert write.startswith("Done: ")


def test_pages_of_a_diff_join_up_however_many_calls_share_a_response(team):
    team.configure(context_tokens=16384)
    pull = team.github.propose(
        team.repo, "bob", "A", {"a.py": "".join(f"line_{n} = 1\n" for n in range(2000))}
    )
    others = [call("github_get_pull_request") for _ in range(7)]
    in_order(team, together(call("github_get_diff"), *others), call("github_get_diff", page=2), "Done.")
    team.ask("alice", "@helper read it", pull)
    pages = (team.model.prompts[1].results[0], team.model.prompts[2].results[-1])
    first, second = (page.partition(">\n")[2].partition("</gh-diff>")[0] for page in pages)
    numbers = re.findall(r"\+line_(\d+)=1", "".join((first + second).split()))
    assert len(numbers) > 800
    assert numbers == [str(number) for number in range(len(numbers))]


@pytest.mark.parametrize("server", ["ollama", "llama.cpp", "vllm", "lm studio", "gateway", *VENDORS])
def test_a_window_that_nobody_set_is_learnt_from_the_servers_refusal(team, server):
    use(team, server)
    team.model.window, team.model.server = 8192, server
    add_files(team, 4)
    script = reads(4)
    team.model.script = lambda prompt: "NOTES" if "keep the notes" in prompt.text else script(prompt)
    team.ask("alice", "@helper read them")
    in_order(team, "Welcome.")
    team.ask("alice", "@helper thanks")
    assert team.replies() == ["I read 4.", "Welcome."]
    assert 1 <= len(team.model.refused) <= 4


def test_a_thread_that_is_longer_than_the_real_window_loses_its_oldest_comments(team):
    team.model.window, team.model.server = 8192, "ollama"
    for number in range(40):
        team.say("bob", f"Remark {number}. " + "word " * 300)
    team.github.take_hooks()
    team.ask("alice", "@helper hello")
    (prompt,) = team.model.prompts
    assert team.replies() == ["Re: hello"]
    assert ("Remark 0." in prompt.text, "Remark 39." in prompt.text) == (False, True)
    assert "comments are left out" in prompt.text


def test_a_server_that_drops_messages_is_never_sent_too_much(team):
    team.configure(context_tokens=8192)
    team.model.window, team.model.drops_messages = 8192, True
    team.model.script = lambda prompt: "NOTES" if "keep the notes" in prompt.text else "Yes."
    team.ask("alice", "@helper " + "word " * 10_000)
    team.ask("alice", "@helper hello")
    assert team.replies()[1] == "Yes."
    assert all(prompt.dropped == 0 and prompt.tokens <= 8192 for prompt in team.model.prompts)


def test_a_window_that_the_instructions_alone_fill_gives_a_notice_and_no_call(team):
    team.configure(context_tokens=1000)
    team.ask("alice", "@helper hello")
    assert "too long for the model" in team.replies()[0]
    assert team.model.prompts == []


@pytest.mark.parametrize(
    ("vendor", "settings", "reason"),
    [
        *(
            (vendor, {"budget": {"turn_tokens": 40_000}}, "more than my budget")
            for vendor in [*VENDORS, "local"]
        ),
        ("local", {"budget": {"daily_tokens": 70_000}}, "today's budget"),
        (
            "local",
            {"budget": {"person_daily_usd": 0.8}, "model_price": {"input": 10, "output": 30}},
            "today's budget",
        ),
    ],
)
def test_at_a_budget_the_last_call_answers_from_what_was_found(team, vendor, settings, reason):
    use(team, vendor)
    team.configure(**settings)
    add_files(team, 30)
    team.model.script = reads(30)
    team.ask("alice", "@helper read them all")
    (reply,) = team.replies()
    last, (spent,) = team.model.prompts[-1], team.cli("usage", "--by", "day", "--json").json
    ((limit, amount),) = settings["budget"].items()
    assert reply.startswith(INCOMPLETE)
    assert reason in reply
    assert reply.endswith(f"I read {len(results(last))}.")
    assert "_0001 = " in "".join(results(last))
    assert cache_misses(team.model.prompts[-2:]) == 0
    assert amount * 0.4 < spent["usd" if "usd" in limit else "tokens"] <= amount


def test_the_next_turn_goes_on_from_one_that_reached_a_limit(team):
    team.configure(budget={"turn_tokens": 40_000})
    add_files(team, 7)
    team.model.script = reads(7)
    team.ask("alice", "@helper read them all")
    team.configure(budget=None)
    team.ask("alice", "@helper go on")
    assert team.replies()[0].startswith(INCOMPLETE)
    assert team.replies()[1] == "I read 7."
    assert len(team.requests("/contents/f0.py")) == 1


def test_the_hundredth_call_is_the_last(team):
    team.configure(budget={"turn_tokens": 4_000_000})
    team.model.script = lambda p: call(f"look_{len(p.results)}") if p.tools else "So far, nothing."
    team.ask("alice", "@helper go")
    assert team.replies() == [f"{INCOMPLETE}it took too many steps.\n\nSo far, nothing."]
    assert len(team.model.prompts) == 100


def test_time_is_held_back_for_a_last_call(team, later):
    def slow(prompt):
        later(minutes=20)
        return call("github_get_issue") if prompt.tools else "It is step three."

    team.model.script = slow
    team.ask("alice", "@helper go")
    assert team.replies() == [f"{INCOMPLETE}it ran out of time.\n\nIt is step three."]
    assert len(team.model.prompts) == 4


def test_a_window_that_the_models_own_words_fill_ends_with_an_answer(team):
    team.configure(context_tokens=8192)
    team.model.window = 8192
    team.model.script = lambda p: (
        call("github_get_issue") | {"content": "word " * 400} if p.tools else "Enough."
    )
    team.ask("alice", "@helper go")
    assert team.replies() == [f"{INCOMPLETE}the model's window was full.\n\nEnough."]


def test_a_last_call_that_gives_no_answer_runs_nothing_and_names_what_was_done(team):
    team.configure(budget={"turn_tokens": 30_000})
    team.model.script = lambda p: call("github_create_issue", title=f"Number {len(team.model.prompts)}")
    team.ask("alice", "@helper go")
    (reply,) = team.replies()
    filed = [write for write in team.writes() if write.endswith("/issues")]
    assert "I did not get to an answer" in reply
    assert reply.count("`github_create_issue` was done") == len(filed) == len(team.model.prompts) - 1


def test_a_review_at_a_limit_may_still_report_what_it_found(team):
    team.configure(budget={"turn_tokens": 40_000})
    add_files(team, 1)
    team.github.propose(team.repo, "bob", "A", {"a.py": "x = 1 / 0\n"})
    found = call("report_finding", path="a.py", line=1, severity="high", body="It divides by zero.")
    team.model.script = lambda p: (
        found if "reached a limit" in p.text else call("github_get_file", path="f0.py")
    )
    assert team.cli("reviews", "run", "acme/widgets#2", "--json").json["held"] == 1


def test_a_transcript_of_the_first_release_is_still_the_history(team):
    team.ask("alice", "@helper one")
    call_part = {"tool_name": "look", "tool_call_id": "1"}
    stored = [
        {
            "kind": "request",
            "instructions": "Old orders.",
            "parts": [{"part_kind": "user-prompt", "content": "Why?"}],
        },
        {
            "kind": "response",
            "parts": [{"part_kind": "tool-call", "args": "{}", **call_part}],
            "usage": {"input_tokens": 9},
        },
        {
            "kind": "request",
            "parts": [{"part_kind": "retry-prompt", "content": "Unknown tool.", **call_part}],
        },
        {"kind": "response", "parts": [{"part_kind": "text", "content": " "}]},
        {
            "kind": "request",
            "parts": [
                {
                    "part_kind": "retry-feedback",
                    "content": "That was empty.",
                    "retry": {"cause": "model_retry"},
                }
            ],
        },
        {"kind": "response", "parts": [{"part_kind": "text", "content": "Step three."}]},
    ]
    with sqlite3.connect(team.state / "ghconv.db") as db:
        db.execute("UPDATE turns SET transcript = ?", [json.dumps(stored)])
    team.ask("alice", "@helper two")
    text = team.model.prompts[-1].text
    assert team.replies()[-1] == "Re: two"
    assert ("Step three." in text, "Old orders." in text) == (True, False)
