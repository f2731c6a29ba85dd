"""Says why a message was answered or was not, and what a person can do about it. Nothing is written."""

from dataclasses import dataclass, replace

from ghconv.db.stores import has_store
from ghconv.domain.clock import now, stamp
from ghconv.domain.effects import EffectState
from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.events import Action, Ground
from ghconv.domain.messages import Kind, Message, On, comment_at, opening_event
from ghconv.domain.people import Role
from ghconv.domain.tasks import Task, TaskState
from ghconv.domain.threads import ThreadRef
from ghconv.features import jobs
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.jobs.job import Job
from ghconv.features.jobs.steps import A_WORD
from ghconv.features.rules.schedule import next_time
from ghconv.github import connect
from ghconv.intake.cursors import Availability, Cursor, Cursors, DiscussionCursor, DiscussionCursors
from ghconv.intake.discussion_sweep import RECENT
from ghconv.ops.jobs import JobReports
from ghconv.ops.replay import rehearse, take_up
from ghconv.ops.reports import Entry, Exchange, Status, Workers
from ghconv.ops.sessions import Sessions
from ghconv.ops.status import Overview, workers
from ghconv.settings import Settings
from ghconv.store import open_store

_START = "Start `ghconv serve` or `ghconv sweep --loop`, or run `ghconv sweep` once."


@dataclass(frozen=True)
class Explanation:
    exchange: Exchange
    """What happened to the message or, if it was not heard, what would have happened."""
    unheard_because: str | None
    advice: str
    others: tuple[Exchange, ...] = ()
    """Everything else that was heard in the thread, if the link names a whole thread."""
    job: Job | None = None
    """The thread's latest job."""


@dataclass(frozen=True)
class BotState:
    """Holds what the advice depends on, apart from the message itself."""

    status: Status | None
    """There is none before the store exists."""
    workers: Workers
    name: str


async def explain(settings: Settings, ref: ThreadRef, url: str) -> Explanation:
    kind, number = _target(url, ref)
    bot = BotState(None, await workers(settings), settings.handle or "the-bot")
    heard: list[Exchange] = []
    job: Job | None = None
    cursors: list[Cursor] = []
    of_discussions: dict[int, DiscussionCursor] = {}
    if has_store(settings):
        with open_store(settings) as database:
            bot = replace(bot, status=await Overview(database).status())
            sessions = Sessions(database)
            cursors, of_discussions = await Cursors(database).all(), await DiscussionCursors(database).all()
            if session := await sessions.find(ref):
                heard = await sessions.exchanges(session.thread_id)
                heard = await JobReports(database).titled(session.thread_id, heard)
                job = await JobReports(database).find(ref)
            elif renamed := await sessions.exchange(f"{kind}:{number}"):  # Its repository may be renamed.
                heard = [renamed]
    there = (e for e in heard if _is_at(url, ref, e.entry.kind, e.entry.github_id, e.entry.url))
    exchange = min(there, key=lambda e: e.entry.kind == Kind.HINT, default=None)  # A text before its hint.
    others = tuple(other for other in heard if other is not exchange) if kind is Kind.OPENED else ()
    # Whoever asks about a whole thread that has a job means that job, which a label may have started.
    for_the_job = job_advice(job, bot) if job and kind is Kind.OPENED else None
    if exchange:
        exchange = _with_its_continuations(exchange, heard)
        if job and exchange.job_task and not exchange.entry.error:
            for_the_job = f"{_way_to_the_job(exchange.job_task, job)} {job_advice(job, bot)}"
        usual = rule_advice(exchange, settings, bot.name) or advice(exchange, bot)
        what_to_do = usual if exchange.entry.error else for_the_job or usual
        return Explanation(exchange, None, what_to_do, others, job)

    message = await _fetch(settings, ref, url)
    async with rehearse(settings, message, with_model=False) as app:
        _, rehearsed = await take_up(app, message)
    repo_id = message.thread.repo.id
    cursor: Cursor | DiscussionCursor | None
    if message.thread.is_discussion:
        cursor = of_discussions.get(repo_id)
    else:
        cursor = next((each for each in cursors if each.repo.id == repo_id), None)
    cause, remedy = why_unheard(message, cursor, bot)
    if not settings.allows(message.thread.repo.name):
        cause = "its repository is not in allowed_repos"
    if rehearsed.by_rules and not (cursor and message.created_at >= cursor.checked_at):
        remedy = f"A rule acts only on what ghconv hears of. A member can still ask. {_rehearsal(ref)}"
    for_its_verdict = rule_advice(rehearsed, settings, bot.name) or verdict_advice(rehearsed.entry, bot.name)
    return Explanation(rehearsed, cause, for_the_job or for_its_verdict or remedy, others, job)


def _with_its_continuations(exchange: Exchange, heard: list[Exchange]) -> Exchange:
    """Adds the steps and writes of the turns that went on. It stands as the last does, unless that waits."""
    for later in (each for each in heard if each.continues == exchange.entry.key):
        steps = sorted((*exchange.steps, *later.steps[1:]), key=lambda step: step.at)
        exchange = replace(exchange, steps=tuple(steps), writes=(*exchange.writes, *later.writes))
        if not later.entry.is_at_rest:
            progress = {name: getattr(later.entry, name) for name in ("state", "error", "due_at")}
            exchange = replace(exchange, entry=replace(exchange.entry, **progress))
    return exchange


def _target(url: str, ref: ThreadRef) -> tuple[Kind, int]:
    """Returns the kind and the id of the text that a link points at."""
    fragment = url.strip().partition("#")[2] if "://" in url else ""
    # A webhook does not tell the id of a label's or an assignment's event, so its link stands for the thread.
    if not fragment or fragment.startswith(("issue-", "discussion-", "event-")):
        return Kind.OPENED, ref.number
    if comment := comment_at(url.strip()):
        return comment
    raise UsageError(f'#{fragment} is no comment or review. Use "Copy link" in the comment\'s menu.')


def _is_at(url: str, ref: ThreadRef, kind: str, number: int | None, own_url: str) -> bool:
    """Says whether a link points at a text. A link's anchor does not always tell the text's kind and id."""
    anchor = own_url.partition("#")[2]
    has_the_anchor = (
        bool(anchor) and url.strip().endswith(f"#{anchor}") and kind not in (Kind.EDITED, Kind.DELETED)
    )
    return has_the_anchor or (kind, number) == _target(url, ref)


async def _fetch(settings: Settings, ref: ThreadRef, url: str) -> Message:
    async with connect(settings, patience=5) as github:
        repo, issue = await github.repo(ref.repo), await github.issue(ref)
        if _target(url, ref)[0] is Kind.OPENED:
            return issue.opening(repo)
        for comment in (await read_thread(github, issue.thread(repo))).comments:
            if _is_at(url, ref, comment.kind, comment.id, comment.url):
                return comment
    raise GhconvError(
        f"ghconv never heard it, and {ref} does not have it now. It was deleted, or is still a draft."
    )


def rule_advice(exchange: Exchange, settings: Settings, name: str) -> str | None:
    """Returns the advice that only a rule or an inbox calls for, or `None` if the usual advice holds."""
    entry, verdict = exchange.entry, exchange.entry.verdict
    thread, rehearsal = entry.thread, _rehearsal(entry.thread.ref)
    if exchange.silence:
        return f"Nothing: {exchange.silence}. {rehearsal}"
    if exchange.by_rules and entry.state == TaskState.DEFERRED:
        resumes = "It goes on after 00:00 UTC, or as soon as you raise [budget]."
        shares = (
            "A rule leaves the last fifth of the day's budget to people, and half if no member set it off."
        )
        return f"{shares} {resumes}"
    if verdict is None or verdict.action not in (Action.IGNORE, Action.NOTE):
        return None
    if verdict.was_declined:
        return f"No rule was set off, for the reason given. A member can still ask. {rehearsal}"
    if entry.kind != Kind.OPENED:
        return None
    if thread.repo.name.lower() in settings.inboxes and verdict.ground is Ground.OWN_TEXT:
        return (
            f"This issue is in the review inbox. A command needs a mention here too, as in @{name} /publish."
        )
    for rule in settings.rules_for(On.SCHEDULE, thread.repo.name):
        if rule.cron and rule.has_thread(thread.number):
            return (
                f"The rule {rule.name} is next due here at {stamp(next_time(rule.cron, now()))}. {rehearsal}"
            )
    rules = settings.rules_for(opening_event(thread), thread.repo.name)
    if rules:
        return f"It was heard before there was the rule {rules[0].name}. A member can still ask. {rehearsal}"
    return None


def _way_to_the_job(task: Task, job: Job) -> str:
    """Says what a message is to its thread's job. `task` is the job's own, or that which hands it over."""
    if task.work.kind != jobs.KIND:
        if not task.state.ended:
            return "It has gone to the job, and waits for a round."
        return "It went to the job, and the last step says what came of it."
    if task.id != job.task.id:
        return "It started a job, and a later /finish has taken its place."
    return "It started the job."


def job_advice(job: Job, bot: BotState) -> str:
    """Returns what a person can do for a job as it stands."""
    ref, details = job.task.thread.ref, f"See `ghconv jobs show {job.thread.ref}`."
    if job.task.state is TaskState.FAILED:
        return f"Mend the cause, then run `ghconv sessions retry {ref}`. {details}"
    if job.is_over:
        return f"A member's /finish takes the job up again. {details}"
    if waiting := [write.id for write in job.writes if write.state is EffectState.WAITING]:
        return f"Decide on {', '.join(waiting)}, which `ghconv approvals show ID` shows. {details}"
    if job.reason == A_WORD:
        return f"A member must mention @{bot.name} in {ref}, and the job goes on. {details}"
    return f"{_why_nothing_runs(bot) or 'The job goes on by itself.'} {details}"


def _why_nothing_runs(bot: BotState) -> str | None:
    if bot.status and bot.status.paused_since:
        return "ghconv is paused. Run `ghconv resume`."
    if bot.workers.outage:
        return f"It is stored, and waits for Temporal. {bot.workers.outage}"
    if not bot.workers.count:
        return f"It is stored, but no worker is running. {_START}"
    return None


def _rehearsal(ref: ThreadRef) -> str:
    return f"`ghconv rules try {ref}` shows what the rules would do now."


def advice(exchange: Exchange, bot: BotState) -> str:
    """Returns the advice for a message that has been heard."""
    entry = exchange.entry
    if entry.state == TaskState.FAILED:
        return f"Mend the cause, then run `ghconv sessions retry {entry.thread.ref}`."
    if entry.state == TaskState.STOPPED:
        return "It was stopped, deleted or forgotten on purpose. Ask again in a new comment."
    if entry.state == TaskState.DEFERRED:
        return "It is answered after 00:00 UTC, or as soon as you raise [budget]. See `ghconv usage`."
    if entry.due_at is None and any(write.state is EffectState.WAITING for write in exchange.writes):
        return "It was answered, and a write waits for approval. See `ghconv approvals list`."
    if entry.due_at is None:
        return verdict_advice(entry, bot.name) or "Nothing: it was answered."
    if remedy := _why_nothing_runs(bot):
        return remedy
    if entry.error:
        return f"It is tried again at {stamp(entry.due_at)}. If the error stays, run `ghconv doctor`."
    if entry.is_at_rest:
        return f"Nothing: it waits for what its last step says, and looks again by {stamp(entry.due_at)}."
    return "Wait: it is under way, or behind an earlier request in its thread."


def verdict_advice(entry: Entry, name: str) -> str | None:
    """Returns the advice for a verdict that leads to no answer."""
    verdict = entry.verdict
    if verdict is None or verdict.action is Action.ANSWER:
        return None
    if verdict.action is Action.WAIT:
        return "Its author's role cannot be looked up. Run `ghconv doctor`."
    if entry.role in (Role.STRANGER, Role.VIEWER):
        how = "give them write access, or add them to members in the settings"
        return f"To let {entry.author.login} ask, {how}. Then ask again."
    if verdict.action is Action.NOTE and entry.kind not in (Kind.CLOSED, Kind.REOPENED):
        return f"Write @{name} outside code and quotations: in a new comment, or in this one if it is yours."
    if verdict.ground is Ground.NOT_ALLOWED:
        return f"Add {entry.thread.repo.name} to allowed_repos."
    if verdict.ground is Ground.OWN_TEXT:
        return f"If {entry.author.login} is a person, set handle to another name."
    return "Nothing: such a message starts no turn."


def why_unheard(message: Message, cursor: Cursor | DiscussionCursor | None, bot: BotState) -> tuple[str, str]:
    """Returns the cause and the remedy, for an allowed repository."""
    status, again = bot.status, "Ask again in a new comment."
    sweep = status.last_sweep if status else None
    if isinstance(cursor, DiscussionCursor) and cursor.availability is Availability.REFUSED:
        return "no webhook brought it, and the credential may not use discussions", "Run `ghconv doctor`."
    if cursor and message.created_at < cursor.started_at:
        first = stamp(cursor.started_at)
        return f"it is older than the repository's first sweep ({first}), and no webhook brought it", again
    names = (message.thread.repo.name.lower(), f"{message.thread.repo.owner}/*")
    failures = sweep.failures if sweep else {}
    if error := next((error for name, error in failures.items() if name.lower() in names), None):
        return f"no webhook brought it, and the repository cannot be swept: {error}", "Run `ghconv doctor`."
    if cursor is None:
        remedy = f"Check the hook with `ghconv doctor`, or poll. {_START} Then {again.lower()}"
        return "no webhook brought it, and the repository has never been swept", remedy
    if message.created_at >= cursor.checked_at:
        cause = f"no webhook brought it, and it is newer than the last sweep ({stamp(cursor.checked_at)})"
        wait, start = "Wait for the next sweep, or run `ghconv sweep`.", f"No worker is running. {_START}"
        return cause, bot.workers.outage or (wait if bot.workers.count else start)
    if isinstance(cursor, DiscussionCursor) and message.thread.number in cursor.unread:
        cause = "no webhook brought it, and the sweep has yet to read its discussion"
        return cause, "Wait for the next sweep, or run `ghconv sweep`, which shows any error."
    if message.thread.is_discussion:
        cause = "no webhook brought it, and GitHub did not list its discussion as updated"
        watched = (
            f"Polling looks for replies only in discussions that were updated in the last {RECENT.days} days"
        )
        return cause, f"{watched}, or where the bot was asked. Ask again in a top-level comment."
    cause = "no webhook brought it, and GitHub's lists did not show it yet"
    return cause, f"They are read again within the hour. Or: {again}"
