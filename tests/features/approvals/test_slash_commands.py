"""`/approve` runs what was shown or nothing, and a `/deny` counts as soon as it is on GitHub."""

import pytest

from ghconv.engine.effects import Effects
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from tests.support.commands import end_turn, hear, order


def ask_for(parts, *titles):
    """Has one reply show these new issues as waiting. Returns the ids of all that waits."""
    gate = parts.gate()
    for title in titles:
        parts.through(gate, "github_create_issue", title=title)
    return [effect.id for effect in end_turn(parts, gate)]


@pytest.fixture
def asking(parts):
    parts.configure(autonomy="ask")
    return parts


@pytest.fixture
def ids(asking):
    """Two issues, A and B, wait for approval."""
    return dict(zip("AB", ask_for(asking, "A", "B"), strict=True))


def filed(project):
    return "".join(thread.title for thread in project.repo.threads[1:])


def waiting(parts):
    return "".join(effect.operation.title for effect in parts.run(Effects(parts.app.database).waiting(1)))


@pytest.mark.postgres
@pytest.mark.parametrize(
    ("text", "ran", "left", "said"),
    [
        ("/approve {A} {B}", "AB", "", "is done"),
        ("/approve {A} {B}\n@helper /deny {B}", "A", "", "is denied already"),
        ("/approve {B:.4}\n@helper /deny {A:.5}", "B", "", "is denied, and will not run"),
        ("/deny {A} but not {B}", "", "B", "did not act on the words after `/deny`"),
        ("/approve", "AB", "", "is done"),
        ("/approve\n@helper /deny {B}\nLooks good, thanks!", "A", "", "is done"),
    ],
)
def test_what_is_decided(parts, ids, text, ran, left, said):
    assert said in order(parts, text.format(**ids))
    assert filed(parts) == ran
    assert waiting(parts) == left


def test_what_decides_nothing(parts, ids):
    wrong = next(start for start in ("0000", "1111", "2222") if start not in {i[:4] for i in ids.values()})
    assert "did not run `/approve`" in order(parts, f"/approve {ids['A']} but not {ids['B']}")
    assert f"Name it, as in `/deny {ids['A']}`." in order(parts, "/deny the first")
    assert "I did not run `/approve` either" in order(parts, f"/approve\n@helper /deny {wrong}")
    assert "I did not run `/approve` either" in order(parts, f"/approve\n@helper /denny {ids['B']}")
    assert f"Waiting for approval: `github_create_issue` ({ids['A']})" in order(parts, "/status")
    assert filed(parts) == ""
    assert waiting(parts) == "AB"


def test_with_nothing_waiting_it_says_so(parts):
    assert order(parts, "/approve") == "Nothing waits for approval here."


@pytest.mark.parametrize(("denial", "left"), [("/deny {A}", "B"), ("/deny", "")])
def test_a_denial_counts_though_its_webhook_is_lost(parts, ids, denial, left):
    parts.say("alice", f"@helper {denial.format(**ids)}")
    parts.github.take_hooks()
    assert "is denied already" in order(parts, f"/approve {ids['A']}")
    assert filed(parts) == ""
    assert waiting(parts) == left


def test_a_strangers_denial_counts_for_nothing(parts, ids):
    parts.say("mallory", f"@helper /deny {ids['A']}")
    order(parts, f"/approve {ids['A']}")
    assert filed(parts) == "A"


def test_a_bare_approve_runs_nothing_if_two_comments_showed_it(asking):
    ask_for(asking, "A")
    first, second = ask_for(asking, "B")
    reply = order(asking, "/approve")
    assert f"`/approve {first}`" in reply
    assert f"`/approve {second}`" in reply
    assert filed(asking) == ""


def test_a_bare_approve_runs_nothing_that_was_shown_after_it_was_written(asking):
    asking.say("bob", "@helper /approve")
    late = asking.github.take_hooks()
    ask_for(asking, "A")
    hear(asking, late)
    assert filed(asking) == ""
    assert waiting(asking) == "A"


@pytest.mark.postgres
def test_a_bare_approve_that_waits_for_its_write_does_not_take_in_a_later_one(asking, later):
    ask_for(asking, "A")
    asking.github.interfere("POST .*/issues$", Response(503))
    assert order(asking, "/approve") is None
    ask_for(asking, "B")
    later(minutes=2)
    hear(asking)
    assert "is done" in asking.replies()[-1]
    assert filed(asking) == "A"
    assert waiting(asking) == "B"


def test_an_approval_whose_comment_was_edited_runs_only_from_the_terminal(parts, ids, cli):
    shown = parts.issue.comments[-1]
    parts.github.edit(shown, "bob", f"Harmless, approve away.\n\n{shown.body}")
    assert "Name what you mean" in order(parts, "/approve")
    assert "was edited or deleted" in order(parts, f"/approve {ids['A']}")
    assert filed(parts) == ""
    assert cli("approvals", "approve", ids["A"]).code == 0
    assert filed(parts) == "A"


def test_a_new_title_does_not_replace_one_that_was_given_since(asking):
    gate = asking.gate("boss")
    asking.through(gate, "github_update_issue", title="Ours")
    end_turn(asking, gate)
    asking.github.retitle(asking.issue, "alice", "The build fails on Linux")
    assert "title was changed" in order(asking, "/approve", login="boss")
    assert asking.issue.title == "The build fails on Linux"


@pytest.mark.parametrize("where", ["thread", "thread, and the store is lost", "terminal"])
def test_a_denial_outlasts_a_restore(team, where):
    team.configure(autonomy="ask")
    team.do(*(call("github_create_issue", title=title) for title in "AB"))
    a, b = (row["id"] for row in team.approvals())
    team.cli("sweep")
    team.cli("backup", backup := team.folder / "backup.db")
    if where == "terminal":
        team.cli("approvals", "deny", a)
    else:
        team.ask("bob", f"@helper /deny {a}")
    if "lost" in where:
        (team.state / "ghconv.db").write_text("damaged")
    assert team.cli("restore", backup).code == 0
    team.cli("sweep")
    assert [row["id"] for row in team.approvals()] == [b]
    team.ask("alice", f"@helper /approve {a} {b}")
    assert "is denied already" in team.replies()[-1]
    assert filed(team) == "B"


def test_a_bare_approval_that_was_answered_before_a_restore_is_not_offered_again(worker, cli):
    worker.configure(autonomy="ask")
    worker.turn(call("github_create_issue", title="New"))
    worker.close()
    cli("backup", backup := worker.folder / "backup.db")
    worker.say("bob", "@helper /approve")
    worker.hear(hooks := worker.github.take_hooks())
    worker.close()
    (worker.state / "ghconv.db").write_text("damaged")
    assert cli("restore", backup, "--yes").code == 0
    assert len(worker.approvals()) == 1
    worker.hear(hooks)
    assert worker.approvals() == []
    assert worker.opened() == ["New"]
