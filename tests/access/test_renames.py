"""What the settings say of a repository stays with it, when it is renamed or goes to another owner."""

import io
import math

import pytest

from ghconv.practice.loopback import Response
from ghconv.settings import Settings
from ghconv.settings.live import KnownNames, with_renames
from standins.model import StandInModel
from tests.support.ruled import TRIAGE

pytestmark = pytest.mark.postgres


@pytest.fixture
def local_model():
    with StandInModel(lambda prompt: "From the local model.") as model:
        yield model


def keep_local(team, local_model, table="acme/widgets"):
    team.repo.private = True
    team.configure(allowed_repos=["acme/*", "other/*"], repo={table: {"model_url": local_model.url}})
    team.github.orgs["other"] = {"helper"}
    team.github.add_repo("other/tools", **team.people)


@pytest.mark.parametrize(
    ("table", "new_name"),
    [("acme/widgets", "acme/gadgets"), ("acme/widgets", "other/widgets"), ("acme/*", "other/widgets")],
)
def test_a_private_session_stays_with_its_local_model(either_way, local_model, table, new_name):
    team = either_way
    keep_local(team, local_model, table)
    team.rules()
    team.say("alice", "@helper one")
    team.notice()
    team.github.rename(team.repo, new_name)
    team.say("alice", "@helper two")
    team.notice()
    assert team.replies() == ["From the local model."] * 2
    assert team.model.prompts == []


def test_a_renaming_before_ghconv_first_ran_is_followed(team, local_model):
    keep_local(team, local_model)
    team.github.rename(team.repo, "acme/gadgets")
    team.ask("alice", "@helper one")
    assert team.replies() == ["From the local model."]


def test_the_table_stays_when_a_new_repository_takes_the_old_name(team, local_model):
    keep_local(team, local_model)
    team.ask("alice", "@helper one")
    team.github.rename(team.repo, "acme/gadgets")
    team.github.add_repo("acme/widgets", **team.people)
    team.ask("alice", "@helper two")
    assert team.replies() == ["From the local model."] * 2


def test_a_request_waits_and_says_why_while_a_tables_name_cannot_be_looked_up(team, local_model, later):
    keep_local(team, local_model)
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
    keep_local(team, local_model)
    team.ask("alice", "@helper one")
    team.github.rename(team.repo, "acme/gadgets")
    monkeypatch.setattr("sys.stdin", io.StringIO("hello\n"))
    assert "From the local model." in team.cli("chat", "acme/gadgets#1").out
    assert team.model.prompts == []


def test_a_guardrail_holds_for_a_shared_repository_that_was_renamed(team):
    docs = team.github.add_repo("acme/docs", **team.people)
    tables = {"acme/docs": {"guardrails": {"github_create_issue": "deny"}}}
    team.configure(allowed_repos=["acme/*"], shares=["acme/*"], repo=tables)
    team.ask("alice", "@helper one")
    team.github.rename(docs, "acme/handbook")
    assert "guardrails deny" in team.use("github_create_issue", repo="acme/handbook", title="A", body="B")
    assert docs.threads == []


@pytest.mark.machine_clock
def test_a_rule_goes_on_in_its_renamed_repository(either_way):
    team = either_way
    team.rules(TRIAGE | {"repos": ["acme/widgets"]}, allowed_repos=["acme/*"])
    team.script(then="Triaged.")
    team.github.rename(team.repo, "acme/gadgets")
    assert team.replies(team.report()) == ["Triaged."]


def followed(history, **written):
    """`history` has the names of each repository, the present one last."""
    seen = [(repo_id, name) for repo_id, names in enumerate(history) for name in names]
    known = KnownNames(seen, {repo_id: names[-1] for repo_id, names in enumerate(history)})
    return with_renames(Settings(allowed_repos=["acme/*", "other/*"], **written), known)


@pytest.mark.parametrize(
    ("history", "covered"),
    [
        pytest.param([["acme/a", "acme/b"]], ("acme/a", "acme/b"), id="renamed"),
        pytest.param([["acme/a", "other/a"]], ("acme/a", "other/a"), id="gone to an allowed owner"),
        pytest.param([["acme/a", "stranger/a"]], ("acme/a",), id="gone to a stranger"),
        pytest.param([["acme/a", "acme/b"], ["acme/a"]], ("acme/a",), id="its name was taken"),
    ],
)
def test_which_names_a_right_covers(history, covered):
    server = {"url": "https://mcp.example.test", "repos": ["acme/a"], "tools": {"find": "read"}}
    settings = followed(history, shares=["acme/a"], mcp={"docs": server})
    assert settings.shares == covered
    assert settings.mcp["docs"].repos == covered


def test_a_table_for_the_new_name_outranks_the_old_one_key_by_key():
    tables = {"acme/a": {"autonomy": "read", "sandbox": {"enabled": True}}, "acme/b": {"autonomy": "ask"}}
    settings = followed([["acme/a", "acme/b"]], repo=tables).for_repo("acme/b")
    assert settings.autonomy == "ask"
    assert settings.sandbox.enabled


def test_a_former_owners_people_lose_their_rights():
    tables = {"acme/*": {"admins": ["carol"], "autonomy": "read"}}
    settings = followed([["acme/a", "other/a"]], repo=tables).for_repo("other/a")
    assert settings.admins == ()
    assert settings.autonomy == "read"


def test_an_approved_write_does_not_go_to_a_repository_that_has_taken_the_name(team):
    team.configure(allowed_repos=["acme/*"], autonomy="ask")
    team.use("github_create_issue", title="Private plans", body="B")
    team.github.rename(team.repo, "acme/gadgets")
    successor = team.github.add_repo("acme/widgets", **team.people)
    assert "acme/widgets is another repository" in team.approve_all()
    assert successor.threads == []


@pytest.mark.parametrize("has_that_number", [True, False])
def test_a_stored_request_is_answered_though_another_repository_has_taken_the_name(team, has_that_number):
    team.configure(allowed_repos=["acme/*"])
    team.say("alice", "@helper one")
    hooks = team.github.take_hooks()
    team.github.rename(team.repo, "acme/gadgets")
    successor = team.github.add_repo("acme/widgets", **team.people)
    if has_that_number:
        team.github.open(successor, "mallory", "Another")
    team.hear(hooks)
    assert team.replies() == ["Re: one"]
