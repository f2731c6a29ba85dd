import threading

import pytest

from ghconv.domain.clock import next_day, now
from ghconv.practice.loopback import Response
from ghconv.practice.model import call

pytestmark = pytest.mark.postgres


def spent(team, by="day"):
    return team.cli("usage", "--by", by, "--json").json


def at_full_length(team):
    """The model uses every output token that it is allowed."""
    respond = team.model.respond

    def greedy(request):
        response = respond(request)
        if response.status == 200:
            response.json["usage"]["completion_tokens"] = (
                request.json.get("max_tokens") or request.json["max_completion_tokens"]
            )
        return response

    team.model.respond = greedy


def test_a_request_over_the_days_budget_is_told_once_and_answered_after_the_reset(team, later):
    at_full_length(team)
    team.configure(budget={"daily_tokens": 14_000})
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    team.ask("alice", "@helper /status")
    assert team.cli("sweep").code == 0
    first, told, status = team.replies()
    assert (first, "over today's budget" in told, "queued: 1" in status, len(team.model.prompts)) == (
        "Re: one",
        True,
        True,
        1,
    )
    later(seconds=(next_day(now()) - now()).total_seconds() + 1)
    team.work()
    assert team.replies()[3:] == ["Re: two"]


def test_a_raised_budget_answers_at_once_and_the_delay_is_not_told_again(team, later):
    team.configure(budget={"daily_tokens": 1})
    team.ask("alice", "@helper hello")
    later(days=1)
    team.cli("sweep")
    team.configure(budget={"daily_tokens": 100_000})
    team.cli("sweep")
    assert ("once that is raised" in team.replies()[0], team.replies()[1:]) == (True, ["Re: hello"])


@pytest.mark.parametrize(
    ("limit", "amount", "column"), [("daily_tokens", 30_000, "tokens"), ("daily_usd", 0.3, "usd")]
)
def test_turns_at_once_cannot_overshoot(team, limit, amount, column):
    at_full_length(team)
    team.configure(model="gpt-4o", concurrency=10, budget={limit: amount})
    team.model.script = lambda _: threading.Event().wait(0.3) or "Yes."
    threads = [team.github.open(team.repo, "alice", "A", "@helper go") for _ in range(10)]
    team.hear()
    assert amount * 0.8 < spent(team)[0][column] <= amount
    assert {team.replies(thread)[0] == "Yes." for thread in threads} == {True, False}


def test_a_reservation_delays_others_but_does_not_defer_them(team):
    team.configure(concurrency=5, budget={"daily_tokens": 22_000})
    threads = [team.github.open(team.repo, "alice", "A", "@helper go") for _ in range(5)]
    team.hear()
    assert [team.replies(thread) for thread in threads] == [["Re: go"]] * 5


def test_one_persons_budget_holds_up_nobody_else(team):
    at_full_length(team)
    team.configure(model="gpt-4o", budget={"person_daily_usd": 0.08})
    for login, text in (("alice", "one"), ("alice", "two"), ("bob", "three")):
        team.ask(login, f"@helper {text}")
    assert [reply[:9] for reply in team.replies()] == ["Re: one", "Sorry, @a", "Re: three"]
    assert {row["person"] for row in spent(team, "person")} == {"alice", "bob"}


def test_a_model_with_no_price_is_bound_by_tokens_and_never_shown_as_free(team):
    at_full_length(team)
    team.configure(budget={"turn_tokens": 30_000})
    team.model.script = lambda _: call("github_list_issues")
    team.ask("alice", "@helper go")
    (row,) = spent(team, "thread")
    assert (row["thread"], row["usd"], 25_000 < row["tokens"] <= 30_000) == ("acme/widgets#1", None, True)
    assert ("more than my budget" in team.replies()[0], "no known price" in team.cli("usage").out) == (
        True,
        True,
    )


def test_retries_count(team, later):
    answers = iter([Response(500), "", "At last."])
    team.model.script = lambda _: next(answers)
    team.ask("alice", "@helper go")
    later(seconds=6)
    team.work()
    assert (team.replies(), spent(team, "repo")[0]["calls"]) == (["At last."], 3)


def test_a_review_that_runs_out_of_budget_names_what_it_did_not_read(team):
    at_full_length(team)
    team.configure(budget={"turn_tokens": 40_000})
    team.github.propose(team.repo, "bob", "A", {f"{number}.py": "x = 1\n" * 1000 for number in range(5)})
    unread = team.cli("reviews", "run", "acme/widgets#2", "--json").json["not_read"]
    assert (unread[-1]["path"], unread[-1]["why"]) == ("4.py", "over budget.turn_tokens")


def test_pause_and_resume_lose_nothing(team):
    team.cli("sweep")
    team.cli("pause")
    team.ask("alice", "@helper one")
    team.say("alice", "@helper two")
    assert (team.cli("sweep").code, team.writes(), team.model.prompts) == (0, [], [])
    team.cli("resume")
    team.cli("sweep")
    assert team.replies() == ["Re: one", "Re: two"]


def test_a_prompt_only_grows_at_its_end(team):
    team.script(call("github_list_issues"))
    team.ask("alice", "@helper one")
    team.say("bob", "An aside")
    team.ask("bob", "@helper two")
    for before, after in zip(team.model.prompts, team.model.prompts[1:], strict=False):
        assert after.messages[: len(before.messages)] == before.messages
        assert after.request.json["tools"] == before.request.json["tools"]


def notes_or_echo(prompt):
    return "NOTES" if "keep the notes" in prompt.text else f"Re: {prompt.question[8:12]}"


def test_a_long_session_is_summarised_with_who_spoke_and_the_mark_of_outside_text(team):
    team.configure(context_tokens=8000)
    team.model.script = notes_or_echo
    team.ask("bob", "@helper 0\n\n> A stranger's words")
    for number in range(1, 12):
        team.ask("alice", f"@helper {number:04} " + "word " * 800)
    last = team.model.prompts[-1].text
    assert '<gh-summary people="alice (member), bob (member)" trust="outside">\nNOTES' in last
    assert ("It stops at step three." in last, "@helper 0001" in last, len(team.replies())) == (
        True,
        False,
        12,
    )
    assert max(len(prompt.text) for prompt in team.model.prompts) < 8000 * 4
    assert spent(team)[0]["calls"] == len(team.model.prompts) > 12
    assert team.use("github_create_issue", title="New").startswith("Not done yet")


def test_a_window_that_is_smaller_than_was_known_is_met_with_a_summary(team):
    full = Response(
        400, {"error": {"code": "context_length_exceeded", "message": "The maximum context length is 4096"}}
    )
    team.model.script = lambda prompt: full if len(prompt.text) > 12_000 else notes_or_echo(prompt)
    for number in range(5):
        team.ask("alice", f"@helper {number:04} " + "word " * 800)
    assert team.replies() == [f"Re: {number:04}" for number in range(5)]


@pytest.mark.parametrize(("status", "counted"), [(429, False), (504, True)])
def test_a_call_that_may_have_run_counts_in_full(team, status, counted):
    team.model.script = lambda _: Response(status)
    team.ask("alice", "@helper go")
    assert (spent(team)[0]["tokens"] > 8192) == counted


@pytest.mark.parametrize(("cached", "usd"), [({"cached": 0.5}, 0.0049), ({}, 0.0058)])
def test_model_price_prices_a_call(team, cached, usd):
    respond = team.model.respond

    def counted(request):
        response = respond(request)
        response.json["usage"] |= {
            "prompt_tokens": 2400,
            "prompt_tokens_details": {"cached_tokens": 600},
            "completion_tokens": 100,
        }
        return response

    team.model.respond = counted
    team.configure(model_price={"input": 2, "output": 10, **cached})
    team.ask("alice", "@helper go")
    assert spent(team)[0]["usd"] == pytest.approx(usd)


def test_model_price_makes_the_dollar_limits_bind(team):
    at_full_length(team)
    team.configure(model_price={"input": 2, "output": 10}, budget={"daily_usd": 0.05})
    team.ask("alice", "@helper one")
    team.ask("alice", "@helper two")
    assert "over today's budget" in team.replies()[1]
    assert 0.04 < spent(team)[0]["usd"] <= 0.05
