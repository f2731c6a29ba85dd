"""Defines every setting, and how a repository's tables override the main ones."""

import os
from collections import Counter
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import platformdirs
from pydantic import Field, PrivateAttr, ValidationInfo, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, PydanticBaseSettingsSource, SettingsConfigDict

from ghconv.domain.messages import On
from ghconv.domain.series import OWN_PREFIX
from ghconv.domain.spend import Totals
from ghconv.domain.threads import LONGEST_TEXT, Repo, matches, owner_of
from ghconv.settings import values
from ghconv.settings.credentials import Secret
from ghconv.settings.mcp import McpServer, ServerName
from ghconv.settings.rules import Rule, with_names
from ghconv.settings.sources import SECRETS
from ghconv.settings.values import AnyCase, BlankIsUnset, CommaSeparated, Table

_A_WEEK = 7 * 24 * 3600
_FACTS_OF_A_MODEL = ("model_price", "context_tokens")


class Member(Table):
    github: values.Login
    name: str = ""
    role: Annotated[Literal["admin", "member", "viewer", "guest"], AnyCase] = "member"
    email: str | None = None


class Budget(Table):
    turn_tokens: int = Field(2_000_000, ge=0)
    daily_tokens: int = Field(10_000_000, ge=0)
    daily_usd: float = Field(25, ge=0)
    person_daily_usd: float = Field(10, ge=0)

    @property
    def limits(self) -> Totals:
        return Totals(**dict(self))


class JobSettings(Table):
    """Holds the limits of one job."""

    enabled: bool = True
    rounds: int = Field(5, ge=0, le=100)
    usd: float = Field(10, ge=0, allow_inf_nan=False)
    days: float = Field(3, gt=0, le=365)


class ModelPrice(Table):
    """Holds a model's prices, in US dollars for a million tokens."""

    input: float = Field(ge=0, allow_inf_nan=False)
    cached: float | None = Field(None, ge=0, allow_inf_nan=False)
    output: float = Field(ge=0, allow_inf_nan=False)

    @model_validator(mode="after")
    def _a_cache_saves(self) -> Self:
        """Refuses a dearer cache, since a call is reserved at the price of `input`."""
        if self.cached is not None and self.cached > self.input:
            raise ValueError("cached is the price of input that is read from a cache. Make it at most input")
        return self


class WorkspaceSettings(Table):
    max_repo_mb: int = Field(2000, ge=0)
    max_total_mb: int = Field(20_000, ge=1, le=2**30)


class SandboxSettings(Table):
    enabled: bool = False
    setup: values.Script = ""
    test: values.Script = ""
    services: values.Script = ""
    image: values.ImageName = ""
    hosts: Annotated[tuple[values.Host, ...], NoDecode, CommaSeparated] = ()
    mounts: Annotated[tuple[values.Mount, ...], NoDecode, CommaSeparated] = ()
    env: dict[values.VariableName, values.VariableValue] = Field(default_factory=dict)
    forks: bool = False
    seconds: float = Field(600, gt=0, le=3600)
    memory_mb: int = Field(4096, ge=16, le=2**24)
    disk_mb: int = Field(4096, ge=1, le=2**24)
    processes: int = Field(512, ge=8, le=2**20)
    at_once: int = Field(2, ge=1, le=1000)

    @property
    def is_bare(self) -> bool:
        """Says whether nothing brings a project's dependencies into the sandbox."""
        return not (self.setup or self.mounts or self.image)


class Policy(Table):
    """Holds the settings that a `[repo."…"]` table can override: people, model and behaviour."""

    members: tuple[Member, ...] = ()
    admins: values.Logins = ()
    allowed_senders: Annotated[tuple[values.Sender, ...], NoDecode, CommaSeparated] = ()
    allowed_orgs: values.Logins = ()
    refusals: Annotated[Literal["reply", "silent"], AnyCase] = "reply"

    model: Annotated[str | None, BlankIsUnset] = None
    model_url: Annotated[values.Url | None, BlankIsUnset] = None
    model_key: values.Key = None
    model_price: ModelPrice | None = None
    context_tokens: int | None = Field(None, ge=1000)
    max_output_tokens: int | None = Field(None, ge=1)
    images: bool = True
    instructions: str = ""

    respond: Annotated[Literal["mention", "always"], AnyCase] = "mention"
    lifecycle_as_context: bool = True
    include_reasoning: bool = False
    max_comment_length: int = Field(LONGEST_TEXT, ge=100, le=LONGEST_TEXT)

    review_label: str = "ai-review"
    review_inbox: Annotated[values.RepoName | None, BlankIsUnset] = None

    autonomy: Annotated[Literal["read", "ask", "act"], AnyCase] = "act"
    guardrails: dict[str, Annotated[Literal["allow", "ask", "deny"], AnyCase]] = Field(default_factory=dict)
    shares: values.RepoPatterns = ()
    # All three are closed on every forge, since a repository can be mirrored to another.
    closed_paths: Annotated[tuple[values.ClosedPath, ...], NoDecode, CommaSeparated] = (
        ".github/",
        ".gitea/",
        ".forgejo/",
    )
    branch_prefix: values.BranchPrefix = OWN_PREFIX

    workspace: WorkspaceSettings = WorkspaceSettings()
    sandbox: SandboxSettings = SandboxSettings()
    jobs: JobSettings = JobSettings()

    @field_validator("members")
    @classmethod
    def _one_person_per_login(cls, members: tuple[Member, ...]) -> tuple[Member, ...]:
        for login, count in Counter(member.github for member in members).items():
            if count > 1:
                raise ValueError(f"{count} entries have the login {login}. Keep one")
        return members

    @property
    def listed_logins(self) -> set[str]:
        return {*(member.github for member in self.members), *self.admins, *self.allowed_senders} - {"*"}


class Settings(BaseSettings, Policy):
    model_config = SettingsConfigDict(env_prefix="GHCONV_", env_nested_delimiter="__")

    token: values.Key = None
    app_id: Annotated[values.AppId | None, BlankIsUnset] = None
    app_private_key: values.PrivateKey = None
    provider: Annotated[str | None, BlankIsUnset, AnyCase] = None
    api_url: values.ApiUrl = "https://api.github.com"
    handle: Annotated[values.Login | None, BlankIsUnset] = None
    allowed_repos: values.RepoPatterns = ()
    webhook_secret: values.SecretValue = None
    webhook_path: str = "/webhooks/github"
    state_dir: Path = Field(default_factory=lambda: platformdirs.user_state_path("ghconv"))
    sweep_interval: float = Field(60, ge=0, le=_A_WEEK)
    resend_after: float = Field(60, ge=0, le=_A_WEEK)
    pace_writes: bool = True
    concurrency: int = Field(8, ge=1)
    database_url: values.SecretValue = None
    temporal_address: Annotated[values.Address | None, BlankIsUnset] = None
    temporal_namespace: str = Field("default", min_length=1)
    temporal_api_key: values.Key = None
    temporal_tls: bool = False
    temporal_tls_ca: Annotated[Path | None, BlankIsUnset] = None
    temporal_tls_cert: Annotated[Path | None, BlankIsUnset] = None
    temporal_tls_key: Annotated[Path | None, BlankIsUnset] = None
    budget: Budget = Budget()
    repo: dict[values.RepoPattern, Policy] = {}
    on: tuple[Rule, ...] = ()
    mcp: dict[ServerName, McpServer] = {}
    _inherited: dict[str, tuple[Policy, ...]] = PrivateAttr(default_factory=dict)
    """For each renamed repository, the tables that were written for its other names. See `live.py`."""

    @field_validator("on")
    @classmethod
    def _named(cls, rules: tuple[Rule, ...], known: ValidationInfo) -> tuple[Rule, ...]:
        return with_names(rules, known.data.get("allowed_repos", ()))

    @field_validator("repo")
    @classmethod
    def _each_table_applies(cls, tables: dict[str, Policy], known: ValidationInfo) -> dict[str, Policy]:
        """Refuses a table that applies to no repository, since a misspelt one would protect nothing."""
        if not (allowed := known.data.get("allowed_repos")):
            return tables
        reached = [*allowed, *known.data.get("shares", ()), known.data.get("review_inbox")]
        reached += [name for table in tables.values() for name in (*table.shares, table.review_inbox)]
        for pattern in tables:
            if not values.overlaps(pattern, filter(None, reached)):
                nearest = get_close_matches(pattern, allowed, n=1, cutoff=0)[0]
                raise ValueError(
                    f'the table [repo."{pattern}"] is for {pattern}, which is not in allowed_repos. '
                    f"Did you mean {nearest}? Correct its name, add it there, or take the table out"
                )
        return tables

    @field_validator("webhook_path")
    @classmethod
    def _one_spelling(cls, path: str) -> str:
        return "/" + path.strip("/")

    @classmethod
    def settings_customise_sources(
        cls, settings_cls: type[BaseSettings], init_settings: PydanticBaseSettingsSource, *_: Any, **__: Any
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Takes only the arguments: `load_settings` orders the sources, to say which one is wrong."""
        return (init_settings,)

    @property
    def policies(self) -> tuple[Policy, ...]:
        """Returns the main policy and each `[repo]` table, as they are written."""
        return (self, *self.repo.values())

    @property
    def inboxes(self) -> list[str]:
        """Returns the repositories that are a `review_inbox`."""
        return [policy.review_inbox for policy in self.policies if policy.review_inbox]

    @property
    def heard_repos(self) -> list[str]:
        """Returns `allowed_repos`, and the inboxes that those leave out."""
        others = (inbox for inbox in self.inboxes if not self.is_listed(inbox))
        return [*self.allowed_repos, *dict.fromkeys(others)]

    def allows(self, repo: str) -> bool:
        """Says whether a repository is listed or is an inbox. Of an inbox, only findings are heard."""
        return self.is_listed(repo) or repo.lower() in self.inboxes

    def is_listed(self, repo: str) -> bool:
        return any(matches(pattern, repo) for pattern in self.allowed_repos)

    def inbox_for(self, repo: Repo) -> str | None:
        """Returns its inbox. That has other readers, so a private repository must name it itself."""
        if not repo.private:
            return self.for_repo(repo.name).review_inbox
        written = [own for own in self._own_tables(repo.name) if "review_inbox" in own.model_fields_set]
        return written[-1].review_inbox if written else None

    def rules_for(self, event: On, repo: str) -> list[Rule]:
        return [
            rule for rule in self.on if rule.event is event and rule.is_for(repo) and self.is_listed(repo)
        ]

    def rule_named(self, name: str | None) -> Rule | None:
        return next((rule for rule in self.on if rule.name == name), None)

    def for_repo(self, repo: str) -> Self:
        """Returns these settings with a repository's overrides: first `owner/*`, then `owner/name`."""
        settings = self
        of_owner = self.repo.get(f"{owner_of(repo)}/*")
        tables = [of_owner] if of_owner else []
        if not repo.endswith("/*"):
            tables += self._own_tables(repo)
        for table in tables:
            settings = settings.model_copy(update=_changes_by(table, settings, main=self))
        return settings

    def with_inherited(self, tables: dict[str, tuple[Policy, ...]]) -> Self:
        settings = self.model_copy()
        settings._inherited = tables
        return settings

    def _own_tables(self, repo: str) -> list[Policy]:
        """Returns the tables that are for this repository alone. A later one outranks an earlier one."""
        tables = list(self._inherited.get(repo.lower(), ()))
        if own := self.repo.get(repo.lower()):
            tables.append(own)
        return tables

    def for_each_repo(self) -> list[Self]:
        """Returns the settings of each repository or pattern that is named, or with none the main ones."""
        listed = [self.for_repo(repo) for repo in self.allowed_repos] or [self]
        return [*listed, *map(self.for_repo, self.repo)]

    @property
    def own_secrets(self) -> list[Secret]:
        """Returns the settings that are secrets, each table's `model_key` included."""
        held = [*(getattr(self, name) for name in SECRETS), *(o.model_key for o in self.repo.values())]
        return [secret for secret in held if secret]

    def secrets(self) -> list[str]:
        """Returns every secret that this process holds, for redaction."""
        of_servers = (secret for server in self.mcp.values() for secret in server.secrets)
        return [*(secret.reveal() for secret in self.own_secrets), *of_servers, *self._vendor_keys]

    @cached_property
    def _vendor_keys(self) -> list[str]:
        return [value.strip() for name, value in os.environ.items() if name.endswith(("_API_KEY", "_TOKEN"))]


def _changes_by(table: Policy, before: Policy, *, main: Policy) -> dict[str, Any]:
    """Returns the values that a `[repo."…"]` table changes in the settings that held before it."""
    changes = _written_in(table)
    if changes.get("model_url", before.model_url) != before.model_url:
        changes.setdefault("model_key", None)  # One server's key never goes to another.
    model = changes.get("model", before.model), changes.get("model_url", before.model_url)
    if model != (before.model, before.model_url):  # One model's price and window are not another's.
        is_main = model == (main.model, main.model_url)
        for key in _FACTS_OF_A_MODEL:
            changes.setdefault(key, getattr(main, key) if is_main else None)
    changes["guardrails"] = before.guardrails | table.guardrails
    for name in ("workspace", "sandbox", "jobs"):
        changes[name] = getattr(before, name).model_copy(update=_written_in(getattr(table, name)))
    return changes


def _written_in(table: Table) -> dict[str, Any]:
    """Returns the keys that the file gives in a table, without the defaults of the others."""
    return {key: getattr(table, key) for key in table.model_fields_set}
