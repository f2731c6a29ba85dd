"""One response can hold a whole fix and its answer, and nothing in it builds on a step that went wrong."""

import pytest

from ghconv.engine.claim import Claim
from ghconv.practice.model import call
from standins.model import together
from tests.agent.lone_agent import cache_misses
from tests.agent.test_models import thinking, use
from tests.support.coding import COMMIT, OPEN

WRITE = call("write_file", path="a.txt", content="mended\n")
ANSWER = call("final_answer", text="The cause was a typo.")


def checked(check, **more):
    return call("github_commit", branch="ghconv/fix", message="Fix", check=check, **more)


def respond(team, *calls):
    """Has the model make these calls in one response. Returns the results, if it is then called again."""
    team.model.script = lambda prompt: "On second thoughts." if prompt.results else together(*calls)
    team.ask("alice", "@helper fix this")
    return team.model.prompts[-1].results


def waiting(team):
    return [row["tool"] for row in team.approvals()]


def test_a_fix_with_its_answer_takes_one_call(team):
    respond(team, WRITE, COMMIT, OPEN, ANSWER)
    assert len(team.model.prompts) == 1
    assert "The cause was a typo." in team.replies()[0]
    assert waiting(team) == ["github_commit", "github_create_pull_request"]


def test_writes_that_needed_no_approval_are_named_below_the_answer(team):
    team.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    respond(team, WRITE, COMMIT, OPEN, ANSWER)
    (reply,) = team.replies()
    assert len(team.model.prompts) == 1
    assert "`github_create_pull_request` was done: http" in reply.partition("a typo.")[2]


@pytest.mark.parametrize("vendor", ["anthropic", "openai", "google"])
def test_the_session_goes_on_from_such_an_answer(team, vendor):
    use(team, vendor)
    responses = [together(WRITE, ANSWER), "Yes."]
    team.model.script = thinking(lambda prompt: responses.pop(0))
    team.ask("alice", "@helper fix this")
    team.ask("alice", "@helper are you sure?")
    assert team.replies()[-1] == "Yes."
    assert cache_misses(team.model.prompts) == 0
    assert team.model.refused == []


@pytest.mark.parametrize(
    ("calls", "why"),
    [
        pytest.param([call("grep", pattern="Read"), ANSWER], "yet to read", id="after a search"),
        pytest.param([call("delete_file", path="gone"), ANSWER], "yet to read", id="after a failure"),
        pytest.param([call("use_tool", name="grep", describe=True), ANSWER], "yet to read", id="after help"),
        pytest.param([call("write_file", path="b/c", content=""), ANSWER], "yet to read", id="new guidance"),
        pytest.param([ANSWER, WRITE], "the last call", id="too early"),
        pytest.param([WRITE, call("final_answer")], "needs `text`", id="no text"),
        pytest.param([WRITE, call("final_answer", text="<think>So</think>")], "needs `text`", id="no words"),
    ],
)
def test_an_answer_is_not_used_while_the_model_has_more_to_see(team, calls, why):
    team.repo.git.push("main", {"b/AGENTS.md": "Sign each file.\n"})
    assert why in " ".join(respond(team, *calls))
    (reply,) = team.replies()
    assert "On second thoughts." in reply
    assert "typo" not in reply


@pytest.mark.parametrize(
    ("calls", "asked"),
    [
        pytest.param([call("github_get_file", path="gone"), WRITE, COMMIT], [], id="a read"),
        pytest.param([WRITE, call("run", command="false"), COMMIT], [], id="a command"),
        pytest.param([WRITE, checked("false | cat")], ["github_commit"], id="a check"),
    ],
)
def test_a_failed_step_stops_the_writes_after_it(sandboxed, calls, asked):
    *_, opened, answered = respond(sandboxed, *calls, OPEN, ANSWER)
    assert opened.startswith("Denied: you asked for this before you knew")
    assert answered.startswith("Not used")
    assert waiting(sandboxed) == asked


@pytest.mark.parametrize(
    ("calls", "is_used"),
    [
        pytest.param([call("run", command="echo x > a.txt"), checked("test -f a.txt")], True, id="silent"),
        pytest.param([call("run", command="echo x | tee a.txt"), COMMIT], False, id="output"),
        pytest.param([WRITE, call("run", command="sed -i s/no/yes/ a.txt"), COMMIT], False, id="no change"),
        pytest.param([WRITE, checked("true", tests=["a.txt"])], False, id="tests that show nothing"),
        pytest.param(
            [WRITE, call("write_file", path="t", content="test -f a.txt"), checked("sh t", tests=["t"])],
            True,
            id="tests that show the fault",
        ),
    ],
)
def test_an_answer_is_used_only_if_commands_hold_no_surprise(sandboxed, calls, is_used):
    respond(sandboxed, *calls, OPEN, ANSWER)
    assert ("The cause was a typo." in sandboxed.replies()[0]) is is_used
    assert waiting(sandboxed) == ["github_commit", "github_create_pull_request"]


def test_progress_names_each_tool_of_a_response_only_as_it_starts(team, monkeypatch):
    noted = []
    monkeypatch.setattr(Claim, "note_doing", lambda claim, doing: noted.append(doing))
    respond(team, WRITE, COMMIT)
    assert noted == [
        "So far I have called `write_file`. The latest is `write_file`.",
        "So far I have called `write_file`, `github_commit`. The latest is `github_commit`.",
    ]
