import pickle
import shutil
import sqlite3
from contextlib import closing
from datetime import timedelta

import pytest

from ghconv.practice.loopback import Response
from ghconv.text.marker import marked
from tests.support.team import SECRET

pytestmark = pytest.mark.postgres


@pytest.fixture
def sweep(team, later):
    """The first sweep is behind us."""

    def sweep():
        later(seconds=5)
        result = team.cli("sweep", "--json")
        later(seconds=5)
        return result

    sweep()
    return sweep


def test_the_backlog_is_silent_even_when_it_is_edited(team, later):
    old = team.say("alice", "@helper from before")
    later(seconds=2)
    assert team.cli("sweep", "--json").json["first_sweep"] == ["acme/widgets"]
    team.github.edit(old, "alice", "@helper from before, edited")
    assert team.cli("sweep").code == 0
    assert team.writes() == []


def test_the_first_sweep_cannot_swallow_a_webhook_on_its_way(team, later):
    team.say("alice", "@helper in flight")
    later(seconds=2)
    team.cli("sweep")
    team.cli("sweep")
    assert team.hear() == [202]
    assert team.replies() == ["Re: in flight"]


def test_the_start_follows_githubs_clock_when_ours_is_ahead(team, later):
    later(minutes=10)
    team.github.clock_offset = timedelta(minutes=-10)
    team.cli("sweep")
    team.github.clock_offset = timedelta()
    later(minutes=-9)
    team.say("alice", "@helper hello")
    team.cli("sweep")
    assert team.replies() == ["Re: hello"]


def test_a_conversation_by_sweep_alone(team, sweep):
    asked = team.say("alice", "@helper one")
    sweep()
    team.say("bob", "@helper two")
    sweep()
    sweep()
    assert (team.replies(), asked.reactions) == (["Re: one", "Re: two"], {("helper", "eyes")})
    assert "Re: one" in team.model.prompts[1].text


def everything(team, later):
    github = team.github
    github.open(team.repo, "alice", "An issue", "@helper issue")
    pull = github.open(team.repo, "alice", "A change", "@helper pull", pull=True)
    later(seconds=1)
    team.say("bob", "@helper comment", pull)
    later(seconds=1)
    review = github.review(pull, "bob", "@helper review")
    later(seconds=1)
    top = github.review_comment(review, "@helper inline", "a.py", 1, "@@ hunk")
    later(seconds=1)
    github.reply(top, "alice", "@helper reply")
    github.set_state(pull, "boss", "closed")
    later(seconds=5)
    github.set_state(pull, "boss", "open")
    return sorted(f"@helper {word}" for word in ("issue", "pull", "comment", "review", "inline", "reply"))


@pytest.mark.parametrize("sweep_first", [True, False])
def test_both_transports_bring_the_same_messages(team, sweep, later, sweep_first):
    questions = everything(team, later)
    hooks = team.github.take_hooks()
    if sweep_first:
        assert sweep().json["stored"] == len(hooks)
        assert set(team.hear(hooks)) == {204}
    else:
        assert set(team.hear(hooks)) == {202}
        team.hear()
        assert sweep().json["stored"] == 0
    assert sorted(prompt.question for prompt in team.model.prompts) == questions


def test_a_closing_is_noted_once_though_its_two_times_differ(team, sweep):
    team.github.set_state(team.issue, "bob", "closed")
    team.repo.events[-1].created_at += timedelta(seconds=1)
    team.hear()
    sweep()
    assert team.verdicts() == ["note", "ignore"]


def test_an_edit_brings_no_second_reply(team, sweep):
    asked = team.ask("alice", "@helper explian")
    team.github.edit(asked, "alice", "@helper explain")
    team.hear()
    sweep()
    assert team.replies() == ["Re: explian"]


def test_it_catches_up_on_weeks_and_on_many_pages_in_order(team, sweep, later):
    team.say("alice", "@helper first")
    for number in range(230):
        later(hours=2)
        team.say("ci[bot]", f"Build {number}")
    team.say("alice", "@helper last")
    team.github.set_state(team.issue, "alice", "closed")
    later(days=7)
    sweep()
    assert team.replies() == ["Re: first", "Re: last"]


def test_an_idle_sweep_prints_nothing_and_costs_no_quota(team, sweep, later):
    everything(team, later)
    for _ in range(3):
        sweep()
    already = len(team.github.log)
    result = team.cli("sweep")
    assert (result.code, result.out, result.err) == (0, "", "")
    assert {response.status for _, response in team.github.log[already:]} == {304}


def test_a_comment_drafted_before_the_start_counts_from_its_review(team, sweep):
    pull = team.github.open(team.repo, "bob", "A change", pull=True)
    drafted = team.github.review_comment(team.github.review(pull, "alice"), "@helper why?", "a.py", 1, "@@")
    drafted.created_at = drafted.updated_at = drafted.created_at - timedelta(days=3)
    sweep()
    assert pull.review_comments[-1].reply_to is drafted


@pytest.mark.parametrize(("late", "wait"), [(timedelta(seconds=100), 0), (timedelta(minutes=20), 1)])
def test_a_comment_that_shows_late_is_found(team, sweep, later, late, wait):
    later(minutes=30)
    team.say("bob", "Moves the cursor.")
    sweep()
    asked = team.say("alice", "@helper late")
    asked.created_at = asked.updated_at = asked.created_at - late
    later(hours=wait)
    sweep()
    assert team.replies() == ["Re: late"]


def test_a_transferred_issues_old_requests_are_not_answered_again(team, sweep, later):
    moved = team.github.open(team.repo, "alice", "From elsewhere", "@helper old")
    team.say("alice", "@helper also old", moved)
    team.say("helper", marked("Answered there.", "a reply that this store does not know"), moved)
    later(seconds=10)
    team.github.add_event(moved, "boss", "transferred")
    team.say("alice", "@helper new", moved)
    sweep()
    assert team.replies(moved) == ["Answered there.", "Re: new"]


def test_a_deleted_account_does_not_stop_the_sweep(team, sweep):
    team.say("alice", "@helper from a ghost").author = None
    team.say("alice", "@helper hello")
    assert sweep().code == 0
    assert [prompt.question for prompt in team.model.prompts] == ["@helper hello"]


@pytest.mark.parametrize("owner", ["acme", "alice"])
def test_an_owners_repositories_are_all_swept_private_ones_too(team, sweep, owner):
    team.configure(allowed_repos=[f"{owner}/*"])
    repos = [team.github.add_repo(f"{owner}/r{n}", private=bool(n), **team.people) for n in range(2)]
    repos.append(team.github.add_repo("other/r", **team.people))
    sweep()
    issues = [team.github.open(repo, "alice", "Hi", "@helper hi") for repo in repos]
    sweep()
    assert [len(team.replies(issue)) for issue in issues] == [1, 1, 0]


def test_one_failing_repository_stops_no_other_and_loses_nothing(team, sweep):
    broken = team.github.add_repo("acme/broken", **team.people)
    team.configure(allowed_repos=["acme/missing", "acme/broken", "acme/widgets"])
    sweep()
    issue = team.github.open(broken, "alice", "Hi", "@helper there")
    team.say("alice", "@helper here")
    team.github.interfere("broken/pulls/comments", Response(500))
    result = sweep()
    assert (result.code, sorted(result.json["failures"])) == (1, ["acme/broken", "acme/missing"])
    assert (team.replies(), team.replies(issue)) == (["Re: here"], [])
    sweep()
    assert team.replies(issue) == ["Re: there"]


@pytest.mark.sqlite_only
def test_a_sweep_that_could_not_store_moves_no_cursor_or_etag(team, sweep):
    team.say("alice", "@helper hello")
    with closing(sqlite3.connect(team.state / "ghconv.db")) as db:
        db.execute("CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT RAISE(ABORT, 'full'); END")
        assert "Cannot use the store" in sweep().err
        db.execute("DROP TRIGGER full")
    sweep()
    assert team.replies() == ["Re: hello"]


def test_a_renamed_repository_is_followed_under_its_old_rules(team, sweep):
    team.configure(repo={"acme/widgets": {"allowed_senders": ["alice"]}}, refusals="silent")
    team.github.rename(team.repo, "acme/gadgets")
    team.say("alice", "@helper hello")
    team.say("bob", "@helper me too")
    assert "update allowed_repos" in sweep().err
    assert team.replies() == ["Re: hello"]


@pytest.mark.parametrize(
    "damage", [shutil.rmtree, lambda cache: (cache / "cache.db").write_text("junk" * 999)]
)
@pytest.mark.sqlite_only
def test_losing_the_cache_costs_only_time(team, sweep, damage):
    team.say("alice", "@helper one")
    sweep()
    damage(team.state / "cache")
    team.say("alice", "@helper two")
    assert sweep().code == 0
    assert team.replies() == ["Re: one", "Re: two"]


@pytest.mark.sqlite_only
def test_a_cache_that_is_ahead_of_its_store_is_discarded(team, sweep, tmp_path):
    shutil.copy(team.state / "ghconv.db", tmp_path / "backup")
    team.github.interfere("collaborators", Response(500))
    team.say("alice", "@helper seen, but not answered")
    sweep()
    shutil.copy(tmp_path / "backup", team.state / "ghconv.db")
    team.github.take_hooks()
    team.say("bob", "Takes the same row in the restored store.")
    team.post(*((hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()), work=False)
    sweep()
    assert team.replies() == ["Re: seen, but not answered"]


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (self.path, "w")


@pytest.mark.sqlite_only
def test_the_cache_never_unpickles(team, sweep, tmp_path):
    with closing(sqlite3.connect(team.state / "cache" / "cache.db")) as db, db:
        trap = pickle.dumps(Trap(str(tmp_path / "sprung")))
        assert db.execute("UPDATE Cache SET mode = 4, value = ?", [trap]).rowcount
    assert sweep().code == 0
    assert not (tmp_path / "sprung").exists()
