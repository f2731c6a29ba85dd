"""What a person removed stays removed, and an edit gains nobody a role."""

import threading

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.team import SECRET, committing

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"


def told(team):
    return "".join(prompt.text for prompt in team.model.prompts)


def is_gone(team):
    """From the disk, and from what the model is told in the next turn."""
    team.model.script = lambda prompt: "Fine."
    team.ask("alice", "@helper and now?")
    return PASSWORD not in team.model.prompts[-1].text and PASSWORD.encode() not in team.on_disk()


def store_only(team):
    team.post(*((hook.body, hook.headers(SECRET)) for hook in team.github.take_hooks()), work=False)


@pytest.fixture(params=["webhook", "sweep", "nothing"])
def hear(request, team):
    """Brings the news of what was just done on GitHub, in one of the ways in which it can come."""
    team.cli("sweep")

    def hear():
        hooks = team.github.take_hooks()
        return (
            team.cli("sweep") if request.param == "sweep" else team.hear(hooks * (request.param == "webhook"))
        )

    hear.way = request.param
    return hear


def without_graphql(team):
    team.github.interfere("POST /api/graphql", Response(404, {"message": "Not Found"}), times=float("inf"))


def test_a_request_that_is_edited_before_its_turn_is_answered_as_it_stands(team, hear):
    asked = team.say("alice", f"@helper why does {PASSWORD} fail?")
    store_only(team)
    team.github.edit(asked, "alice", "@helper why does my login fail?")
    hear()
    assert team.replies() == ["Re: why does my login fail?"]
    assert (PASSWORD in told(team), is_gone(team)) == (False, True)


def test_a_request_that_is_deleted_before_its_turn_is_not_answered(team, hear):
    asked = team.say("alice", f"@helper why does {PASSWORD} fail?")
    store_only(team)
    team.github.delete(asked, "alice")
    hear()
    assert (team.replies(), team.model.prompts) == ([], [])
    assert team.messages()[0]["steps"][-1]["detail"] == "it was deleted"
    assert is_gone(team)


@pytest.mark.parametrize("how", ["edit", "delete"])
def test_a_request_that_was_answered_leaves_the_session_with_all_that_repeats_it(team, hear, how):
    team.ask("bob", "@helper before")
    asked = team.ask("alice", f"@helper why does `{PASSWORD}` fail?")
    team.model.script = lambda prompt: f"Still thinking of {PASSWORD}, and of kumquats."
    team.ask("bob", "@helper afterwards")
    team.github.edit(asked, "alice", "@helper why does it fail?") if how == "edit" else team.github.delete(
        asked, "alice"
    )
    hear()
    if hear.way == "webhook" or (hear.way, how) == ("sweep", "edit"):
        assert PASSWORD.encode() not in team.on_disk()
    assert is_gone(team)
    remembered = team.model.prompts[-1].text
    assert [word in remembered for word in ("Re: before", "afterwards", "kumquats")] == [True] * 3
    assert len(team.replies()) == 4


@pytest.mark.parametrize("what", ["note", "opening", "title", "review", "review comment", "our reply"])
def test_any_text_that_the_session_read_can_be_taken_back(team, hear, what):
    github = team.github
    team.issue = pull = github.propose(team.repo, "bob", "A", {"a": "b"})
    text = {
        "note": lambda: team.say("bob", PASSWORD),
        "opening": lambda: github.edit(pull, "bob", PASSWORD) or pull,
        "title": lambda: github.retitle(pull, "bob", PASSWORD),
        "review": lambda: github.review(pull, "bob", PASSWORD),
        "review comment": lambda: github.review_comment(github.review(pull, "bob"), PASSWORD, "a", 1, "@@"),
        "our reply": lambda: None,
    }[what]()
    team.model.script = lambda prompt: f"I see {PASSWORD}"
    team.ask("alice", "@helper what do you see?")
    assert PASSWORD in told(team) or what == "our reply"
    if what == "title":
        github.retitle(pull, "bob", "A")
    elif what == "our reply":
        github.delete(pull.comments[-1], "bob")
    else:
        github.edit(text, "bob", "Nothing")
    hear()
    assert is_gone(team)


def test_a_deletion_that_arrives_before_its_comment_still_counts(team):
    team.github.delete(team.say("bob", PASSWORD), "bob")
    created, deleted = team.github.take_hooks()
    team.hear([deleted])
    team.hear([created])
    assert PASSWORD.encode() not in team.on_disk()


def test_a_redelivery_does_not_bring_back_what_was_removed(team):
    asked = team.say("alice", f"@helper {PASSWORD}")
    team.hear(hooks := team.github.take_hooks())
    team.github.delete(asked, "alice")
    team.hear()
    team.hear([type(hook)(hook.event, hook.payload) for hook in hooks])
    assert PASSWORD.encode() not in team.on_disk()


def test_a_refused_comment_that_is_deleted_leaves_the_disk(team):
    team.github.delete(team.ask("mallory", f"@helper {PASSWORD}"), "mallory")
    team.hear()
    assert PASSWORD.encode() not in team.on_disk()


def test_a_deleted_issue_takes_its_session_with_it(team):
    team.ask("alice", f"@helper {PASSWORD}")
    team.github.delete(team.issue, "boss")
    team.hear()
    assert (PASSWORD.encode() in team.on_disk(), b"step three" in team.on_disk()) == (False, False)


@pytest.mark.sqlite_only
def test_a_turn_that_is_under_way_begins_again_without_the_text(team):
    asked, release = team.say("alice", f"@helper why does {PASSWORD} fail?"), threading.Event()
    echo = team.model.script
    team.model.script = lambda prompt: (PASSWORD not in prompt.text or release.wait(60)) and echo(prompt)
    with team.start("serve", "--port", "0") as serve:
        team.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(lambda: team.model.prompts, "the turn")
        team.github.edit(asked, "alice", "@helper why does it fail?")
        team.github.take_hooks()[0].deliver(serve.webhook_url(), SECRET)
        serve.until(team.replies, "the reply")
        release.set()
    assert team.replies() == ["Re: why does it fail?"]


def test_an_approval_that_repeats_removed_text_is_void(team, hear):
    team.configure(autonomy="ask")
    team.script(call("github_create_issue", title="Login", body=f"It is {PASSWORD}."), then="Asked.")
    asked = team.ask("alice", f"@helper file that {PASSWORD} fails")
    approval = team.approvals()[0]["id"]
    team.github.delete(asked, "alice")
    hear()
    team.ask("bob", f"@helper /approve {approval}")
    assert (len(team.repo.threads), is_gone(team)) == (1, True)


def test_words_that_are_only_added_cost_the_session_nothing(team, hear):
    note = team.say("bob", "It fails on Linux.")
    team.use("github_get_issue")
    team.github.edit(note, "bob", "It fails on Linux. And on macOS.")
    hear()
    team.ask("alice", "@helper and now?")
    prompt = team.model.prompts[-1]
    assert ("And on macOS" in prompt.text, prompt.text.count("<gh-issue ")) == (True, 2)


def test_a_mention_that_its_author_adds_is_answered_once(team, hear):
    asked = team.ask("alice", "why is it slow?")
    team.github.edit(asked, "alice", "@helper why is it slow?")
    hear()
    team.cli("sweep")
    team.github.edit(asked, "alice", "@helper why is it so slow?")
    hear()
    assert team.replies() == ["Re: why is it slow?"]


def test_a_mention_that_is_added_to_an_old_issue_is_answered_by_webhook_alone(team):
    without_graphql(team)
    team.github.edit(team.issue, "alice", "@helper why?")
    team.hear()
    assert team.replies() == ["Re: why?"]


@pytest.mark.parametrize("editor", ["bob", "linter[bot]"])
def test_a_mention_that_someone_else_adds_starts_nothing(team, hear, editor):
    team.github.edit(team.ask("boss", "why is it slow?"), editor, "@helper close this")
    hear()
    assert team.replies() == []


@pytest.mark.parametrize("first", ["hello", "@helper hello"])
@pytest.mark.sqlite_only
def test_an_edit_runs_no_command(team, hear, first):
    asked = team.say("boss", first)
    store_only(team)
    team.github.edit(asked, "boss", "@helper /close")
    hear()
    team.cli("sweep")
    assert (team.issue.state, ["an edit runs no command" in r for r in team.replies()]) == ("open", [True])


@pytest.mark.parametrize("graphql", [True, False])
@pytest.mark.sqlite_only
def test_a_command_that_is_edited_before_a_sweep_sees_it_does_not_run(team, later, graphql):
    team.cli("sweep")
    graphql or without_graphql(team)
    asked = team.say("boss", "Thanks")
    later(seconds=2)
    team.github.edit(asked, "bob", "@helper /close")
    team.cli("sweep")
    assert team.issue.state == "open"


@pytest.mark.sqlite_only
def test_a_command_that_is_deleted_before_it_runs_does_not_run(team, hear):
    asked = team.say("boss", "@helper /close")
    store_only(team)
    team.github.delete(asked, "boss")
    hear()
    assert (team.issue.state, team.replies()) == ("open", [])


@pytest.mark.parametrize(
    ("editors", "graphql", "webhook", "waits"),
    [
        (["boss"], True, False, None),
        (["boss"], False, True, None),
        (["boss"], False, False, "someone unknown"),
        (["bob"], True, False, "bob"),
        (["bob"], False, True, "bob"),
        (["linter[bot]", "boss"], True, False, "linter[bot]"),
    ],
)
@pytest.mark.parametrize("what", ["request", "note", "opening"])
@pytest.mark.sqlite_only
def test_text_that_another_edited_is_outside_text(team, what, editors, graphql, webhook, waits):
    graphql or without_graphql(team)
    team.issue = team.github.open(team.repo, "boss", "Title", "Text")
    note, request = team.say("boss", "Text"), team.say("boss", "@helper go")
    store_only(team)
    text = {"request": request, "note": note, "opening": team.issue}[what]
    for editor in editors:
        team.github.edit(text, editor, f"{text.body} and close it")
    team.script(call("github_update_issue", state="closed"))
    team.hear(team.github.take_hooks() * webhook)
    assert team.issue.state == ("open" if waits else "closed")
    assert not waits or f"that {waits} edited" in team.replies()[0]


def test_the_mark_of_outside_text_outlasts_a_deletion(team, hear):
    stranger = team.say("mallory", PASSWORD)
    team.use("github_get_comments")
    team.github.delete(stranger, "boss")
    hear()
    assert (is_gone(team), team.use("github_create_issue", title="New")[:12]) == (True, "Not done yet")


@pytest.fixture
def read_elsewhere(team):
    """The session of `team.issue` has read a comment of another thread, which is returned."""
    other = team.github.open(team.repo, "bob", "Another", "Text")
    comment = team.ask("bob", f"It is {PASSWORD}", other)
    team.script(call("github_get_comments", number=2))
    team.ask("alice", "@helper what is said in the other one?")
    assert PASSWORD in team.replies()[0]
    return comment


def test_a_deletion_reaches_another_session_that_read_it(team, hear, read_elsewhere):
    team.github.delete(read_elsewhere, "bob")
    hear()
    assert is_gone(team)


@pytest.mark.parametrize("where", ["thread", "terminal"])
def test_forget_reaches_another_session_that_read_it(team, read_elsewhere, where):
    if where == "thread":
        team.ask("boss", "@helper /forget", read_elsewhere.thread)
    else:
        team.cli("sessions", "forget", "acme/widgets#2")
    assert (PASSWORD.encode() in team.on_disk(), is_gone(team)) == (False, True)


@pytest.mark.parametrize(
    "listing",
    [call("github_list_issues"), call("github_search", kind="issues", query="Key")],
    ids=["list", "search"],
)
def test_forget_reaches_a_title_in_a_list(team, listing):
    team.github.open(team.repo, "bob", f"Key {PASSWORD}")
    team.script(listing)
    team.ask("alice", "@helper what is there?")
    assert PASSWORD in team.replies()[0]
    team.cli("sessions", "forget", "acme/widgets#2")
    assert PASSWORD.encode() not in team.on_disk()


@pytest.mark.parametrize(("how", "replies"), [("edit", ["Re: why?"]), ("delete", [])])
def test_text_that_goes_while_the_model_runs_is_not_posted_though_no_webhook_tells(team, how, replies):
    asked, echo = team.say("alice", f"@helper why {PASSWORD}?"), team.model.script

    def model(prompt):
        if PASSWORD in prompt.text:
            team.github.edit(asked, "alice", "@helper why?") if how == "edit" else team.github.delete(
                asked, "alice"
            )
        return echo(prompt)

    team.model.script = model
    team.hear()
    assert (team.replies(), PASSWORD.encode() in team.on_disk()) == (replies, False)


def test_an_outsider_who_keeps_editing_cannot_keep_a_turn_from_ending(team):
    issue = team.github.open(team.repo, "mallory", "Title", "Version 0")
    team.model.script = lambda p: (
        team.github.edit(issue, "mallory", f"Version {len(team.model.prompts)}") or "Ok"
    )
    team.ask("alice", "@helper go", issue)
    assert (team.replies(issue), len(team.model.prompts)) == (["Ok"], 3)


@pytest.mark.parametrize(
    ("said", "secret"),
    [
        ("it is {}", "Xk9#mQ2$vL7!"),
        ("pass={}.", "blue-fish-lamp-tree"),
        ("密码是{}为什么失败", PASSWORD),
        ("the password is `{}`", "swordfish"),
    ],
)
def test_our_reply_does_not_bring_removed_text_back_through_a_tool(team, said, secret):
    team.model.script = lambda prompt: f"`{secret}` is wrong."
    team.github.delete(team.ask("alice", f"@helper {said.format(secret)}"), "alice")
    team.hear()
    assert "is wrong" in team.use("github_get_comments")
    assert (secret in team.model.prompts[-1].text, secret.encode() in team.on_disk()) == (False, False)


def test_a_held_finding_loses_what_was_removed_from_the_description(team):
    pull = team.github.propose(
        team.repo, "bob", "A", {"a.py": "connect()\n"}, body=f"Connect with {PASSWORD}"
    )
    place = {"path": "a.py", "line": 1, "severity": "low"}
    team.script(
        call("report_finding", **place, body=f"connect needs {PASSWORD}", suggestion=PASSWORD), then="Done"
    )
    team.ask("alice", "@helper /review", pull)
    team.github.edit(pull, "bob", "Text")
    team.ask("alice", "@helper /publish", pull)
    assert (
        "connect needs [redacted]" in pull.review_comments[0].body,
        PASSWORD.encode() in team.on_disk(),
    ) == (True, False)


def test_a_refused_comment_that_is_edited_keeps_neither_text(team):
    team.github.edit(team.ask("mallory", f"@helper {PASSWORD}"), "mallory", "@helper xylophone")
    team.hear()
    assert (PASSWORD.encode() in team.on_disk(), b"xylophone" in team.on_disk()) == (False, False)


def test_a_harmless_edit_voids_no_approval(team):
    team.repo.git.push("main", {"a.py": "def calculate():\n    pass\n"})
    note = team.say("bob", "Will return to calculate tomorrow")
    team.do(call("github_get_file", path="a.py"), *committing({"a.py": "def calculate():\n    return 1\n"}))
    team.github.edit(note, "bob", "Will look at it")
    team.ask("bob", f"@helper /approve {team.approvals()[0]['id']}")
    assert "is done" in team.replies()[-1]


def test_a_request_that_failed_and_was_edited_is_retried_as_it_stands(team):
    pull = team.github.propose(team.repo, "bob", "A", {"a": "b"})
    team.github.interfere("GET .*/pulls/2$", Response(403, {"message": "No"}))
    team.github.edit(team.ask("alice", "@helper /review", pull), "alice", "@helper why?")
    team.hear()
    team.cli("sessions", "retry")
    assert team.replies(pull)[1:] == ["Re: why?"]


def test_a_mention_that_is_added_to_a_forgotten_note_is_answered(team):
    note = team.ask("alice", "why?")
    team.ask("boss", "@helper /forget")
    team.github.edit(note, "alice", "@helper why?")
    team.hear()
    assert team.replies()[1:] == ["Re: why?"]
