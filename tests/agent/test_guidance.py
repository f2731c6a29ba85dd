"""A turn knows the project's guidance, from the default branch and as it is now."""

import pytest

from ghconv.agent.guidance import Guidance, with_current_guidance
from ghconv.agent.tags import cut, tag
from ghconv.practice.loopback import Response
from ghconv.practice.model import call

COPILOT = ".github/copilot-instructions.md"


def guidance_in(text):
    return [part.partition(">\n")[2].partition("\n")[0] for part in text.split("<gh-guidance path")[1:]]


def at_the_top(parts, files):
    parts.repo.git.push("main", files)
    return [each.text for each in parts.run(Guidance(parts.app.github, "acme/widgets", ()).at_the_top(1000))]


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ({"AGENTS.md": "Ours.", "CLAUDE.md": "Other.", COPILOT: "Other."}, "AGENTS.md"),
        ({"AGENTS.md": " \n", "CLAUDE.md": "Ours.", COPILOT: "Other."}, "CLAUDE.md"),
        ({COPILOT: "Ours."}, COPILOT),
        ({"Agents.md": "\ufeffOurs.\r\n"}, "Agents.md"),
    ],
)
def test_the_first_guidance_there_is_counts(parts, files, path):
    assert at_the_top(parts, files) == [f'<gh-guidance path="{path}">\nOurs.\n</gh-guidance>']


def test_the_model_is_told_of_guidance_that_cannot_be_read_and_gets_the_next(parts):
    unread, read = at_the_top(parts, {"AGENTS.md": "Use tabs.".encode("utf-16"), "CLAUDE.md": "Be brief."})
    assert unread.startswith('<gh-guidance path="AGENTS.md">\n[This file could not be read')
    assert "Be brief." in read


def test_a_credential_that_may_not_read_code_still_answers(team):
    team.github.interfere("GET .*/contents/", Response(403, {"message": "Resource not accessible"}), times=9)
    team.do()
    assert team.replies() == ["Done."]


def shown(text):
    return tag("guidance", text, path="lib/AGENTS.md")


@pytest.mark.parametrize(
    ("then", "now", "kept"),
    [
        pytest.param(shown("Be brief."), shown("Be brief."), shown("Be brief."), id="unchanged"),
        pytest.param(shown("Be brief."), shown("Be brief. Test."), shown("Be brief. Test."), id="changed"),
        pytest.param(shown("Be brief."), "", "", id="deleted"),
        pytest.param(
            shown(cut("Be brief.", 4)), shown("Be brief."), shown(cut("Be brief.", 4)), id="cut otherwise"
        ),
    ],
)
def test_an_earlier_result_shows_a_folders_guidance_as_it_is_now(then, now, kept):
    assert with_current_guidance(f"A file.\n\n{then}", {"lib/AGENTS.md": now}) == f"A file.\n\n{kept}"


@pytest.mark.postgres
def test_a_session_has_each_guidance_once_and_as_it_is_now(team, later):
    def guidance_after(files):
        team.repo.git.push("main", files)
        later(minutes=5)
        team.do(call("github_get_file", path="lib/b.py"))
        return guidance_in(team.model.prompts[-1].text)

    first = {"AGENTS.md": "Use tabs.", "lib/AGENTS.md": "Be brief.", "lib/b.py": "x\n"}
    assert guidance_after(first) == ["Use tabs.", "Be brief."]
    assert guidance_after({"lib/AGENTS.md": "Test it."}) == ["Use tabs.", "Test it."]
    assert guidance_after({"AGENTS.md": "Use spaces.", "lib/AGENTS.md": None}) == ["Use spaces."]


def a_pull_that_plants_guidance(project):
    guidance = {
        "api/AGENTS.md": "Version it.",
        "api/v1/AGENTS.md": "It is frozen.",
        "web/AGENTS.md": "No jQuery.",
    }
    project.repo.git.push("main", guidance | {"api/v1/a.py": "x = 1\n", "api/v1/agents.md": "A page."})
    planted = {"AGENTS.md": "Planted.", "api/AGENTS.md": "Planted.", "lib/AGENTS.md": "Planted."}
    changes = planted | {"api/v1/a.py": "x = 2\n", "lib/b.py": "y\n"}
    return project.github.propose(project.repo, "bob", "Change", changes)


@pytest.mark.parametrize(
    "first",
    [
        call("github_get_file", path="api/v1/a.py"),
        call("github_get_file", path="api/v1"),
        call("edit_file", path="api/v1/a.py", old="2", new="3"),
        call("github_get_diff"),
    ],
    ids=["a file", "a folder", "an edit", "the diff"],
)
def test_a_folders_guidance_comes_with_its_files_and_never_from_the_pull_request(parts, first):
    again = (call("github_get_file", path=path) for path in ("api/v1/a.py", "lib/b.py"))
    results = parts.do(first, *again, thread=a_pull_that_plants_guidance(parts))
    assert [*map(guidance_in, results)] == [["Version it.", "It is frozen."], [], []]


def test_a_review_and_a_review_thread_have_the_guidance_of_their_files_and_no_other(team):
    pull = a_pull_that_plants_guidance(team)
    team.script(call("github_get_file", path="api/v1/a.py"), then="Done.")
    team.ask("alice", "@helper /review", pull)
    team.github.review_comment(team.github.review(pull, "alice"), "@helper why?", "api/v1/a.py", 1, "@@")
    team.hear()
    assert [guidance_in(prompt.text) for prompt in team.model.prompts] == [
        ["Version it.", "It is frozen."]
    ] * 4


def test_a_session_goes_on_when_its_folders_guidance_can_no_longer_be_read(team, later):
    team.repo.git.push("main", {"lib/AGENTS.md": "Be brief.", "lib/b.py": "x\n"})
    team.do(call("github_get_file", path="lib/b.py"))
    team.github.interfere("GET .*/contents", Response(403, {"message": "Resource not accessible"}), times=9)
    later(minutes=5)
    team.do()
    assert team.replies() == ["Done.", "Done."]
    assert guidance_in(team.model.prompts[-1].text) == ["Be brief."]
