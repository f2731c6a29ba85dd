"""Drafts the settings that `init` writes, and finds the variables that would outrank them."""

import json
import os
import stat
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import NamedTemporaryFile

from ghconv.domain.errors import UsageError
from ghconv.settings.credentials import Secret
from ghconv.settings.load import settings_from, variable_sources
from ghconv.settings.schema import Settings
from ghconv.settings.sources import ALIASES, PREFIX, SECRETS, SettingsSource, read_text

TRIAGE_LABELS = ("bug", "enhancement", "question", "documentation")
RECIPES = {
    "triage": """
# Anyone's new issue reaches the model. Of these labels, it applies those that the repository has.
[[on]]
name = "triage"
event = "issue_opened"
do = "Look for duplicates, label it, and ask for what is missing."
labels = {labels}
""",
    "reviews": """
# Findings are held until a member publishes them.
[[on]]
name = "review"
event = "pull_request_opened"
do = "/review"
{run}
[[on]]
name = "review-pushes"
event = "pull_request_pushed"
do = "/review"
{run}""",
    "ci": """
[[on]]
name = "ci"
event = "ci_failed"
do = "Explain why CI failed, and what would mend it."
{run}""",
}


_FILE_NAMES = {
    "token": "token",
    "app_private_key": "app.pem",
    "webhook_secret": "webhook-secret",
    "model_key": "model-key",
}
_COMMENTS = {
    "allowed_repos": "Where the bot may answer: owner/name, or owner/*.",
    "api_url": "The API of your GitHub, Gitea or Forgejo.",
    "provider": "How it signs in there. A secret's path starts at this folder.",
    "handle": "The name that it answers to.",
    "webhook_path": "The path in the hook's URL.",
    "webhook_secret": "The same as in the hook's settings.",
    "model": "vendor:name, with that vendor's key in .env; or a plain name with model_url.",
}
_CREDENTIAL = ("provider", "token", "app_id", "app_private_key")
_ORDER = ("allowed_repos", "api_url", *_CREDENTIAL, "handle", "webhook_secret", "webhook_path")
_HEAD = "# ghconv's settings. `ghconv doctor` checks them, and docs/settings.md has every key.\n"
_TAIL = """
# People with write access may ask. To choose them yourself:
# allowed_senders = ["octocat"]

# Commits and pull requests wait for approval. To make every write wait:
# autonomy = "ask"
"""
_SANDBOX = """
# The agent may run commands here. Every key that is not the sandbox's belongs above this table.
[sandbox]
enabled = true
# It has no network. `ghconv sandbox setup REPO` adds a table that installs a repository's dependencies.
"""
_RULES = """
# Rules start work without being asked. `ghconv rules try URL` shows what they would do, and docs/rules.md
# has more. Every key that is not a rule's belongs above these tables.
"""


def recipe(name: str, labels: Sequence[str] = TRIAGE_LABELS, *, has_sandbox: bool = False) -> str:
    """Returns the TOML of a recipe's rules.

    With a sandbox, a rule that works on code may run it. A triage, which strangers steer, may not.
    """
    return RECIPES[name].format(labels=json.dumps(labels), run="run = true\n" if has_sandbox else "")


@dataclass
class SettingsDraft:
    """Holds the answers that `init` has so far, and writes them as files."""

    path: Path
    values: dict[str, object] = field(default_factory=dict)
    variables: dict[str, str] = field(default_factory=dict)
    """The variables for `.env`, which hold the key of the model's vendor."""
    has_sandbox: bool = False
    recipes: list[str] = field(default_factory=list)
    """The chosen keys of `RECIPES`."""
    labels: Sequence[str] = TRIAGE_LABELS

    @property
    def rules_text(self) -> str:
        return "".join(recipe(name, self.labels, has_sandbox=self.has_sandbox) for name in self.recipes)

    def files(self) -> dict[Path, str]:
        """Returns the files' texts, the settings last, so that they never name a secret that is not there."""
        secrets = {
            self.path.with_name(_FILE_NAMES[key]): f"{str(value).strip()}\n"
            for key, value in self.values.items()
            if key in SECRETS
        }
        ordered = sorted(self.values, key=lambda key: _ORDER.index(key) if key in _ORDER else len(_ORDER))
        text = _HEAD + "".join(map(self._line, ordered)) + _TAIL
        if self.has_sandbox:
            text += _SANDBOX
        if self.recipes:
            text += _RULES + self.rules_text
        return secrets | self._dotenv() | {self.path: text}

    def write(self) -> None:
        for path, text in self.files().items():
            write_private(path, text)

    def _line(self, key: str) -> str:
        name, value = (f"{key}_file", _FILE_NAMES[key]) if key in SECRETS else (key, self.values[key])
        comment = f"\n# {_COMMENTS[key]}\n" if key in _COMMENTS else ""
        return f"{comment}{name} = {json.dumps(value, ensure_ascii=False)}\n"

    def _dotenv(self) -> dict[Path, str]:
        """Returns `.env` with our variables set, and all else that is there kept."""
        if not self.variables:
            return {}
        path = self.path.with_name(".env")
        old = read_text(path).splitlines() if path.exists() else []
        kept = [line for line in old if _variable_in(line) not in self.variables]
        ours = [f"{name}={json.dumps(value)}" for name, value in self.variables.items()]
        return {path: "\n".join([*kept, *ours, ""])}


def _variable_in(line: str) -> str:
    return line.partition("=")[0].removeprefix("export ").strip()


def write_private(path: Path, text: str, *, like: os.stat_result | None = None) -> None:
    """Writes a file whole or not at all. It has mode 0600, or the owner and mode that `like` has."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with NamedTemporaryFile(dir=path.parent, delete=False) as file:
            try:
                file.write(text.encode())
                file.flush()
                if like:
                    os.fchown(file.fileno(), like.st_uid, like.st_gid)
                    os.fchmod(file.fileno(), stat.S_IMODE(like.st_mode))
                os.fsync(file)
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        remedy = "Check its folder, or name another with --config."
        raise UsageError(f"Cannot write {path}: {error.strerror}. {remedy}") from None


def settings_with(answers: Mapping[str, object], path: Path) -> Settings:
    """Returns the settings that every command will have once these answers are in the file at `path`.

    Raises if a variable would change one of the answers.
    """
    given, above = SettingsSource("your answer", dict(answers)), variable_sources(path)
    meant, in_force = settings_from([*above, given]), settings_from([given, *above])
    for key in answers:
        if _plain(getattr(meant, key)) != _plain(getattr(in_force, key)):
            refuse_if_set(key, path)
    return in_force


def refuse_if_set(key: str, path: Path, *, instead_of: str | None = None) -> None:
    """Raises if a variable sets the key. `instead_of` names the answer that it spoils, if that is another."""
    for source in reversed(variable_sources(path)):
        if key in source.values:
            names = " or ".join([*ALIASES.get(key, ()), PREFIX + key.upper()])
            also = ", or its _FILE form," if isinstance(source.values[key], Path) else ""
            raise UsageError(
                f"{names}{also} is set in {source.name}, and would override the {instead_of or key} that "
                "init writes. Unset it first."
            )


def _plain(value: object) -> object:
    return value.reveal() if isinstance(value, Secret) else value
