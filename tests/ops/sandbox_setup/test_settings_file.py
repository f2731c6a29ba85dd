"""What is written into the settings file, and all that stays as a person wrote it."""

import tomllib

import pytest

from ghconv.domain.errors import UsageError
from ghconv.ops.sandbox_setup.plan import Proposal
from ghconv.ops.sandbox_setup.settings_file import SettingsFile
from ghconv.ops.sandbox_setup.table import Change, changes_for
from ghconv.settings.schema import SandboxSettings

START = '# Mine.\nallowed_repos = ["a/*"]   # All of them.\n'
PROPOSAL = Proposal(setup="one &&\ntwo", mounts=("/new",), env={"NEW": "1"})


@pytest.fixture
def file(tmp_path):
    return SettingsFile(tmp_path / "ghconv.toml", "a/b")


def changes(file, proposal=PROPOSAL, gone=()):
    settings = file.settings_with([])
    own = settings.repo["a/b"].sandbox if "a/b" in settings.repo else SandboxSettings()
    return changes_for(proposal, own, settings.for_repo("a/b").sandbox, gone)


def written(file, text, proposal=PROPOSAL):
    file.path.write_bytes(text.encode())
    file.write(changes(file, proposal))
    return file.path.read_bytes().decode()


def test_a_new_table_goes_at_the_end(file):
    before = START + '\n[repo."a/b"]\nimages = false\n\n# Costs.\n[budget]\n# daily_usd = 5'
    assert written(file, before) == before + (
        "\n\n[repo.\"a/b\".sandbox]\nenabled = true\nsetup = '''\none &&\ntwo'''\nmounts = [\"/new\"]\n"
        '\n[repo."a/b".sandbox.env]\nNEW = "1"\n'
    )


@pytest.mark.parametrize(("start", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "Windows"])
def test_a_table_keeps_its_comments_and_its_layout(file, start, line_end):
    def saved(text):
        return start + (START + text).replace("\n", line_end)

    before = """
[repo."a/b".sandbox]  # The heading.
setup  = 'old'  # Why.
mounts = [
    "~/old",  # The first.
]

# Costs.
[budget]
"""
    after = """
[repo."a/b".sandbox]  # The heading.
setup  = '''
one &&
two'''  # Why.
mounts = [
    "~/old",  # The first.
    "/new",
]
enabled = true
env = {NEW = "1"}

# Costs.
[budget]
"""
    assert written(file, saved(before)) == saved(after)


@pytest.mark.parametrize(
    "text",
    [
        '[repo."a/b".sandbox]\nmounts = ["/old"]\nenv = { OLD = "1" }',
        '[repo."a/b".sandbox]\nmounts = "/old"\nenv.OLD = 1\n',
        '[Repo."A/B".Sandbox]\nMounts = ["/old"]\n[Repo."A/B".Sandbox.Env]\nOLD = "1"\n',
        '[repo."a/b"]\nsandbox = { mounts = ["/old"], env = { OLD = "1" } }\n',
        '[repo."a/b"]\nsandbox.mounts = ["/old"]\nsandbox.env.OLD = "1"\nimages = true\n',
        '[repo."a/b"]\nsandbox.mounts = ["/old"]\n[sandbox.env]\nOLD = "1"\n',
        'repo."a/b".sandbox.mounts = ["/old"]\nsandbox.env.OLD = "1"\n',
        '[repo."a/b".sandbox.env]\nOLD = "1"\n[budget]\n[repo."a/b".sandbox]\nmounts = ["/old"]\n',
        '[sandbox]\nmounts = ["/old"]\nenv = { OLD = "1" }\n',
        'repo = { "a/c" = { images = false } }\nsandbox = { mounts = ["/old"], env = { OLD = "1" } }\n',
        'repo."a/c".images = false\nsandbox = { mounts = ["/old"], env = { OLD = "1" } }\n',
    ],
    ids=range(11),
)
def test_however_a_table_is_written_it_is_added_to_and_only_once(file, text):
    written(file, START + text)
    sandbox = file.settings_with([]).for_repo("a/b").sandbox
    assert sandbox.setup == PROPOSAL.setup
    assert list(map(str, sandbox.mounts)) == ["/old", "/new"]
    assert sandbox.env == {"OLD": "1", "NEW": "1"}
    assert changes(file) == []


def test_an_edit_that_would_change_something_else_is_refused(file, monkeypatch):
    monkeypatch.setattr("tomlkit.dumps", lambda document: "images = false")
    file.path.write_text(START)
    with pytest.raises(UsageError, match=r'under the heading \[repo."a/b".sandbox\]'):
        file.write([Change("enabled", True)])
    assert file.path.read_text() == START


@pytest.mark.parametrize(
    "command", ["a '''\nb", "a\nb'", 'a "\\n" \\\nb', "é\n税", "a\tb\nc\x1b\x7f."], ids=range(5)
)
def test_a_command_is_written_as_it_is(file, command):
    text = written(file, START, Proposal(setup=command))
    assert tomllib.loads(text)["repo"]["a/b"]["sandbox"]["setup"] == command


@pytest.mark.parametrize(
    ("text", "replaced"),
    [
        ('[repo."a/b".sandbox]\nmounts = ["/old"]', []),
        ('[repo."a/b".sandbox]\nenabled = false\nsetup = "mine"', ["enabled", "setup"]),
        ('[sandbox]\nsetup = "everyone\'s"\nenv.NEW = "2"', ["env.NEW"]),
    ],
)
def test_which_changes_need_a_persons_consent(file, text, replaced):
    file.path.write_text(START + text)
    assert [change.key for change in changes(file) if change.replaces] == replaced


def test_a_mount_that_is_gone_is_taken_out_only_with_consent(file):
    file.path.write_text(START + '[repo."a/b".sandbox]\nmounts = ["/gone", "/old"]')
    assert Change("mounts", ["/old", "/new"], replaces=True) in changes(file, gone=["/gone"])


def test_the_file_keeps_its_mode_and_a_link_to_it_stays(file, tmp_path):
    (real := tmp_path / "real.toml").touch(0o640)
    file.path.symlink_to(real)
    written(file, START)
    assert file.path.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o640
