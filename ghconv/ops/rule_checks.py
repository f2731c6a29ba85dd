"""Checks what the rules and the review inboxes need of GitHub, for `doctor` and `init`."""

from collections.abc import AsyncIterator

from ghconv.access.permits import Permit, denial, reason_to_ask
from ghconv.domain.errors import GitHubError, UsageError
from ghconv.domain.feeds import Feed
from ghconv.domain.people import Role
from ghconv.domain.status import NonFatalError, Outcome, outcome_of
from ghconv.domain.threads import Repo
from ghconv.features.reviews.inbox.catching_up import find_inbox
from ghconv.features.rules.threads import find_thread_of
from ghconv.github import GitHub
from ghconv.ops.discussion_checks import check_discussion_rule
from ghconv.settings import Settings
from ghconv.settings.rules import On, Rule

_MOST_OF_AN_OWNER = 3


async def check_rules(github: GitHub, settings: Settings) -> AsyncIterator[Outcome]:
    for rule in settings.on:
        yield await outcome_of(f"rule {rule.name}", _rule(github, rule, settings))
    for inbox in dict.fromkeys(settings.inboxes):
        yield await outcome_of(f"inbox {inbox}", _inbox(github, inbox, settings))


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
    for repo in repos if rule.event is On.CI_FAILED else ():
        await _runs(github, repo)
    if rule.event is On.DISCUSSION_OPENED:
        await check_discussion_rule(github, rule, repos)
    for repo in repos:
        await _labels(github, rule, repo, settings.for_repo(repo.name))
        if rule.run and not settings.for_repo(repo.name).sandbox.enabled:
            raise NonFatalError(f"It has run = true, but {repo.name} has no sandbox. Set sandbox.enabled.")
    where = ", ".join(rule.repos) or "every allowed repository"
    return f"{rule.event} in {where}, up to {rule.daily_limit} a day"


async def _some_repos(github: GitHub, patterns: tuple[str, ...]) -> list[Repo]:
    repos: list[Repo] = []
    for pattern in patterns[:20]:
        owner, _, name = pattern.partition("/")
        repos += (
            (await github.repos_of(owner))[:_MOST_OF_AN_OWNER]
            if name == "*"
            else [await github.repo(pattern)]
        )
    return repos


async def _runs(github: GitHub, repo: Repo) -> None:
    try:
        await github.changes(repo.name, Feed.FAILED_RUNS, github.now())
    except GitHubError as error:
        if error.retryable:
            raise
        remedy = "In the token's or App's settings on GitHub, grant Actions (read)."
        raise UsageError(f"The workflow runs of {repo.name} cannot be read. {remedy} {error}") from None


async def _labels(github: GitHub, rule: Rule, repo: Repo, settings: Settings) -> None:
    if not (named := [*rule.labels, *filter(None, [rule.label])]):
        return
    existing = {label.name.casefold() for label in await github.labels(repo.name)}
    if missing := [name for name in named if name.casefold() not in existing]:
        raise NonFatalError(f"{repo.name} has no label {', '.join(missing)}. Create it, or change the rule.")
    if rule.labels and (why := denial(Permit("github_label", writes=True), Role.MEMBER, settings)):
        raise NonFatalError(f"It can apply no label in {repo.name}, since {why}. Change that, or its labels.")
    if rule.labels and (why := reason_to_ask("github_label", settings, outside=None, discloses=False)):
        raise NonFatalError(
            f'Its labels wait for approval, since {why}. Set guardrails.github_label = "allow".'
        )


async def _inbox(github: GitHub, name: str, settings: Settings) -> str:
    inbox = await find_inbox(name, github, settings)
    for repo in await _some_repos(github, settings.allowed_repos):
        if (
            repo != inbox
            and settings.for_repo(repo.name).review_inbox == name
            and not settings.inbox_for(repo)
        ):
            remedy = f'To use it there too, set review_inbox in the table [repo."{repo.name}"].'
            return f"is private. {repo.name} does not use it, since that is private too. {remedy}"
    return "is private, and has issues"
