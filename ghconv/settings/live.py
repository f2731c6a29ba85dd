"""Keeps the settings in force up to date: with their file, and with repositories that are renamed.

Settings name repositories, and GitHub knows them by their ids. What the settings say of a repository stays
with it under any later name. Every name here is in lower case.
"""

import os
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from ghconv.domain.clock import now
from ghconv.domain.threads import Repo, owner_of
from ghconv.settings.load import load_settings
from ghconv.settings.mcp import McpServer
from ghconv.settings.rules import Rule
from ghconv.settings.schema import Policy, Settings
from ghconv.settings.sources import settings_path

RELOADED = (*Policy.model_fields, "allowed_repos", "budget", "repo", "on", "mcp")
"""People and rules are reloaded. The rest, such as credentials and the store, holds until a restart."""
_OF_AN_OWNER = ("members", "admins", "allowed_senders", "allowed_orgs", "shares", "review_inbox")
"""These keys of an `owner/*` table grant rights, which end when a repository leaves that owner."""


class KnownNames:
    """Holds every name under which each repository has been seen."""

    def __init__(self, seen: Collection[tuple[int, str]], present: Mapping[int, str]) -> None:
        """`seen` are pairs of an id and a name, and `present` has the latest name of each id."""
        self.stored = len(seen)
        """How many pairs the store had when these were loaded."""
        self.not_found: set[str] = set()
        """GitHub knew no repository by these names. They are asked for again once a new name is stored."""
        self._present = dict(present)
        self._names, self._bearers = defaultdict[int, set[str]](set), defaultdict[str, set[int]](set)
        for repo_id, name in seen:
            self._add(repo_id, name)

    def __contains__(self, name: str) -> bool:
        return name in self._bearers

    def was_looked_up(self, name: str) -> bool:
        return name in self or name in self.not_found

    def learn(self, repo_id: int, name: str) -> bool:
        """Takes over a known repository's present name. Returns whether that is news."""
        if repo_id not in self._names or self._present.get(repo_id) == name:
            return False
        self._present[repo_id] = name
        self._add(repo_id, name)
        return True

    def of(self, name: str) -> set[str]:
        """Returns all the names that the bearer of this one has had."""
        return self._names[self._bearer(name)] if name in self else {name}

    def synonyms(self, name: str) -> set[str]:
        """Returns the other names that mean the same repository. One that another has taken does not."""
        return {other for other in self.of(name) - {name} if self._bearer(other) == self._bearer(name)}

    def present(self, name: str) -> str:
        return self._present.get(self._bearer(name), name) if name in self else name

    def of_the_renamed(self) -> set[str]:
        return {name for names in self._names.values() if len(names) > 1 for name in names}

    def _bearer(self, name: str) -> int:
        """Returns the id that a name means. Of several that had it, that is its holder, or the newest."""
        return max(self._bearers[name], key=lambda repo_id: (self._present.get(repo_id) == name, repo_id))

    def _add(self, repo_id: int, name: str) -> None:
        self._names[repo_id].add(name)
        self._bearers[name].add(repo_id)


def named_repos(settings: Settings) -> set[str]:
    """Returns each name and `owner/*` that a setting is for, apart from `allowed_repos`."""
    return {
        *settings.repo,
        *settings.inboxes,
        *(name for policy in settings.policies for name in policy.shares),
        *(name for rule in settings.on for name in rule.repos),
        *(name for server in settings.mcp.values() for name in server.repos or ()),
    }


def with_renames(settings: Settings, known: KnownNames) -> Settings:
    """Returns the settings as they hold for the names that repositories have by now."""
    if not (renamed := known.of_the_renamed()):
        return settings
    renamer = _Renamer(settings, known)
    tables = {pattern: renamer.policy(table) for pattern, table in settings.repo.items()}
    servers = {name: renamer.server(server) for name, server in settings.mcp.items()}
    changes = {"repo": tables, "mcp": servers, "on": tuple(map(renamer.rule, settings.on))}
    followed = settings.model_copy(update=renamer.changes_to(settings) | changes)
    return followed.with_inherited({name: _inherited(name, known.of(name), tables) for name in renamed})


def _inherited(name: str, all_names: set[str], tables: Mapping[str, Policy]) -> tuple[Policy, ...]:
    """Returns the tables of a repository's former owners, and then those of its other names."""
    owners = sorted({owner_of(each) for each in all_names} - {owner_of(name)})
    of_owners = [tables[f"{owner}/*"] for owner in owners if f"{owner}/*" in tables]
    own = [tables[other] for other in sorted(all_names - {name}) if other in tables]
    return (*map(_without_rights, of_owners), *own)


def _without_rights(table: Policy) -> Policy:
    kept = table.model_fields_set.difference(_OF_AN_OWNER)
    return Policy.model_construct(**{key: getattr(table, key) for key in kept})


class _Renamer:
    """Rewrites the settings whose values name repositories."""

    def __init__(self, settings: Settings, known: KnownNames) -> None:
        self._settings, self._known = settings, known

    def policy(self, policy: Policy) -> Policy:
        return policy.model_copy(update=self.changes_to(policy))

    def changes_to(self, policy: Policy) -> dict[str, object]:
        changes: dict[str, object] = {}
        if policy.shares:
            changes["shares"] = self.patterns(policy.shares)
        if policy.review_inbox:
            present = self._known.present(policy.review_inbox)
            if self._is_still_ours(policy.review_inbox, present):
                changes["review_inbox"] = present
        return changes

    def server(self, server: McpServer) -> McpServer:
        return server.model_copy(update={"repos": self.patterns(server.repos)}) if server.repos else server

    def rule(self, rule: Rule) -> Rule:
        changes: dict[str, object] = {"repos": self.patterns(rule.repos)}
        if ref := rule.thread_ref:
            present = self._known.present(ref.repo.lower())
            if present != ref.repo.lower() and self._settings.is_listed(present):
                changes["thread"] = f"{present}#{ref.number}"
        return rule.model_copy(update=changes)

    def patterns(self, written: tuple[str, ...]) -> tuple[str, ...]:
        others = (
            other
            for name in written
            for other in sorted(self._known.synonyms(name))
            if self._is_still_ours(name, other)
        )
        return tuple(dict.fromkeys([*written, *others]))

    def _is_still_ours(self, written: str, other: str) -> bool:
        """Says whether a right may follow a repository: not to an owner that the settings do not know."""
        return owner_of(other) == owner_of(written) or self._settings.is_listed(other)


class LiveSettings:
    """Holds the settings that are in force, as `current`."""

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
    """Returns when the rules were last written, or the present time if no file holds them.

    It takes a file's change time, since copying and unpacking can set the modification time back.
    """
    path, at = settings_path(), now()
    times = []
    files = () if "GHCONV_ON" in os.environ else (path, path.with_name(".env"))
    for file in files:
        with suppress(OSError):
            if file.is_file():
                times.append(datetime.fromtimestamp(file.stat().st_ctime, UTC))
    return min(max(times, default=at.replace(microsecond=0)), at)


def _read(path: Path) -> bytes | None:
    with suppress(OSError):
        return path.read_bytes()
    return None
