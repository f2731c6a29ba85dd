"""What the settings say of a repository stays with it, when it is renamed or goes to another owner."""

import io
import math

import pytest

from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from standins.model import StandInModel
from tests.support.ruled import TRIAGE

pytestmark = pytest.mark.postgres


@pytest.fixture
def local_model():
    with StandInModel(lambda prompt: "From the local model.") as model:
        yield model


def give_a_table(project, table="acme/widgets", **settings):
    project.repo.private = True
    project.configure(allowed_repos=["acme/*", "other/*"], repo={table: settings})
    project.github.orgs["other"] = {"helper"}
    project.github.add_repo("other/tools", **project.people)


def settings_in(parts, name):
    """Returns a repository's settings, as they are when work is about to be done there."""
    app = parts.app
    parts.task()  # Storing a thread also stores the name of its repository.
    parts.run(app.services.repo_names.follow(parts.run(app.github.repo(name))))
    return app.live.for_repo(name)


@pytest.mark.parametrize(
    ("table", "new_name"),
    [("acme/widgets", "acme/gadgets"), ("acme/widgets", "other/widgets"), ("acme/*", "other/widgets")],
)
def test_a_table_follows_its_repository(parts, table, new_name):
    give_a_table(parts, table, autonomy="read")
    settings_in(parts, "acme/widgets")
    parts.github.rename(parts.repo, new_name)
    assert settings_in(parts, new_name).autonomy == "read"


def test_a_renaming_before_ghconv_first_ran_is_followed(parts):
    give_a_table(parts, autonomy="read")
    parts.github.rename(parts.repo, "acme/gadgets")
    assert settings_in(parts, "acme/gadgets").autonomy == "read"


def test_the_table_stays_when_a_new_repository_takes_the_old_name(parts):
    give_a_table(parts, autonomy="read")
    settings_in(parts, "acme/widgets")
    parts.close()
    parts.github.rename(parts.repo, "acme/gadgets")
    parts.github.add_repo("acme/widgets", **parts.people)
    assert settings_in(parts, "acme/gadgets").autonomy == "read"


@pytest.mark.parametrize(
    ("transport", "table"), [("webhook", "acme/widgets"), ("sweep", "acme/*"), ("both", "acme/*")]
)
def test_a_private_session_stays_with_its_local_model(ruled, local_model, transport, table):
    ruled.transport = transport
    give_a_table(ruled, table, model_url=local_model.url)
    ruled.rules()
    ruled.say("alice", "@helper one")
    ruled.notice()
    ruled.github.rename(ruled.repo, "other/widgets")
    ruled.say("alice", "@helper two")
    ruled.notice()
    assert ruled.replies() == ["From the local model."] * 2
    assert ruled.model.prompts == []


def test_a_request_waits_and_says_why_while_a_tables_name_cannot_be_looked_up(team, local_model, later):
    give_a_table(team, model_url=local_model.url)
    team.github.rename(team.repo, "acme/gadgets")
    team.github.interfere("GET .*/repos/acme/widgets$", Response(502), times=math.inf)
    team.ask("alice", "@helper one")
    assert team.model.prompts == []
    assert "could not be looked up" in " ".join(team.cli("status").out.split())
    team.github.recover()
    later(minutes=1)
    team.work()
    assert team.replies() == ["From the local model."]


def test_a_chat_under_the_new_name_keeps_to_the_local_model(team, local_model, monkeypatch):
    give_a_table(team, model_url=local_model.url)
    team.ask("alice", "@helper one")
    team.github.rename(team.repo, "acme/gadgets")
    monkeypatch.setattr("sys.stdin", io.StringIO("hello\n"))
    assert "From the local model." in team.cli("chat", "acme/gadgets#1").out
    assert team.model.prompts == []


def test_a_guardrail_holds_for_a_shared_repository_that_was_renamed(parts):
    docs = parts.github.add_repo("acme/docs", **parts.people)
    tables = {"acme/docs": {"guardrails": {"github_create_issue": "deny"}}}
    parts.configure(allowed_repos=["acme/*"], shares=["acme/*"], repo=tables)
    settings_in(parts, "acme/widgets")
    parts.github.rename(docs, "acme/handbook")
    assert "guardrails deny" in parts.use("github_create_issue", repo="acme/handbook", title="A", body="B")
    assert docs.threads == []


@pytest.mark.machine_clock
@pytest.mark.parametrize("transport", ["webhook", "sweep", "both"])
def test_a_rule_goes_on_in_its_renamed_repository(ruled, transport):
    ruled.transport = transport
    ruled.rules(TRIAGE | {"repos": ["acme/widgets"]}, allowed_repos=["acme/*"])
    ruled.script(then="Triaged.")
    ruled.github.rename(ruled.repo, "acme/gadgets")
    assert ruled.replies(ruled.report()) == ["Triaged."]


def test_an_approved_write_does_not_go_to_a_repository_that_has_taken_the_name(worker):
    worker.configure(allowed_repos=["acme/*"], autonomy="ask")
    worker.turn(call("github_create_issue", title="Private plans", body="B"))
    worker.github.rename(worker.repo, "acme/gadgets")
    successor = worker.github.add_repo("acme/widgets", **worker.people)
    assert "acme/widgets is another repository" in worker.approve_all()
    assert successor.threads == []


@pytest.mark.parametrize("has_that_number", [True, False])
def test_a_stored_request_is_answered_though_another_repository_has_taken_the_name(worker, has_that_number):
    worker.configure(allowed_repos=["acme/*"])
    worker.say("alice", "@helper one")
    hooks = worker.github.take_hooks()
    worker.github.rename(worker.repo, "acme/gadgets")
    successor = worker.github.add_repo("acme/widgets", **worker.people)
    if has_that_number:
        worker.github.open(successor, "mallory", "Another")
    worker.hear(hooks)
    assert worker.replies() == ["Re: one"]
