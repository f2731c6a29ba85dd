"""Checks what a set-up needs of GitHub: the credential, the clock, repositories, hooks and organisations."""

from collections.abc import AsyncIterator, Collection
from datetime import timedelta
from functools import partial
from urllib.parse import urlsplit

from ghconv.app import most_tools, require_handle
from ghconv.domain.clock import now
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.feeds import Feed
from ghconv.domain.github_setup import (
    APP_PERMISSIONS,
    SCOPE,
    TO_TELL_ROLES,
    WRITE_ACCESS,
    HookSetup,
    in_words,
)
from ghconv.domain.people import GHOST
from ghconv.domain.status import NonFatalError, Outcome, outcome_of
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.ops.discussion_checks import check_discussions
from ghconv.ops.guidance_checks import check_guidance
from ghconv.ops.name_checks import check_names
from ghconv.ops.rule_checks import check_rules
from ghconv.settings import Settings
from ghconv.settings.rules import On

_MOST_OF_AN_OWNER = 20
_TOLERATED_SKEW = timedelta(seconds=60)
_REMEDIES = {
    403: "Enter webhook_secret again in the hook's settings.",
    404: "Make its URL end in webhook_path.",
    415: "Set its content type to application/json.",
    503: "Check the store.",
}


async def check_github(github: GitHub, settings: Settings, *, hooks: bool) -> AsyncIterator[Outcome]:
    yield (credential := await outcome_of("credential", _credential(github, settings)))
    if credential.failure:
        return
    yield await outcome_of("clock", _clock(github, forge_at(settings.api_url).name))
    for pattern in settings.heard_repos:
        async for outcome in _repositories(github, pattern, settings, hooks=hooks):
            yield outcome
    async for outcome in check_names(github, settings):
        yield outcome
    policies = (settings, *settings.repo.values())
    for org in dict.fromkeys(org for policy in policies for org in policy.allowed_orgs):
        yield await outcome_of(f"organisation {org}", _organisation(github, org))
    async for outcome in check_rules(github, settings):
        yield outcome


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
) -> AsyncIterator[Outcome]:
    try:
        is_owner = pattern.endswith("/*")
        repos = await github.repos_of(pattern[:-2]) if is_owner else [await github.repo(pattern)]
    except GitHubError as error:
        yield Outcome(pattern, error)
        return
    if not repos:
        why = f"The credential sees no repository in {pattern}. Check the name, or give it access."
        yield Outcome(pattern, UsageError(why))
    elif len(repos) > _MOST_OF_AN_OWNER:
        yield Outcome(pattern, f"{len(repos)} repositories, of which {_MOST_OF_AN_OWNER} are checked")
    for repo in repos[:_MOST_OF_AN_OWNER]:
        yield await outcome_of(repo.name, _repository(github, repo, settings.for_repo(repo.name)))
        if settings.is_listed(repo.name) and (unreadable := await check_guidance(github, repo, settings)):
            yield unreadable
        if hooks and (settings.webhook_secret or not settings.sweep_interval):
            yield await outcome_of(f"hook of {repo.name}", _hook(github, repo, settings))
        if repo.has_discussions and github.has_discussions() and settings.is_listed(repo.name):
            is_ours = partial(_is_ours, settings) if hooks and settings.webhook_secret else None
            yield await outcome_of(f"discussions of {repo.name}", check_discussions(github, repo, is_ours))


async def _repository(github: GitHub, repo: Repo, settings: Settings) -> str:
    if not settings.allows(repo.name):
        remedy = "Update allowed_repos."
        raise UsageError(f"It has been renamed to {repo.name}, so its webhooks are dropped. {remedy}")
    if repo.archived:
        remedy = "Unarchive it, or take it out of allowed_repos."
        raise UsageError(f"{repo.name} is archived, so nothing can be written there. {remedy}")
    await _rights(github, repo, settings)
    await _askers(github, repo, settings)
    await github.changes(repo.name, Feed.ISSUES, github.now())
    has_pulls = not (await github.changes(repo.name, Feed.PULLS, github.now())).switched_off
    if not (repo.has_issues or has_pulls or repo.has_discussions):
        # One of an owner's many repositories may well be a mirror.
        raise (UsageError if repo.name.lower() in settings.allowed_repos else NonFatalError)(
            f"{repo.name} has both issues and pull requests switched off, so nobody can ask there. Switch "
            "one on in its settings."
        )
    off = "issues" if not repo.has_issues else "" if has_pulls else "pull requests"
    return "can be read, and no permission is known to be missing" + (off and f"; its {off} are switched off")


async def _rights(github: GitHub, repo: Repo, settings: Settings) -> None:
    """Raises if the credential lacks a right that is needed under these settings."""
    tools = most_tools(settings)
    # It has `name: level` for a permission, and a provider's own words for anything else.
    missing = await github.missing_rights(repo.name)
    needed = _needed_permissions([tool.name for tool in tools])
    if not settings.is_listed(repo.name):  # It is only an inbox.
        tools, needed = [], {"issues": "write"}
    if settings.rules_for(On.CI_FAILED, repo.name):
        needed["actions"] = "read"
    lacking = {n: level for n, level in needed.items() if {f"{n}: {level}", f"{n}: read"} & set(missing)}
    looks_up_roles = not (settings.allowed_senders or settings.allowed_orgs)
    excused = () if looks_up_roles or any(tool.permit.writes for tool in tools) else (WRITE_ACCESS,)
    others = [r for r in missing if r.partition(": ")[0] not in APP_PERMISSIONS and r not in excused]
    others = [right for right in others if looks_up_roles or not right.endswith(TO_TELL_ROLES)]
    named = ", ".join([*others, *(f"{name}: {level}" for name, level in lacking.items())])
    if lacking:
        raise UsageError(
            f"The credential lacks {named} on {repo.name}. In the token's or App's settings on GitHub, "
            f"include this repository and grant {in_words(lacking)}. Its owner may have to approve the "
            "change."
        )
    if others:
        login = (await github.me()).login
        remedies = " ".join(
            dict.fromkeys(_remedy(right, login, forge_at(settings.api_url).name) for right in others)
        )
        error = UsageError(f"The credential lacks {named} on {repo.name}. {remedies}")
        error.needs_another_token = any(right.startswith(SCOPE) for right in others)
        raise error


def _remedy(right: str, login: str, forge: str) -> str:
    if right == WRITE_ACCESS:
        return f"Add {login} to the repository or to a team, with write access."
    if right.startswith(SCOPE):
        return "Make a token with the scopes that are named."
    return (
        f"Grant that on {forge}{', or name who may ask in allowed_senders' * right.endswith(TO_TELL_ROLES)}."
    )


async def _askers(github: GitHub, repo: Repo, settings: Settings) -> None:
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


async def _organisation(github: GitHub, org: str) -> str:
    me = await github.me()
    if not await github.is_in_org(org, me.login) and not me.is_bot:
        remedy = "Check the name, or add that account."
        raise UsageError(f"{org} does not exist, or {me.login} is not in it. {remedy}")
    await github.is_in_org(org, GHOST.login)  # A public membership proves nothing. Only a "no" is checked.
    return "its private members can be seen"


async def _hook(github: GitHub, repo: Repo, settings: Settings) -> str:
    if settings.webhook_secret is None:
        remedy = "Set one of them."
        raise UsageError(f"sweep_interval is 0 and webhook_secret is not set, so nothing is heard. {remedy}")
    forge = forge_at(settings.api_url)
    try:
        hooks = await github.hooks(repo.name)
    except GitHubError as error:
        if error.retryable:
            raise
        raise NonFatalError(
            "Only an admin's token can list hooks, and a fine-grained one needs read on Webhooks. Look at "
            f"its recent deliveries on {forge.name}."
        ) from None
    ours = [hook for hook in hooks if leads_to(hook.url, settings.webhook_path)]
    if not (hooks or settings.sweep_interval) and github.registry.select().id == "app":
        remedy = "Switch its webhook on in the App's settings, or set sweep_interval."
        raise UsageError(f"sweep_interval is 0 and the App has no webhook, so nothing is heard. {remedy}")
    if not ours:
        raise NonFatalError(
            f"None ends in {settings.webhook_path}. Unless its organisation has one, add it: see "
            f"docs/deploy.md."
        )
    events = forge.hook_events(for_ci=bool(settings.rules_for(On.CI_FAILED, repo.name)))
    hook = min(ours, key=lambda each: bool(_hook_problem(each, events)))
    where = urlsplit(hook.url).hostname  # The rest can hold a password.
    if problem := _hook_problem(hook, events):
        raise UsageError(f"The hook to {where} {problem}")
    failed = sum(not 200 <= status < 300 for status in hook.statuses)
    recent = f"{failed} of its last {len(hook.statuses)} deliveries failed"
    return f"to {where}; {recent if hook.statuses else 'no delivery is listed'}"


def _is_ours(settings: Settings, hook: HookSetup) -> bool:
    return leads_to(hook.url, settings.webhook_path)


def leads_to(url: str, webhook_path: str) -> bool:
    """Says whether a hook's URL ends in our path. A proxy in front of ghconv may take a prefix off."""
    return urlsplit(url).path.rstrip("/").endswith(webhook_path.rstrip("/"))


def _hook_problem(hook: HookSetup, events: Collection[str]) -> str | None:
    if not hook.active:
        return "is not active. Switch it on in its settings."
    if hook.content_type != "json":
        return f"sends forms. {_REMEDIES[415]}"
    if missing := [event for event in events if event not in hook.events and "*" not in hook.events]:
        return f"lacks the events {', '.join(missing)}. Add them in its settings."
    if hook.statuses and not 200 <= (latest := hook.statuses[0]) < 300:
        remedy = _REMEDIES.get(latest, "Check that `ghconv serve` runs, and that GitHub can reach it.")
        return f"got {latest or 'no answer'} for its latest delivery. {remedy}"
    return None


def _needed_permissions(tools: Collection[str]) -> dict[str, str]:
    """Returns what these tools need. Replies and reviews always write issues and pulls, and read contents."""
    unused = set() if "github_get_checks" in tools else {"checks", "statuses"}
    if not ("github_get_checks" in tools or "github_get_job_log" in tools):
        unused.add("actions")
    needed = {name: level for name, level in APP_PERMISSIONS.items() if name not in unused}
    return needed if "github_commit" in tools else needed | {"contents": "read"}
