"""Checks the settings before any work begins, so that a mistake is reported at once and with its remedy."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ghconv.access.permits import Permit
from ghconv.agent.tool import Tool
from ghconv.db.database import Database
from ghconv.db.facts import Facts
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.threads import ThreadRef, not_allowed
from ghconv.features.feature import Feature
from ghconv.github import GitHub
from ghconv.settings import Policy, Settings

if TYPE_CHECKING:
    from ghconv.agent.agent import Models


def check_agent_settings(features: Sequence[Feature], settings: Settings, models: "Models") -> None:
    """Raises for a guardrail or a model that would otherwise fail at some repository's first request."""
    ours = [tool for feature in features for tool in feature.tools]
    configured: list[Permit] = []
    for feature in features:
        if configured_tools := feature.turn_hooks.configured_tools:
            configured += configured_tools(settings)
    for policy in settings.policies:
        check_guardrails(policy, ours, configured)
    models.check(settings)


def require_allowed(settings: Settings, ref: ThreadRef) -> None:
    if not settings.allows(ref.repo):
        raise UsageError(f"{not_allowed(ref.repo)}. Add it there first.")


def require_repos(settings: Settings) -> None:
    if not settings.allowed_repos:
        raise UsageError(
            'allowed_repos is not set. Name where the bot may answer: allowed_repos = ["owner/name"] '
            "in the settings file, or GHCONV_ALLOWED_REPOS=owner/name. `ghconv init` sets it all up."
        )


async def require_handle(github: GitHub, settings: Settings) -> None:
    """Raises if a person's token has no handle, since the bot would then answer their mentions as them."""
    if settings.handle or github.registry.select().id == "app":
        return
    try:
        if (me := await github.me()).is_bot:
            return
        login = me.login
    except GitHubError as error:
        if error.unauthenticated:
            raise
        login = "the token's login"
    raise UsageError(
        f"handle is not set. It is the name that the bot answers to. The token belongs to {login}.\n"
        f'  If that account is the bot\'s own: handle = "{login}". All that it writes is then ignored.\n'
        f'  If it is a person\'s: another name, such as handle = "ghconv-helper". Replies go out as {login}.'
    )


async def check_host(database: Database, settings: Settings) -> None:
    """Raises if the store belongs to another GitHub. Ids collide there, so sessions would be mixed."""
    host = urlsplit(settings.api_url).hostname or ""
    if (first := await Facts(database).first("host", host)) != host:
        raise UsageError(
            f"The state in {settings.state_dir} belongs to {first}, but api_url names {host}. "
            "Set another state_dir for this host."
        )


def check_guardrails(policy: Policy, ours: Sequence[Tool], foreign: Iterable[Permit]) -> None:
    """Raises for a guardrail that cannot work, since a misspelt `deny` would protect nothing."""
    permits = {tool.name: tool.permit for tool in ours}
    needed = {tool.name: tool.needed_because for tool in ours if tool.needed_because}
    for permit in foreign:
        if permits.setdefault(permit.tool, permit) is not permit:
            raise UsageError(f"mcp: there is a tool {permit.tool} already. Give its server another name.")
    for name, rule in policy.guardrails.items():
        if name not in permits:
            nearest = get_close_matches(name, permits, n=1, cutoff=0)[0]
            raise UsageError(f"guardrails: there is no tool {name}. Did you mean {nearest}?")
        if name in needed and rule != "allow":
            raise UsageError(f"guardrails: without {name}, {needed[name]}. Take it out.")
        if rule == "ask" and not permits[name].writes and name in {tool.name for tool in ours}:
            raise UsageError(
                f'guardrails: {name} writes nothing to GitHub, so it cannot wait. Use "allow" or "deny".'
            )
