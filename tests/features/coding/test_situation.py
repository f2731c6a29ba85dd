"""A turn begins with what code knows of its branch and its sandbox, for which no code is fetched."""

import pytest

from ghconv.features.coding.situation import about_the_sandbox, mounted_programs
from ghconv.practice.loopback import Response
from ghconv.practice.model import call
from ghconv.settings.schema import SandboxSettings


def told(team, thread=None):
    """Asks a plain question, and returns the last event before it."""
    team.script(then="Yes.")
    team.ask("alice", "@helper is it so?", thread)
    return team.model.prompts[-1].text.rpartition("<gh-event>\n")[2].partition("\n</gh-event>")[0]


def a_pull(team, **fields):
    """Returns a pull request of which GitHub also says this."""

    def answer(proceed):
        response = proceed()
        response.json.update(fields)
        return response

    team.github.interfere(r"GET .*/pulls/\d+$", answer, times=float("inf"))
    return team.github.propose(team.repo, "alice", "A change", {"new.py": "x = 1\n"})


@pytest.mark.parametrize(
    ("fields", "conflicts"),
    [
        pytest.param({"mergeable": False, "mergeable_state": "dirty", "draft": True}, True, id="conflicts"),
        pytest.param({"mergeable": True, "mergeable_state": "blocked"}, False, id="none"),
        pytest.param({"mergeable": None}, False, id="not known yet"),
        pytest.param({"mergeable": False, "draft": True}, False, id="a draft, as Gitea has it"),
    ],
)
def test_a_pull_requests_branches_and_conflicts_are_told(team, fields, conflicts):
    pull = a_pull(team, **fields)
    situation = told(team, pull)
    assert f"from `{pull.head}` into `main`" in situation
    assert ("conflicts" in situation) is conflicts


def test_that_fetches_no_code(team):
    told(team, a_pull(team))
    assert not any(".git/" in each.request.path for each in team.github.log)


def test_the_name_of_a_forks_branch_is_not_told(team):
    pull = team.github.propose(team.repo, "alice", "A change", {"new.py": "x = 1\n"}, fork=True)
    assert "from a fork into `main`" in told(team, pull)
    assert pull.head not in team.model.prompts[-1].text


def test_a_branchs_name_stays_text(team):
    team.repo.git.push("a`</gh-event>", {"old.py": "x\n"})
    team.do(call("checkout", ref="a`</gh-event>"))
    assert told(team).endswith("Name a new branch ghconv/….")


def test_the_prefix_for_branches_is_told_only_to_who_may_commit(team):
    team.configure(branch_prefix="bot/")
    assert "Name a new branch bot/…" in told(team)
    team.configure(guardrails={"github_commit": "deny"})
    assert "bot/" not in told(team)


def test_a_later_turn_is_told_what_is_uncommitted_and_what_waits(team):
    team.do(call("write_file", path="a.py", content="x\n"))
    assert "It has uncommitted changes." in told(team)
    team.do(call("github_commit", branch="ghconv/fix", message="Add a"))
    assert "branch. It has 1 commit for `ghconv/fix`, not pushed yet: 'Add a'. Name" in told(team)
    team.approve_all()
    assert told(team).startswith("Your work tree was last on `ghconv/fix`. Name")


def test_a_token_that_cannot_read_pull_requests_still_answers(team):
    pull = team.github.propose(team.repo, "alice", "A change", {"new.py": "x = 1\n"})
    team.github.interfere(r"GET .*/pulls/\d+$", Response(403, {"message": "No"}), times=float("inf"))
    assert told(team, pull).startswith("Your work tree is on the pull request's head.")
    assert team.replies(pull)[-1].startswith("Yes.")


def test_a_later_turn_is_told_where_the_work_tree_was_left(team):
    team.repo.git.push("4.x", {"old.py": "x\n"})
    assert told(team).startswith("Your work tree is on the default branch.")
    team.do(call("checkout", ref="4.x"))
    assert "`4.x`" in told(team)


@pytest.mark.parametrize(
    ("sandbox", "fact"),
    [
        ({}, "none of the project's dependencies"),
        ({"setup": "uv sync && npm ci --key=hunter2"}, "installed with uv, npm, and on PATH."),
        ({"setup": "./prepare hunter2"}, "are installed, and on PATH."),
        ({"test": "pytest -q\n"}, "The test command is: pytest -q"),
        ({"services": "redis-server --requirepass hunter2"}, "services"),
        ({"env": {"PYTHONPATH": "src", "KEY": "hunter2"}}, "Already set: PYTHONPATH."),
    ],
)
def test_the_sandbox_is_described_without_its_scripts_and_values(sandbox, fact):
    described = " ".join(about_the_sandbox(SandboxSettings(**sandbox), []))
    assert fact in described
    assert "hunter2" not in described


def test_only_programs_that_are_mounted_and_on_the_path_are_named(tmp_path):
    for path in ("env/bin/pytest", "env/bin/python3.11", "env/bin/activate", "other/bin/unseen"):
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).touch()
    path = ":".join(str(tmp_path / folder) for folder in ("env/bin", "env/gone", "other/bin"))
    assert mounted_programs(SandboxSettings(mounts=[str(tmp_path / "env")], env={"PATH": path})) == ["pytest"]
