"""What is wrong with a hook's settings on GitHub, if anything."""

from urllib.parse import urlsplit

from ghconv.domain.hooks import EVENTS, HookSetup

_REMEDIES = {
    403: "Enter webhook_secret again in the hook's settings.",
    404: "Make its URL end in webhook_path.",
    415: "Set its content type to application/json.",
    503: "Check the store.",
}


def leads_to(url: str, webhook_path: str) -> bool:
    """A proxy in front of ghconv may take a prefix off the path."""
    return urlsplit(url).path.rstrip("/").endswith(webhook_path.rstrip("/"))


def hook_problem(hook: HookSetup) -> str | None:
    if not hook.active:
        return "is not active. Switch it on in its settings."
    if hook.content_type != "json":
        return f"sends forms. {_REMEDIES[415]}"
    if missing := [event for event in EVENTS if event not in hook.events and "*" not in hook.events]:
        return f"lacks the events {', '.join(missing)}. Add them in its settings."
    if hook.statuses and not 200 <= (latest := hook.statuses[0]) < 300:
        remedy = _REMEDIES.get(latest, "Check that `ghconv serve` runs, and that GitHub can reach it.")
        return f"got {latest or 'no answer'} for its latest delivery. {remedy}"
    return None
