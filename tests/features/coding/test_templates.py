"""A pull request follows the repository's template, which the model is shown as it begins to work."""

import pytest

from ghconv.practice.model import call
from tests.support.team import committing

TEMPLATE = "<!-- Be kind -->\r\n## What changes\r\n\r\n## Why\r\n- [ ] I have run the tests\r\n"
FILLED = "## What changes\nA fix.\n## Why\nIt broke.\n- [ ] I have run the tests"


def with_template(parts, text=TEMPLATE, path="pull_request_template.md"):
    parts.configure(guardrails={"github_commit": "allow", "github_create_pull_request": "allow"})
    parts.repo.git.push("main", {path: text})
    parts.repo.git.push("ghconv/fix", {"a.py": "x\n"})


def opening(body="Fixes #1"):
    return call("github_create_pull_request", head="ghconv/fix", title="Fix", body=body)


@pytest.mark.parametrize(
    "path",
    [
        ".github/PULL_REQUEST_TEMPLATE.md",
        ".gitea/pull_request_template.md",
        "pull_request_template.md",
        "docs/pull_request_template.txt",
    ],
)
def test_a_pull_request_follows_the_template(parts, path):
    with_template(parts, path=path)
    shown, done = parts.do(opening(), opening(FILLED))
    assert "## What changes\n\n## Why" in shown
    assert done.startswith("Done")
    (pull,) = parts.repo.threads[1:]
    assert FILLED in pull.body
    assert "Nothing was done yet" in parts.use("github_update_pull_request", thread=pull, body="Less.")


def test_a_body_that_follows_the_template_needs_no_second_call(parts):
    with_template(parts)
    assert parts.do(opening(FILLED))[-1].startswith("Done")


def test_the_template_comes_with_the_first_change_and_one_without_parts_turns_nothing_back(parts):
    advice = "Add a line to CHANGES."
    with_template(parts, f"<!-- {advice} -->")
    told = parts.do(*committing({"b.py": "x\n", "c.py": "y\n"}), opening())
    assert [advice in each for each in told] == [True, False, False, False]
    assert told[-1].startswith("Done")
    assert advice in parts.use("github_update_pull_request", thread=parts.repo.threads[-1], body="Less.")


def test_a_session_is_shown_the_template_once(team):
    team.repo.git.push("main", {"pull_request_template.md": TEMPLATE})
    for path in ("a.py", "b.py"):
        team.do(call("write_file", path=path, content="x\n"))
    assert team.model.prompts[-1].text.count("<gh-template") == 1


@pytest.mark.parametrize(
    "look",
    [call("grep", pattern="x"), call("github_get_file", path="README.md"), call("run", command="ls")],
    ids=["grep", "a file", "run"],
)
def test_the_template_comes_with_the_first_look_at_the_code(boxed, look):
    with_template(boxed)
    assert ["<gh-template" in each for each in boxed.do(look, look)] == [True, False]


def test_in_a_pull_request_it_comes_only_with_another_branch(coder):
    with_template(coder)
    pull = coder.github.propose(coder.repo, "alice", "A change", {"new.py": "x = 1\n"})
    told = coder.do(call("grep", pattern="x"), call("checkout", ref="main"), call("list_files"), thread=pull)
    assert ["<gh-template" in each for each in told] == [False, True, False]


def test_who_cannot_open_a_pull_request_is_not_shown_it(coder):
    with_template(coder)
    coder.configure(guardrails={"github_create_pull_request": "deny"})
    assert "<gh-template" not in coder.use("grep", pattern="x")


def test_a_remark_in_bold_is_no_part_and_only_the_parts_that_lack_are_shown_again(coder):
    with_template(coder, "**Why**:\n\n- [x] It is tested\n\n**Note:** A bot reads this too.\n")
    _, turned_back = coder.do(call("list_files"), opening("- [ ] It is tested"))
    assert turned_back.endswith(">\n**Why**:\n</gh-template>")
    assert coder.do(opening("**Why**: it broke.\n- [ ] It is tested"))[0].startswith("Done")
