"""Removed text costs a session's work only what was taken from it, and the thread is told of that."""

import pytest

from ghconv.practice.model import call
from tests.support.team import committing

pytestmark = pytest.mark.postgres

PASSWORD = "hunter2xyz"
PASSAGE = "Our customer in Lisbon pays late because their bank holds every transfer"
CODE = """def retry(send, request, limit):
    for attempt in range(limit):
        if reply := send(request, "key7of9x"):
            return reply.body
"""
READ = call("github_get_comments")


def write(path, content):
    return call("write_file", path=path, content=content)


def diff(team):
    return team.cli("workspace", "diff", f"acme/widgets#{team.issue.number}").out


def notices(team):
    return [reply for reply in team.replies() if "I have taken out" in reply]


def delete(team, comment):
    team.github.delete(comment, comment.author.login)
    team.hear()


def test_everyday_edits_leave_the_work_and_its_commit_alone(team):
    team.issue = team.github.open(team.repo, "mallory", "It hangs", "Please add a timeout.")
    typo, guess = team.say("bob", "We never recieve it."), team.say("bob", "Maybe the connection is slow?")
    files = {"a.py": "timeout = 5  # Maybe the connection is slow?\nrecieve()\n", "logo.bin": "\0\1\2"}
    team.do(*committing(files))
    before = diff(team)
    team.github.edit(team.issue, "mallory", "Please add a time limit.")
    team.github.edit(typo, "bob", "We never receive it.")
    delete(team, guess)
    assert diff(team) == before
    assert len(team.replies()) == 1
    assert b"We never recieve" not in team.on_disk()
    assert b"add a timeout" not in team.on_disk()
    assert "is done" in team.approve_all()


@pytest.mark.parametrize("removed", [PASSWORD, "SG.aB3dE5fG7h.Xy9Zk2Lm", PASSAGE])
def test_only_what_was_copied_goes_and_its_commit_needs_a_new_approval(team, removed):
    comment = team.say("bob", f"See: {removed}")
    team.do(*committing({"é.py": f'a = 1\nb = "{removed}"\n', "other.py": "c = 3\n", "logo.bin": "\0\1"}))
    delete(team, comment)
    assert '+a = 1\n+b = "[redacted]"\n' in diff(team)
    assert "+c = 3" in diff(team)
    assert "logo.bin" in diff(team)
    assert team.approvals() == []
    assert removed.encode() not in team.on_disk()
    (notice,) = notices(team)
    assert "`é.py`" in notice
    assert "other.py" not in notice
    assert "`github_commit` is withdrawn" in notice

    team.do(*committing({}))
    assert "I have taken out" in team.model.prompts[-1].text
    assert "is done" in team.approve_all()


def test_a_pull_request_is_withdrawn_with_its_commit_and_the_thread_is_warned_of_what_is_posted(team):
    comment = team.say("bob", f"It is {PASSWORD}")
    pull = call("github_create_pull_request", head="ghconv/fix", title="Fix", body="Mends it.")
    team.do(*committing({"a.py": f'key = "{PASSWORD}"\n'}), pull)
    assert len(team.approvals()) == 2
    delete(team, comment)
    assert team.approvals() == []
    assert "`github_create_pull_request` is withdrawn, since its commit is" in notices(team)[0]
    assert "unchanged on GitHub" in notices(team)[0]


def test_a_secret_leaves_a_files_name_and_takes_a_binary_file_with_it(team):
    comment = team.say("bob", f"It is {PASSWORD}")
    team.do(
        write(f"{PASSWORD}.txt", "kept\n"), write("dump.bin", f"\0\1a{PASSWORD}b"), write("b.bin", "\0\2")
    )
    delete(team, comment)
    assert PASSWORD not in diff(team) + notices(team)[0]
    assert "+kept" in diff(team)
    assert "b.bin" in diff(team)
    assert "dump.bin" not in diff(team)
    assert "`dump.bin`" in notices(team)[0]


def test_what_the_code_uses_as_a_name_is_no_secret(team):
    comment = team.say("bob", "It fails in secp256k1 and in nn.conv3x3block")
    team.do(write("a.py", "import secp256k1\nlayer = nn.conv3x3block(3)\n"))
    before = diff(team)
    delete(team, comment)
    assert diff(team) == before


def test_a_secret_goes_although_the_agent_has_read_it_back_from_its_own_file(team):
    comment, later = team.say("bob", f"It is {PASSWORD}"), team.say("bob", "A typo")
    team.do(write("a.py", f'key = "{PASSWORD}"\n'))
    team.github.edit(later, "bob", "Mended")
    team.do(call("github_get_file", path="a.py"))
    delete(team, comment)
    assert '+key = "[redacted]"' in diff(team)


def test_work_goes_on_after_a_secret_has_left_a_commit_that_was_made(team):
    comment = team.say("bob", f"It is {PASSWORD}")
    team.do(*committing({"a.py": f'key = "{PASSWORD}"\n'}), write("b.py", "b = 2\n"))
    team.approve_all()
    delete(team, comment)
    team.do(*committing({}, message="More"))
    assert "a.py" not in team.replies()[-1]
    assert "is done" in team.approve_all()


@pytest.mark.parametrize("where", ["a comment", "their issue"])
def test_a_stranger_cannot_destroy_work_by_pasting_it_and_removing_that(team, where):
    team.issue = team.github.open(team.repo, "mallory", "It hangs", "First words.")
    team.do(write("a.py", CODE))
    team.github.edit(team.issue, "mallory", "Other words.")  # So no turn is left that shows who wrote it.
    team.do(READ)
    if where == "a comment":
        pasted = team.say("mallory", CODE)
    else:
        team.github.edit(team.issue, "mallory", f"Other words.\n{CODE}")
    team.do(READ, write("a.py", f"{CODE}more = 'key7of9x'\n"), *committing({}))
    before = diff(team)
    if where == "a comment":
        delete(team, pasted)
    else:
        team.github.edit(team.issue, "mallory", "Nothing.")
        team.hear()
    assert diff(team) == before
    assert notices(team) == []
    assert "is done" in team.approve_all()


def test_a_stranger_cannot_destroy_what_was_copied_from_the_repository(team):
    team.repo.git.push("main", {"old.py": CODE})
    first, second = team.say("mallory", "Hello there"), team.say("mallory", CODE)
    team.do(READ, call("github_get_file", path="old.py"), write("new.py", CODE))
    before = diff(team)
    delete(team, first)
    delete(team, second)
    assert diff(team) == before


def test_tidying_a_reply_away_leaves_the_code_that_it_proposed(team):
    team.script(then=f"I would write: {PASSAGE}")
    team.ask("alice", "@helper how?")
    team.do(write("a.txt", PASSAGE))
    team.github.delete(team.issue.comments[1], "alice")
    team.hear()
    assert PASSAGE in diff(team)


def notes(team):
    return [note["text"] for note in team.cli("notes", "list", "acme/widgets", "--json").json]


def test_a_note_that_the_agent_worded_loses_only_a_secret(team):
    team.script(call("remember", text=f"We release on Thursdays with {PASSWORD}"), then="Done.")
    asked = team.ask("alice", f"@helper keep that we release on Thursdays, with {PASSWORD}")
    team.github.edit(asked, "alice", f"@helper keep that we release on Thursday, with {PASSWORD}")
    team.hear()
    assert notes(team) == [f"We release on Thursdays with {PASSWORD}"]
    team.github.edit(asked, "alice", "@helper keep that we release on Thursday")
    team.hear()
    assert notes(team) == ["We release on Thursdays with [redacted]"]
    assert "Note 1" in notices(team)[0]


@pytest.mark.parametrize("how", ["deleted", "edited"])
def test_the_thread_is_told_when_a_note_goes(team, how):
    comment = team.ask("alice", "@helper /remember Always squash.")
    if how == "deleted":
        team.github.delete(comment, "alice")
    else:
        team.github.edit(comment, "bob", "@helper /remember Never squash.")
    team.hear()
    assert team.replies()[-1].startswith("I have removed note 1, since")
    assert how in team.replies()[-1]
    assert "squash" not in team.replies()[-1]


def test_the_thread_is_told_when_the_operator_forgets_its_work(team):
    team.do(write("a.py", CODE))
    team.cli("sessions", "forget", "acme/widgets#1", "--yes")
    team.work()
    assert "changes that I had not committed" in team.replies()[-1]


def test_the_thread_is_told_when_a_chat_finds_that_its_repository_was_made_public(team):
    team.repo.private = True
    team.cli("notes", "add", "acme/widgets", "A private matter.")
    team.do(write("a.py", CODE))
    team.repo.private = False
    team.cli("chat", "acme/widgets#1", "-m", "hello")
    team.work()
    assert "changes that I had not committed" in team.replies()[-1]


def test_a_turn_that_may_not_begin_again_posts_no_secret_that_was_removed_meanwhile(team):
    issue = team.github.open(team.repo, "mallory", "Title", f"Version 0 of {PASSWORD}")

    def model(prompt):
        count = len(team.model.prompts)
        team.github.edit(issue, "mallory", f"Version {count} of {PASSWORD if count < 3 else 'it'}")
        return f"Try {PASSWORD}."

    team.model.script = model
    team.ask("alice", "@helper go", issue)
    assert team.replies(issue) == ["Try [redacted]."]
