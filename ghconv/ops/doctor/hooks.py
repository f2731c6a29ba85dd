"""Checks that a repository has a webhook that leads to ghconv, sends the right events and gets through."""

from collections.abc import Collection
from contextlib import suppress
from urllib.parse import urlsplit

from ghconv.domain.errors import GitHubError, UsageError, if_allowed
from ghconv.domain.github_setup import (
    DISCUSSION_EVENTS,
    HookSetup,
)
from ghconv.domain.messages import On
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.ops.doctor import NonFatalError
from ghconv.settings import Settings

_REMEDIES = {
    403: "Enter webhook_secret again in the hook's settings.",
    404: "Make its URL end in webhook_path.",
    415: "Set its content type to application/json.",
    503: "Check the store.",
}


async def check_hook(github: GitHub, repo: Repo, settings: Settings) -> str:
    if settings.webhook_secret is None:
        remedy = "Set one of them."
        raise UsageError(f"sweep_interval is 0 and webhook_secret is not set, so nothing is heard. {remedy}")
    forge = forge_at(settings.api_url)
    hooks = await if_allowed(github.hooks(repo.name))
    if hooks is None:
        raise NonFatalError(
            "Only an admin's token can list hooks, and a fine-grained one needs read on Webhooks. Look at "
            f"its recent deliveries on {forge.name}."
        )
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
    hook = next((each for each in ours if not hook_problem(each, events)), ours[0])
    where = urlsplit(hook.url).hostname  # The rest can hold a password.
    if problem := hook_problem(hook, events):
        raise UsageError(f"The hook to {where} {problem}")
    failed = sum(not 200 <= status < 300 for status in hook.statuses)
    recent = f"{failed} of its last {len(hook.statuses)} deliveries failed"
    return f"to {where}; {recent if hook.statuses else 'no delivery is listed'}"


async def check_discussion_events(github: GitHub, repo: Repo, webhook_path: str) -> None:
    """Warns unless one of ghconv's hooks sends the events of discussions."""
    with suppress(GitHubError):  # `check_hook` says why no hook can be listed.
        ours = [hook for hook in await github.hooks(repo.name) if leads_to(hook.url, webhook_path)]
        if missing := min((_missing_events(hook, DISCUSSION_EVENTS) for hook in ours), key=len, default=[]):
            raise NonFatalError(
                f"The hook lacks the events {', '.join(missing)}, so only polling hears of discussions. Add "
                "them in its settings."
            )


def leads_to(url: str, webhook_path: str) -> bool:
    """Says whether a hook's URL ends in our path. A proxy in front of ghconv may take a prefix off."""
    return urlsplit(url).path.rstrip("/").endswith(webhook_path.rstrip("/"))


def hook_problem(hook: HookSetup, events: Collection[str]) -> str | None:
    """Says what is wrong with a hook that should send these events, as the end of a sentence."""
    if not hook.active:
        return "is not active. Switch it on in its settings."
    if hook.content_type != "json":
        return f"sends forms. {_REMEDIES[415]}"
    if missing := _missing_events(hook, events):
        return f"lacks the events {', '.join(missing)}. Add them in its settings."
    if hook.statuses and not 200 <= (latest := hook.statuses[0]) < 300:
        remedy = _REMEDIES.get(latest, "Check that `ghconv serve` runs, and that GitHub can reach it.")
        return f"got {latest or 'no answer'} for its latest delivery. {remedy}"
    return None


def _missing_events(hook: HookSetup, events: Collection[str]) -> list[str]:
    return [] if "*" in hook.events else [event for event in events if event not in hook.events]
