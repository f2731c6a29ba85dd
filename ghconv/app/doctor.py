"""Checks a set-up from end to end. One failure does not hide the others."""

from collections.abc import AsyncIterator

from ghconv.agent.agent import Agent
from ghconv.app import state
from ghconv.app.diagnoses import Outcome, outcome_of
from ghconv.app.github_checks import check_github
from ghconv.app.model_check import check_model
from ghconv.app.wiring import check_host, require_repos
from ghconv.domain.errors import GhconvError
from ghconv.domain.status import Diagnosis
from ghconv.github import connect
from ghconv.settings import Settings


async def examine(settings: Settings) -> AsyncIterator[Diagnosis]:
    async for outcome in check_machine(settings):
        yield outcome.diagnosis
    async with connect(settings, patience=5) as github:
        async for outcome in check_github(github, settings, hooks=True):
            yield outcome.diagnosis
    policies = (
        settings.for_repo(pattern) for pattern in (*(settings.allowed_repos or ["/"]), *settings.repo)
    )
    for policy in {
        (p.model, p.model_url, p.context_tokens, p.max_output_tokens): p for p in policies
    }.values():
        yield (await outcome_of("model", check_model(policy))).diagnosis


async def check_machine(settings: Settings) -> AsyncIterator[Outcome]:
    """Checks what needs neither GitHub nor the model."""
    yield await outcome_of("settings", _settings(settings))
    yield await outcome_of("store", _store(settings))
    if settings.temporal_address:
        yield await outcome_of("temporal", _temporal(settings))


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
