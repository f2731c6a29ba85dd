"""The reference MCP server for git, by command and behind a real proxy at a URL."""

import pytest

from bench.rig import REAL, free_port
from ghconv.practice.model import call
from tests.real.programs import running
from tests.support.git import git

pytestmark = pytest.mark.real

BIN = REAL / "mcp" / "bin"


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "handbook").mkdir()
    git(folder, "init")
    git(folder, "commit", "--allow-empty", "-m", "Describe the release train")
    return folder


@pytest.fixture(params=["command", "url"])
def server(request, folder, tmp_path):
    command = [str(BIN / "mcp-server-git"), "--repository", str(folder)]
    if request.param == "command":
        yield {"command": command}
        return
    origin = f"http://127.0.0.1:{(port := free_port())}"
    with running(
        [BIN / "mcp-proxy", "--port", str(port), "--", *command], f"{origin}/status", tmp_path / "proxy.log"
    ):
        yield {"url": f"{origin}/mcp"}


def test_a_turn_reads_and_an_approved_write_runs_once(team, folder, server):
    team.repo.private = True
    team.configure(mcp={"book": server | {"tools": {"git_log": "read", "git_create_branch": "allow"}}})
    where = {"repo_path": str(folder)}
    log, branch = team.do(
        call("book_git_log", **where), call("book_git_create_branch", branch_name="next", **where)
    )
    assert "Describe the release train" in log
    assert 'trust="outside"' in log
    assert branch[:12] == "Not done yet"
    assert "next" not in git(folder, "branch")
    assert "is done" in team.approve_all()
    assert "next" in git(folder, "branch")

    (check,) = (row for row in team.cli("doctor", "--json").json if row["check"] == "mcp book")
    assert check["result"] == "ok"
    assert "book_git_log (read)" in check["detail"]
    assert "git_status" in check["detail"]
