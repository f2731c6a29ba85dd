"""What a sweep costs. `make bench` has the same at 1,000 repositories."""

import math

import pytest

from ghconv.practice.loopback import Response


def fill(team, count):
    repos = [team.github.add_repo(f"acme/r{number}", alice="write") for number in range(count - 1)]
    team.configure(allowed_repos=["acme/*"])
    return repos


def sweep(team, later, minutes=1):
    later(minutes=minutes)
    team.github.log.clear()
    result = team.cli("sweep", "--json").json
    return result, [(request.path, response.status) for request, response in team.github.log if response]


def test_an_idle_repository_costs_two_free_requests_and_two_after_a_rotation(team, later):
    team.cli("sweep")
    team.ask("alice", "@helper hello")
    for _ in range(4):
        sweep(team, later, minutes=61)
    # Every ten minutes a third one asks whether Discussions have been switched on.
    assert [status for _, status in sweep(team, later, minutes=61)[1]] == [304, 304, 304]
    assert [status for _, status in sweep(team, later)[1]] == [304, 304]
    team.configure(token=team.github.add_token("helper"))
    assert [status for _, status in sweep(team, later)[1]] == [200, 200]
    team.say("alice", "@helper again")
    sweep(team, later)
    assert team.replies() == ["Re: hello", "Re: again"]


def test_up_to_a_hundred_are_all_checked_on_every_sweep(team, later):
    fill(team, 100)
    for _ in range(2):
        sweep(team, later)
    result, requests = sweep(team, later)
    assert (len(result["swept"]), len(requests), {status for _, status in requests}) == (100, 201, {304})


@pytest.mark.parametrize("search_works", [True, False])
def test_search_brings_a_repository_forward_and_the_lists_find_it_anyway(team, later, search_works):
    team.become_an_app()
    repos = fill(team, 250)
    team.github.interfere("graphql", Response(502), times=0 if search_works else math.inf)
    sweep(team, later)
    mention = team.github.open(repos[-1], "alice", "A", "@helper hello")
    pull = team.github.propose(repos[-2], "alice", "B", {}, labels=["ai-review"])
    rounds = 0
    while not (team.replies(mention) and team.replies(pull)):
        _, requests = sweep(team, later)
        rounds += 1
        searches = [request for request, _ in team.github.log if "search(" in str(request.json)]
        assert (len(requests) <= 300, len(searches), rounds <= 3) == (True, 1, True)
    assert rounds == (1 if search_works else 3)


def test_a_thread_with_a_session_is_read_without_waiting_for_search(team, later):
    repos = fill(team, 250)
    team.github.interfere("graphql", Response(502), times=math.inf)
    sweep(team, later)
    team.ask("alice", "@helper one", thread := team.github.open(repos[-1], "alice", "A"))
    team.say("alice", "@helper two", thread)
    sweep(team, later)
    assert team.replies(thread) == ["Re: one", "Re: two"]


@pytest.mark.parametrize(("count", "quota", "most"), [(250, 400, 200), (60, 100, 100)])
def test_the_sweep_leaves_quota_for_replies(team, later, count, quota, most):
    fill(team, count)
    team.github.quota = quota
    sweep(team, later, minutes=0)
    team.say("alice", "@helper hello")
    team.post(
        *((hook.body, hook.headers(team.settings["webhook_secret"])) for hook in team.github.take_hooks()),
        work=False,
    )
    team.github.spent.clear()
    team.github.log.clear()
    result, _ = sweep(team, later, minutes=0)
    assert result["put_off"]
    assert sum(request.endswith(("/pulls", "/issues")) for request in team.requests()) <= most
    assert team.replies() == ["Re: hello"]


def test_a_dropped_or_overtaken_webhook_does_not_change_the_order(team):
    team.cli("sweep")
    for number in range(4):
        team.say("alice", f"@helper {number}")
    _, late, _, last = team.github.take_hooks()
    team.hear([last])
    team.hear([late])
    assert team.replies() == [f"Re: {number}" for number in range(4)]


def test_only_deliveries_that_address_the_bot_are_kept_whole(team):
    for login, text in (
        ("alice", "@helper hello"),
        ("mallory", "@helper hello"),
        ("alice", "`@helper`"),
        ("alice", "Hi"),
    ):
        team.say(login, text)
    team.hear(hooks := team.github.take_hooks())
    shown = [team.cli("deliveries", "show", hook.id, "--json").json for hook in hooks]
    assert [(bool(row["payload"]), bool(row["reason"])) for row in shown] == [(True, True)] * 2 + [
        (False, True)
    ] * 2


def test_after_a_month_an_ignored_message_keeps_only_its_key(team, later):
    team.say("mallory", "Hi")
    team.hear(hooks := team.github.take_hooks())
    team.ask("alice", "@helper hello")
    later(days=31)
    team.cli("sweep")
    ignored, answered = team.messages()[:2]
    assert ("mallory" in ignored["reason"], len(ignored["steps"]), answered["reply"]) == (
        False,
        1,
        "Re: hello",
    )
    assert team.hear(hooks) == [204]


@pytest.mark.parametrize(("is_an_app", "swept"), [(True, 160), (False, 100)], ids=["an App", "a token"])
def test_the_sweeps_rate_is_counted_for_each_installation(team, later, is_an_app, swept):
    fill(team, 80)
    for number in range(80):
        team.github.add_repo(f"other/r{number}", helper="write")
    team.configure(allowed_repos=["acme/*", "other/*"])
    if is_an_app:
        team.become_an_app("acme", "other")
    sweep(team, later)
    # With one count for both, the App's 320 requests would pass the 280 of a minute, and would have to wait.
    assert len(sweep(team, later)[0]["swept"]) == swept
