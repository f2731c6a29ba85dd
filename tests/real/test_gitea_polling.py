"""What polling alone hears on a real Gitea, which names no editor and reports no deletion."""

import sqlite3
from contextlib import closing

import pytest

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.people import GHOST
from ghconv.github.gitea.pulls import GiteaPulls
from tests.real.sites import on

pytestmark = pytest.mark.real


@pytest.fixture
def sweep(team, on_gitea):
    def sweep():
        result = team.cli("sweep")
        assert result.code == 0, result.err

    team.configure(api_url=on_gitea.api_url, token=on_gitea.token, allowed_repos=[on_gitea.repo])
    sweep()
    return sweep


def test_a_mention_whose_spelling_is_corrected_is_answered_once(on_gitea, sweep):
    number = on_gitea.open_issue("alice", "The build fails")
    comment = on_gitea.call("alice", "POST", f"issues/{number}/comments", body="@helpr one")
    sweep()
    on_gitea.call("alice", "PATCH", f"issues/comments/{comment['id']}", body="@helper one")
    sweep()
    sweep()
    assert on_gitea.replies(number) == ["Re: one"]


def test_the_note_of_a_deleted_issue_is_not_told_again(team, on_gitea, sweep):
    number = on_gitea.open_issue("alice", "The vault", "@helper /remember It is behind swordfish42.")
    sweep()
    assert len(team.cli("notes", "list", on_gitea.repo, "--json").json) == 1
    on_gitea.call("boss", "DELETE", f"issues/{number}")
    on_gitea.open_issue("alice", "Another", "@helper where is the vault?")
    sweep()
    assert "swordfish42" not in str(team.model.prompts[-1].messages)
    assert team.cli("notes", "list", on_gitea.repo, "--json").json == []


def test_status_shows_a_broken_pull_request_only_until_it_is_read(team, on_gitea, sweep, monkeypatch):
    async def fail(self, ref):
        raise GitHubError(Code.UNAVAILABLE, "Gitea answered 500.", status=500)

    number = on_gitea.propose("A change", {"a.py": "x = 1\n"})
    with monkeypatch.context() as broken:
        broken.setattr(GiteaPulls, "pull_row", fail)
        sweep()
    assert f"{on_gitea.repo}#{number}" in team.cli("status").out
    sweep()
    assert f"{on_gitea.repo}#{number}" not in team.cli("status").out


def test_a_review_from_before_its_repository_is_nobodys(gitea, on_gitea):
    number = on_gitea.propose("A change", {"a.py": "x = 1\ny = 2\n"})
    migrated = on_gitea.review("boss", number, "From elsewhere.", ("a.py", 1, "Old."))
    on_gitea.review("boss", number, "From here.", ("a.py", 2, "New."))
    # A migration keeps the times, and writes the migrator's account in place of an unknown one.
    with closing(sqlite3.connect(gitea.folder / "gitea.db", timeout=20)) as db, db:
        db.execute("UPDATE comment SET created_unix = 1500000000 WHERE review_id = ?", [migrated["id"]])

    async def ask(github):
        thread = f"{on_gitea.repo}#{number}"
        return [*await github.reviews(thread), *await github.review_comments(thread)]

    authors = {text.body: text.author.login for text in on(on_gitea, ask)}
    assert authors == {
        "From elsewhere.": GHOST.login,
        "Old.": GHOST.login,
        "From here.": "boss",
        "New.": "boss",
    }
