"""Makes a pull request's issue in the inbox match its ledger: opens, rewrites, closes or reopens it."""

from dataclasses import dataclass
from functools import partial

from sqlalchemy import Connection, select

from ghconv.db.rows import find_thread, update_rows, upsert
from ghconv.db.tables import inbox_issues
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.domain.issues import Issue, IssueEdit
from ghconv.domain.threads import LONGEST_TEXT, Repo, Thread, ThreadRef, owner_of
from ghconv.engine.kinds import SendContext
from ghconv.engine.posts import find_post, latest_issues
from ghconv.engine.upkeep import Upkeep, queue_upkeep
from ghconv.event_loop import off_loop
from ghconv.features.reviews.findings import Ledger
from ghconv.features.reviews.ledger import find_ledger
from ghconv.features.reviews.texts import gaps, held_findings, how_to_decide, tally
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.intake.moves import issue_at
from ghconv.settings import Settings
from ghconv.text.counts import some
from ghconv.text.marker import digest, marked
from ghconv.text.safe_markdown import clean_plain, fit

_DISCUSS = "To discuss one first, mention `@{name}` here. Nothing that is said here reaches the pull request."


def inbox_key(pull: Thread) -> str:
    return f"inbox:{pull.key}"


def show_in_inbox(db: Connection, thread_id: int) -> None:
    """Queues the write that brings a pull request's issue up to date, or opens it."""
    db.execute(upsert(db, inbox_issues), {"thread_id": thread_id})
    pull = find_thread(db, thread_id)
    queue_upkeep(db, inbox_key(pull), InboxUpdate(repo=pull.repo.name, number=pull.number), thread_id)


@dataclass(frozen=True, kw_only=True)
class InboxUpdate(Upkeep):
    """Writes the issue that shows a pull request's held findings in its inbox."""

    KIND = "InboxUpdate"
    NOUN = "issue in the review inbox"

    async def send(self, effect: Effect, context: SendContext) -> str:
        assert effect.thread_id
        github, settings = context.github, context.live.current
        ledger = await context.database.read(partial(find_ledger, thread_id=effect.thread_id))
        # Either repository may have changed its visibility since it was last heard from.
        if (name := settings.inbox_for(await github.repo(self.repo))) is None:
            return f"{self.repo} has no review_inbox"
        if not (inbox := await github.repo(name)).private:
            raise DeniedError(f"the inbox {name} is public, so it gets nothing. Make it private")
        if has_left_its_owner(inbox, name, settings):
            raise DeniedError(f"the inbox {name} was transferred to {inbox.name}. Change review_inbox")
        issue = await _find_issue(ledger, inbox, context)
        title, body = await off_loop(title_and_body, ledger, settings, await context.bot.name())
        if issue is None and ledger.held and not await _was_closed_since(ledger, github):
            issue = await github.create_issue(inbox.name, title=title, body=body)
        elif issue and (edit := _edit(issue, title, body, is_open=bool(ledger.held))) != IssueEdit():
            await github.update_issue(ThreadRef(inbox.name, issue.number), edit)
        shown = {
            "repo_id": inbox.id,
            "number": issue.number if issue else None,
            "digest": shown_digest(ledger, name),
        }
        its_row = inbox_issues.c.thread_id == ledger.thread_id
        await context.database.write(lambda db: update_rows(db, inbox_issues, its_row, **shown))
        return issue.url if issue else "it needs no issue"


async def _find_issue(ledger: Ledger, inbox: Repo, context: SendContext) -> Issue | None:
    there = (inbox_issues.c.thread_id == ledger.thread_id, inbox_issues.c.repo_id == inbox.id)
    number = await context.database.read(lambda db: db.scalar(select(inbox_issues.c.number).where(*there)))
    # One that was transferred is not followed, since its new repository may be public.
    if number and (issue := await issue_at(context.github, ThreadRef(inbox.name, number))):
        return issue
    latest = await latest_issues(context.github, inbox.name)
    return await find_post(context.github, inbox_key(ledger.thread), latest.items)


async def _was_closed_since(ledger: Ledger, github: GitHub) -> bool:
    """Says whether a pull request was closed after its review. A new inbox must not fill up with those."""
    pull = await github.issue(ledger.thread.ref)
    reviewed_at = ledger.review.finished_at if ledger.review else None
    if pull.state == "open" or pull.closed_at is None or reviewed_at is None:
        return False
    return pull.closed_at > reviewed_at


def has_left_its_owner(inbox: Repo, name: str, settings: Settings) -> bool:
    """Says whether an inbox was transferred to an owner of whom the settings know nothing."""
    return owner_of(inbox.name) != owner_of(name) and not settings.is_listed(inbox.name)


def shown_digest(ledger: Ledger, inbox: str) -> str | None:
    """Hashes what an issue shows. With nothing held it is `None`, so a closed one is not looked at again."""
    facts = [inbox, ledger.thread.title, *(f"{f.id} {f.sha} {f.body} {f.suggestion}" for f in ledger.held)]
    return digest("\n".join(facts), 16) if ledger.held else None


def _edit(issue: Issue, title: str, body: str, *, is_open: bool) -> IssueEdit:
    state = "open" if is_open else "closed"
    return IssueEdit(
        title=title if title != issue.title else None,
        body=body if body.split() != issue.body.split() else None,
        state=state if state != issue.state else None,
    )


def title_and_body(ledger: Ledger, settings: Settings, name: str) -> tuple[str, str]:
    """Writes the issue that shows a ledger. `name` is the bot's."""
    pull, forge, secrets = ledger.thread, forge_at(settings.api_url), settings.secrets()
    words = clean_plain(f"Findings for {pull.ref}: {pull.title}", secrets).split()
    title = " ".join(words)[:250].rstrip(": ")
    link = f"[{pull.ref}]({forge.pull_url(pull.ref)})"
    unread = [fit(text, 3000, secrets=secrets)] if (text := gaps(ledger)) else []
    if not ledger.held:
        nothing = f"Nothing is held for {link}. {tally(ledger)}".rstrip()
        return title, marked("\n\n".join([nothing, *unread]), inbox_key(pull))
    opening = [
        f"I am holding {some(len(ledger.held), 'finding')} for {link}. {tally(ledger)}".rstrip(),
        f"{how_to_decide(ledger, name)} {_DISCUSS.format(name=name)}",
        *unread,
    ]
    findings = held_findings(ledger, forge.site, LONGEST_TEXT - sum(map(len, opening)) - 200, secrets)
    return title, marked("\n\n".join([*opening, findings]), inbox_key(pull))
