"""Keeps the settings in step with their file while ghconv runs."""

import os
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ghconv.domain.clock import now
from ghconv.domain.threads import Repo
from ghconv.settings.load import load_settings
from ghconv.settings.renames import KnownNames, named_repos, with_renames
from ghconv.settings.schema import Policy, Settings
from ghconv.settings.sources import settings_path

RELOADED = (*Policy.model_fields, "allowed_repos", "budget", "repo", "on", "mcp")
"""People and rules are reloaded. The rest, such as credentials and the store, holds until a restart."""


class LiveSettings:
    def __init__(self, settings: Settings) -> None:
        self.known_names = KnownNames((), {})
        self._put_in_force(settings)
        self.written_at = _written_at()
        """The rules that are in force have been in the settings at least since then."""
        self._in_force = self._last_seen = self._content()

    def for_repo(self, repo: str) -> Settings:
        return self.current.for_repo(repo)

    def names_of(self, repo: str) -> set[str]:
        """Returns, in lower case, this name and the others that mean the same repository."""
        return {repo.lower(), *self.known_names.synonyms(repo.lower())}

    def use_names(self, known: KnownNames) -> None:
        self.known_names = known
        self._put_in_force(self._as_written)

    def learn(self, repo: Repo) -> None:
        """Follows a renaming at once, when GitHub has shown a repository under a new name."""
        if self.known_names.learn(repo.id, repo.name.lower()):
            self._put_in_force(self._as_written)

    def refresh(self, check: Callable[[Settings], None]) -> bool:
        """Returns whether a change took effect. One that is broken, or that `check` refuses, raises once.

        A change counts when two calls in a row see it: half of a file can be valid, and lack its limits.
        """
        content, before = self._content(), self._last_seen
        self._last_seen = content
        if content != before or content == self._in_force:
            return False
        had_file, self._in_force = self._in_force[0] is not None, content
        loaded = load_settings(settings_path() if had_file else None)
        changed = self._as_written.model_copy(update={key: getattr(loaded, key) for key in RELOADED})
        check(changed)
        self._put_in_force(changed)
        self.written_at = _written_at()
        return True

    def _put_in_force(self, settings: Settings) -> None:
        self._as_written, self.named_repos = settings, named_repos(settings)
        self.current = with_renames(settings, self.known_names)

    def _content(self) -> tuple[bytes | None, bytes | None]:
        path = settings_path()
        return _read(path), _read(path.with_name(".env"))


def _written_at() -> datetime:
    """A file's change time is used, since copying and unpacking can set its modification time back."""
    path, at = settings_path(), now()
    times = []
    for file in () if "GHCONV_ON" in os.environ else (path, path.with_name(".env")):
        with suppress(OSError):
            times += [datetime.fromtimestamp(file.stat().st_ctime, UTC)] * file.is_file()
    return min(max(times, default=at.replace(microsecond=0)), at)


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
