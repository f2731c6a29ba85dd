"""Checks a set-up from end to end. One failure does not hide the others."""

from collections.abc import AsyncIterator, Awaitable
from datetime import timedelta
from urllib.parse import urlsplit

from ghconv.agent.agent import Agent
from ghconv.app import state
from ghconv.app.model_check import check_model
from ghconv.app.wiring import check_host, require_handle, require_repos
from ghconv.domain.clock import now
from ghconv.domain.errors import GhconvError, GitHubError, UsageError
from ghconv.domain.feeds import Feed
from ghconv.domain.status import Diagnosis
from ghconv.domain.threads import Repo
from ghconv.github import GitHub, connect
from ghconv.rules.hooks import hook_problem
from ghconv.settings import Settings

_MOST_OF_AN_OWNER = 20
_TOLERATED_SKEW = timedelta(seconds=60)


class _DoubtError(GhconvError):
    """Worth saying, though ghconv works."""


async def examine(settings: Settings) -> AsyncIterator[Diagnosis]:
    yield await _check("settings", _settings(settings))
    yield await _check("store", _store(settings))
    if settings.temporal_address:
        yield await _check("temporal", _temporal(settings))
    async with connect(settings, patience=5) as github:
        yield (credential := await _check("credential", _credential(github, settings)))
        if credential.result == "ok":
            yield await _check("clock", _clock(github))
            async for diagnosis in _repositories(github, settings):
                yield diagnosis
            for org in dict.fromkeys(
                org for policy in (settings, *settings.repo.values()) for org in policy.allowed_orgs
            ):
                yield await _check(f"organisation {org}", _organisation(github, org))
    policies = (
        settings.for_repo(pattern) for pattern in (*(settings.allowed_repos or ["/"]), *settings.repo)
    )
    for policy in {(policy.model, policy.model_url): policy for policy in policies}.values():
        yield await _check("model", check_model(policy))


async def check_repository(github: GitHub, name: str) -> str:
    for feed in (Feed.ISSUES, Feed.PULLS):
        await github.changes(name, feed, github.now())
    if lacking := await github.missing_rights(name):
        raise UsageError(f"The credential lacks {', '.join(lacking)}. Grant that on GitHub.")
    return "can be read, and no permission is known to be missing"


async def _check(name: str, check: Awaitable[str]) -> Diagnosis:
    try:
        return Diagnosis(name, "ok", await check)
    except GhconvError as error:
        return Diagnosis(name, "warning" if isinstance(error, _DoubtError) else "failure", str(error))


async def _settings(settings: Settings) -> str:
    require_repos(settings)
    Agent().check(settings)
    return f"valid, for {', '.join(settings.allowed_repos[:5])}" + (
        " and more" if len(settings.allowed_repos) > 5 else ""
    )


async def _store(settings: Settings) -> str:
    with state.open_store(settings) as store:
        where = await store.check()
        if await store.facts.get("host"):
            await check_host(store, settings)
    return f"{where} is whole and can be written"


async def _temporal(settings: Settings) -> str:
    if (workers := await state.workers(settings)).outage:
        raise GhconvError(workers.outage)
    return f"{settings.temporal_address} answers; workers polling it: {workers.count}"


async def _credential(github: GitHub, settings: Settings) -> str:
    me = await github.me()
    await require_handle(github, settings)
    return (
        f"{github.registry.select().id}: writes as {me.login}, and answers to @{settings.handle or me.login}"
    )


async def _clock(github: GitHub) -> str:
    if abs(skew := now() - github.now()) > _TOLERATED_SKEW:
        way = "ahead of" if skew > timedelta() else "behind"
        raise UsageError(
            f"It is {abs(skew).total_seconds():.0f} s {way} GitHub's. Switch on time synchronisation (NTP)."
        )
    return "agrees with GitHub's"


async def _repositories(github: GitHub, settings: Settings) -> AsyncIterator[Diagnosis]:
    for pattern in settings.allowed_repos:
        try:
            repos = (
                await github.repos_of(pattern[:-2])
                if pattern.endswith("/*")
                else [await github.repo(pattern)]
            )
        except GitHubError as error:
            yield Diagnosis(pattern, "failure", str(error))
            continue
        if not repos:
            yield Diagnosis(pattern, "failure", "The credential sees no repository there. Give it access.")
        elif len(repos) > _MOST_OF_AN_OWNER:
            yield Diagnosis(
                pattern, "ok", f"{len(repos)} repositories, of which {_MOST_OF_AN_OWNER} are checked"
            )
        for repo in repos[:_MOST_OF_AN_OWNER]:
            yield await _check(repo.name, _repository(github, repo, settings.for_repo(repo.name)))
            if settings.webhook_secret or not settings.sweep_interval:
                yield await _check(f"hook of {repo.name}", _hook(github, repo, settings))


async def _repository(github: GitHub, repo: Repo, settings: Settings) -> str:
    if not settings.allows(repo.name):
        raise UsageError("This is its new name, so its webhooks are dropped. Update allowed_repos.")
    found = await check_repository(github, repo.name)
    if not (settings.allowed_senders or settings.allowed_orgs):
        await github.permission(repo.name, (await github.me()).login)  # Roles will be looked up in this way.
    return found


async def _organisation(github: GitHub, org: str) -> str:
    me = await github.me()
    if not await github.is_in_org(org, me.login) and not me.is_bot:
        raise UsageError(
            f"It does not exist, or {me.login} is not in it. Check the name, or add that account."
        )
    return "its private members can be seen"


async def _hook(github: GitHub, repo: Repo, settings: Settings) -> str:
    if settings.webhook_secret is None:
        raise UsageError(
            "sweep_interval is 0 and webhook_secret is not set, so nothing is heard. Set one of them."
        )
    try:
        hooks = await github.hooks(repo.name)
    except GitHubError as error:
        if error.passing:
            raise
        raise _DoubtError(
            "Only an admin's token can list hooks. Look at its recent deliveries on GitHub."
        ) from None
    ours = [
        hook
        for hook in hooks
        if urlsplit(hook.url).path.rstrip("/").endswith(settings.webhook_path.rstrip("/"))
    ]
    if not ours:
        raise _DoubtError(
            f"None ends in {settings.webhook_path}. Unless its organisation has one, add it: see "
            f"docs/deploy.md."
        )
    hook = min(ours, key=lambda each: bool(hook_problem(each)))
    where = urlsplit(hook.url).hostname  # The rest can hold a password.
    if problem := hook_problem(hook):
        raise UsageError(f"The hook to {where} {problem}")
    failed = sum(not 200 <= status < 300 for status in hook.statuses)
    return f"to {where}; {failed} of its last {len(hook.statuses)} deliveries failed"
