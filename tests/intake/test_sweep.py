import math
import pickle
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from ghconv.domain.errors import StoreError
from ghconv.domain.messages import CiFailed, Pushed
from ghconv.engine.events import Events
from ghconv.intake.feeds import pushes
from ghconv.practice.loopback import Response
from ghconv.text.marker import marked
from tests.support.ruled import CI, ON_PUSH
from tests.support.values import MORNING, a_repo, an_issue

pytestmark = pytest.mark.postgres


@pytest.fixture
def polled(listener):
    """The first sweep is behind it."""
    listener.poll()
    return listener


def test_a_conversation_by_sweep_alone(team, later):
    assert team.cli("sweep", "--json").json["first_sweep"] == ["acme/widgets"]
    later(seconds=5)
    asked = team.say("alice", "@helper one")
    assert team.cli("sweep", "--json").json["stored"] == 1
    later(seconds=5)
    team.say("bob", "@helper two")
    for _ in range(2):
        later(seconds=5)
        team.cli("sweep")
    assert team.replies() == ["Re: one", "Re: two"]
    assert asked.reactions == {("helper", "eyes")}
    assert "Re: one" in team.model.prompts[1].text

    later(seconds=5)
    idle = team.cli("sweep")
    assert idle.code == 0
    assert idle.out + idle.err == ""

    team.configure(allowed_repos=["acme/missing", "acme/widgets"])
    failed = team.cli("sweep", "--json")
    assert failed.code == 1
    assert list(failed.json["failures"]) == ["acme/missing"]


def test_the_backlog_is_silent_even_when_it_is_edited(listener):
    old = listener.say("alice", "@helper from before")
    assert listener.sweep().started == ["acme/widgets"]
    listener.github.edit(old, "alice", "@helper from before, edited")
    listener.sweep()
    assert listener.asked() == []


def test_the_first_sweep_cannot_swallow_a_webhook_on_its_way(listener):
    listener.say("alice", "@helper in flight")
    listener.poll()
    listener.poll()
    assert listener.hear() == [202]
    assert listener.asked() == ["@helper in flight"]


def test_the_start_follows_githubs_clock_when_ours_is_ahead(listener):
    listener.github.clock_offset = timedelta(minutes=-10)
    listener.poll(minutes=10)
    listener.github.clock_offset = timedelta()
    listener.later(minutes=-9)
    listener.say("alice", "@helper hello")
    listener.close()
    listener.sweep()
    assert listener.asked() == ["@helper hello"]


def say_everything(listener):
    github = listener.github
    issue = github.open(listener.repo, "alice", "An issue", "@helper issue")
    pull = github.open(listener.repo, "alice", "A change", "@helper pull", pull=True)
    listener.later(seconds=1)
    listener.say("bob", "@helper comment", pull)
    listener.later(seconds=1)
    review = github.review(pull, "bob", "@helper review")
    listener.later(seconds=1)
    top = github.review_comment(review, "@helper inline", "a.py", 1, "@@ hunk")
    listener.later(seconds=1)
    github.reply(top, "alice", "@helper reply")
    github.set_state(pull, "boss", "closed")
    listener.later(seconds=5)
    github.set_state(pull, "boss", "open")
    return issue, pull


def test_a_webhook_brings_nothing_that_the_sweep_has_brought(polled):
    issue, pull = say_everything(polled)
    hooks = polled.github.take_hooks()
    assert polled.sweep().stored == len(hooks)
    assert set(polled.deliver(hooks)) == {204}
    assert polled.asked(issue) == ["@helper issue"]
    words = ("comment", "inline", "pull", "reply", "review")
    assert sorted(polled.asked(pull)) == [f"@helper {word}" for word in words]


def test_the_sweep_brings_nothing_that_webhooks_have_brought_and_then_costs_no_quota(polled):
    say_everything(polled)
    assert set(polled.deliver()) == {202}
    assert polled.poll().stored == 0
    for _ in range(2):
        polled.poll()
    already = len(polled.github.log)
    polled.poll()
    assert {response.status for _, response in polled.github.log[already:]} == {304}


def test_a_closing_is_noted_once_though_its_two_times_differ(polled):
    polled.github.set_state(polled.issue, "bob", "closed")
    polled.repo.events[-1].created_at += timedelta(seconds=1)
    polled.hear()
    polled.sweep()
    assert [event.verdict.action for event in polled.events()] == ["note", "ignore"]


def test_a_question_after_a_command_keeps_its_place_through_an_outage(echo):
    echo.github.interfere("GET .*/issues/1$", Response(502))
    echo.say("alice", "@helper /notes\n@helper one")
    echo.say("alice", "@helper two")
    echo.hear()
    echo.later(seconds=11)
    echo.work()
    assert [reply.split()[-1] for reply in echo.replies()] == ["one", "two"]


def test_an_edit_brings_no_second_reply(echo):
    echo.poll()
    asked = echo.ask("alice", "@helper explian")
    echo.github.edit(asked, "alice", "@helper explain")
    echo.hear()
    echo.sweep()
    assert echo.replies() == ["Re: explian"]


def test_it_catches_up_on_weeks_and_on_several_pages_in_order(polled):
    polled.say("alice", "@helper first")
    for number in range(101):
        polled.later(hours=5)
        polled.say("ci[bot]", f"Build {number}")
    polled.say("alice", "@helper last")
    polled.github.set_state(polled.issue, "alice", "closed")
    polled.poll(days=7)
    first, *builds, last, closing = sorted(polled.events(), key=lambda event: event.id)
    assert first.message.body == "@helper first"
    assert len(builds) == 101
    assert last.message.body == "@helper last"
    assert closing.message.kind == "closed"
    assert len(polled.run(Events(polled.app.database).keys(first.thread_id))) == 104


def test_a_comment_that_is_written_after_the_issues_were_listed_is_heard(polled):
    quiet = polled.github.open(polled.repo, "bob", "Quiet for an hour")
    polled.sweep()
    polled.later(hours=1)
    polled.say("bob", "This makes the sweep read the comments.")
    polled.sweep()
    polled.later(seconds=5)
    polled.say("bob", "So does this.")

    def comment_first(proceed):
        polled.say("alice", "@helper just in time", quiet)
        return proceed()

    polled.github.interfere("GET .*/issues/comments$", comment_first)
    polled.sweep()
    assert polled.asked(quiet) == ["@helper just in time"]


def test_a_comment_drafted_before_the_start_counts_from_its_review(polled):
    pull = polled.github.open(polled.repo, "bob", "A change", pull=True)
    drafted = polled.github.review_comment(
        polled.github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@"
    )
    drafted.created_at = drafted.updated_at = drafted.created_at - timedelta(days=3)
    polled.sweep()
    assert polled.asked(pull) == ["@helper why?"]
    assert polled.tasks(pull)[0].lane == drafted.id


def test_a_comment_of_a_review_comes_with_its_line(listener):
    pull = listener.github.propose(listener.repo, "bob", "Change", {"a.py": "x = 1\ny = 2\n"})
    draft = listener.github.start_review(pull, "alice")
    listener.github.review_comment(draft, "@helper why?", "a.py", 2, "@@ -0,0 +1,2 @@\n+x = 1\n+y = 2")
    listener.poll(hours=2)  # By its own time the comment is now too old for the repository's list.
    listener.github.submit_review(draft)
    listener.poll()
    (hunk,) = (event.message.hunk for event in listener.events(pull) if event.message.hunk)
    assert hunk.path == "a.py"
    assert hunk.line == 2
    assert listener.requests("/reviews/") == []  # The review's own list has no lines.


@pytest.mark.parametrize(("late", "wait"), [(timedelta(seconds=100), 0), (timedelta(minutes=20), 1)])
def test_a_comment_that_shows_late_is_found(polled, late, wait):
    polled.later(minutes=30)
    polled.say("bob", "Moves the cursor.")
    polled.poll()
    asked = polled.say("alice", "@helper late")
    asked.created_at = asked.updated_at = asked.created_at - late
    polled.sweep(hours=wait, seconds=5)
    assert polled.asked() == ["@helper late"]


def test_a_transferred_issues_old_requests_are_not_answered_again(polled):
    moved = polled.github.open(polled.repo, "alice", "From elsewhere", "@helper old")
    polled.say("alice", "@helper also old", moved)
    polled.say("helper", marked("Answered there.", "a reply that this store does not know"), moved)
    polled.later(seconds=10)
    polled.github.add_event(moved, "boss", "transferred")
    polled.say("alice", "@helper new", moved)
    polled.sweep()
    assert polled.asked(moved) == ["@helper new"]


def test_a_deleted_account_does_not_stop_the_sweep(polled):
    polled.say("alice", "@helper from a ghost").author = None
    polled.say("alice", "@helper hello")
    assert polled.sweep().failures == {}
    assert polled.asked() == ["@helper hello"]


@pytest.mark.parametrize("status", [404, 422])
def test_a_pull_request_whose_reviews_cannot_be_listed_holds_up_no_other_thread(polled, status):
    polled.github.open(polled.repo, "bob", "A change", pull=True)
    polled.github.interfere("GET .*/reviews$", Response(status, {"message": "No"}), times=math.inf)
    polled.say("alice", "@helper one")
    assert polled.sweep().failures == {}
    assert polled.asked() == ["@helper one"]


def test_one_failing_repository_stops_no_other_and_loses_nothing(listener):
    broken = listener.github.add_repo("acme/broken", **listener.people)
    listener.configure(allowed_repos=["acme/missing", "acme/broken", "acme/widgets"])
    listener.poll()
    issue = listener.github.open(broken, "alice", "Hi", "@helper there")
    listener.say("alice", "@helper here")
    listener.github.interfere("broken/pulls/comments", Response(500))
    assert sorted(listener.sweep().failures) == ["acme/broken", "acme/missing"]
    assert listener.asked() == ["@helper here"]
    assert listener.asked(issue) == []
    listener.sweep()
    assert listener.asked(issue) == ["@helper there"]


@pytest.mark.sqlite_only
def test_a_sweep_that_could_not_store_moves_no_cursor_or_etag(polled):
    polled.say("alice", "@helper hello")
    with closing(sqlite3.connect(polled.state / "ghconv.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
        with pytest.raises(StoreError, match="Cannot use the store"):
            polled.poll()
        db.execute("DROP TRIGGER full")
    polled.sweep()
    assert polled.asked() == ["@helper hello"]


@pytest.mark.sqlite_only
@pytest.mark.parametrize(
    "damage",
    [shutil.rmtree, lambda cache: (cache / "cache.db").write_text("junk" * 999)],
    ids=["removed", "overwritten"],
)
def test_losing_the_cache_costs_only_time(polled, damage):
    polled.say("alice", "@helper one")
    polled.poll()
    polled.close()
    damage(polled.state / "cache")
    polled.say("alice", "@helper two")
    polled.sweep()
    assert polled.asked() == ["@helper one", "@helper two"]


@pytest.mark.sqlite_only
def test_a_cache_that_is_ahead_of_its_store_is_discarded(polled, tmp_path):
    polled.close()
    shutil.copy(polled.state / "ghconv.db", tmp_path / "backup")
    polled.say("alice", "@helper seen, but not answered")
    polled.poll()
    polled.close()
    shutil.copy(tmp_path / "backup", polled.state / "ghconv.db")
    polled.github.take_hooks()
    polled.say("bob", "Takes the same row in the restored store.")
    polled.deliver()
    polled.sweep()
    assert polled.asked() == ["@helper seen, but not answered"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.sqlite_only
def test_the_cache_never_unpickles(polled, tmp_path):
    polled.close()
    with closing(sqlite3.connect(polled.state / "cache" / "cache.db")) as db, db:
        trap = pickle.dumps(Trap(str(tmp_path / "sprung")))
        assert db.execute("UPDATE Cache SET mode = 4, value = ?", [trap]).rowcount
    assert polled.poll().failures == {}
    assert not (tmp_path / "sprung").exists()


def happenings(listener, thread):
    return [event.message.what for event in listener.events(thread)]


def test_a_push_is_heard_if_a_rule_wants_it(listener):
    pull = listener.github.propose(listener.repo, "bob", "A change", {"a.py": "x = 1\n"})
    listener.configure(on=[ON_PUSH])
    listener.poll()
    listener.github.push(pull, {"a.py": "x = 2\n"})
    listener.poll()
    listener.poll()
    assert happenings(listener, pull) == [Pushed(pull.head_sha)]


def test_failed_runs_are_heard_if_a_rule_wants_them_and_their_list_holds_up_no_comment(listener):
    pull = listener.github.propose(listener.repo, "bob", "A change", {"a.py": "x = 1\n"})
    listener.configure(on=[CI])
    listener.poll()
    listener.github.finish_workflow(listener.repo, listener.github.add_check(pull, "test", "failure"))
    listener.say("alice", "@helper one")
    listener.github.interfere("actions/runs", Response(502), times=math.inf)
    report = listener.poll()
    assert report.stored == 1
    assert list(report.failures) == ["acme/widgets"]
    listener.github.recover()
    listener.sweep()
    assert happenings(listener, pull) == [CiFailed(pull.head_sha)]


@pytest.mark.parametrize(
    ("known", "state", "found"),
    [
        pytest.param({1: "old"}, "open", [Pushed("new")], id="it has moved"),
        pytest.param({1: "new"}, "open", [], id="it stands still"),
        pytest.param({}, "open", [], id="it is seen for the first time"),
        pytest.param({1: "old"}, "closed", [], id="it is closed"),
    ],
)
def test_when_a_head_counts_as_pushed(known, state, found):
    pull = an_issue(is_pull=True, head_sha="new", state=state)
    assert [push.what for push in pushes(a_repo(), [pull], known, MORNING)] == found


def test_a_new_repository_that_takes_an_allowed_name_is_heard(listener):
    listener.sweep()
    listener.github.rename(listener.repo, "acme/gadgets")
    successor = listener.github.add_repo("acme/widgets", **listener.people)
    issue = listener.github.open(successor, "alice", "A question", "@helper why?")
    for _ in range(2):
        listener.sweep()
    assert listener.asked(issue) == ["@helper why?"]
