"""A turn that has asked for `run_online` goes on by itself once a person has decided, and only then."""

import json
import os
import shutil
import signal
import threading

import pytest

from ghconv.practice.model import call
from ghconv.practice.processes import GHCONV
from ghconv.text.marker import unmarked
from tests.support.coding import bash, commit, committed, propose, remark
from tests.support.registry import Registry, tarred
from tests.support.team import answer_on_a_terminal
from tests.workspace.processes import running, sleeper

pytestmark = pytest.mark.postgres

ASKS, WENT_ON = "I need the network.", "I have gone on."


def script(team, command="echo made > lock; echo printed", *, first=(), then=(), **more):
    """The model asks for the command. When it goes on, it makes the calls in `then`."""

    def answer(prompt):
        if prompt.question.startswith("Your run_online"):
            calls, last_word = then, WENT_ON
        elif "hello" in prompt.question:
            calls, last_word = (), "Hi."
        else:
            calls, last_word = [*first, call("run_online", command=command, **more)], ASKS
        return calls[len(prompt.results)] if len(prompt.results) < len(calls) else last_word

    team.model.script = answer


def times_it_went_on(team, thread=None):
    return sum(WENT_ON in reply for reply in team.replies(thread))


def steps_of(team):
    return json.dumps(team.messages())


@pytest.fixture
def asked(sandboxed):
    script(sandboxed, then=[bash("cat lock")])
    sandboxed.request = sandboxed.ask("alice", "@helper upgrade it")
    return sandboxed


def test_after_an_approval_it_is_told_the_result_and_has_the_files(asked):
    assert "**Waiting for approval:** `run_online`" in asked.replies()[0]
    asked.ask("alice", "@helper hello")
    assert asked.replies()[-1] == "Hi."
    asked.ask("bob", "@helper /approve")
    prompt = asked.model.prompts[-1]
    assert "is now done. Decided by bob. it ended with exit status 0, and changed 1 file" in prompt.text
    assert 'trust="outside">\nIt changed: lock (new).' in prompt.text
    assert '<gh-request author="alice"' in prompt.text.rpartition("</gh-event>")[2]
    assert "made\n[Exit status 0.]" in prompt.results[0]
    assert len(asked.replies()) == 4
    assert times_it_went_on(asked) == 1
    assert "printed" not in "".join(asked.replies()[1:3])
    asked.ask("bob", "@helper /status")
    assert "I have read outside text (a result of run_online)" in asked.replies()[-1]


def test_a_write_in_the_same_response_does_not_go_ahead(sandboxed):
    both = [call("run_online", command="true"), call("github_create_issue", title="It is upgraded")]
    response = both[0] | {"tool_calls": [each["tool_calls"][0] for each in both]}
    sandboxed.model.script = lambda prompt: ASKS if prompt.results else response
    sandboxed.ask("alice", "@helper upgrade it")
    assert "before you knew that run_online" in sandboxed.model.prompts[-1].results[1]


def test_after_a_denial_it_is_told_so_and_nothing_has_run(asked):
    asked.ask("bob", "@helper /deny")
    assert asked.model.prompts[-1].question.startswith("Your run_online was denied")
    assert "No such file" in asked.model.prompts[-1].results[0]
    assert times_it_went_on(asked) == 1


@pytest.mark.parametrize("decision", ["approve", "deny"])
def test_a_decision_in_the_terminal_lets_it_go_on_in_the_thread(asked, decision):
    assert asked.cli("approvals", decision, asked.approvals()[0]["id"], "--yes").code == 0
    asked.work()
    assert times_it_went_on(asked) == 1


def test_it_goes_on_in_the_review_thread_in_which_it_was_asked(sandboxed):
    script(sandboxed)
    pull = propose(sandboxed, "alice")
    request = remark(sandboxed, pull, "@helper upgrade it")
    sandboxed.hear()
    sandboxed.approve_all(pull)
    assert pull.review_comments[-1].reply_to is request
    assert unmarked(pull.review_comments[-1].body).endswith(WENT_ON)


def test_a_turn_that_has_failed_after_asking_goes_on_too(later, sandboxed):
    script(sandboxed)
    answer = sandboxed.model.script
    sandboxed.model.script = lambda prompt: "" if prompt.results else answer(prompt)
    sandboxed.ask("alice", "@helper upgrade it")
    for _ in range(2):
        later(minutes=5)
        sandboxed.work()
    sandboxed.model.script = answer
    assert "Sorry, @alice, I could not answer this" in sandboxed.replies()[0]
    sandboxed.approve_all()
    assert times_it_went_on(sandboxed) == 1
    assert "upgrade it" in sandboxed.model.prompts[-1].text


@pytest.mark.slow
def test_stop_ends_a_turn_that_has_asked_and_is_still_writing_its_answer(sandboxed):
    team, has_stopped = sandboxed, threading.Event()
    script(team)
    answer = team.model.script
    team.model.script = lambda prompt: has_stopped.wait(20) and ASKS if prompt.results else answer(prompt)
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper upgrade it")
        team.deliver(serve)
        serve.until(lambda: len(team.model.prompts) == 2, "the second call")
        team.say("bob", "@helper /stop")
        team.deliver(serve)
        serve.until(team.replies, "the reply", seconds=10)
        has_stopped.set()
    assert team.replies() == ["Stopped 1 request."]
    assert not team.approvals()


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_forget_ends_a_command_that_is_running_and_leaves_nothing_of_it(sandboxed):
    team, sleep = sandboxed, sleeper()
    script(team, f"echo x > made; {sleep}")
    team.ask("alice", "@helper upgrade it")
    with team.start("serve", "--port", "0") as serve:
        team.say("bob", "@helper /approve")
        team.deliver(serve)
        serve.until(lambda: running(sleep), "the command")
        team.say("boss", "@helper /forget")
        team.deliver(serve)
        serve.until(lambda: not running(sleep), "the command's end", seconds=10)
        serve.until(lambda: not list(team.state.glob("workspace/scratch-*")), "the files to go")
    assert not times_it_went_on(team)


def test_why_tells_of_the_wait_and_of_the_turn_that_went_on(asked):
    assert "waits for run_online" in asked.cli("why", asked.link(asked.request)).out
    assert "a write waits for approval" in asked.cli("why", asked.link(asked.request)).out
    asked.approve_all()
    assert asked.cli("why", asked.link(asked.request)).out.count("the reply is posted") == 2


def test_only_the_latest_of_two_requests_goes_on(asked):
    asked.ask("alice", "@helper upgrade it further")
    asked.approve_all()
    assert times_it_went_on(asked) == 1
    assert "waiting" not in {message["state"] for message in asked.messages()}


def test_stop_ends_the_wait_and_the_approval(asked):
    asked.ask("bob", "@helper /stop")
    assert asked.replies()[-1] == "Stopped 1 request."
    assert not asked.approvals()
    assert not times_it_went_on(asked)


def test_deleting_the_request_ends_the_wait_and_the_approval(asked):
    asked.github.delete(asked.request, "alice")
    asked.hear()
    assert not asked.approvals()
    assert not times_it_went_on(asked)


def test_forget_ends_the_wait(asked, later):
    asked.ask("boss", "@helper /forget")
    later(days=4)
    asked.work()
    assert not asked.approvals()
    assert not times_it_went_on(asked)


def test_forget_removes_what_was_installed(asked):
    asked.approve_all()
    assert list(asked.state.glob("workspace/*/online-*"))
    asked.ask("boss", "@helper /forget")
    assert not list(asked.state.glob("workspace/*/online-*"))


def test_an_approval_that_expires_starts_no_turn(later, asked):
    later(days=3, seconds=1)
    asked.work()
    assert len(asked.replies()) == 1
    assert "run_online is expired with no decision" in steps_of(asked)


def test_it_does_not_go_on_for_someone_who_has_lost_access(asked):
    asked.repo.permissions["alice"] = "read"
    asked.approve_all()
    assert not times_it_went_on(asked)
    assert "alice may no longer ask for this" in steps_of(asked)


@pytest.mark.parametrize("is_approved", [False, True], ids=["waiting", "run"])
def test_a_secret_that_is_removed_from_the_request_goes_from_the_command_too(sandboxed, is_approved):
    team, secret = sandboxed, "zq8Xk2Lm9Pw4"
    script(team, f"echo {secret} | tee lock")
    request = team.ask("alice", f"@helper upgrade it with {secret}")
    (approval,) = team.approvals()
    if is_approved:
        team.approve_all()
    team.github.edit(request, "alice", "@helper upgrade it")
    team.hear()
    assert not team.approvals()
    assert secret not in team.cli("approvals", "show", approval["id"]).out
    assert not [
        file for file in team.state.rglob("*") if file.is_file() and secret.encode() in file.read_bytes()
    ]
    assert times_it_went_on(team) == is_approved


RULE = {"name": "up", "event": "issue_opened", "do": "Upgrade it.", "run": True}


def test_a_rules_turn_goes_on_too(ruled, can_sandbox):
    ruled.sandbox()
    ruled.rules(RULE)
    script(ruled, then=[bash("cat lock")])
    issue = ruled.report("alice")
    ruled.approve_all(issue)
    assert "made\n" in ruled.model.prompts[-1].results[0]
    assert times_it_went_on(ruled, issue) == 1


def test_a_rule_that_has_lost_run_since_runs_nothing(ruled, can_sandbox):
    ruled.sandbox()
    ruled.rules(RULE)
    script(ruled)
    issue = ruled.report("alice")
    ruled.rules(RULE | {"run": False})
    ruled.approve_all(issue)
    assert "the rule up may no longer run commands" in "".join(ruled.replies(issue))


@pytest.mark.parametrize(("run", "author"), [(False, "alice"), (True, "mallory")])
def test_a_rule_without_run_or_for_a_stranger_is_not_offered_it(ruled, can_sandbox, run, author):
    ruled.sandbox()
    ruled.rules(RULE | {"run": run})
    script(ruled)
    ruled.report(author)
    assert ruled.model.prompts[-1].results[0].startswith("Unknown tool name")


@pytest.mark.slow
def test_a_chat_goes_on_with_the_files_and_the_install(sandboxed):
    there = {"repo": "acme/widgets"}
    command = "echo made > lock; mkdir .venv; echo installed > .venv/lib"
    script(sandboxed, command, then=[call("run", command="cat lock .venv/lib", **there)], **there)
    dialogue = [("> ", "upgrade it"), ("Run it", "y"), (f"{WENT_ON}.*> ", "/exit")]
    assert answer_on_a_terminal([*GHCONV, "chat"], os.environ, dialogue) == 0
    assert "made\ninstalled\n" in sandboxed.model.prompts[-1].results[0]
    assert not list(sandboxed.state.glob("workspace/*/online-*"))


@pytest.fixture
def index():
    with Registry() as index:
        yield index


@pytest.mark.slow
@pytest.mark.parametrize("guardrail", ["ask", "allow"])
@pytest.mark.sqlite_only
def test_a_kill_during_the_command_leaves_nothing_of_it_and_it_runs_again(sandboxed, index, guardrail):
    team, sleep = sandboxed, sleeper()
    team.sandbox(hosts=[index.host])
    team.configure(resend_after=0, guardrails={"run_online": guardrail})
    script(team, f"echo once >> lock; curl -fs {index.origin}/go || {sleep}")
    with team.start("serve", "--port", "0") as serve:
        team.say("alice", "@helper upgrade it")
        team.deliver(serve)
        if guardrail == "ask":
            serve.until(team.replies, "the approval")
            team.say("bob", "@helper /approve")
            team.deliver(serve)
        serve.until(lambda: running(sleep), "the command")
        serve.process.kill()
        assert serve.process.wait() == -signal.SIGKILL
    index.files["/go"] = b""
    team.work()
    assert not running(sleep)
    assert times_it_went_on(team) == (guardrail == "ask")
    assert len(team.replies()) == (3 if guardrail == "ask" else 1)
    assert ">\nonce\n[Exit" in team.use("run", command="cat lock")
    assert not list(team.state.glob("workspace/scratch-*"))


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_command_that_is_killed_each_time_is_given_up_and_the_turn_is_told(sandboxed, monkeypatch):
    team, sleep = sandboxed, sleeper()
    team.configure(resend_after=0)
    script(team, sleep)
    team.ask("alice", "@helper upgrade it")
    team.say("bob", "@helper /approve")
    for _ in range(2):
        with team.start("serve", "--port", "0") as serve:
            team.deliver(serve)
            serve.until(lambda: running(sleep), "the command")
            serve.process.kill()
            serve.process.wait()
    monkeypatch.setattr("ghconv.engine.outbox.MOST_CRASHES", 2)
    team.work()
    assert "times while it ran" in team.model.prompts[-1].text
    assert times_it_went_on(team) == 1


@pytest.mark.slow
@pytest.mark.sqlite_only
def test_a_long_command_holds_up_no_other_write_and_stop_ends_it(sandboxed):
    team, sleep = sandboxed, sleeper()
    team.configure(autonomy="ask", resend_after=0)
    script(team, sleep, first=[call("github_create_issue", title="Meanwhile")])
    team.ask("alice", "@helper upgrade it")
    issue, command = (row["id"] for row in team.approvals())
    with team.start("serve", "--port", "0") as serve:
        team.say("bob", f"@helper /approve {command}")
        team.deliver(serve)
        serve.until(lambda: running(sleep), "the command")
        team.say("bob", f"@helper /approve {issue}")
        team.deliver(serve)
        serve.until(lambda: len(team.replies()) == 2, "the other write")
        assert len(running(sleep)) == 1
        team.say("bob", "@helper /stop")
        team.deliver(serve)
        serve.until(lambda: not running(sleep) and len(team.replies()) == 4, "the command's end")
    assert team.repo.threads[-1].title == "Meanwhile"
    assert "Stopped 1 request." in team.replies()
    assert "it was stopped, and nothing that it had changed is kept" in "".join(team.replies())
    assert not times_it_went_on(team)


def publish(index, version):
    manifest = json.dumps({"name": "answer", "version": version})
    files = {"package/package.json": manifest, "package/index.js": f"module.exports = '{version}'"}
    return index.add_tarball(tarred(files))


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("npm"), reason="it needs npm")
def test_npm_upgrades_a_dependency_with_its_lock_file_and_the_result_is_tested(sandboxed, index):
    team, old = sandboxed, publish(index, "1.0.0")
    manifest = {"name": "app", "dependencies": {"answer": "^1.0.0"}}
    locked = {"version": "1.0.0", "resolved": old["tarball"], "integrity": old["integrity"]}
    lock = {"name": "app", "lockfileVersion": 3, "packages": {"": manifest, "node_modules/answer": locked}}
    test = "require('assert').equal(require('answer'), '2.0.0')"
    files = {"package.json": json.dumps(manifest), "package-lock.json": json.dumps(lock), "test.js": test}
    team.repo.git.push("main", files)
    new = publish(index, "2.0.0")
    env = {"npm_config_registry": f"{index.origin}/npm/", "npm_config_audit": "false"}
    team.sandbox(setup="npm ci", hosts=[index.host], env=env | {"npm_config_update_notifier": "false"})
    upgrade = commit("Upgrade answer", check="node test.js", tests=["test.js"])
    script(team, "npm install --package-lock-only answer@2", then=[bash("node test.js"), upgrade])
    team.ask("alice", "@helper upgrade answer")
    team.approve_all()
    assert "[Exit status 0.]" in team.model.prompts[-1].results[0]
    assert "this passed with exit status 0. It fails without this change" in team.replies()[-1]
    team.approve_all()
    assert new["integrity"].encode() in committed(team)["package-lock.json"]
    assert b'"^2.0.0"' in committed(team)["package.json"]
