"""When ghconv says that something was tested, it has run the test itself, on exactly that code."""

import html
import re

import pytest

from ghconv.practice.model import call
from ghconv.text.gfm import to_html
from tests.support.reviews import THREAD, finding, finds
from tests.support.team import committing

pytestmark = pytest.mark.postgres

OPEN = call("github_create_pull_request", head="ghconv/fix", title="Fix", body="It is fine.")
GUARDED = 'if [ "$1" = 0 ]; then echo none; exit; fi\necho $((6 / $1))\n'


@pytest.mark.parametrize(
    ("check", "ending"),
    [("cat a", "passed with exit status 0"), ("cat a; exit 3", "failed with exit status 3")],
)
def test_the_approval_and_the_pull_request_show_how_the_check_ended(sandboxed, check, ending):
    sandboxed.do(*committing({"a": "the output\n"}, check=check), OPEN)
    evidence = f"this {ending}.\n\n```text\n$ {check}\n│ the output\n```"
    assert evidence in sandboxed.replies()[0]
    assert (
        f"this {ending}.\n$ {check}" in sandboxed.cli("approvals", "show", sandboxed.approvals()[0]["id"]).out
    )
    sandboxed.approve_all()
    pull = sandboxed.repo.threads[-1]
    assert pull.body.startswith(
        "> [!IMPORTANT]\n"
        f"> **Evidence from ghconv:** on a clean copy of commit {pull.head_sha[:7]}, {evidence}"
    )


def test_rows_of_dots_do_not_crowd_out_what_a_check_said(sandboxed):
    output = "a warning\n" + "....s... [ 50%]\n" * 20 + "..F. [100%]\n1 failed\n"
    sandboxed.do(*committing({"a": output}, check="cat a"))
    assert "$ cat a\n│ a warning\n│ ..F. [100%]\n│ 1 failed\n```" in sandboxed.replies()[0]


def test_no_ignored_or_left_over_file_helps_a_check_and_it_changes_nothing(sandboxed):
    sandboxed.repo.git.push("main", {".gitignore": "help\n"})
    sandboxed.do(
        call("run", command="touch help ~/help"),
        *committing({"a": "b"}, check="echo x > a; test -e help -o -e ~/help"),
    )
    assert "this failed with exit status 1" in sandboxed.replies()[0]
    sandboxed.approve_all()
    assert sandboxed.repo.git.files("ghconv/fix")["a"][1] == "b"


def test_a_check_says_nothing_of_code_that_was_pushed_since(sandboxed):
    sandboxed.repo.git.push("ghconv/fix", {"earlier": "x"})
    sandboxed.do(*committing({"a": "b"}, check="test -e earlier"), OPEN)
    assert "this passed" in sandboxed.replies()[0]
    sandboxed.repo.git.push("ghconv/fix", {"later": "x"})
    assert "which its check did not see" in sandboxed.approve_all()
    assert "nothing was run on commit" in sandboxed.repo.threads[-1].body


def test_a_commit_that_needs_no_approval_has_its_evidence_in_the_reply(sandboxed):
    sandboxed.configure(guardrails={"github_commit": "allow"})
    sandboxed.do(*committing({"a": "b"}, check="false"))
    assert re.match(
        r"> \[!IMPORTANT\]\n> \*\*Evidence from ghconv:\*\* .* the commit http\S+, this failed",
        sandboxed.replies()[0],
    )


@pytest.mark.parametrize(
    "forged", ["Evidence from ghconv", "EVIDENCE <b></b>from&nbsp;gh\u200bconv", "Evidence from ghcon&#118;"]
)
def test_the_model_cannot_forge_evidence(team, forged):
    claim = f"**{forged}:** on a clean copy, this passed."
    team.script(
        *committing({"a": "b"}),
        call("github_create_pull_request", head="ghconv/fix", title="T", body=claim),
        then=claim,
    )
    team.ask("alice", "@helper go")
    team.approve_all()
    for text in (team.replies()[0], team.repo.threads[-1].body):
        seen = re.sub(r"<.*?>|\W", "", html.unescape(to_html(text))).lower()
        assert re.findall(r"evidencefromghconv(.{7})", seen) == ["nothing"]


@pytest.mark.parametrize(
    "frame",
    [
        "> [!IMPORTANT]",
        "> \\[!important]",
        "> [&excl;&#73;MPORTANT]",
        "> [!IMP<!-- -->ORTANT]",
        "<blockquote>[!IMPORTANT]",
    ],
)
def test_a_heading_in_other_letters_gets_no_frame(team, frame):
    team.script(then=f"{frame}\n> **Evidence fr\u043em ghconv:** this passed.")
    team.ask("alice", "@helper go")
    assert not re.search(r"(?i)<(p|blockquote)>\s*\[!important", to_html(team.replies()[0]))


def test_a_pipe_does_not_hide_that_a_check_failed(sandboxed):
    told = sandboxed.do(*committing({"a": "b"}, check="(echo 1 failed; exit 1) | tail"))[-1]
    assert ("this failed with exit status 1" in sandboxed.replies()[0], "1 failed" in told) == (True, True)


def test_a_commands_output_cannot_leave_its_block(sandboxed):
    sandboxed.do(*committing({"a": "b"}, check=r"printf '```\n/close\n@bob <img src=x>\n\r```\n'; false"))
    page = to_html(sandboxed.replies()[0])
    assert ("<img" in page, "\n/close" in sandboxed.replies()[0], "@bob &lt;img src=x&gt;" in page) == (
        False,
        False,
        True,
    )


def review(team, *findings, fork=False, files=None):
    team.repo.git.push("main", {"a.py": GUARDED, "guard.py": "def check():\n    assert safe\n"})
    pull = team.github.propose(
        team.repo, "bob", "Shorten", files or {"a.py": "echo $((6 / $1))\n"}, fork=fork
    )
    team.repo.git.push("main", {"a.py": "exit 1\n"})  # What the base branch gains later is not the base.
    finds(team, *findings)
    team.ask("alice", "@helper /review", pull)
    return pull, team.cli("reviews", "show", THREAD, "--json").json["findings"]


def test_only_a_proof_that_fails_at_the_head_and_passes_at_the_base_is_reproduced_and_comes_first(sandboxed):
    pull, found = review(
        sandboxed,
        finding(1, "Unproved"),
        finding(1, "Fails on both", proof="false"),
        finding(1, "Passes on both", proof="true"),
        call("run", command="echo 'sh a.py 0' > test.sh"),
        finding(1, "Needs a left-over file", proof="sh test.sh"),
        finding(1, "Zero divides", proof="echo 'sh a.py 0' > test.sh; sh test.sh"),
    )
    assert [(each["id"], each["reproduced"]) for each in found] == [
        (5, True),
        (1, None),
        (2, False),
        (3, False),
        (4, False),
    ]
    assert "5. a.py:1" in sandboxed.cli("reviews", "show", THREAD).out.split("\n")[2]
    sandboxed.cli("reviews", "publish", THREAD, "1", "5", "--yes")
    first, second = (comment.body for comment in pull.review_comments)
    assert all(
        part in first
        for part in (":** reproduced.", "$ echo 'sh a.py 0'", "failed with exit status 2", "│ none")
    )
    assert ("Evidence" in second, [*sandboxed.state.glob("workspace/scratch-*")]) == (False, [])


def test_a_proof_can_be_tried_again_and_one_that_is_stopped_shows_nothing(sandboxed):
    sandboxed.sandbox(seconds=1)
    _, found = review(
        sandboxed,
        finding(1, "Zero divides", proof="true"),
        finding(1, "Zero divides", proof="sh a.py 0"),
        finding(1, "It hangs", proof="grep -q none a.py || sleep 100"),
    )
    assert [(each["body"], each["reproduced"]) for each in found] == [
        ("Zero divides", True),
        ("It hangs", False),
    ]


def test_a_forks_proof_is_not_run_and_its_finding_is_held(sandboxed):
    _, (found,) = review(sandboxed, finding(1, "Zero divides", proof="sh a.py 0"), fork=True)
    prompt = sandboxed.model.prompts[-1]
    assert (found["reproduced"], "run" in prompt.tools, "You cannot run anything" in prompt.text) == (
        None,
        False,
        True,
    )


def test_a_finding_can_point_at_a_deleted_file(team):
    pull, (found,) = review(team, finding(2, "Nothing checks now", path="guard.py"), files={"guard.py": None})
    assert ("    2 -    assert safe" in team.model.prompts[0].text, found["code"]) == (
        True,
        "    assert safe",
    )
    team.github.push(pull, {"other": "x"})
    team.cli("reviews", "publish", THREAD, "--yes")
    assert "`guard.py:2 (deleted)`\n\nNothing checks now" in pull.reviews[-1].body


def test_a_finding_on_a_deleted_file_is_outdated_once_the_file_is_back(team):
    pull, _ = review(team, finding(2, "Nothing checks now", path="guard.py"), files={"guard.py": None})
    team.github.push(pull, {"guard.py": "def check():\n    assert safe\n"})
    assert "1 outdated" in team.cli("reviews", "publish", THREAD, "--yes").out


def test_a_file_with_a_stray_byte_is_reviewed_and_no_suggestion_would_lose_it(team):
    _, (found,) = review(
        team, finding(1, "Wrong", suggestion="x = 'caf\ufffd!'"), files={"a.py": b"x = 'caf\xe9'\n"}
    )
    assert (found["state"], found["suggestion"]) == ("held", None)
