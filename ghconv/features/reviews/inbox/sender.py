"""Makes a pull request's issue in the inbox match its ledger: opens, rewrites, closes or reopens it."""

from dataclasses import dataclass

from ghconv.access.bot import Bot
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.domain.issues import Issue, IssueEdit
from ghconv.domain.operations import InboxUpdate
from ghconv.domain.threads import LONGEST_TEXT, Repo, ThreadRef
from ghconv.engine.posts import UpkeepSender, find_post
from ghconv.features.reviews import texts
from ghconv.features.reviews.findings import Ledger
from ghconv.features.reviews.inbox.issues import InboxIssues, has_left_its_owner, latest_issues
from ghconv.features.reviews.showing import held_findings, how_to_decide
from ghconv.features.reviews.store import Findings, inbox_key
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.intake.moves import issue_at
from ghconv.offloading import off_loop
from ghconv.settings import LiveSettings, Settings
from ghconv.text.cleaning import clean_plain, fit
from ghconv.text.marker import marked

_DISCUSS = "To discuss one first, mention `@{name}` here. Nothing that is said here reaches the pull request."


@dataclass(frozen=True)
class InboxSender(UpkeepSender):
    github: GitHub
    bot: Bot
    findings: Findings
    issues: InboxIssues
    live: LiveSettings

    async def write(self, effect: Effect, asked: InboxUpdate) -> str:
        assert effect.thread_id
        ledger, settings = await self.findings.ledger(effect.thread_id), self.live.current
        # Either repository may have changed its visibility since it was last heard from.
        if (name := settings.inbox_for(await self.github.repo(asked.repo))) is None:
            return f"{asked.repo} has no review_inbox"
        if not (inbox := await self.github.repo(name)).private:
            raise DeniedError(f"the inbox {name} is public, so it gets nothing. Make it private")
        if has_left_its_owner(inbox, name, settings):
            raise DeniedError(f"the inbox {name} was transferred to {inbox.name}. Change review_inbox")
        issue = await self._find(ledger, inbox)
        title, body = await off_loop(_texts, ledger, settings, await self.bot.name())
        if issue is None and ledger.held and not await self._was_closed_since(ledger):
            issue = await self.github.create_issue(inbox.name, title=title, body=body)
        elif issue and (edit := _edit(issue, title, body, is_open=bool(ledger.held))) != IssueEdit():
            await self.github.update_issue(ThreadRef(inbox.name, issue.number), edit)
        await self.issues.save(ledger, inbox, issue.number if issue else None, name)
        return issue.url if issue else "it needs no issue"

    async def _find(self, ledger: Ledger, inbox: Repo) -> Issue | None:
        number = await self.issues.number_in(inbox, ledger.thread_id)
        # One that was transferred is not followed, since its new repository may be public.
        if number and (issue := await issue_at(self.github, ThreadRef(inbox.name, number))):
            return issue
        latest = await latest_issues(self.github, inbox)
        return await find_post(self.github, inbox_key(ledger.thread), latest.items)

    async def _was_closed_since(self, ledger: Ledger) -> bool:
        """A new inbox must not fill up with the findings of pull requests that were merged long ago."""
        pull = await self.github.issue(ledger.thread.ref)
        reviewed_at = ledger.review and ledger.review.finished_at
        return bool(pull.state != "open" and pull.closed_at and reviewed_at and pull.closed_at > reviewed_at)


def _edit(issue: Issue, title: str, body: str, *, is_open: bool) -> IssueEdit:
    state = "open" if is_open else "closed"
    return IssueEdit(
        title=title if title != issue.title else None,
        body=body if body.split() != issue.body.split() else None,
        state=state if state != issue.state else None,
    )


def _texts(ledger: Ledger, settings: Settings, name: str) -> tuple[str, str]:
    pull, forge, secrets = ledger.thread, forge_at(settings.api_url), settings.secrets()
    words = clean_plain(f"Findings for {pull.ref}: {pull.title}", secrets).split()
    title = " ".join(words)[:250].rstrip(": ")
    link = f"[{pull.ref}]({forge.pull_url(pull.ref)})"
    unread = [fit(text, 3000, secrets=secrets)] if (text := texts.gaps(ledger)) else []
    if not ledger.held:
        nothing = f"Nothing is held for {link}. {texts.tally(ledger)}".rstrip()
        return title, marked("\n\n".join([nothing, *unread]), inbox_key(pull))
    opening = [
        f"I am holding {texts.some(len(ledger.held), 'finding')} for {link}. {texts.tally(ledger)}".rstrip(),
        f"{how_to_decide(ledger, name)} {_DISCUSS.format(name=name)}",
        *unread,
    ]
    findings = held_findings(ledger, forge.site, LONGEST_TEXT - sum(map(len, opening)) - 200, secrets)
    return title, marked("\n\n".join([*opening, findings]), inbox_key(pull))
