"""What `init` writes, and the variables that would outrank it."""

import os
import re
import stat

import pytest

from ghconv.domain.errors import UsageError
from ghconv.settings import load_settings
from ghconv.settings.draft import RECIPES, SettingsDraft, settings_with
from tests.support import ROOT

ANSWERS = {
    "allowed_repos": ["acme/widgets"],
    "api_url": "https://git.acme.example/api/v3",
    "provider": "token",
    "token": "the-token-1",
    "handle": "helper",
    "model": "local",
    "model_url": "http://localhost:11434/v1",
}


@pytest.fixture
def path(folder):
    return folder / "ghconv.toml"


def test_a_secret_goes_into_a_private_file_of_its_own(path):
    SettingsDraft(path, ANSWERS).write()
    modes = {file.name: stat.S_IMODE(file.stat().st_mode) for file in path.parent.iterdir()}
    assert modes == {"ghconv.toml": 0o600, "token": 0o600}
    assert "the-token-1" not in path.read_text()
    assert load_settings().token.reveal() == "the-token-1"


def test_a_vendors_key_goes_into_dotenv_beside_what_is_there(path):
    dotenv = path.with_name(".env")
    dotenv.write_text('ANTHROPIC_API_KEY="older"\nOTHER=kept\nexport ANTHROPIC_API_KEY=old\n')
    SettingsDraft(path, ANSWERS, {"ANTHROPIC_API_KEY": "the-key-1"}).write()
    assert dotenv.read_text() == 'OTHER=kept\nANTHROPIC_API_KEY="the-key-1"\n'


@pytest.mark.parametrize(
    "choices",
    [
        pytest.param({}, id="no sandbox"),
        pytest.param({"has_sandbox": True}, id="a sandbox"),
        pytest.param({"has_sandbox": True, "recipes": list(RECIPES)}, id="a sandbox and rules"),
    ],
)
def test_the_manuals_sandbox_tables_can_be_added_at_the_end(path, choices):
    SettingsDraft(path, ANSWERS, **choices).write()
    tables = re.search(r"(\[repo\..*?)```", (ROOT / "docs/sandbox.md").read_text(), re.DOTALL)[1]
    path.write_text(path.read_text() + tables.partition("\n\n")[0].replace("acme/api", "acme/widgets"))
    sandbox = load_settings().for_repo("acme/widgets").sandbox
    assert sandbox.enabled is bool(choices)
    assert "pip install" in sandbox.setup


@pytest.mark.parametrize(("has_sandbox", "running"), [(False, []), (True, ["review", "review-pushes", "ci"])])
def test_with_a_sandbox_each_rule_but_triage_may_run_code(path, has_sandbox, running):
    SettingsDraft(path, ANSWERS, has_sandbox=has_sandbox, recipes=list(RECIPES)).write()
    assert [rule.name for rule in load_settings().on if rule.run] == running


@pytest.mark.parametrize("place", ["the environment", ".env"])
@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("GHCONV_ALLOWED_REPOS", "acme/other"),
        ("GHCONV_HANDLE", "other"),
        ("GHCONV_MODEL", "other"),
        ("GHCONV_MODEL_URL", "http://127.0.0.1:9/v1"),
        ("GHCONV_API_URL", "http://127.0.0.1:9"),
        ("GHCONV_PROVIDER", "app"),
        ("GH_TOKEN", "another-token"),
    ],
)
def test_any_answer_that_a_variable_would_override_is_refused(path, place, variable, value):
    if place == ".env":
        path.with_name(".env").write_text(f"{variable}={value}\n")
    else:
        os.environ[variable] = value
    with pytest.raises(UsageError, match=f"{variable}.* is set in .*{place}, and would override"):
        settings_with(ANSWERS, path)


def test_a_variable_that_agrees_with_the_answer_is_no_obstacle(path):
    os.environ |= {"GITHUB_TOKEN": "the-token-1", "GHCONV_HANDLE": "@Helper"}
    assert settings_with(ANSWERS, path).handle == "helper"
