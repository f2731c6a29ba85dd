"""A webhook that tells of a check's end or of a push wakes what waits for it, unless it is a fork's."""

import json

import pytest

from ghconv.domain import topics
from ghconv.domain.errors import StoreError
from ghconv.engine.waking import News
from ghconv.github.forges import forge_at
from ghconv.intake.deliveries import Deliveries
from tests.support.listener import post
from tests.support.project import SECRET

GITHUB, GITEA = forge_at("https://api.github.com"), forge_at("https://gitea.example/api/v1")
HOME, FORK = {"id": 1, "full_name": "acme/widgets"}, {"id": 2, "full_name": "mallory/widgets"}
COMMIT, BRANCH = topics.of_commit(1, "abc"), topics.of_branch(1, "fix/it")


def ended_run(action="completed", **changes):
    run = {"head_sha": "abc", "head_repository": HOME, "event": "push", "conclusion": "success"}
    return "workflow_run", {"action": action, "workflow_run": run | changes}


def suite(action="completed", **changes):
    fields = {"head_sha": "abc", "head_branch": "fix/it", "app": {"slug": "circleci"}}
    return "check_suite", {"action": action, "check_suite": fields | changes}


def status(state="success", **more):
    return "status", {"sha": "abc", "state": state, **more}


def pull(action, old_title=None, **head):
    side = {"ref": "fix/it", "label": "fix/it", "sha": "abc", "repo": HOME} | head
    fields = {"number": 1, "title": "Fix", "created_at": "2026-01-01T00:00:00Z", "head": side}
    changes = {"changes": {"title": {"from": old_title}}} if old_title else {}
    return "pull_request", {"action": action, "pull_request": fields, **changes}


def forgejos_run(end, **changes):
    return f"action_run_{end}", {"action": end, "run": {"repository": HOME, "commit_sha": "abc", **changes}}


CASES = {
    "a run passes": (GITHUB, ended_run(), COMMIT),
    "a run is cancelled": (GITHUB, ended_run(conclusion="cancelled"), COMMIT),
    "a run begins": (GITHUB, ended_run("requested"), None),
    "a fork's run": (GITHUB, ended_run(head_repository=FORK), None),
    "the run of a fork that is gone": (GITHUB, ended_run(head_repository=None), None),
    "a run that a comment has started": (GITHUB, ended_run(event="issue_comment"), None),
    "a suite ends": (GITHUB, suite(), COMMIT),
    "a suite begins": (GITHUB, suite("requested"), None),
    "a fork's suite": (GITHUB, suite(head_branch=None), None),
    "a workflow's suite": (GITHUB, suite(app={"slug": "github-actions"}), None),
    "a status": (GITHUB, status("error", branches=[{"name": "fix/it"}]), COMMIT),
    "a pending status": (GITHUB, status("pending"), None),
    "a fork's status": (GITHUB, status(branches=[]), None),
    "a push": (GITHUB, ("push", {"ref": "refs/heads/fix/it"}), BRANCH),
    "a tag": (GITHUB, ("push", {"ref": "refs/tags/fix/it"}), None),
    "an odd push": (GITHUB, ("push", {"ref": 7}), None),
    "a pull request is pushed to": (GITHUB, pull("synchronize"), BRANCH),
    "it is closed": (GITHUB, pull("closed"), BRANCH),
    "it is made ready": (GITHUB, pull("ready_for_review"), BRANCH),
    "it is labelled": (GITHUB, pull("labeled"), None),
    "a fork's is pushed to": (GITHUB, pull("synchronize", repo=FORK), None),
    "Gitea: a status": (GITEA, status(), COMMIT),
    "Gitea: a push": (GITEA, ("push", {"ref": "refs/heads/fix/it"}), BRANCH),
    "Gitea: a pull request is pushed to": (GITEA, pull("synchronized"), BRANCH),
    "Gitea: it is closed, and its branch is gone": (GITEA, pull("closed", ref="refs/pull/1/head"), BRANCH),
    "Gitea: it is made ready": (GITEA, pull("edited", "WIP: Fix"), BRANCH),
    "Gitea: it gets another title": (GITEA, pull("edited", "Mend"), None),
    "Gitea: a fork's is closed": (GITEA, pull("closed", repo=FORK), None),
    "Gitea: one with no branch is closed": (GITEA, pull("closed", label=""), None),
    "Forgejo: a run passes": (GITEA, forgejos_run("success"), COMMIT),
    "Forgejo: a fork's run fails": (GITEA, forgejos_run("failure", is_fork_pull_request=True), None),
}


@pytest.mark.parametrize(("forge", "hook", "topic"), CASES.values(), ids=CASES)
def test_what_a_webhook_is_news_of(forge, hook, topic):
    event, fields = hook
    assert forge.read_event(event, json.dumps({"repository": HOME, **fields}).encode(), None).topic == topic


@pytest.fixture
def watched(watcher):
    """A pull request for whose branch, head and base a task waits."""
    pull, repo_id = watcher.github.propose(watcher.repo, "alice", "Fix", {"a": "1"}), watcher.repo.id
    branches = [topics.of_branch(repo_id, name) for name in (pull.head, "main")]
    watcher.topics = [topics.of_commit(repo_id, pull.head_sha), *branches]
    watcher.watch()
    return pull


def deliver(watcher):
    """Delivers the one webhook that is queued, and returns its status."""
    (hook,) = watcher.github.take_hooks()
    return watcher.run(post(watcher.app.webhook, [hook.body], hook.headers(SECRET)))[0]


def latest_reason(watcher):
    ((delivery, _),) = watcher.run(Deliveries(watcher.app.database).recent(1))
    return delivery.dropped


ACTS = {
    "a status": lambda github, pull: github.set_status(pull.repo, pull.head_sha, "ci", "success"),
    "a workflow passes": lambda g, pull: g.finish_workflow(pull.repo, g.add_check(pull, "ci", "success")),
    "a workflow fails": lambda g, pull: g.finish_workflow(pull.repo, g.add_check(pull, "ci", "failure")),
    "a push": lambda github, pull: github.push(pull, {"a": "2"}),
    "a push to the base": lambda github, pull: github.push_to(pull.repo, "main", {"a": "2"}),
    "it is closed": lambda github, pull: github.set_state(pull, "bob", "closed"),
}


@pytest.mark.postgres
@pytest.mark.parametrize("act", ACTS.values(), ids=ACTS)
def test_it_wakes_the_task_that_waits(watcher, watched, act):
    act(watcher.github, watched)
    watcher.hear()
    assert len(watcher.looks) == 1


def test_a_fork_whose_branch_has_the_same_name_wakes_nothing(watcher, watched):
    theirs = watcher.github.propose(watcher.repo, "mallory", "Mine", {"b": "1"}, fork=True)
    theirs.head, theirs.fork_sha = watched.head, watched.head_sha
    watcher.github.finish_workflow(watcher.repo, watcher.github.add_check(theirs, "ci", "success"))
    watcher.github.push(theirs, {"b": "2"})
    watcher.github.set_state(theirs, "mallory", "closed")
    watcher.hear()
    assert watcher.looks == []


def test_a_repository_that_is_not_allowed_wakes_nothing(watcher, watched):
    watcher.configure(allowed_repos=["acme/other"])
    watcher.github.push_to(watcher.repo, "main", {"a": "2"})
    watcher.hear()
    assert watcher.run(News(watcher.app.database).is_awaited(*watcher.topics))
    assert latest_reason(watcher) == "acme/widgets is not in allowed_repos"


@pytest.mark.parametrize(
    ("branch", "ending"), [("main", "it woke the work that waited for it"), ("old", "nothing waited for it")]
)
def test_its_delivery_says_what_it_did(watcher, watched, branch, ending):
    watcher.repo.git.branches["old"] = watched.head_sha
    watcher.github.push_to(watcher.repo, branch, {"a": "2"})
    assert deliver(watcher) == 204
    assert latest_reason(watcher) == f"push is only news for work that waits; {ending}"


def test_a_wake_shares_its_deliverys_commit_and_tells_the_scheduler(watcher, watched, monkeypatch):
    database, commits, rung = watcher.app.database, [], []
    transact = database.transact
    monkeypatch.setattr(database, "transact", lambda work: commits.append(work) or transact(work))
    monkeypatch.setattr(watcher.app.webhook, "on_stored", rung.append)
    watcher.github.push_to(watcher.repo, "main", {"a": "2"})
    deliver(watcher)
    assert len(commits) == 1
    assert len(rung) == 1


@pytest.mark.parametrize("step", ["read", "transact"])
def test_news_that_the_store_cannot_take_does_not_fail_its_delivery(watcher, watched, monkeypatch, step):
    async def fail(work):
        raise StoreError("The disk is full.")

    monkeypatch.setattr(watcher.app.database, step, fail)
    watcher.github.push_to(watcher.repo, "main", {"a": "2"})
    assert deliver(watcher) == 204
