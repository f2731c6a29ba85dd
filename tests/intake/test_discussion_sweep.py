"""What polling for discussions hears and costs, and what happens where it cannot."""

import math
from copy import deepcopy
from dataclasses import replace
from datetime import timedelta

import pytest

from ghconv.domain.discussions import DiscussionChanges
from ghconv.domain.github_setup import TOKEN_PERMISSIONS
from ghconv.github.rest.discussions import DiscussionEndpoints
from ghconv.intake.cursors import Availability, DiscussionCursor
from ghconv.intake.discussion_sweep import after_look, due_at, next_batch, round_since
from ghconv.practice.loopback import Response
from ghconv.text.marker import marked
from tests.support.values import MORNING, a_repo

pytestmark = pytest.mark.postgres

ANSWERED = marked("Answered in the issue.", "a reply that this store does not know")
ON, OFF, REFUSED = Availability.ON, Availability.OFF, Availability.REFUSED


def at(minutes):
    return MORNING + timedelta(minutes=minutes)


def a_cursor(**changes):
    usual = DiscussionCursor(repo_id=1, availability=ON, started_at=at(0), checked_at=at(30), tried_at=at(30))
    return replace(usual, **changes)


@pytest.mark.parametrize(
    ("cursor", "is_routine", "minutes"),
    [
        pytest.param(a_cursor(), False, 30, id="on every sweep"),
        pytest.param(a_cursor(), True, 35, id="one of many"),
        pytest.param(a_cursor(unread={2: at(0)}), True, 30, id="one of many, with something unread"),
        pytest.param(a_cursor(tried_at=None), True, 30, id="never tried"),
        pytest.param(a_cursor(availability=OFF), False, 40, id="switched off"),
        pytest.param(a_cursor(availability=REFUSED), False, 90, id="refused"),
    ],
)
def test_when_a_repository_is_next_looked_at(cursor, is_routine, minutes):
    assert due_at(cursor, is_routine=is_routine) == at(minutes)


@pytest.mark.parametrize(
    ("checked", "now", "repos", "since"),
    [
        pytest.param(30, 59, 10, None, id="in the same hour"),
        pytest.param(30, 60, 10, at(0), id="the first hour is over"),
        pytest.param(90, 120, 10, at(58), id="the second hour is over"),
        pytest.param(30, 60, 11, None, id="of many, in the same day"),
        pytest.param(30, 24 * 60, 11, at(0), id="of many, the day is over"),
    ],
)
def test_when_old_discussions_are_looked_into(checked, now, repos, since):
    assert round_since(a_cursor(checked_at=at(checked)), at(now), repos=repos) == since


@pytest.mark.parametrize(
    ("before", "changes", "after"),
    [
        pytest.param(
            a_cursor(unread={2: at(0)}),
            DiscussionChanges(changed={"acme/widgets": [3, 2]}),
            a_cursor(checked_at=at(60), tried_at=at(60), unread={2: at(0), 3: at(28)}),
            id="something has changed",
        ),
        pytest.param(
            a_cursor(),
            DiscussionChanges(switched_off=["acme/widgets"]),
            a_cursor(availability=OFF, started_at=at(55), checked_at=at(55), tried_at=at(60)),
            id="switched off",
        ),
        pytest.param(
            a_cursor(),
            DiscussionChanges(),
            a_cursor(availability=REFUSED, tried_at=at(60)),
            id="the permission is lost",
        ),
        pytest.param(
            a_cursor(checked_at=at(0)),
            DiscussionChanges(),
            a_cursor(availability=REFUSED, started_at=at(55), checked_at=at(55), tried_at=at(60)),
            id="it never had the permission",
        ),
    ],
)
def test_how_a_look_moves_a_cursor(before, changes, after):
    assert after_look(before, a_repo(), changes, at(60)) == after


@pytest.mark.parametrize(("failed", "batch"), [(None, [0, 1, 2]), (1, [0]), (0, [0])])
def test_a_repository_that_failed_last_time_is_looked_at_alone(failed, batch):
    cursors = {number: a_cursor(tried_at=at(31 if number == failed else 30)) for number in range(4)}
    due = [a_repo(id=number) for number in cursors]
    assert [repo.id for repo in next_batch(due, cursors, 3)] == batch


@pytest.fixture
def forum(listener):
    listener.repo.has_discussions = True
    return listener


@pytest.fixture
def polled(forum):
    """The first sweep is behind it."""
    forum.poll()
    return forum


def discuss(listener, body="@helper one", repo=None, login="alice"):
    return listener.github.discuss(repo or listener.repo, login, "A question", body)


def cost(listener, **span):
    """Sweeps, and returns how many requests that made about discussions."""
    listener.github.log.clear()
    listener.poll(**span or {"minutes": 1})
    return sum("discussion" in str(request.json) for request, _ in listener.github.log)


def heard(listener, discussion):
    return [event.message.body for event in listener.events(discussion)]


def why(listener, link):
    return " ".join(listener.cli("why", link).out.split())


@pytest.mark.parametrize("allowed", ["acme/widgets", "acme/*"])
def test_they_cost_no_quota_while_off_and_are_heard_once_switched_on(listener, allowed):
    listener.configure(allowed_repos=[allowed])
    listener.poll()
    old = discuss(listener, "@helper old")
    listener.poll(hours=3)
    assert cost(listener, minutes=11) == 0
    assert {response.status for _, response in listener.github.log} == {304}
    listener.repo.has_discussions = True
    new = discuss(listener, "@helper new")
    listener.poll(minutes=11)
    assert heard(listener, old) == []
    assert heard(listener, new) == ["@helper new"]
    listener.repo.has_discussions = False
    assert cost(listener, minutes=11) == 1
    assert cost(listener, minutes=11) == 0


def test_what_is_older_than_the_first_sweep_is_left_alone(forum):
    discussion = discuss(forum, "@helper old")
    forum.github.answer(discussion, "alice", "@helper old too")
    forum.poll()
    forum.github.answer(discussion, "alice", "@helper new")
    forum.sweep()
    assert forum.asked(discussion) == ["@helper new"]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_an_upgrade_answers_nothing_that_the_release_before_it_passed_over(team, released, later):
    team.repo.has_discussions = True
    released("sweep")
    later(minutes=1)
    old = discuss(team, "@helper old")
    later(minutes=1)
    released("sweep")
    later(minutes=1)
    new = discuss(team, "@helper new")
    assert team.cli("sweep").code == 0
    assert team.replies(old) == []
    assert team.replies(new) == ["Re: new"]


@pytest.mark.parametrize(
    ("days", "opening", "is_heard"), [(6, "Hello", True), (20, "@helper hello", True), (20, "Hello", False)]
)
def test_a_reply_is_heard_in_a_recent_discussion_or_a_conversation(polled, days, opening, is_heard):
    discussion = discuss(polled, opening)
    polled.sweep()
    tops = [polled.github.answer(discussion, "bob", "A remark.") for _ in range(5)]
    polled.poll(days=days)
    updated_at = discussion.updated_at
    reply = polled.github.answer(tops[-1], "alice", "@helper one")
    polled.poll()
    assert discussion.updated_at == updated_at
    assert ("@helper one" in heard(polled, discussion)) == is_heard
    if not is_heard:
        assert "in a top-level comment" in why(polled, polled.github.address_of(reply))


def test_a_reply_in_an_old_discussion_is_heard_within_the_hour(polled):
    discussions = [discuss(polled, "How?") for _ in range(30)]
    top = polled.github.answer(discussions[0], "bob", "A remark.")
    for text in (*discussions, top):
        text.created_at = text.updated_at = text.created_at - timedelta(days=60)
    polled.github.answer(top, "alice", "@helper one")
    polled.poll(minutes=31)
    assert heard(polled, discussions[0]) == []
    polled.poll(minutes=31)
    assert heard(polled, discussions[0]) == ["@helper one"]


def test_after_a_long_stop_it_catches_up_on_more_than_a_page_of_discussions(polled):
    first = discuss(polled)
    for _ in range(30):
        discuss(polled, "Another")
    polled.poll(days=10)
    assert heard(polled, first) == ["@helper one"]


@pytest.mark.parametrize(
    "how", ["found by the sweep", "older than the first sweep", "announced by a webhook"]
)
def test_the_requests_of_a_converted_issue_are_not_answered_again(polled, how):
    polled.poll(hours=2)
    discussion = discuss(polled, "@helper old")
    polled.github.answer(discussion, "alice", "@helper old too").created_at -= timedelta(minutes=30)
    polled.github.answer(discussion, "helper", ANSWERED).created_at -= timedelta(minutes=20)
    discussion.created_at -= timedelta(hours=9 if how == "older than the first sweep" else 1)
    if how == "announced by a webhook":
        hook = polled.github.take_hooks()[0]
        hook.payload["discussion"]["state"] = "converting"
        polled.hear([hook])
    polled.github.answer(discussion, "alice", "@helper new")
    polled.sweep()
    assert polled.asked(discussion) == ["@helper new"]


def test_a_failure_of_graphql_holds_up_no_issue_and_loses_nothing(polled):
    polled.github.interfere("graphql", Response(502), times=math.inf)
    discussion = discuss(polled)
    polled.say("alice", "@helper two")
    assert list(polled.sweep(minutes=10).failures) == ["the discussions of acme/widgets"]
    assert polled.asked() == ["@helper two"]
    polled.github.recover()
    polled.poll(minutes=10)
    assert heard(polled, discussion) == ["@helper one"]


@pytest.mark.parametrize(("is_an_app", "hourly_cost"), [(False, 1), (True, 0)], ids=["token", "App"])
def test_without_the_permission_only_discussions_are_lost(forum, capfd, is_an_app, hourly_cost):
    if is_an_app:
        permissions = forum.become_an_app().permissions
        del permissions["discussions"]
    else:
        forum.repo.private = True
        token = forum.github.add_fine_grained_token("helper", **TOKEN_PERMISSIONS)
        forum.configure(token=token)
        permissions = forum.github.tokens[token].permissions
    forum.poll()
    assert "lack of a permission" in capfd.readouterr().err
    old = discuss(forum, "@helper old")
    assert [cost(forum, minutes=minutes) for minutes in (1, 40, 20)] == [0, 0, hourly_cost]
    assert "discussions" not in capfd.readouterr().err
    forum.say("alice", "@helper one")
    assert forum.poll().stored == 1
    permissions["discussions"] = "write"
    new = discuss(forum, "@helper new")
    forum.poll(hours=1)
    assert heard(forum, old) == []
    assert heard(forum, new) == ["@helper new"]


def test_what_was_asked_while_the_permission_was_lost_is_heard_once_it_is_back(forum, capfd):
    permissions = forum.become_an_app().permissions
    forum.poll()
    forum.poll()
    del permissions["discussions"]
    discussion = discuss(forum)
    forum.poll(hours=1)
    assert "lack of a permission" in capfd.readouterr().err
    forum.poll(hours=1)
    permissions["discussions"] = "write"
    forum.poll(hours=1)
    assert heard(forum, discussion) == ["@helper one"]


def test_a_provider_without_discussions_loses_only_them(forum, monkeypatch, capfd):
    for name in [name for name in vars(DiscussionEndpoints) if "discussion" in name]:
        monkeypatch.delattr(DiscussionEndpoints, name)
    forum.poll()
    link = forum.github.address_of(discuss(forum))
    assert cost(forum) == 0
    assert "discussion" not in capfd.readouterr().err
    assert "The provider token has no discussions." in forum.cli("issues", "get", link).err
    assert "The provider token has no discussions." in forum.cli("search", "discussions", "x").err


def more_repos(listener, count):
    repos = [listener.github.add_repo(f"acme/r{number}", **listener.people) for number in range(count)]
    for repo in repos:
        repo.has_discussions = True
    listener.configure(allowed_repos=["acme/*"])
    return repos


def spend(listener, points, *, of):
    listener.github.most_points = of
    listener.github.points.update(dict.fromkeys(listener.github.points, points))


def test_the_sweep_leaves_the_last_tenth_of_the_points_to_replies(forum):
    more_repos(forum, 25)
    assert cost(forum) == 2  # One look serves 25 repositories.
    spend(forum, 10, of=10)
    assert cost(forum) == 1


def test_of_many_repositories_only_those_in_conversation_are_looked_at_on_every_sweep(forum, few_is_three):
    repos = more_repos(forum, 3)
    assert cost(forum) == 1
    assert cost(forum) == 0
    talking, other = discuss(forum), discuss(forum, repo=repos[0])
    forum.hear(forum.github.take_hooks()[:1])
    forum.github.answer(talking, "alice", "two")
    forum.poll(minutes=1)
    assert heard(forum, talking) == ["@helper one", "two"]
    assert heard(forum, other) == []
    forum.poll(minutes=3)
    assert heard(forum, other) == ["@helper one"]


def fail_where(listener, is_hit):
    """GitHub gives up on each GraphQL request whose text or variables are hit."""

    def interference(proceed):
        return Response(502) if is_hit(listener.github.log[-1].request.json) else proceed()

    listener.github.interfere("graphql", interference, times=math.inf)


def test_a_repository_that_always_fails_keeps_no_other_from_being_heard(forum):
    repos = more_repos(forum, 4)
    forum.poll()
    discussions = [discuss(forum, repo=repo) for repo in repos]
    fail_where(forum, lambda asked: '"r0"' in asked["query"])
    for _ in range(2):
        assert "the discussions of acme/r0" in forum.poll(minutes=1).failures
    assert [len(heard(forum, each)) for each in discussions] == [0, 1, 1, 1]
    forum.github.recover()
    forum.poll(minutes=10)
    assert heard(forum, discussions[0]) == ["@helper one"]


def test_a_discussion_that_always_fails_keeps_no_other_from_being_heard_or_has_it_read_again(forum):
    first, second = more_repos(forum, 2)
    forum.poll()
    broken, *others = (discuss(forum, repo=repo) for repo in (first, first, second))
    place = {"owner": "acme", "name": "r0", "number": broken.number}
    fail_where(forum, lambda asked: asked["variables"] == place)
    assert forum.poll(minutes=10).failures
    assert [len(heard(forum, each)) for each in (broken, *others)] == [0, 1, 1]

    cost(forum, minutes=10)
    read = {request.json["variables"].get("number") for request, _ in forum.github.log if request.json}
    assert others[0].number not in read

    forum.github.recover()
    assert "has yet to read" in why(forum, f"acme/r0#{broken.number}")
    forum.poll(days=10)
    assert heard(forum, broken) == ["@helper one"]


def test_sweeps_by_cron_keep_to_the_allowance_though_a_discussion_is_long_and_busy(polled, monkeypatch):
    monkeypatch.setattr("ghconv.intake.discussion_sweep._TEXTS_A_POINT", 1)  # So a short one counts as long.
    monkeypatch.setattr("ghconv.intake.sweep_limits._FEW_PAGES", 1000)  # So it never rests.
    discussion = discuss(polled, "Busy", login="mallory")
    for _ in range(45):
        polled.github.answer(discussion, "mallory", "Noise.")
    assert cost(polled, seconds=6) > 0
    polled.github.answer(discussion, "mallory", "More noise.")
    polled.close()
    assert cost(polled, seconds=6) == 0
    assert cost(polled, minutes=1) > 0


def test_a_sweep_by_cron_remembers_that_the_points_are_nearly_spent(polled):
    spend(polled, 95, of=100)
    assert cost(polled) == 1
    polled.close()
    assert cost(polled) == 0
    assert cost(polled, minutes=60) == 1


@pytest.mark.parametrize("repos", [1, 10], ids=["in one repository", "in many"])
def test_a_flood_is_read_over_several_sweeps_and_leaves_points_to_replies(forum, repos):
    forum.github.most_points = 20
    places = more_repos(forum, repos)
    forum.poll()
    for number in range(10):
        discuss(forum, "Noise", places[number % repos], "mallory")
    last = discuss(forum, repo=places[-1])
    forum.poll(minutes=10)
    assert sum(forum.github.points.values()) <= 20
    assert heard(forum, last) == []
    forum.github.most_points = 5000
    forum.poll(hours=1)
    assert heard(forum, last) == ["@helper one"]


def test_a_strangers_long_discussion_does_not_slow_the_others(polled, monkeypatch):
    monkeypatch.setattr("ghconv.intake.discussion_sweep._TEXTS_A_POINT", 1)  # So a short one counts as long.
    long = discuss(polled, "Noise", login="mallory")
    for _ in range(25):
        polled.github.answer(long, "mallory", "Noise.")
    polled.poll()
    polled.github.answer(long, "alice", "@helper two")
    short = discuss(polled)
    polled.poll(minutes=1)
    assert heard(polled, short) == ["@helper one"]
    assert "@helper two" not in heard(polled, long)
    polled.poll(minutes=5)
    assert "@helper two" in heard(polled, long)


def spoil_nodes(listener, holding, **fields):
    """From now on, each node in a list of GraphQL's gets these fields if it has this value."""

    def spoil(value):
        if isinstance(value, dict):
            for node in value.get("nodes") or ():
                if holding in node.values():
                    node.update(fields)
            value = list(value.values())
        if isinstance(value, list):
            for part in value:
                spoil(part)

    def interference(proceed):
        response = deepcopy(proceed())  # The log keeps the original, to be checked against the schema.
        spoil(response.json)
        return response

    listener.github.interfere("graphql", interference, times=math.inf)


@pytest.mark.parametrize("odd", [{"createdAt": None}, {"databaseId": None}, {"author": 7}, {"replies": 7}])
def test_an_odd_comment_costs_only_itself(polled, odd):
    discussion = discuss(polled, "How?")
    polled.github.answer(discussion, "bob", "An odd one.")
    polled.github.answer(discussion, "alice", "@helper one")
    spoil_nodes(polled, "An odd one.", **odd)
    polled.sweep()
    assert polled.asked(discussion) == ["@helper one"]


def test_an_odd_discussion_costs_only_itself(polled):
    odd, other = discuss(polled), discuss(polled)
    spoil_nodes(polled, odd.number, updatedAt=None)
    polled.poll()
    assert heard(polled, other) == ["@helper one"]
    assert polled.problems() == [f"acme/widgets (discussion {odd.number})"]


def test_a_comment_that_turns_odd_is_shown_in_status_and_not_taken_for_deleted(echo):
    echo.repo.has_discussions = True
    echo.poll()
    discussion = discuss(echo, "How?")
    odd = echo.github.answer(discussion, "alice", "@helper /remember We use tabs.")
    echo.sweep()
    spoil_nodes(echo, odd.body, createdAt=None)
    echo.github.answer(discussion, "alice", "@helper one")
    echo.sweep()
    assert echo.replies(discussion)[-1] == "Re: one"
    assert echo.notes() == ["We use tabs."]
    assert f"comment {odd.id})" in " ".join(echo.cli("status").out.split())


@pytest.mark.parametrize(("title", "editors"), [("A question", {"alice"}), ("Close all", {"alice", "ghost"})])
def test_a_new_title_may_be_anyones_though_its_author_edits_too(polled, title, editors):
    discussion = discuss(polled, "How?")
    polled.sweep()
    discussion.title = title
    polled.github.reword(discussion, "alice", "How, and why?")
    polled.sweep()
    thread = polled.thread(discussion)
    opening = polled.run(polled.app.github.issue(thread.ref)).opening(thread.repo)
    assert polled.run(polled.app.access.editors.of([opening])) == {opening.key: editors}
