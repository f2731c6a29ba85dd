"""Checks what the rules and the review inboxes need of GitHub."""

from collections.abc import AsyncIterator, Sequence

from ghconv.access.permits import Permit, denial, reason_to_ask
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.feeds import Feed
from ghconv.domain.messages import On
from ghconv.domain.people import Role
from ghconv.domain.threads import Repo
from ghconv.features.reviews.inbox.issues import find_inbox
from ghconv.features.rules.problems import find_thread_of
from ghconv.github import GitHub
from ghconv.ops.doctor import Diagnosis, NonFatalError, diagnose
from ghconv.settings import Settings
from ghconv.settings.rules import Rule, is_same_category

_MOST_OF_AN_OWNER = 3
_MOST_PATTERNS = 20


async def check_rules(github: GitHub, settings: Settings) -> AsyncIterator[Diagnosis]:
    for rule in settings.on:
        yield await diagnose(f"rule {rule.name}", _rule(github, rule, settings))
    for inbox in dict.fromkeys(settings.inboxes):
        yield await diagnose(f"inbox {inbox}", _inbox(github, inbox, settings))


async def _rule(github: GitHub, rule: Rule, settings: Settings) -> str:
    me = await github.me()
    if rule.event is On.ASSIGNED and (me.is_bot or not me.is_called(settings.handle or "")):
        cause = (
            "GitHub cannot assign an App"
            if me.is_bot
            else f"{me.login} is a person's account, and not the bot's"
        )
        raise UsageError(f'{cause}, so this rule would never be set off. Use event = "label_added" instead.')
    if rule.thread:
        await find_thread_of(rule, github, settings)
    repos = await _some_repos(github, rule.repos or settings.allowed_repos)
    if rule.event is On.CI_FAILED:
        for repo in repos:
            await _workflow_runs(github, repo)
    if rule.event is On.DISCUSSION_OPENED:
        await _discussions(github, rule, repos)
    for repo in repos:
        await _labels(github, rule, repo, settings.for_repo(repo.name))
        if rule.finishes and not settings.for_repo(repo.name).jobs.enabled:
            raise NonFatalError(f"It gives /finish, but jobs are off in {repo.name}. Set jobs.enabled.")
        if rule.run and not settings.for_repo(repo.name).sandbox.enabled:
            raise NonFatalError(f"It has run = true, but {repo.name} has no sandbox. Set sandbox.enabled.")
    where = ", ".join(rule.repos) or "every allowed repository"
    return f"{rule.event} in {where}, up to {rule.daily_limit} a day"


async def repos_matching(github: GitHub, pattern: str) -> Sequence[Repo]:
    """Returns the repository `owner/name`, or all that the credential sees of `owner/*`."""
    if pattern.endswith("/*"):
        return await github.repos_of(pattern.removesuffix("/*"))
    return [await github.repo(pattern)]


async def _some_repos(github: GitHub, patterns: tuple[str, ...]) -> list[Repo]:
    """Returns a sample of the repositories that match, since checking each costs requests."""
    repos: list[Repo] = []
    for pattern in patterns[:_MOST_PATTERNS]:
        repos += (await repos_matching(github, pattern))[:_MOST_OF_AN_OWNER]
    return repos


async def _workflow_runs(github: GitHub, repo: Repo) -> None:
    try:
        await github.changes(repo.name, Feed.FAILED_RUNS, github.now())
    except GitHubError as error:
        if error.retryable:
            raise
        remedy = "In the token's or App's settings on GitHub, grant Actions (read)."
        raise UsageError(f"The workflow runs of {repo.name} cannot be read. {remedy} {error}") from None


async def _labels(github: GitHub, rule: Rule, repo: Repo, settings: Settings) -> None:
    named = [*rule.labels, rule.label] if rule.label else rule.labels
    if not named:
        return
    existing = {label.name.casefold() for label in await github.labels(repo.name)}
    if missing := [name for name in named if name.casefold() not in existing]:
        raise NonFatalError(f"{repo.name} has no label {', '.join(missing)}. Create it, or change the rule.")
    if rule.labels and (why := denial(Permit("github_label", writes=True), Role.MEMBER, settings)):
        raise NonFatalError(f"It can apply no label in {repo.name}, since {why}. Change that, or its labels.")
    if rule.labels and (why := reason_to_ask("github_label", settings)):
        raise NonFatalError(
            f'Its labels wait for approval, since {why}. Set guardrails.github_label = "allow".'
        )


async def _discussions(github: GitHub, rule: Rule, repos: Sequence[Repo]) -> None:
    having = [repo for repo in repos if repo.has_discussions]
    if repos and not having:
        names = ", ".join(repo.name for repo in repos)
        raise NonFatalError(f"Discussions are switched off in {names}. Switch them on, or change the rule.")
    for repo in having:
        existing = await discussion_categories(github, repo)
        if missing := [c for c in rule.categories if not any(is_same_category(c, name) for name in existing)]:
            raise NonFatalError(
                f"{repo.name} has no discussion category {', '.join(missing)}. It has {', '.join(existing)}."
            )


async def discussion_categories(github: GitHub, repo: Repo) -> Sequence[str]:
    """Returns their names. ghconv works without discussions, so a failure to read them is a warning."""
    try:
        return await github.discussion_categories(repo.name)
    except GitHubError as error:
        raise NonFatalError(f"ghconv cannot take part in them, and all else works. {error}") from None


async def _inbox(github: GitHub, name: str, settings: Settings) -> str:
    inbox = await find_inbox(name, github, settings)
    for repo in await _some_repos(github, settings.allowed_repos):
        names_this_inbox = settings.for_repo(repo.name).review_inbox == name
        if repo != inbox and names_this_inbox and not settings.inbox_for(repo):
            remedy = f'To use it there too, set review_inbox in the table [repo."{repo.name}"].'
            return f"is private. {repo.name} does not use it, since that is private too. {remedy}"
    return "is private, and has issues"
