import json
import os
import re
import subprocess

import httpx
import pytest

from ghconv.markdown.marker import unmarked
from ghconv.practice import PracticeModel
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.practice.serving import ChildProcess
from tests.real.conftest import INSTALLED, free_port

pytestmark = pytest.mark.real


@pytest.fixture
def tapped(llama):
    """Passes each request on to llama.cpp, and keeps it for the test to read."""

    def forward(prompt):
        answer = httpx.post(f"{llama}/chat/completions", json=prompt.request.json, timeout=300)
        return Response(answer.status_code, answer.json())

    with PracticeModel(forward) as tap:
        yield tap


def test_a_conversation_lasts_across_a_restart(gitea, tapped, tmp_path):
    repo, port = gitea.add_repo("widgets"), free_port()
    hook = {
        "url": f"http://127.0.0.1:{port}/webhooks/github",
        "content_type": "json",
        "secret": "hook-secret",
    }
    events = ["issues", "issue_comment"]
    gitea.call("boss", "POST", f"/repos/{repo}/hooks", type="gitea", active=True, events=events, config=hook)
    environment = os.environ | {
        "GHCONV_API_URL": gitea.api_url,
        "GHCONV_TOKEN": gitea.tokens["helper"],
        "GHCONV_HANDLE": "helper",
        "GHCONV_ALLOWED_REPOS": repo,
        "GHCONV_ALLOWED_SENDERS": "alice",
        "GHCONV_WEBHOOK_SECRET": "hook-secret",
        "GHCONV_SWEEP_INTERVAL": "0",
        "GHCONV_MODEL": "smollm2",
        "GHCONV_MODEL_URL": tapped.url,
    }
    comments = f"/repos/{repo}/issues/1/comments"

    def serve():
        child = ChildProcess([*INSTALLED, "serve", "--port", str(port)], environment, tmp_path / "serve.log")
        child.webhook_url()
        return child

    def ask(child, login, text):
        """Returns once the reply has come back as a webhook too, and has been dropped."""
        dropped = len(child.logged("ignored"))
        asked = gitea.call(login, "POST", comments, body=text)
        child.until(lambda: len(child.logged("ignored")) > dropped, "the reply", seconds=300)
        return asked, unmarked(gitea.call(login, "GET", comments)[-1]["body"])

    with serve() as first:
        gitea.call("alice", "POST", f"/repos/{repo}/issues", title="The build fails", body="It stops early.")
        asked, reply = ask(first, "alice", "@helper what is a café build? 🎉")
        assert first.stop() == 0
    with serve() as second:
        ask(second, "alice", "@helper and how do I fix it?")
        _, refusal = ask(second, "outsider", "@helper hello")

    authors = [comment["user"]["login"] for comment in gitea.call("alice", "GET", comments)]
    assert authors == ["alice", "helper", "alice", "helper", "outsider", "helper"]
    reactions = gitea.call("alice", "GET", f"/repos/{repo}/issues/comments/{asked['id']}/reactions")
    assert [reaction["content"] for reaction in reactions] == ["eyes"]
    assert ("could not answer" in reply, "only take requests from members" in refusal) == (False, True)
    _, question, answer, follow_up = tapped.prompts[-1].messages
    assert "The build fails" in question["content"]
    assert "what is a café build? 🎉" in question["content"]
    assert answer["role"] == "assistant"
    # An answer that was cut off has a line above it that says so.
    assert re.sub(r"\A> .*\n", "", reply).split()[0] in answer["content"]
    assert "how do I fix it?" in follow_up["content"]


def test_the_issue_commands(gitea):
    repo = gitea.add_repo("commands")
    environment = os.environ | {"GHCONV_API_URL": gitea.api_url, "GH_TOKEN": gitea.tokens["alice"]}

    def issues(*arguments):
        return json.loads(
            subprocess.check_output([*INSTALLED, "issues", *arguments, "--json"], env=environment)
        )

    for number in range(35):  # Gitea ignores per_page, and sends 30 at a time.
        gitea.call("alice", "POST", f"/repos/{repo}/issues", title=f"Issue {number}")
    thread = issues("create", repo, "--title", "Ours", "--body", "Text")["thread"]
    issues("comment", thread, "--body", "A comment")
    issues("edit", thread, "--title", "Renamed")
    assert issues("close", thread)["state"] == "closed"
    assert len(issues("list", repo, "--limit", "100")) == 35
    issues("reopen", thread)
    found = issues("get", thread, "--comments")
    assert (found["title"], found["state"], found["comments"][0]["body"]) == ("Renamed", "open", "A comment")


def test_the_issue_tools(gitea):
    repo = gitea.add_repo("tools")
    gitea.call("alice", "POST", f"/repos/{repo}/issues", title="First", body="It stops early.")
    calls = [
        call("github_create_issue", title="Second", body="Filed by the agent"),
        call("github_add_comment", number=1, body="See the second"),
        call("github_update_issue", number=2, state="closed", title="Renamed"),
        call("github_list_issues", state="all"),
        call("github_get_issue"),
        call("github_get_comments"),
        call("github_get_file", path="README.md"),
        call("grep", pattern="tools"),
    ]
    with PracticeModel(lambda prompt: [*calls, "Done."][len(prompt.results)]) as model:
        environment = os.environ | {
            "GHCONV_API_URL": gitea.api_url,
            "GHCONV_TOKEN": gitea.tokens["helper"],
            "GHCONV_ALLOWED_REPOS": repo,
            "GHCONV_ALLOWED_SENDERS": "alice",
            "GHCONV_MODEL": "scripted",
            "GHCONV_MODEL_URL": model.url,
        }
        subprocess.run([*INSTALLED, "chat", f"{repo}#1", "-m", "go"], env=environment, check=True)
    *written, listed, issue, comments, file, found = model.prompts[-1].results
    assert [result.startswith("Done: http") for result in written] == [True] * 3, written
    assert ("#2 closed" in listed, "Renamed" in listed, "It stops early." in issue) == (True, True, True)
    assert ("See the second" in comments, "1\t# tools" in file) == (True, True)
    assert "README.md:1: # tools" in found
