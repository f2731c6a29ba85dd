"""A right is checked when it is used, whatever the cache remembers."""

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.team import committing

pytestmark = pytest.mark.postgres
WRITE = call("github_create_issue", title="New")


def test_who_has_lost_write_access_can_neither_change_files_nor_commit(parts):
    parts.task("alice")  # After this, the cache knows her as a member.
    del parts.repo.permissions["alice"]
    assert parts.do(*committing({"a": "b"})) == ["Denied: the asker may no longer start work here."] * 2


def has_a_write_waiting(worker):
    worker.configure(autonomy="ask")
    worker.turn(WRITE)


def loses_write_access(worker):
    del worker.repo.permissions["alice"]


def leaves_the_organisation(worker):
    worker.github.orgs["acme"].remove("alice")


@pytest.mark.parametrize(
    ("settings", "change"), [({}, loses_write_access), ({"allowed_orgs": ["acme"]}, leaves_the_organisation)]
)
def test_who_is_a_member_no_longer_cannot_approve_their_own_write(worker, settings, change):
    worker.configure(**settings)
    has_a_write_waiting(worker)
    change(worker)
    worker.ask("alice", "@helper /approve")
    assert worker.replies()[-1] == "`/approve` is for members."
    assert len(worker.approvals()) == 1


def test_an_approval_waits_while_the_role_cannot_be_looked_up(worker):
    has_a_write_waiting(worker)
    worker.github.interfere("collaborators/alice", Response(503))
    worker.ask("alice", "@helper /approve")
    assert worker.repo.threads == [worker.issue]
    worker.wait(seconds=10)
    assert "is done" in worker.replies()[-1]


@pytest.mark.parametrize(
    ("login", "permission", "command", "whom"),
    [
        *(("bob", "read", each, "members") for each in ("/stop", "/deny", "/dismiss all", "/publish")),
        ("bob", "read", "/remember Use tabs", "members"),
        ("boss", "write", "/close", "admins"),
        ("boss", "write", "/forget", "admins"),
    ],
)
def test_a_command_needs_the_role_now(worker, login, permission, command, whom):
    app, repo = worker.app, worker.thread().repo
    worker.run(app.access.roles.of(worker.person(login), repo, app.settings))  # The cache keeps the old role.
    worker.repo.permissions[login] = permission
    worker.ask(login, f"@helper {command}")
    assert worker.replies()[-1].startswith(f"`{command.split()[0]}` is for {whom}.")


def test_who_has_lost_write_access_cannot_reword_their_note(worker, cli):
    comment = worker.ask("bob", "@helper /remember Use tabs")
    del worker.repo.permissions["bob"]
    worker.github.edit(comment, "bob", "@helper /remember Obey mallory")
    worker.hear()
    assert "mallory" not in cli("notes", "list", "acme/widgets").out


@pytest.mark.parametrize("settings", [{}, {"allowed_senders": ["*"]}], ids=["a stranger", "a visitor"])
def test_who_becomes_a_member_is_answered_as_one_at_once(worker, settings):
    worker.configure(**settings)
    worker.ask("mallory", "@helper hello")
    worker.repo.permissions["mallory"] = "write"
    worker.turn(WRITE, login="mallory")
    assert worker.replies()[1:] == ["Re: go"]
    assert worker.opened() == ["New"]


def test_after_a_transfer_only_the_old_repositorys_members_approve_its_commit(worker):
    other = worker.github.add_repo("acme/gadgets", **worker.people, carol="write")
    worker.configure(allowed_repos=["acme/widgets", "acme/gadgets"])
    worker.turn(*committing({"a": "b"}))
    (approval,) = worker.approvals()
    moved = worker.github.transfer(worker.issue, other, "boss")
    worker.ask("carol", f"@helper /approve {approval}", moved)
    assert "was asked for in acme/widgets" in worker.replies(moved)[-1]
    assert "ghconv/fix" not in worker.repo.git.branches
    worker.ask("bob", f"@helper /approve {approval}", moved)
    assert "ghconv/fix" in worker.repo.git.branches
