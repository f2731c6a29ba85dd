"""Checks a set-up from end to end. One failure does not hide the others."""

from collections.abc import AsyncIterator

from ghconv.agent.agent import Models
from ghconv.app import check_agent_settings, check_host, require_repos
from ghconv.db.facts import Facts
from ghconv.db.opening import open_store
from ghconv.domain.clock import now, stamp
from ghconv.domain.errors import GhconvError
from ghconv.domain.status import Diagnosis, Outcome, outcome_of
from ghconv.github import connect
from ghconv.ops import status
from ghconv.ops.github_checks import check_github
from ghconv.ops.model_check import check_model
from ghconv.settings import Settings


async def examine(settings: Settings) -> AsyncIterator[Diagnosis]:
    async for outcome in check_machine(settings):
        yield outcome.diagnosis
    async with connect(settings, patience=5) as github:
        async for outcome in check_github(github, settings, hooks=True):
            yield outcome.diagnosis
    policies = map(settings.for_repo, (*(settings.allowed_repos or ["/"]), *settings.repo))
    by_model = {(p.model, p.model_url, p.context_tokens, p.max_output_tokens): p for p in policies}
    for policy in by_model.values():
        yield (await outcome_of("model", check_model(policy))).diagnosis


async def check_machine(settings: Settings) -> AsyncIterator[Outcome]:
    """Checks what needs neither GitHub nor the model."""
    yield await outcome_of("settings", _settings(settings))
    yield await outcome_of("store", _store(settings))
    if settings.temporal_address:
        yield await outcome_of("temporal", _temporal(settings))


async def _settings(settings: Settings) -> str:
    require_repos(settings)
    check_agent_settings(settings, Models())
    more = " and more" if len(settings.allowed_repos) > 5 else ""
    return f"valid, for {', '.join(settings.allowed_repos[:5])}{more}"


async def _store(settings: Settings) -> str:
    with open_store(settings) as database:
        await Facts(database).set("checked", stamp(now()))
        where = await database.check()
        if await Facts(database).get("host"):
            await check_host(database, settings)
    return f"{where} is whole and can be written"


async def _temporal(settings: Settings) -> str:
    if (workers := await status.workers(settings)).outage:
        raise GhconvError(workers.outage)
    return f"{settings.temporal_address} answers; workers polling it: {workers.count}"
