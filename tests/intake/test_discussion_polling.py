"""What polling for discussions hears and costs, and what happens where it cannot."""

import math
from datetime import timedelta

import pytest

from ghconv.domain.github_setup import DISCUSSION_EVENTS, EVENTS, TOKEN_PERMISSIONS
from ghconv.github.rest.discussions import DiscussionEndpoints
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.text.marker import marked
from standins.github.records import HookSetup
from tests.support.discussions import HELP, ours, say, start

ANSWERED = marked("Answered in the issue.", "a reply that this store does not know")


@pytest.fixture
def polled(ruled):
    ruled.transport, ruled.repo.has_discussions = "sweep", True
    return ruled


def sweep(team, **span):
    """Returns what it has logged, and how many requests it made about discussions."""
    team.later(**span or {"minutes": 1})
    team.github.log.clear()
    result = team.cli("sweep")
    assert result.code == 0, result.err
    return result.err, sum("discussion" in str(request.json) for request, _ in team.github.log)


def diagnosis(team, check="discussions of acme/widgets"):
    team.model.script = lambda _: call("report_ready")
    result = team.cli("doctor", "--json")
    assert result.code == 0, result.out
    return next((row["result"], row["detail"]) for row in result.json if row["check"] == check)


@pytest.mark.parametrize("allowed", ["acme/widgets", "acme/*"])
def test_they_cost_no_quota_while_off_and_are_heard_once_switched_on(polled, allowed):
    polled.repo.has_discussions = False
    polled.configure(allowed_repos=[allowed])
    sweep(polled)
    old = polled.github.discuss(polled.repo, "alice", "From before", "@helper old")
    sweep(polled, hours=3)
    assert sweep(polled, minutes=11)[1] == 0
    assert {response.status for _, response in polled.github.log} == {304}
    polled.repo.has_discussions = True
    new = polled.github.discuss(polled.repo, "alice", "New", "@helper new")
    sweep(polled, minutes=11)
    assert (ours(old), ours(new)) == ([], [(None, "Re: new")])
    polled.repo.has_discussions = False
    assert [sweep(polled, minutes=11)[1] for _ in range(2)] == [1, 0]


def test_what_is_older_than_the_first_sweep_is_left_alone(polled):
    discussion = polled.github.discuss(polled.repo, "alice", "Old", "@helper old")
    polled.github.answer(discussion, "alice", "@helper old too")
    sweep(polled)
    top = say(polled, discussion, "@helper new")
    assert ours(discussion) == [(top, "Re: new")]


def test_an_upgrade_answers_nothing_that_the_release_before_it_passed_over(team, released, later):
    team.repo.has_discussions = True
    released("sweep")
    later(minutes=1)
    old = team.github.discuss(team.repo, "alice", "Old", "@helper old")
    later(minutes=1)
    released("sweep")
    later(minutes=1)
    new = team.github.discuss(team.repo, "alice", "New", "@helper new")
    assert (team.cli("sweep").code, ours(old), ours(new)) == (0, [], [(None, "Re: new")])


@pytest.mark.parametrize(
    ("days", "was_asked", "is_heard"), [(6, False, True), (20, True, True), (20, False, False)]
)
def test_a_reply_is_heard_in_a_recent_discussion_or_a_conversation(polled, days, was_asked, is_heard):
    sweep(polled)
    discussion = start(polled, "@helper hello" * was_asked)
    tops = [polled.github.answer(discussion, "bob", "A remark.") for _ in range(5)]
    sweep(polled, days=days)
    updated_at, reply = discussion.updated_at, say(polled, tops[-1], "@helper one")
    assert (discussion.updated_at, (tops[-1], "Re: one") in ours(discussion)) == (updated_at, is_heard)
    if not is_heard:
        assert "in a top-level comment" in " ".join(
            polled.cli("why", polled.github.address_of(reply)).out.split()
        )


def test_after_a_long_stop_it_catches_up_on_more_than_a_page_of_discussions(polled):
    sweep(polled)
    first = polled.github.discuss(polled.repo, "alice", "First", "@helper one")
    for _ in range(30):
        polled.github.discuss(polled.repo, "bob", "Another")
    sweep(polled, days=10)
    assert ours(first) == [(None, "Re: one")]


def test_a_discussion_that_was_converted_from_an_issue_is_not_answered_again(polled):
    sweep(polled)
    sweep(polled, hours=2)
    discussion = polled.github.discuss(polled.repo, "alice", "Converted", "@helper old")
    discussion.created_at -= timedelta(hours=1)
    polled.github.answer(discussion, "helper", ANSWERED).created_at -= timedelta(minutes=20)
    top = say(polled, discussion, "@helper new")
    assert ours(discussion)[1:] == [(top, "Re: new")]


def test_a_failure_of_graphql_holds_up_no_issue_and_loses_nothing(polled):
    sweep(polled)
    polled.github.interfere("graphql", Response(502), times=math.inf)
    discussion = polled.github.discuss(polled.repo, "alice", "A", "@helper one")
    polled.say("alice", "@helper two")
    polled.later(minutes=10)
    assert ("the discussions of" in polled.cli("sweep").err, polled.replies()) == (True, ["Re: two"])
    polled.github.recover()
    sweep(polled, minutes=10)
    assert ours(discussion) == [(None, "Re: one")]


@pytest.mark.parametrize("is_an_app", [False, True], ids=["token", "App"])
def test_without_the_permission_only_discussions_are_lost(polled, is_an_app):
    if is_an_app:
        permissions = polled.become_an_app().permissions
        del permissions["discussions"]
    else:
        polled.repo.private = True
        polled.configure(token=(token := polled.github.add_fine_grained_token("helper", **TOKEN_PERMISSIONS)))
        permissions = polled.github.tokens[token].permissions
    assert "lack of a permission" in sweep(polled)[0]
    old = polled.github.discuss(polled.repo, "alice", "A", "@helper old")
    later = [sweep(polled, minutes=minutes) for minutes in (1, 20, 20, 20)]
    assert [cost for _, cost in later] == [0, 0, 0, 0 if is_an_app else 1]
    assert not any("discussions" in log for log, _ in later)
    polled.say("alice", "@helper one")
    sweep(polled)
    result, detail = diagnosis(polled)
    assert (polled.replies(), result, "Discussions (read and write)" in detail) == (
        ["Re: one"],
        "warning",
        True,
    )
    permissions["discussions"] = "write"
    polled.script(then="Re: new")
    new = polled.github.discuss(polled.repo, "alice", "B", "@helper new")
    sweep(polled, hours=1)
    assert (ours(old), ours(new)) == ([], [(None, "Re: new")])


def test_a_provider_without_discussions_loses_only_them(polled, monkeypatch):
    for name in [name for name in vars(DiscussionEndpoints) if "discussion" in name]:
        monkeypatch.delattr(DiscussionEndpoints, name)
    sweep(polled)
    discussion = polled.github.discuss(polled.repo, "alice", "A", "@helper one")
    log, cost = sweep(polled)
    assert (cost, "discussion" in log) == (0, False)
    for asked in (("issues", "get", polled.github.address_of(discussion)), ("search", "discussions", "x")):
        assert "The provider token has no discussions." in polled.cli(*asked).err


@pytest.mark.parametrize(("events", "result"), [(EVENTS, "warning"), (EVENTS + DISCUSSION_EVENTS, "ok")])
def test_doctor_only_warns_of_a_hook_without_the_events(polled, events, result):
    polled.repo.permissions["helper"] = "admin"
    polled.repo.hooks.append(HookSetup("https://bot.example.test/webhooks/github", list(events)))
    assert diagnosis(polled)[0] == result


def test_doctor_warns_of_a_rule_that_nothing_can_set_off(polled):
    polled.configure(on=[HELP | {"categories": ["Q&A", "Help"]}])
    assert "no discussion category Help." in diagnosis(polled, "rule help")[1]
    polled.repo.has_discussions = False
    assert "switched off in acme/widgets" in diagnosis(polled, "rule help")[1]


def test_the_sweep_leaves_the_last_tenth_of_the_points_to_replies(polled):
    for number in range(99):
        polled.github.add_repo(f"acme/r{number}").has_discussions = True
    polled.configure(allowed_repos=["acme/*"])
    assert sweep(polled)[1] == 4
    polled.github.most_points = 10
    polled.github.points.update(dict.fromkeys(polled.github.points, 10))
    assert sweep(polled)[1] == 1


def test_of_many_repositories_only_those_in_conversation_are_looked_at_on_every_sweep(polled):
    repos = [polled.github.add_repo(f"acme/r{number}", **polled.people) for number in range(124)]
    for repo in repos:
        repo.has_discussions = True
    polled.configure(allowed_repos=["acme/*"])
    assert [sweep(polled)[1] for _ in range(2)] == [5, 0]
    talking, other = (
        polled.github.discuss(repo, "alice", "A", "@helper one")
        for repo in polled.github.repos.values()
        if repo is polled.repo or repo is repos[0]
    )
    polled.hear(polled.github.take_hooks()[:1])
    polled.github.answer(talking.comments[0], "alice", "two")
    sweep(polled)
    assert (len(ours(talking)), len(ours(other))) == (2, 0)
    sweep(polled, minutes=3)
    assert len(ours(other)) == 1


def fail_where(team, is_hit):
    """GitHub gives up on each GraphQL request whose text or variables are hit."""

    def interference(proceed):
        return Response(502) if is_hit(team.github.log[-1].request.json) else proceed()

    team.github.interfere("graphql", interference, times=math.inf)


def more_repos(team, count):
    repos = [team.github.add_repo(f"acme/r{number}", **team.people) for number in range(count)]
    for repo in repos:
        repo.has_discussions = True
    team.configure(allowed_repos=["acme/*"])
    sweep(team)
    return repos


def test_a_repository_that_always_fails_keeps_no_other_from_being_heard(polled):
    repos = more_repos(polled, 6)
    broken, *others = (polled.github.discuss(repo, "alice", "A", "@helper one") for repo in repos)
    fail_where(polled, lambda asked: '"r0"' in asked["query"])
    for _ in range(2):
        polled.later(minutes=1)
        assert "the discussions of acme/r0" in polled.cli("sweep").err
    assert [len(ours(each)) for each in (broken, *others)] == [0, 1, 1, 1, 1, 1]
    polled.github.recover()
    sweep(polled, minutes=10)
    assert ours(broken) == [(None, "Re: one")]


def test_a_discussion_that_always_fails_keeps_no_other_from_being_heard(polled):
    first, second = more_repos(polled, 2)
    broken, *others = (polled.github.discuss(r, "alice", "A", "@helper one") for r in (first, first, second))
    place = {"owner": "acme", "name": "r0", "number": broken.number}
    fail_where(polled, lambda asked: asked["variables"] == place)
    polled.later(minutes=10)
    assert polled.cli("sweep").code != 0
    assert [len(ours(each)) for each in (broken, *others)] == [0, 1, 1]
    polled.github.recover()
    sweep(polled, minutes=10)
    assert [len(ours(each)) for each in (broken, *others)] == [1, 1, 1]


def test_what_was_asked_while_the_permission_was_lost_is_answered_once_it_is_back(polled):
    permissions = polled.become_an_app().permissions
    sweep(polled)
    sweep(polled)
    del permissions["discussions"]
    discussion = polled.github.discuss(polled.repo, "alice", "A", "@helper one")
    assert "lack of a permission" in sweep(polled, hours=1)[0]
    sweep(polled, hours=1)
    permissions["discussions"] = "write"
    sweep(polled, hours=1)
    assert ours(discussion) == [(None, "Re: one")]


def test_sweeps_by_cron_keep_to_the_allowance_though_a_discussion_is_long_and_busy(polled):
    sweep(polled)
    discussion = polled.github.discuss(polled.repo, "mallory", "Busy")
    for _ in range(300):
        polled.github.answer(discussion, "mallory", "Noise.")
    for _ in range(10):
        polled.github.answer(discussion, "mallory", "More noise.")
        sweep(polled, seconds=6)
    at_first, in_a_minute, one_reading = 30, 30, 10
    assert sum(polled.github.points.values()) <= at_first + in_a_minute + one_reading


def test_a_sweep_by_cron_remembers_that_the_points_are_nearly_spent(polled):
    polled.github.most_points = 100
    sweep(polled)
    polled.github.points.update(dict.fromkeys(polled.github.points, 95))
    assert [sweep(polled, minutes=minutes)[1] for minutes in (1, 1, 60)] == [1, 0, 1]


def test_catching_up_leaves_the_last_tenth_of_the_points_to_replies(polled):
    polled.github.most_points = 20
    repos = more_repos(polled, 15)
    for repo in repos:
        last = polled.github.discuss(repo, "alice", "A", "@helper one" * (repo is repos[-1]))
    sweep(polled, minutes=10)
    assert sum(polled.github.points.values()) <= 20
    polled.github.most_points = 5000
    sweep(polled, hours=1)
    assert ours(last) == [(None, "Re: one")]


@pytest.mark.parametrize("how", ["older than the first sweep", "announced by a webhook"])
def test_the_comments_of_a_converted_issue_are_not_answered_again(polled, how):
    sweep(polled)
    sweep(polled, hours=2)
    discussion = polled.github.discuss(polled.repo, "alice", "Converted", "@helper old")
    old = polled.github.answer(discussion, "alice", "@helper answered in the issue")
    old.created_at -= timedelta(minutes=30)
    polled.github.answer(discussion, "helper", ANSWERED).created_at -= timedelta(minutes=20)
    discussion.created_at -= timedelta(hours=1 if how == "announced by a webhook" else 9)
    if how == "announced by a webhook":
        hook = polled.github.take_hooks()[0]
        hook.payload["discussion"]["state"] = "converting"
        polled.hear([hook])
    top = say(polled, discussion, "@helper new")
    assert ours(discussion)[1:] == [(top, "Re: new")]


def test_a_discussion_that_always_fails_has_no_other_read_again_and_again(polled):
    sweep(polled)
    broken, other = (polled.github.discuss(polled.repo, "alice", "A", "@helper one") for _ in range(2))
    fail_where(polled, lambda asked: asked["variables"].get("number") == broken.number)
    for _ in range(3):  # The second reads the bot's own reply.
        polled.later(minutes=10)
        polled.github.log.clear()
        polled.cli("sweep")
    read = {request.json["variables"].get("number") for request, _ in polled.github.log if request.json}
    assert (len(ours(other)), other.number in read) == (1, False)
    polled.github.recover()
    assert "has yet to read" in " ".join(polled.why(broken).split())
    sweep(polled, days=10)
    assert ours(broken) == [(None, "Re: one")]


def test_a_flood_in_one_repository_is_read_over_several_sweeps(polled):
    polled.github.most_points = 20
    sweep(polled)
    for _ in range(30):
        polled.github.discuss(polled.repo, "mallory", "Noise")
    last = polled.github.discuss(polled.repo, "alice", "A", "@helper one")
    sweep(polled, minutes=10)
    assert sum(polled.github.points.values()) <= 20
    polled.github.most_points = 5000
    sweep(polled, hours=1)
    assert ours(last) == [(None, "Re: one")]
