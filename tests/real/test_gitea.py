"""The installed ghconv on a real Gitea: its commands, its set-up, and what it hears and writes there."""

import json
import os
import re
import subprocess
import tomllib

import httpx
import pytest

from bench.rig import free_port
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.practice.processes import ChildProcess
from ghconv.text.marker import unmarked
from standins.model import StandInModel
from tests.real.programs import INSTALLED
from tests.real.sites import GiteaSite
from tests.real.test_gitea_provider import Clone
from tests.support.team import answer_on_a_terminal

pytestmark = pytest.mark.real


@pytest.fixture
def tapped(llama):
    """Passes each request on to llama.cpp, and keeps it for the test to read."""

    def forward(prompt):
        answer = httpx.post(f"{llama}/chat/completions", json=prompt.request.json, timeout=300)
        return Response(answer.status_code, answer.json())

    with StandInModel(forward) as tap:
        yield tap


def test_a_conversation_lasts_across_a_restart(gitea, on_gitea, tapped, tmp_path):
    repo, port = on_gitea.repo, free_port()
    hook = {
        "url": f"http://127.0.0.1:{port}/webhooks/github",
        "content_type": "json",
        "secret": "hook-secret",
    }
    events = ["issues", "issue_comment"]
    gitea.call("boss", "POST", f"/repos/{repo}/hooks", type="gitea", active=True, events=events, config=hook)
    environment = os.environ | {
        "GHCONV_API_URL": gitea.api_url,
        "GHCONV_PROVIDER": "token",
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

    def has_logged(child, event, comment):
        return any(entry["message"] == f"comment:{comment['id']}" for entry in child.logged(event))

    def ask(child, login, text):
        """Returns once the reply has come back as a webhook too, and has been dropped."""
        asked = gitea.call(login, "POST", comments, body=text)
        child.until(lambda: has_logged(child, "done", asked), "the reply", seconds=300)
        reply = gitea.call(login, "GET", comments)[-1]
        child.until(lambda: has_logged(child, "ignored", reply), "the reply's webhook")
        # A slow model causes a progress comment, which goes only after the reply.
        child.until(
            lambda: len(gitea.call(login, "GET", comments)) % 2 == 0, "the progress comment's removal"
        )
        return asked, unmarked(reply["body"])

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
    assert "could not answer" not in reply
    assert "only take requests from members" in refusal
    _, question, answer, follow_up = tapped.prompts[-1].messages
    assert "The build fails" in question["content"]
    assert "what is a café build? 🎉" in question["content"]
    assert answer["role"] == "assistant"
    # An answer that was cut off has a line above it that says so.
    assert re.sub(r"\A> .*\n", "", reply).split()[0] in answer["content"]
    assert "how do I fix it?" in follow_up["content"]


def test_the_issue_commands(gitea, on_gitea):
    repo = on_gitea.repo
    environment = os.environ | {"GHCONV_API_URL": gitea.api_url, "GH_TOKEN": gitea.tokens["alice"]}

    def issues(*arguments):
        return json.loads(
            subprocess.check_output([*INSTALLED, "issues", *arguments, "--json"], env=environment)
        )

    for number in range(55):  # Gitea sends at most 50 at a time.
        gitea.call("alice", "POST", f"/repos/{repo}/issues", title=f"Issue {number}")
    thread = issues("create", repo, "--title", "Ours", "--body", "Text")["thread"]
    issues("comment", thread, "--body", "A comment")
    issues("edit", thread, "--title", "Renamed")
    assert issues("close", thread)["state"] == "closed"
    assert len(issues("list", repo, "--limit", "100")) == 55
    issues("reopen", thread)
    found = issues("get", thread, "--comments")
    assert found["title"] == "Renamed"
    assert found["state"] == "open"
    assert found["comments"][0]["body"] == "A comment"


def test_the_issue_tools(gitea, on_gitea):
    repo = on_gitea.repo
    name = repo.partition("/")[2]
    gitea.call("alice", "POST", f"/repos/{repo}/issues", title="First", body="It stops early.")
    calls = [
        call("github_create_issue", title="Second", body="Filed by the agent"),
        call("github_add_comment", number=1, body="See the second"),
        call("github_update_issue", number=2, state="closed", title="Renamed"),
        call("github_list_issues", state="all"),
        call("github_get_issue"),
        call("github_get_comments"),
        call("github_get_file", path="README.md"),
        call("grep", pattern=name),
    ]
    with StandInModel(lambda prompt: [*calls, "Done."][len(prompt.results)]) as model:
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
    assert len(written) == 3
    for result in written:
        assert result.startswith("Done: http")
    assert "#2 closed" in listed
    assert "Renamed" in listed
    assert "It stops early." in issue
    assert "See the second" in comments
    assert f"1\t# {name}" in file
    assert f"README.md\n1: # {name}" in found


def ghconv(*arguments, **variables):
    command = [*INSTALLED, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)


def init(site, model, token, *more):
    link = f"{site.gitea.url}/{site.repo}/src/branch/main"
    flags = ["--model", "scripted", "--model-url", model.url, "--handle", "helper", *more]
    return ghconv("init", "--repo", link, *flags, GHCONV_TOKEN=token)


def test_init_knows_gitea_by_a_repositorys_url(on_gitea, gitea, model, home):
    done = init(
        on_gitea,
        model,
        gitea.new_token("helper", "write:issue,write:repository,read:user"),
        "--rule",
        "triage",
    )
    assert done.returncode == 0, done.stderr
    written = tomllib.loads(next(home.rglob("*.toml")).read_text())
    assert written["api_url"] == gitea.api_url
    assert written["provider"] == "gitea"
    assert written["on"][0]["labels"] == ["bug", "question"]
    checked = ghconv("doctor").stdout
    assert "gitea: writes as helper" in checked
    assert "no permission is known" in checked


def test_init_names_what_is_missing(on_gitea, gitea, model):
    done = init(on_gitea, model, gitea.new_token("helper", "read:issue,write:repository,read:user"))
    assert done.returncode == 2, done.stderr
    assert "lacks the scope write:issue" in done.stderr
    assert "Gitea has no Apps" in init(on_gitea, model, "", "--app").stderr
    assert f"{gitea.url}/user/settings/applications" in init(on_gitea, model, "").stderr


def test_doctor_names_the_events_that_a_hook_lacks(on_gitea, start_bot):
    on_gitea.call("boss", "PUT", "collaborators/helper", permission="admin")
    on_gitea.add_hook("http://127.0.0.1:9/webhooks/github", ["issues", "issue_comment"])
    bot = start_bot(on_gitea, "sweep")
    assert "lacks the events pull_request, pull_request_assign" in bot.run("doctor").stdout
    on_gitea.add_hook("http://127.0.0.1:9/webhooks/github")
    assert "to 127.0.0.1; no delivery is listed" in bot.run("doctor").stdout


def test_what_both_transports_bring_is_answered_once(on_gitea, start_bot):
    rules = [{"event": "assigned", "do": "assigned"}, {"event": "pull_request_opened", "do": "ready"}]
    bot = start_bot(on_gitea, "both", on=rules)
    pull = on_gitea.propose("WIP: Change", {"a.py": "1\n"})
    assert bot.ask(pull, "@helper main") == "Re: main"
    on_gitea.review("alice", pull, "@helper body", ("a.py", 1, "@helper line"))
    bot.reply(pull, 1)
    on_gitea.call("alice", "PATCH", f"issues/{pull}", assignees=["helper"])
    bot.reply(pull, 2)
    on_gitea.call("alice", "PATCH", f"pulls/{pull}", title="Change")
    bot.reply(pull, 3)
    bot.settle()
    said = [reply.split("\n")[0] for reply in on_gitea.replies(pull)]
    assert said == ["Re: main", "Re: body", "Re: assigned", "Re: ready"]
    assert [text for *_, text in on_gitea.line_comments(pull)] == ["@helper line", "Re: line"]


@pytest.mark.parametrize("hears_by", ["webhook", "sweep"])
def test_what_an_edit_removes_is_erased(on_gitea, start_bot, tmp_path, hears_by):
    bot = start_bot(on_gitea, hears_by)
    pull = on_gitea.propose("Change", {"a.py": "1\n"})
    on_gitea.review("alice", pull, "Look.", ("a.py", 1, "The key is swordfish-one"))
    links = [on_gitea.say("alice", pull, "The key is swordfish-two"), on_gitea.reply_on_a_line(pull, "x")]
    bot.ask(pull, "@helper hello")

    def kept():
        return set(
            re.findall(r"swordfish-\w+", bot.run("sessions", "export", f"{on_gitea.repo}#{pull}").stdout)
        )

    assert kept() == {"swordfish-one", "swordfish-two"}
    on_gitea.call("alice", "PATCH", f"issues/comments/{links[0].rpartition('-')[2]}", body="Never mind")
    bot.until(lambda: kept() == {"swordfish-one"}, "the comment to be erased")
    (first,) = on_gitea.call("alice", "GET", f"pulls/{pull}/reviews")
    on_a_line = on_gitea.call("alice", "GET", f"pulls/{pull}/reviews/{first['id']}/comments")[0]
    on_gitea.call("alice", "PATCH", f"issues/comments/{on_a_line['id']}", body="Never mind")
    if hears_by == "sweep":  # Gitea lists no change to a review comment until its thread moves.
        on_gitea.say("alice", pull, "Sorry.")
    bot.until(lambda: not kept(), "the review comment to be erased")


def test_the_agent_is_told_at_once_what_gitea_cannot_take(on_gitea, model, start_bot):
    calls = [
        call("write_file", path=".gitea/workflows/ci.yml", content="on: push\n"),
        call("github_update_issue", state="closed", reason="duplicate"),
        call("github_reply_to_review", comment_id=1, body="Done.", resolve=True),
    ]
    model.script = lambda prompt: [*calls, "Done."][len(prompt.results)]
    start_bot(on_gitea, "webhook").ask(on_gitea.propose("One", {"a": "b"}), "@helper go", "boss")
    workflow, closing, resolving = model.prompts[-1].results
    assert "closed_paths" in workflow
    assert "Gitea records no reason" in closing
    assert "only a person can resolve" in resolving
    assert "This server is Gitea" in model.prompts[0].text


def test_the_agent_commits_a_script_a_changed_mode_and_a_link(on_gitea, model, start_bot, tmp_path):
    clone = Clone(on_gitea, tmp_path)
    (clone.folder / "link").symlink_to("README.md")
    clone.push({"old": b"true\n"})
    calls = [
        call("write_file", path="run.sh", content="echo\n", executable=True),
        call("write_file", path="old", content="true\n", executable=True),
        call("move_file", path="link", to="moved"),
        call("github_commit", branch="ghconv/x", message="Add"),
    ]
    model.script = lambda prompt: [*calls, "Done."][len(prompt.results)]
    bot = start_bot(on_gitea, "webhook", guardrails={"github_commit": "allow"})
    bot.ask(on_gitea.open_issue("alice", "One"), "@helper go")
    assert model.prompts[-1].results[-1].startswith("Done")
    tree = on_gitea.call("alice", "GET", "git/trees/ghconv%2Fx")["tree"]
    modes = {entry["path"]: entry["mode"] for entry in tree}
    assert modes == {"README.md": "100644", "run.sh": "100755", "old": "100755", "moved": "120000"}


def test_a_strangers_own_label_starts_no_review(on_gitea, gitea, model, start_bot):
    bot, name = start_bot(on_gitea, "webhook"), on_gitea.repo.partition("/")[2]
    on_gitea.call("outsider", "POST", "forks", name=name)
    files = [{"operation": "create", "path": "a.py", "content": "eAo="}]
    gitea.call("outsider", "POST", f"/repos/outsider/{name}/contents", new_branch="x", files=files)
    labels = [label["id"] for label in on_gitea.call("boss", "GET", "labels") if label["name"] == "ai-review"]
    pull = on_gitea.call(
        "outsider", "POST", "pulls", title="T", head="outsider:x", base="main", labels=labels
    )
    why = "outsider added the label, and has no write permission"
    bot.until(lambda: why in bot.child.output, "the verdict on the label")
    assert on_gitea.labels(pull["number"]) == ["ai-review"]
    assert model.prompts == []


def test_a_public_thread_cannot_read_what_needs_a_sign_in(on_gitea, gitea, model, start_bot):
    gitea.call("boss", "POST", "/orgs", username=(org := f"o{on_gitea.repo[-8:]}"), visibility="limited")
    limited = GiteaSite(gitea, org)
    for login in ("alice", "helper"):
        limited.call("boss", "PUT", f"collaborators/{login}", permission="write")
    limited.open_issue("alice", "Internal plans")
    model.script = lambda prompt: (prompt.results or [call("github_list_issues", repo=limited.repo)])[0]
    bot = start_bot(on_gitea, "sweep", allowed_repos=[on_gitea.repo, limited.repo])
    assert "Internal plans" not in bot.ask(on_gitea.open_issue("alice", "One"), "@helper list them")
    bot.site = limited
    assert "Internal plans" in bot.ask(1, "@helper list them")
    assert "do not show held findings" in bot.ask(limited.propose("Change", {"a": "b"}), "@helper /findings")


def test_on_a_terminal_init_asks_for_another_token_while_a_scope_is_missing(on_gitea, gitea, model, home):
    flags = ["--model", "scripted", "--model-url", model.url, "--no-sandbox", "--rule", "none"]
    scopes = ("read:user", "read:user,read:issue,read:repository", "read:user,write:issue,write:repository")
    unreading, reading, writing = (gitea.new_token("helper", each) for each in scopes)
    dialogue = [
        ("Repositories", f"{gitea.url}/{on_gitea.repo}/issues"),
        ("Signed in as the bot.*those rights", unreading),
        ("only for the bot", "y"),
        ("the scope read:repository.*those rights", reading),
        ("lacks the scope write:issue, the scope write:repository.*those rights", writing),
        ("@helper what", ""),
    ]
    assert answer_on_a_terminal([*INSTALLED, "init", *flags], os.environ, dialogue) == 0
    assert next(home.rglob("token")).read_text() == f"{writing}\n"


def test_findings_are_read_and_published_from_an_inbox(on_gitea, gitea, model, start_bot):
    inbox = GiteaSite(gitea)
    inbox.call("boss", "PATCH", "", private=True)
    finding = call("report_finding", path="a.py", line=1, severity="low", body="Name it.")
    model.script = lambda prompt: [finding, "One finding."][len(prompt.results)]
    bot = start_bot(on_gitea, "sweep", review_inbox=inbox.repo)
    pull = on_gitea.propose("Change", {"a.py": "x = 1\n"})
    bot.ask(pull, "@helper /review")
    (held,) = bot.until(lambda: inbox.call("alice", "GET", "issues"), "the inbox's issue")
    links = re.findall(r"\]\((http\S+)\)", held["body"])
    assert [httpx.get(link, follow_redirects=True).status_code for link in links] == [200, 200]
    inbox.say("alice", held["number"], "@helper /publish")
    assert "Name it." in bot.until(lambda: on_gitea.line_comments(pull), "the review")[0][-1]
    bot.until(lambda: not inbox.call("alice", "GET", "issues"), "the inbox's issue to be closed")


def test_a_saved_hint_is_replayed_as_what_it_points_to(on_gitea, model, start_bot, tmp_path):
    pull = on_gitea.propose("Change", {"a.py": "x = 1\n"})
    on_gitea.review("alice", pull, "", ("a.py", 1, "@helper why?"))
    payload = {"action": "reviewed", "review": {}, "sender": on_gitea.gitea.call("alice", "GET", "/user")}
    records = {"repository": "", "pull_request": f"pulls/{pull}"}
    payload |= {key: on_gitea.call("alice", "GET", path) for key, path in records.items()}
    (saved := tmp_path / "delivery.json").write_text(json.dumps(payload))
    replayed = start_bot(on_gitea, "webhook").run("replay", saved)
    assert "Re: why?" in replayed.stdout, replayed.stderr
    assert len(on_gitea.line_comments(pull)) == 1


def test_the_pull_request_commands(on_gitea, gitea):
    variables = {"GHCONV_API_URL": gitea.api_url, "GHCONV_TOKEN": gitea.tokens["alice"]}
    on_gitea.commit({"a.py": "x = 1\n"}, new_branch="change")
    made = ghconv(
        "prs", "create", on_gitea.repo, "--head", "change", "--title", "One", "--body", "", **variables
    )
    on_gitea.fail_ci(1, "unit")
    assert made.returncode == 0, made.stderr
    for command, shown in (("get", "One"), ("diff", "+x = 1"), ("checks", "unit")):
        assert shown in ghconv("prs", command, f"{on_gitea.repo}#1", **variables).stdout
