"""Secrets stay out of prompts and the store, and no mask of ours is written back."""

import re
import sysconfig
from pathlib import Path

import pytest

from ghconv.access.commits import check_rewrite, check_text, masked_diff
from ghconv.access.masks import is_numbered, is_shown_altered, mark_added, version_of
from ghconv.domain.errors import DeniedError
from ghconv.practice.model import call
from ghconv.text.redaction import redact
from ghconv.text.safe_markdown import clean
from tests.support.team import committing
from tests.support.values import KEY, PEM


@pytest.mark.parametrize(
    "code",
    [
        "def get_highs_and_lows_for_each_symbol():",
        "val weighs_AccordingToTheLatestCalibrationTable = 1",
        "def github_pat_is_missing_from_the_environment_of_the_release_job():",
        '<div class="task-proj-settings-panel-header-title-with-a-long-name">',
        '<div class="sk-proj-settings-panel-header-title-with-a-long-name">',
        "SLACK_TOKEN=xoxb-your-token-goes-here",
        "aws_access_key_id = AKIAIOSFODNN7EXAMPLE",
    ],
)
def test_code_that_only_looks_like_a_secret_is_read_and_committed_untouched(code):
    assert not is_shown_altered(code, ())
    check_text("a", "", code, ())
    assert masked_diff(f"+{code}", ()) == f"+{code}"


@pytest.mark.parametrize(
    "around", ["{}", "TOKEN_{}", '"a\\n{}"', "?t%3D{}", "x-access-token:{}@", "密钥{}是"]
)
def test_a_key_is_found_at_any_boundary(around):
    assert redact(around.format(KEY)) == around.format("[redacted]")


@pytest.mark.slow
def test_the_installed_packages_have_nothing_that_is_taken_for_a_secret():
    sources = [path.read_text(errors="replace") for path in Path(sysconfig.get_path("purelib")).rglob("*.py")]
    lines = (line for text in sources if redact(text) != text for line in text.split("\n"))
    assert len(sources) > 1000
    # One package's tests have a whole token made of x, which has the shape of a real one.
    assert [line for line in lines if redact(line) != line and "x" * 36 not in line] == []


def as_read(result):
    """Returns a file's text, as a model would take it from what it was shown."""
    return "".join(re.findall(r"^\d+\t(.*\n)", result, re.MULTILINE))


def test_a_file_is_never_written_back_or_copied_as_it_was_shown_and_can_still_be_edited(parts):
    lines = {"key": f'KEY = "{KEY}"\n', "pem": PEM, "long": "x" * 3000 + "\n", "tag": "<gh-request>\n"}
    parts.repo.git.push("main", {path: f"x = 1\n{line}" for path, line in lines.items()})
    parts.configure(guardrails={"github_commit": "allow"})
    gate = parts.gate()
    for path in lines:
        changed = as_read(parts.through(gate, "github_get_file", path=path)).replace("x = 1", "x = 2")
        assert parts.through(gate, "write_file", path=path, content=changed).startswith("Denied")
        assert parts.through(gate, "write_file", path="copy", content=changed).startswith("Denied")
        parts.through(gate, "edit_file", path=path, old="x = 1", new="x = 2")
    parts.through(gate, "github_commit", branch="ghconv/fix", message="Fix")
    committed = parts.repo.git.files("ghconv/fix")
    assert {path: committed[path][1] for path in lines} == {
        path: f"x = 2\n{line}" for path, line in lines.items()
    }


@pytest.mark.parametrize(
    ("text", "seen", "why"),
    [
        pytest.param(f"x = 1\nKEY = '{KEY}'\n", None, "masked, cut or escaped", id="it holds a key"),
        pytest.param("x = 1\n" * 9000, None, "longer than one reading", id="it has several pages"),
        pytest.param("x = 1\n", set(), "not read all of", id="only a part was read"),
        pytest.param("x = 1\n", {version_of("x = 0\n")}, "not read all of", id="it has changed since"),
    ],
)
def test_a_file_that_the_model_cannot_have_seen_is_not_written_whole(text, seen, why):
    with pytest.raises(DeniedError, match=why):
        check_rewrite("a.py", text, seen, 20_000, ())


@pytest.mark.parametrize(
    ("text", "numbered"), [("1\tx\n2\ty\n", True), ("1\tx\n3\ty\n", False), ("1\tx\ny\n", False)]
)
def test_line_numbers_are_recognised(text, numbered):
    assert is_numbered(text) is numbered


def test_a_file_is_not_written_with_its_line_numbers(parts):
    parts.repo.git.push("main", {"a.py": "x = 1\ny = 1\n"})
    written, committed = parts.do(*committing({"a.py": "1\tx = 2\n2\ty = 1\n"}))
    assert "would gain the line numbers" in written
    assert "would change nothing" in committed


def test_a_file_that_has_such_words_of_its_own_can_gain_more():
    check_text("a.py", 'a = "[redacted]"\n', 'a = "[redacted]"\nb = "[redacted]"\n', ())


def test_a_key_of_several_lines_is_masked_however_it_is_read(parts):
    pull = parts.github.propose(parts.repo, "bob", "A", {"key.pem": f"{PEM}last\n"})
    readings = [
        call("github_get_file", path="key.pem", ref="change-2"),
        call("github_get_file", path="key.pem", ref="change-2", start_line=3),
        call("github_get_diff"),
        call("grep", pattern="MII|last"),
        call("git_blame", path="key.pem", start_line=3),
        call("git_show", ref="HEAD"),
    ]
    for told in parts.do(*readings, thread=pull):
        assert "last" in told
        assert "MIIE" not in told
    assert b"MIIE" not in parts.on_disk()


def test_such_a_key_is_masked_in_a_review(team):
    pull = team.github.propose(team.repo, "bob", "A", {"key.pem": f"{PEM}last\n"})
    team.script(then="Done")
    team.ask("alice", "@helper /review", pull)
    assert "last" in team.model.prompts[-1].text
    assert "MIIE" not in team.model.prompts[-1].text
    assert b"MIIE" not in team.on_disk()


@pytest.mark.parametrize("way", ["webhook", "sweep"])
def test_our_own_token_in_a_comment_is_stored_nowhere(team, way):
    team.cli("sweep")
    token = team.settings["token"]
    team.issue = team.github.open(team.repo, "alice", f"Title {token}", f"Text {token}")
    team.say("bob", f"A note with {token}")
    team.say("alice", f"@helper is {token} right?")
    if way == "webhook":
        team.hear()
    else:
        team.cli("sweep")
    team.ask("alice", "@helper again")
    team.cli("backup", backup := team.folder / "backup.db")
    exported = team.cli("sessions", "export", "acme/widgets#2").out
    assert team.replies() == ["Re: is [redacted] right?", "Re: again"]
    assert token.encode() not in team.on_disk() + backup.read_bytes() + exported.encode()


def test_a_managed_user_is_pinged_only_by_their_whole_login():
    cleaned = clean("Thanks @alice_acme, not @bob_acme or @alice_acme_x.", may_ping={"alice_acme"})
    assert cleaned == "Thanks @alice_acme, not @\u200bbob_acme or @\u200balice_acme_x."


@pytest.mark.parametrize(
    ("old", "new", "read", "is_refused"),
    [
        pytest.param("", "[Cut: x] [3 lines left out] …(truncated) &lt;gh-a", "", False, id="nothing is cut"),
        pytest.param(f"k = {KEY}\n", f"k = {KEY}\nf('[redacted]')\n", "", False, id="the key stays"),
        pytest.param(f"k = {KEY}\n", f"k = {KEY}\n[…]\n", "", False, id="another mark"),
        pytest.param("", "f('[redacted]')\n", f"k = {KEY}\n", False, id="a key was read elsewhere"),
        pytest.param("", "[…]\n[redacted]\n", f"k = {KEY}\n" + "x" * 3000, False, id="at a line's start"),
        pytest.param(f"k = {KEY}\n", "key = [redacted]\n", "", True, id="in the key's place"),
        pytest.param("", "k = [redacted]\n", f"k = {KEY}\n", True, id="a copy of a masked line"),
        pytest.param("x" * 3000, "x" * 2000 + "[…]", "", True, id="in place of a line's end"),
    ],
)
def test_a_mark_is_refused_only_where_it_stands_for_unseen_text(old, new, read, is_refused):
    assert bool(mark_added(old, new, (), [read])) is is_refused
