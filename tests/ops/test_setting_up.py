"""`doctor` names a file that cannot be read as it was meant, and a setting that applies to nothing."""

import pytest

from ghconv.practice.model import call


@pytest.fixture
def team(team):
    team.model.script = lambda _: call("report_ready")
    return team


def problems(team):
    team.configure(webhook_secret=None)  # Then no hook is looked for.
    rows = team.cli("doctor", "--json").json
    return {
        row["check"]: row["detail"] for row in rows if row["result"] != "ok" and row["check"] != "sandbox"
    }


@pytest.mark.parametrize(
    ("path", "content", "cause"),
    [
        ("AGENTS.md", "Use tabs.".encode("utf-16"), "UTF-16"),
        ("CLAUDE.md", "Déjà vu.".encode("cp1252"), "not UTF-8"),
        (".github/pull_request_template.md", "## Why".encode("utf-16-le"), "UTF-16"),
        ("docs/PULL_REQUEST_TEMPLATE.md", "## 理由".encode("shift-jis"), "not UTF-8"),
        ("AGENTS.md", "日本語".encode("utf-16"), "UTF-16"),
        ("src/lib/AGENTS.md", "Use tabs.".encode("utf-16"), "UTF-16"),
        ("AGENTS.md", b"Use tabs. " * 2100, "is cut after 20,000 characters"),
    ],
    ids=[
        "UTF-16",
        "Windows",
        "UTF-16 with no mark",
        "Shift-JIS",
        "UTF-16 with no zero",
        "a folder's",
        "long",
    ],
)
def test_guidance_that_cannot_be_read_is_named(team, path, content, cause):
    team.repo.git.push("main", {path: content})
    detail = problems(team)["guidance of acme/widgets"]
    assert detail.startswith(path)
    assert cause in detail


def test_guidance_with_a_byte_order_mark_is_no_problem(team):
    team.repo.git.push("main", {"AGENTS.md": "\ufeffDéjà vu.\r\n"})
    assert problems(team) == {}


def test_the_model_is_told_of_guidance_that_cannot_be_read_and_gets_the_next(team):
    team.repo.git.push("main", {"AGENTS.md": "Use tabs.".encode("utf-16"), "CLAUDE.md": "Be brief."})
    team.do()
    assert '<gh-guidance path="AGENTS.md">\n[This file could not be read' in team.model.prompts[-1].text
    assert "Be brief." in team.model.prompts[-1].text


@pytest.mark.parametrize(
    ("form", "cause"),
    [
        ('"{}"\n', "quotation marks"),
        ("'{}'", "quotation marks"),
        ("\u201c{}\u201d", "quotation marks"),
        ("GITHUB_TOKEN={}\r\n", "a variable's name"),
        ('export GH_TOKEN="{}"', "a variable's name"),
        ('token = "{}"', "a variable's name"),
        ("GH_PAT={}", "a variable's name"),
        ("GITHUB_TOKEN_BOT:{}", "a variable's name"),
        ("<{}>", "angle brackets"),
        ("Bearer {}", "a space"),
    ],
)
def test_a_token_file_that_holds_more_than_the_token_is_named(team, form, cause):
    token, file = team.settings["token"], team.folder / "token"
    file.write_text(form.format(token))
    team.configure(token=None, token_file=str(file))
    result = team.cli("doctor")
    assert result.code == 2
    assert str(file) in result.out
    assert cause in result.out
    assert token not in result.out + result.err


@pytest.mark.parametrize(
    ("settings", "check"),
    [
        ({"repo": {"acme/wigets": {"autonomy": "read"}}}, '[repo."acme/wigets"]'),
        ({"shares": ["acme/wigets"]}, "shares"),
    ],
)
def test_a_misspelt_name_under_a_whole_owner_is_found(team, settings, check):
    team.configure(allowed_repos=["acme/*"], **settings)
    assert "Did you mean acme/widgets?" in problems(team)[check]


def test_a_table_for_a_repository_that_exists_is_no_problem(team):
    team.configure(allowed_repos=["acme/*"], repo={"Acme/Widgets": {"autonomy": "read"}})
    assert problems(team) == {}
