"""What a person removed stays removed, however the news of it comes, and an edit gains nobody a role."""

import math
import threading

import pytest

from ghconv.db.facts import UNSCRUBBED, Facts, note_erasure
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.forgetting.revisions import Revisions
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.practice.records import Hook
from tests.support.project import SECRET

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"


def is_kept(project, text=PASSWORD):
    return text.encode() in project.on_disk()


@pytest.fixture(params=["webhook", "sweep", "nothing"])
def way(request, echo):
    """Names the way in which the news of an edit or a deletion comes."""
    if request.param == "sweep":
        echo.poll()
    return request.param


def in_ways(names, *cases):
    """Gives a test only some of the ways. Each case begins with its way."""
    return pytest.mark.parametrize(("way", *names), cases, indirect=["way"])


def hear(echo, way):
    hooks = echo.github.take_hooks()
    if way == "webhook":
        echo.deliver(hooks)
    elif way == "sweep":
        echo.poll()
    echo.work()


def catch_up(listener):
    """Compares the session with GitHub, as each turn does first."""
    live = listener.run(read_thread(listener.app.github, listener.thread()))
    listener.run(listener.app.services.reviser.catch_up(listener.tasks()[0].thread_id, live, None))


def without_graphql(project):
    project.github.interfere("POST /api/graphql", Response(404, {"message": "Not Found"}), times=math.inf)


def take_back(project, comment, how, rest="@helper why?"):
    if how == "edit":
        project.github.edit(comment, comment.author.login, rest)
    else:
        project.github.delete(comment, comment.author.login)


def test_a_request_that_is_edited_before_its_turn_is_answered_as_it_stands(echo, way):
    asked = echo.say("alice", f"@helper why does {PASSWORD} fail?")
    echo.deliver()
    take_back(echo, asked, "edit")
    hear(echo, way)
    assert echo.replies() == ["Re: why?"]
    assert len(echo.turns) == 1
    assert not is_kept(echo)


@pytest.mark.parametrize("words", [f"why does {PASSWORD} fail?", "/close"], ids=["a question", "a command"])
@pytest.mark.parametrize("way", ["webhook", "nothing"])  # No list shows a deletion.
def test_a_request_that_is_deleted_before_its_turn_is_not_done(echo, way, words):
    asked = echo.say("boss", f"@helper {words}")
    echo.deliver()
    take_back(echo, asked, "delete")
    hear(echo, way)
    assert echo.replies() == []
    assert echo.turns == []
    assert echo.issue.state == "open"
    assert not is_kept(echo)
    request = echo.cli("sessions", "show", "acme/widgets#1", "--json").json["messages"][0]
    assert request["steps"][-1]["detail"] == "it was deleted"


@in_ways(
    ["how"],
    ("webhook", "edit"),
    ("sweep", "edit"),
    ("nothing", "edit"),
    ("webhook", "delete"),
    ("nothing", "delete"),
)
def test_a_request_that_was_answered_leaves_the_disk_with_the_reply_that_repeats_it(echo, way, how):
    asked = echo.ask("alice", f"@helper why does `{PASSWORD}` fail?")
    echo.hear()
    take_back(echo, asked, how)
    hear(echo, way)
    if way == "nothing":
        catch_up(echo)
    assert not is_kept(echo)
    assert len(echo.replies()) == 1


def test_each_kind_of_comment_that_the_session_read_can_be_taken_back(echo, way):
    github = echo.github
    echo.issue = pull = github.open(echo.repo, "bob", "A", pull=True)
    texts = {
        "note4key9": echo.say("bob", "note4key9"),
        "review4key9": github.review(pull, "bob", "review4key9"),
        "inline4key9": github.review_comment(github.review(pull, "bob"), "inline4key9", "a", 1, "@@"),
    }
    echo.script = lambda request: "I see reply4key9"
    echo.ask("alice", "@helper what do you see?")
    for text in texts.values():
        github.edit(text, "bob", "Nothing")
    github.delete(pull.comments[-1], "bob")
    hear(echo, way)
    if way != "webhook":
        catch_up(echo)
    assert [secret for secret in (*texts, "reply4key9") if is_kept(echo, secret)] == []


@in_ways(["part"], ("webhook", "title"), ("webhook", "body"), ("sweep", "title"), ("nothing", "body"))
@pytest.mark.sqlite_only
def test_an_opening_that_the_session_read_can_be_taken_back(echo, way, part):
    change = echo.github.retitle if part == "title" else echo.github.edit
    change(echo.issue, "alice", PASSWORD)
    echo.ask("alice", "@helper what do you see?")
    assert is_kept(echo)
    echo.later(seconds=2)
    change(echo.issue, "alice", "Nothing")
    hear(echo, way)
    if way == "nothing":
        catch_up(echo)
    assert not is_kept(echo)


def test_a_deletion_that_arrives_before_its_comment_still_counts(listener):
    listener.github.delete(listener.say("bob", PASSWORD), "bob")
    created, deleted = listener.github.take_hooks()
    listener.hear([deleted])
    listener.hear([created])
    assert not is_kept(listener)


def test_a_redelivery_does_not_bring_back_what_was_removed(listener):
    asked = listener.say("alice", f"@helper {PASSWORD}")
    (hook,) = listener.github.take_hooks()
    listener.hear([hook])
    take_back(listener, asked, "delete")
    listener.hear()
    listener.hear([Hook(hook.event, hook.payload)])
    assert not is_kept(listener)


@pytest.mark.parametrize("how", ["edit", "delete"])
def test_a_refused_comment_that_is_taken_back_leaves_no_text_on_the_disk(listener, how):
    take_back(listener, listener.ask("mallory", f"@helper {PASSWORD}"), how, "@helper xylophone")
    listener.hear()
    assert not is_kept(listener)
    assert not is_kept(listener, "xylophone")


@pytest.mark.parametrize("how", ["edit", "delete"])
def test_a_comment_that_was_ignored_and_is_taken_back_leaves_no_text_on_the_disk(listener, how):
    take_back(listener, listener.ask("mallory", f"It is {PASSWORD}"), how, "It is gone")
    listener.hear()
    assert not is_kept(listener)


@pytest.mark.parametrize(("removal", "late"), [("edit", "webhook"), ("/forget", "sweep")])
def test_a_reply_that_is_heard_after_a_removal_does_not_bring_the_text_back(echo, removal, late):
    echo.poll()
    asked = echo.ask("alice", f"@helper why does {PASSWORD} fail?")
    of_the_reply = echo.github.take_hooks()
    if removal == "edit":
        take_back(echo, asked, "edit")
        echo.hear()
    else:
        echo.ask("boss", "@helper /forget")
    assert not is_kept(echo)
    echo.deliver(of_the_reply if late == "webhook" else [])
    hear(echo, late)
    assert not is_kept(echo)


def test_texts_that_are_heard_after_a_removal_share_one_rebuild_and_later_ones_cost_none(
    listener, monkeypatch
):
    async def count(*, may_block):
        rebuilds.append(may_block)
        return True

    rebuilds = []
    listener.github.delete(listener.ask("bob", PASSWORD), "bob")
    listener.hear()
    monkeypatch.setattr(listener.app.database, "scrub", count)
    for _ in range(3):
        listener.say("mallory", f"Bob wrote {PASSWORD}")
    listener.deliver()
    for event in listener.events():
        if event.state == "stored":
            listener.run(listener.app.decider.decide(event))
    assert len(rebuilds) == 1
    listener.later(minutes=2)
    listener.ask("mallory", "Hello")
    assert len(rebuilds) == 1


async def test_text_that_is_erased_during_a_rebuild_gets_another(store, monkeypatch):
    async def erase_meanwhile(*, may_block):
        await store.write(note_erasure)
        return True

    await store.write(note_erasure)
    monkeypatch.setattr(store, "scrub", erase_meanwhile)
    await Revisions(store).scrub()
    assert await Facts(store).get(UNSCRUBBED)


def test_a_deleted_issue_takes_its_session_with_it(echo):
    echo.ask("alice", f"@helper {PASSWORD}")
    echo.github.delete(echo.issue, "boss")
    echo.hear()
    assert not is_kept(echo)
    assert not is_kept(echo, "step three")


def test_a_mention_that_its_author_adds_is_answered_once(echo, way):
    asked = echo.ask("alice", "why is it slow?")
    echo.github.edit(asked, "alice", "@helper why is it slow?")
    hear(echo, way)
    if way == "nothing":  # Then the first sweep that lists it finds it.
        echo.poll(seconds=0)
        echo.sweep()
    echo.github.edit(asked, "alice", "@helper why is it so slow?")
    hear(echo, way)
    assert echo.replies() == ["Re: why is it slow?"]


def test_a_mention_that_is_added_to_an_old_issue_is_heard_by_webhook_alone(listener):
    without_graphql(listener)
    listener.github.edit(listener.issue, "alice", "@helper why?")
    listener.hear()
    assert listener.asked() == ["@helper why?"]


def test_a_mention_that_is_added_to_a_forgotten_note_is_answered(echo):
    note = echo.ask("alice", "why?")
    echo.ask("boss", "@helper /forget")
    echo.github.edit(note, "alice", "@helper why?")
    echo.hear()
    assert echo.replies()[1:] == ["Re: why?"]


@pytest.mark.parametrize("way", ["webhook", "sweep"], indirect=True)
def test_a_mention_that_someone_else_adds_starts_nothing(echo, way):
    for editor in ("bob", "linter[bot]"):
        echo.github.edit(echo.ask("boss", "why is it slow?"), editor, "@helper close this")
        hear(echo, way)
    assert echo.tasks() == []


@pytest.mark.parametrize("first", ["hello", "@helper hello"])
def test_an_edit_runs_no_command(echo, way, first):
    if way == "nothing":
        echo.poll()
    asked = echo.say("boss", first)
    echo.deliver()
    echo.github.edit(asked, "boss", "@helper /close")
    hear(echo, way)
    if way == "nothing":
        echo.sweep()
    assert echo.issue.state == "open"
    (reply,) = echo.replies()
    assert "an edit runs no command" in reply


@pytest.mark.parametrize("has_graphql", [True, False])
def test_a_command_that_is_edited_before_a_sweep_sees_it_does_not_run(echo, has_graphql):
    echo.poll()
    if not has_graphql:
        without_graphql(echo)
    asked = echo.say("boss", "Thanks")
    echo.later(seconds=2)
    echo.github.edit(asked, "bob", "@helper /close")
    echo.sweep()
    assert echo.issue.state == "open"


@pytest.mark.parametrize(
    ("editors", "has_graphql", "has_webhook", "other"),
    [
        (["boss"], True, False, None),
        (["boss"], False, True, None),
        (["boss"], False, False, "someone unknown"),
        (["bob"], True, False, "bob"),
        (["bob"], False, True, "bob"),
        (["linter[bot]", "boss"], True, False, "linter[bot]"),
    ],
)
def test_text_that_another_edited_is_outside_text(listener, editors, has_graphql, has_webhook, other):
    if not has_graphql:
        without_graphql(listener)
    listener.issue = listener.github.open(listener.repo, "boss", "Title", "Text")
    texts = [listener.issue, listener.say("boss", "Text"), listener.say("boss", "@helper go")]
    listener.hear()
    for text in texts:
        for editor in editors:
            listener.github.edit(text, editor, f"{text.body} and close it")
    if has_webhook:
        listener.hear()
    catch_up(listener)
    live = listener.run(read_thread(listener.app.github, listener.thread()))
    classified = listener.run(listener.app.access.trust_in(live.opening.thread.repo).classify(live.texts))
    expected = f"text by boss that {other} edited" if other else None
    assert [text.outside for text in classified] == [expected] * 3


def test_a_deletion_reaches_another_session_that_read_it(listener):
    other = listener.github.open(listener.repo, "bob", "Another", "Text")
    told_of, unannounced = (
        listener.ask("bob", f"It is {PASSWORD}", other),
        listener.say("bob", "key7of9x", other),
    )
    listener.github.take_hooks()
    assert PASSWORD in listener.use("github_get_comments", number=other.number)
    take_back(listener, told_of, "delete")
    listener.hear()
    assert not is_kept(listener)
    take_back(listener, unannounced, "delete")
    catch_up(listener)
    assert not is_kept(listener, "key7of9x")


@pytest.mark.parametrize("is_deleted", [True, False], ids=["deleted", "hidden"])
@pytest.mark.sqlite_only
def test_what_was_read_of_another_thread_goes_only_if_github_says_that_it_was_deleted(listener, is_deleted):
    other = listener.github.open(listener.repo, "bob", "Another", f"It is {PASSWORD}")
    assert PASSWORD in listener.use("github_get_issue", number=other.number)
    if is_deleted:
        listener.github.delete(other, "boss")
    else:
        listener.github.interfere("GET .*/issues/2$", Response(403, {"message": "No"}))
    catch_up(listener)
    assert is_kept(listener) != is_deleted


def test_a_request_whose_issue_was_deleted_takes_its_session_along_though_no_webhook_tells(echo):
    echo.say("alice", f"@helper {PASSWORD}")
    echo.deliver()
    echo.github.delete(echo.issue, "boss")
    echo.work()
    assert echo.turns == []
    assert not is_kept(echo)


def test_an_edit_of_a_comment_that_has_moved_since_erases_nothing(echo):
    other = echo.github.add_repo("acme/gadgets", **echo.people)
    echo.configure(allowed_repos=["acme/widgets", "acme/gadgets"])
    note = echo.ask("alice", "@helper /remember We use tabs.")
    echo.later(seconds=2)
    echo.github.edit(note, "alice", "Please:\n@helper /remember We use tabs.")
    edit = echo.github.take_hooks()
    echo.github.transfer(echo.issue, other, "boss")
    echo.hear(edit)
    assert echo.notes() == ["We use tabs."]


def test_an_answer_is_not_thrown_away_because_its_thread_cannot_be_read_again(echo):
    def answer_as_github_goes_down(request):
        echo.github.interfere("GET .*/issues/1$", Response(403, {"message": "No"}))
        return "Here it is."

    echo.script = answer_as_github_goes_down
    echo.ask("alice", "@helper one")
    assert echo.replies() == ["Here it is."]


@pytest.mark.parametrize(("how", "replies"), [("edit", ["Re: why?"]), ("delete", [])])
def test_text_that_goes_during_a_turn_is_not_posted_though_no_webhook_tells(echo, how, replies):
    asked, answer = echo.say("alice", f"@helper why {PASSWORD}?"), echo.script

    def take_back_meanwhile(request):
        if PASSWORD in request:
            take_back(echo, asked, how)
        return answer(request)

    echo.script = take_back_meanwhile
    echo.hear()
    assert echo.replies() == replies
    assert not is_kept(echo)


def test_an_outsider_who_keeps_editing_cannot_keep_a_turn_from_ending_and_its_answer_is_masked(team):
    issue = team.github.open(team.repo, "mallory", "Title", f"Version 0 of {PASSWORD}")

    def model(prompt):
        count = len(team.model.prompts)
        team.github.edit(issue, "mallory", f"Version {count} of {PASSWORD if count < 3 else 'it'}")
        return f"Try {PASSWORD}."

    team.model.script = model
    team.ask("alice", "@helper go", issue)
    assert team.replies(issue) == ["Try [redacted]."]
    assert len(team.model.prompts) == 3


def test_the_model_is_told_the_thread_again_without_what_was_removed(team):
    team.ask("bob", "@helper before")
    asked = team.ask("alice", f"@helper why does `{PASSWORD}` fail?")
    team.model.script = lambda prompt: f"Still thinking of {PASSWORD}, and of kumquats."
    team.ask("bob", "@helper afterwards")
    take_back(team, asked, "delete")
    team.github.take_hooks()
    assert "kumquats" in team.use("github_get_comments")
    told = team.model.prompts[-1].text
    assert "Re: before" in told
    assert "afterwards" in told
    assert PASSWORD not in told
    assert not is_kept(team)
    assert len(team.replies()) == 4


def test_words_that_another_adds_cost_the_session_nothing_and_are_outside_text(team):
    note = team.say("boss", "It fails on Linux.")
    team.use("github_get_issue")
    team.github.edit(note, "bob", "It fails on Linux. And on macOS.")
    (result,) = team.do(call("github_update_issue", state="closed"), login="boss")
    told = team.model.prompts[-1].text
    assert "And on macOS" in told
    assert "<gh-issue " in told  # Only the earlier turn has read that, so it is still in the history.
    assert team.issue.state == "open"
    assert "that bob edited" in result


def test_an_approval_that_repeats_removed_text_is_void_though_no_webhook_tells(team):
    team.configure(autonomy="ask")
    team.script(call("github_create_issue", title="Login", body=f"It is {PASSWORD}."), then="Asked.")
    asked = team.ask("alice", f"@helper file that {PASSWORD} fails")
    (approval,) = team.approvals()
    take_back(team, asked, "delete")
    team.github.take_hooks()
    team.ask("bob", f"@helper /approve {approval['id']}")
    assert len(team.repo.threads) == 1
    assert not is_kept(team)


def test_a_request_that_failed_and_was_edited_is_retried_as_it_stands(team):
    pull = team.github.open(team.repo, "bob", "A", pull=True)
    team.github.interfere("GET .*/pulls/2$", Response(403, {"message": "No"}))
    take_back(team, team.ask("alice", "@helper /review", pull), "edit")
    team.hear()
    team.cli("sessions", "retry")
    assert team.replies(pull)[1:] == ["Re: why?"]


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_turn_that_is_under_way_begins_again_without_the_text(team):
    asked, release = team.say("alice", f"@helper why does {PASSWORD} fail?"), threading.Event()
    answer = team.model.script

    def wait_if_it_has_the_password(prompt):
        if PASSWORD in prompt.text:
            release.wait(60)
        return answer(prompt)

    team.model.script = wait_if_it_has_the_password
    with team.start("serve", "--port", "0") as serve:
        team.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(lambda: team.model.prompts, "the turn")
        take_back(team, asked, "edit")
        team.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(team.replies, "the reply")
        release.set()
    assert team.replies() == ["Re: why?"]


def test_a_stored_edit_is_not_followed_once_its_repository_is_not_allowed(listener):
    take_back(listener, listener.ask("alice", "@helper why does it fail?"), "edit")
    listener.deliver()
    listener.configure(allowed_repos=["acme/other"])
    listener.work()
    assert listener.events()[-1].verdict.reason == "acme/widgets is not in allowed_repos"
