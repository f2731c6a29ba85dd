"""Secrets stay out of the store, links carry nothing away, and no mask of ours is written back."""

import re
import sysconfig
from pathlib import Path

import pytest

from ghconv.practice.model import call
from ghconv.text.gfm import to_html
from ghconv.text.redaction import redact
from standins.model import together
from tests.support.team import committing
from tests.support.values import KEY, PEM


def as_read(result):
    """The file's text, as a model would take it from what it was shown."""
    return "".join(re.findall(r"^\d+\t(.*\n)", result, re.MULTILINE))


@pytest.fixture
def commits(team):
    team.configure(guardrails={"github_commit": "allow"})
    return lambda: {path: text for path, (_, text) in team.repo.git.files("ghconv/fix").items()}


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
def test_code_that_only_looks_like_a_secret_is_read_and_committed_untouched(team, commits, code):
    read = team.do(*committing({"a": code}), call("github_get_file", path="a", ref="ghconv/fix"))[-1]
    assert (commits()["a"], code in read) == (code, True)


@pytest.mark.parametrize(
    "around", ["{}", "TOKEN_{}", '"a\\n{}"', "?t%3D{}", "x-access-token:{}@", "密钥{}是"]
)
def test_a_key_is_found_at_any_boundary(around):
    assert redact(around.format(KEY)) == around.format("[redacted]")


def test_the_installed_packages_have_nothing_that_is_taken_for_a_secret():
    sources = [path.read_text(errors="replace") for path in Path(sysconfig.get_path("purelib")).rglob("*.py")]
    lines = (line for text in sources if redact(text) != text for line in text.split("\n"))
    assert len(sources) > 1000
    # One package's tests have a whole token made of x, which has the shape of a real one.
    assert [line for line in lines if redact(line) != line and "x" * 36 not in line] == []


@pytest.mark.parametrize(
    "line", [f'KEY = "{KEY}"\n', PEM, "x" * 3000 + "\n", "<gh-request>\n"], ids=["key", "pem", "long", "tag"]
)
@pytest.mark.parametrize("path", ["a.py", "copy.py"])
def test_a_file_is_never_written_back_as_it_was_shown(team, commits, line, path):
    team.repo.git.push("main", {"a.py": f"x = 1\n{line}"})

    def model(prompt):
        if len(prompt.results) == 1:
            return together(*committing({path: as_read(prompt.results[0]).replace("x = 1", "x = 2")}))
        return "Done." if prompt.results else call("github_get_file", path="a.py")

    team.model.script = model
    team.ask("alice", "@helper set x to 2")
    assert (team.model.prompts[-1].results[1][:6], list(team.repo.git.branches)) == ("Denied", ["main"])
    team.do(call("edit_file", path="a.py", old="x = 1", new="x = 2"), *committing({}))
    assert commits()["a.py"] == f"x = 2\n{line}"


@pytest.mark.parametrize(
    ("text", "change"),
    [
        pytest.param(f"x = 1\nKEY = '{KEY}'\n", {"content": "x = 2\nKEY = ''\n"}, id="the key is left out"),
        pytest.param("x = 1\n" * 9000, {"content": "x = 2\n" * 900}, id="only the first page is written"),
        pytest.param("x = 1\ny = 1\n", {"content": "1\tx = 2\n2\ty = 1\n"}, id="with its line numbers"),
    ],
)
def test_what_the_model_could_not_see_is_not_lost(team, commits, text, change):
    team.repo.git.push("main", {"a.py": text})
    told, _ = team.do(
        call("edit_file" if "old" in change else "write_file", path="a.py", **change), *committing({})
    )
    assert (told[:6], list(team.repo.git.branches)) == ("Denied", ["main"])


def test_a_file_that_has_such_words_of_its_own_can_gain_more(team, commits):
    team.repo.git.push("main", {"a.py": 'a = "[redacted]"\n'})
    team.do(*committing({"a.py": 'a = "[redacted]"\nb = "[redacted]"\n'}))
    assert commits()["a.py"].count("[redacted]") == 2


@pytest.mark.parametrize(
    "reading",
    [
        call("github_get_file", path="key.pem", ref="change-2"),
        call("github_get_file", path="key.pem", ref="change-2", start_line=3),
        call("github_get_diff"),
        call("grep", pattern="MII|last"),
        call("git_blame", path="key.pem", start_line=3),
        call("git_show", ref="HEAD"),
        None,
    ],
    ids=["file", "from its middle", "diff", "grep", "blame", "show", "review"],
)
def test_a_key_of_several_lines_is_masked_however_it_is_read(team, reading):
    pull = team.github.propose(team.repo, "bob", "A", {"key.pem": f"{PEM}last\n"})
    team.script(*filter(None, [reading]), then="Done")
    team.ask("alice", "@helper go" if reading else "@helper /review", pull)
    told = team.model.prompts[-1].text
    assert ("MIIE" in told, b"MIIE" in team.on_disk(), "last" in told) == (False, False, True)


@pytest.mark.parametrize("way", ["webhook", "sweep"])
def test_our_own_token_in_a_comment_is_stored_nowhere(team, way):
    team.cli("sweep")
    token = team.settings["token"]
    team.issue = team.github.open(team.repo, "alice", f"Title {token}", f"Text {token}")
    team.say("bob", f"A note with {token}")
    team.say("alice", f"@helper is {token} right?")
    team.hear() if way == "webhook" else team.cli("sweep")
    team.ask("alice", "@helper again")
    team.cli("backup", backup := team.folder / "backup.db")
    exported = team.cli("sessions", "export", "acme/widgets#2").out
    assert team.replies() == ["Re: is [redacted] right?", "Re: again"]
    assert token.encode() not in team.on_disk() + backup.read_bytes() + exported.encode()


LINKS = [
    "[the run](https://other.example/?d=PRIVATE)",
    '[the `run`](<https://other.example/a_(b)> "title")',
    "See https://other.example/?d=PRIVATE.",
    "<https://other.example/PRIVATE>",
    "www.other.example/PRIVATE",
    "[the run][1]\n\n[1]: https://other.example/PRIVATE",
    '<a href="https://other.example/PRIVATE">the run</a>',
    "[a](//other.example/PRIVATE) [b](/\\other.example) [c](&#104;ttps://other.example)",
    "[a]({site}@other.example/) {site}.other.example/",
    "PRIVATE@other.example",
    """<a title="href='#" href="//other.example/PRIVATE">a</a>""",
    '<a href="{site}&#9;.other.example/PRIVATE">a</a>',
    "[[nested]](https://other.example/PRIVATE)",
]


def links_in(team, reply, *, private=True, outside=True):
    team.repo.private = private
    issue = team.github.open(team.repo, "vera" if outside else "alice", "Title", "Text")
    team.model.script = lambda prompt: reply
    team.ask("alice", "@helper go", issue)
    return re.findall(r'<a [^>]*?\bhref="([^"]*)', to_html(team.replies(issue)[0]))


def test_a_private_thread_that_read_outside_text_links_to_no_other_host(team):
    site = team.github.origin
    assert [links_in(team, link.format(site=site)) for link in LINKS] == [[]] * len(LINKS)
    own = [f"{site}/acme/widgets/issues/1", f"{site}/acme", "#top"]
    assert links_in(team, f"[a]({own[0]}) <{own[1]}> [b]({own[2]}) {LINKS[0]}") == own
    assert team.replies(team.repo.threads[-1])[0].endswith("the run (`https://other.example/?d=PRIVATE`)")


@pytest.mark.parametrize("case", [{"private": False}, {"outside": False}], ids=str)
def test_elsewhere_links_stay_links(team, case):
    assert links_in(team, LINKS[0], **case) == ["https://other.example/?d=PRIVATE"]


def test_a_managed_user_in_the_thread_is_pinged(team):
    team.repo.permissions["alice_acme"] = "write"
    team.model.script = lambda prompt: "Thanks @alice_acme, not @bob_acme or @alice_acme_x."
    team.ask("alice_acme", "@helper hello")
    assert team.replies() == ["Thanks @alice_acme, not @\u200bbob_acme or @\u200balice_acme_x."]
