"""Checks what a set-up needs of GitHub: the credential, the clock, repositories and organisations."""

from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import suppress
from datetime import timedelta
from difflib import get_close_matches

from ghconv.agent.guidance import AT_THE_TOP, LONGEST_AT_THE_TOP, Guidance, flaw_of
from ghconv.app import FEATURES
from ghconv.domain.clock import now
from ghconv.domain.errors import Code, GhconvError, GitHubError, UsageError
from ghconv.domain.feeds import Feed
from ghconv.domain.github_setup import (
    APP_PERMISSIONS,
    SCOPE,
    TO_TELL_ROLES,
    WRITE_ACCESS,
    in_words,
)
from ghconv.domain.messages import On
from ghconv.domain.people import GHOST
from ghconv.domain.threads import Repo, owner_of
from ghconv.features.coding.templates import TEMPLATES
from ghconv.features.feature import most_tools
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.ops.doctor import Diagnosis, NonFatalError, diagnose
from ghconv.ops.doctor.hooks import check_discussion_events, check_hook
from ghconv.ops.doctor.jobs import check_jobs
from ghconv.ops.doctor.rules import check_rules, discussion_categories, repos_matching
from ghconv.preflight import require_handle
from ghconv.settings import Settings

_MOST_FOLDERS = 20  # Each costs a request.
_MOST_OF_AN_OWNER = 20
_READABLE = "can be read, and no permission is known to be missing"
_TOLERATED_SKEW = timedelta(seconds=60)


async def check_github(github: GitHub, settings: Settings, *, hooks: bool) -> AsyncIterator[Diagnosis]:
    """Yields each diagnosis in turn. With a credential that fails, nothing else can be checked."""
    credential = await diagnose("credential", _credential(github, settings))
    yield credential
    if credential.failure:
        return
    yield await diagnose("clock", _clock(github, forge_at(settings.api_url).name))
    for pattern in settings.heard_repos:
        async for diagnosis in _repositories(github, pattern, settings, hooks=hooks):
            yield diagnosis
    async for diagnosis in _check_names(github, settings):
        yield diagnosis
    for org in dict.fromkeys(org for policy in settings.policies for org in policy.allowed_orgs):
        yield await diagnose(f"organisation {org}", _organisation(github, org))
    async for diagnosis in check_rules(github, settings):
        yield diagnosis


async def _credential(github: GitHub, settings: Settings) -> str:
    me = await github.me()
    await require_handle(github, settings)
    provider = github.registry.select().id
    return f"{provider}: writes as {me.login}, and answers to @{settings.handle or me.login}"


async def _clock(github: GitHub, forge: str) -> str:
    if abs(skew := now() - github.now()) > _TOLERATED_SKEW:
        way = "ahead of" if skew > timedelta() else "behind"
        raise UsageError(
            f"This machine's clock is {abs(skew).total_seconds():.0f} s {way} {forge}'s. Switch on time "
            "synchronisation (NTP)."
        )
    return f"agrees with {forge}'s"


async def _repositories(
    github: GitHub, pattern: str, settings: Settings, *, hooks: bool
) -> AsyncIterator[Diagnosis]:
    try:
        repos = await repos_matching(github, pattern)
    except GitHubError as error:
        yield Diagnosis(pattern, error)
        return
    if not repos:
        why = f"The credential sees no repository in {pattern}. Check the name, or give it access."
        yield Diagnosis(pattern, UsageError(why))
    elif len(repos) > _MOST_OF_AN_OWNER:
        yield Diagnosis(pattern, f"{len(repos)} repositories, of which {_MOST_OF_AN_OWNER} are checked")
    for repo in repos[:_MOST_OF_AN_OWNER]:
        async for diagnosis in _repository_and_jobs(github, repo, settings.for_repo(repo.name)):
            yield diagnosis
        if settings.is_listed(repo.name) and (unreadable := await _guidance(github, repo, settings)):
            yield unreadable
        if hooks and (settings.webhook_secret or not settings.sweep_interval):
            yield await diagnose(f"hook of {repo.name}", check_hook(github, repo, settings))
        if repo.has_discussions and github.has_discussions() and settings.is_listed(repo.name):
            yield await diagnose(f"discussions of {repo.name}", _discussions(github, repo, settings, hooks))


async def _repository_and_jobs(github: GitHub, repo: Repo, settings: Settings) -> AsyncIterator[Diagnosis]:
    """Makes both checks that stand on the credential's rights, which take several requests to find out."""
    try:
        _require_in_use(repo, settings)
        missing = await github.missing_rights(repo.name)
    except GhconvError as error:
        yield Diagnosis(repo.name, error)
        return
    yield await diagnose(repo.name, _repository(github, repo, settings, missing))
    if settings.jobs.enabled and settings.is_listed(repo.name):
        yield await diagnose(f"jobs in {repo.name}", check_jobs(github, repo, settings, missing))


def _require_in_use(repo: Repo, settings: Settings) -> None:
    if not settings.allows(repo.name):
        remedy = "Update allowed_repos."
        raise UsageError(f"It has been renamed to {repo.name}, so its webhooks are dropped. {remedy}")
    if repo.archived:
        remedy = "Unarchive it, or take it out of allowed_repos."
        raise UsageError(f"{repo.name} is archived, so nothing can be written there. {remedy}")


async def _repository(github: GitHub, repo: Repo, settings: Settings, missing: Sequence[str]) -> str:
    await _rights(github, repo, settings, missing)
    await _askers(github, repo, settings)
    await github.changes(repo.name, Feed.ISSUES, github.now())
    has_pulls = not (await github.changes(repo.name, Feed.PULLS, github.now())).switched_off
    if not (repo.has_issues or has_pulls or repo.has_discussions):
        # One of an owner's many repositories may well be a mirror.
        error = UsageError if repo.name.lower() in settings.allowed_repos else NonFatalError
        raise error(
            f"{repo.name} has both issues and pull requests switched off, so nobody can ask there. Switch "
            "one on in its settings."
        )
    if not repo.has_issues:
        return f"{_READABLE}; its issues are switched off"
    if not has_pulls:
        return f"{_READABLE}; its pull requests are switched off"
    return _READABLE


async def _rights(github: GitHub, repo: Repo, settings: Settings, missing: Sequence[str]) -> None:
    """Raises if the credential lacks a right that is needed under these settings."""
    lacking, others = lacking_rights(missing, repo.name, settings)
    named = ", ".join([*others, *(f"{name}: {level}" for name, level in lacking.items())])
    if lacking:
        raise UsageError(
            f"The credential lacks {named} on {repo.name}. In the token's or App's settings on GitHub, "
            f"include this repository and grant {in_words(lacking)}. Its owner may have to approve the "
            "change."
        )
    if others:
        login, forge = (await github.me()).login, forge_at(settings.api_url).name
        remedies = " ".join(dict.fromkeys(_remedy(right, login, forge) for right in others))
        error = UsageError(f"The credential lacks {named} on {repo.name}. {remedies}")
        error.needs_another_token = any(right.startswith(SCOPE) for right in others)
        raise error


def lacking_rights(missing: Sequence[str], repo: str, settings: Settings) -> tuple[dict[str, str], list[str]]:
    """Returns which of the missing rights these settings need: permissions with their levels, and others.

    A provider names a missing permission as `name: level`, and any other right in its own words.
    """
    tools = most_tools(FEATURES, settings)
    needed = _needed_permissions([tool.name for tool in tools])
    if not settings.is_listed(repo):  # The repository is only an inbox.
        tools, needed = [], {"issues": "write"}
    if settings.rules_for(On.CI_FAILED, repo):
        needed["actions"] = "read"
    permissions = {
        name: level
        for name, level in needed.items()
        if f"{name}: {level}" in missing or f"{name}: read" in missing
    }
    others = [right for right in missing if right.partition(": ")[0] not in APP_PERMISSIONS]
    if settings.allowed_senders or settings.allowed_orgs:  # Then nobody's role is looked up.
        others = [right for right in others if not right.endswith(TO_TELL_ROLES)]
        if not any(tool.permit.writes for tool in tools):
            others = [right for right in others if right != WRITE_ACCESS]
    return permissions, others


def _needed_permissions(tools: Collection[str]) -> dict[str, str]:
    """Returns what these tools need. Replies and reviews always write issues and pulls, and read contents."""
    unused = set() if "github_get_checks" in tools else {"checks", "statuses"}
    if not ("github_get_checks" in tools or "github_get_job_log" in tools):
        unused.add("actions")
    needed = {name: level for name, level in APP_PERMISSIONS.items() if name not in unused}
    return needed if "github_commit" in tools else needed | {"contents": "read"}


def _remedy(right: str, login: str, forge: str) -> str:
    if right == WRITE_ACCESS:
        return f"Add {login} to the repository or to a team, with write access."
    if right.startswith(SCOPE):
        return "Make a token with the scopes that are named."
    if right.endswith(TO_TELL_ROLES):
        return f"Grant that on {forge}, or name who may ask in allowed_senders."
    return f"Grant that on {forge}."


async def _askers(github: GitHub, repo: Repo, settings: Settings) -> None:
    """Raises if nobody could ask: roles cannot be looked up, or the bot itself is all who may."""
    me = await github.me()
    if not (settings.allowed_senders or settings.allowed_orgs):
        await github.permission(repo.name, me.login)  # Roles will be looked up in this way.
        return
    askers = {*settings.listed_logins, *settings.allowed_senders}
    if not settings.allowed_orgs and askers == {settings.handle} == {me.login.lower()}:
        raise UsageError(
            f"Only {me.login} may ask, but that is the handle too, so all that they write is ignored. "
            "Choose another handle, or add people to allowed_senders."
        )


async def _guidance(github: GitHub, repo: Repo, settings: Settings) -> Diagnosis | None:
    """Returns a warning that names each file which the agent cannot read as it was meant."""
    guidance = Guidance(github, repo.name, settings.secrets())
    try:
        orders, templates = await guidance.tried(AT_THE_TOP), await guidance.tried(TEMPLATES)
        in_folders = await guidance.in_outer_folders(_MOST_FOLDERS)
    except GitHubError:  # The check of the repository names a missing permission.
        return None
    problems = [
        f"{file.path} {flaw}." for file in (*orders, *templates, *in_folders) if (flaw := flaw_of(file))
    ]
    problems += [
        f"{file.path} is cut after {LONGEST_AT_THE_TOP:,} characters. Move some of it to folders' own files."
        for file in orders
        if len(file.text) > LONGEST_AT_THE_TOP
    ]
    return Diagnosis(f"guidance of {repo.name}", NonFatalError(" ".join(problems))) if problems else None


async def _discussions(github: GitHub, repo: Repo, settings: Settings, hooks: bool) -> str:
    await discussion_categories(github, repo)
    if hooks and settings.webhook_secret:
        await check_discussion_events(github, repo, settings.webhook_path)
    return _READABLE


async def _check_names(github: GitHub, settings: Settings) -> AsyncIterator[Diagnosis]:
    """Checks that each repository which a setting names exists, and yields only what is wrong.

    Under `acme/*` any name loads, and a table whose name is misspelt would protect nothing.
    """
    for name, setting in _names_in(settings).items():
        diagnosis = await diagnose(setting, _named_repository(github, name))
        if diagnosis.result != "ok":
            yield diagnosis


def _names_in(settings: Settings) -> dict[str, str]:
    """Returns each name with the setting that has it. Those of `allowed_repos` have checks of their own."""
    names = {name: "shares" for policy in settings.policies for name in policy.shares}
    for server, table in settings.mcp.items():
        names |= dict.fromkeys(table.repos or (), f"mcp.{server}.repos")
    names |= {name: f'[repo."{name}"]' for name in settings.repo}
    return {
        name: setting
        for name, setting in names.items()
        if not name.endswith("/*") and name not in settings.heard_repos
    }


async def _named_repository(github: GitHub, name: str) -> str:
    try:
        repo = await github.repo(name)
    except GitHubError as error:
        if error.code is not Code.NOT_FOUND:
            raise
        raise UsageError(
            f"The credential sees no repository {name}, so this applies to none. "
            f"{await _nearest(github, name)}Correct the name, or take it out."
        ) from None
    if repo.name.lower() != name:
        raise NonFatalError(f"{name} has been renamed to {repo.name}. Write the new name.")
    return repo.name


async def _nearest(github: GitHub, name: str) -> str:
    with suppress(GitHubError):
        known = [repo.name.lower() for repo in await github.repos_of(owner_of(name))]
        if nearest := get_close_matches(name, known, n=1, cutoff=0.8):
            return f"Did you mean {nearest[0]}? "
    return ""


async def _organisation(github: GitHub, org: str) -> str:
    me = await github.me()
    if not await github.is_in_org(org, me.login) and not me.is_bot:
        remedy = "Check the name, or add that account."
        raise UsageError(f"{org} does not exist, or {me.login} is not in it. {remedy}")
    await github.is_in_org(org, GHOST.login)  # A public membership proves nothing. Only a "no" is checked.
    return "its private members can be seen"
