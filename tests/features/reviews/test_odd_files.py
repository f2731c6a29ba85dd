"""A finding can point at a file that is deleted, or that is not UTF-8."""

from tests.support.commands import order
from tests.support.reviews import THREAD, finding, findings_of, finds, review, states_of

GUARD = "def check():\n    assert safe\n"
UNGUARDED = finding(2, "Nothing checks now", path="guard.py")


def propose_deletion(project):
    project.repo.git.push("main", {"guard.py": GUARD})
    return project.github.propose(project.repo, "bob", "Shorten", {"guard.py": None})


def test_a_finding_can_point_at_a_deleted_file(team):
    pull = propose_deletion(team)
    finds(team, UNGUARDED)
    team.ask("alice", "@helper /review", pull)
    assert "    2 -    assert safe" in team.model.prompts[0].text
    assert team.cli("reviews", "show", THREAD, "--json").json["findings"][0]["code"] == "    assert safe"
    team.github.push(pull, {"other": "x"})
    team.cli("reviews", "publish", THREAD, "--yes")
    assert "`guard.py:2 (deleted)`\n\nNothing checks now" in pull.reviews[-1].body


def test_a_finding_on_a_deleted_file_is_outdated_once_the_file_is_back(parts):
    pull = propose_deletion(parts)
    review(parts, pull, UNGUARDED)
    parts.github.push(pull, {"guard.py": GUARD})
    order(parts, "/publish", pull)
    assert states_of(parts, pull) == ["outdated"]


def test_a_file_with_a_stray_byte_is_reviewed_and_no_suggestion_would_lose_it(parts):
    pull = parts.github.propose(parts.repo, "bob", "Add", {"a.py": b"x = 'caf\xe9'\n"})
    review(parts, pull, finding(1, "Wrong", suggestion="x = 'caf\ufffd!'"))
    (found,) = findings_of(parts, pull)
    assert found.state == "held"
    assert found.suggestion is None
