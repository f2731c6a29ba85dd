"""Checks what discussions need of GitHub. ghconv works without them, so whatever is missing is a warning."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from ghconv.domain.errors import GitHubError
from ghconv.domain.github_setup import DISCUSSION_EVENTS, HookSetup
from ghconv.domain.status import NonFatalError
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.settings.rules import Rule, is_same_category


async def check_discussions(github: GitHub, repo: Repo, is_ours: Callable[[HookSetup], bool] | None) -> str:
    """`is_ours` tells ghconv's hook from others. Without it, no hook is looked at."""
    await _categories(github, repo)
    with suppress(GitHubError):  # The check of the hook says why none can be listed.
        ours = [hook for hook in await github.hooks(repo.name) if is_ours(hook)] if is_ours else []
        if missing := min(map(_missing_events, ours), key=len, default=[]):
            raise NonFatalError(
                f"The hook lacks the events {', '.join(missing)}, so only polling hears of discussions. Add "
                "them in its settings."
            )
    return "can be read, and no permission is known to be missing"


async def check_discussion_rule(github: GitHub, rule: Rule, repos: Sequence[Repo]) -> None:
    having = [repo for repo in repos if repo.has_discussions]
    if repos and not having:
        names = ", ".join(repo.name for repo in repos)
        raise NonFatalError(f"Discussions are switched off in {names}. Switch them on, or change the rule.")
    for repo in having:
        existing = await _categories(github, repo)
        if missing := [c for c in rule.categories if not any(is_same_category(c, name) for name in existing)]:
            raise NonFatalError(
                f"{repo.name} has no discussion category {', '.join(missing)}. It has {', '.join(existing)}."
            )


async def _categories(github: GitHub, repo: Repo) -> tuple[str, ...]:
    try:
        return await github.discussion_categories(repo.name)
    except GitHubError as error:
        raise NonFatalError(f"ghconv cannot take part in them, and all else works. {error}") from None


def _missing_events(hook: HookSetup) -> list[str]:
    return [event for event in DISCUSSION_EVENTS if event not in hook.events and "*" not in hook.events]
