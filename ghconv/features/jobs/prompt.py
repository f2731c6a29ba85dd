"""Writes what a round is told before its request: how a job works, and what is wrong now."""

from collections.abc import Sequence

from ghconv.access.provenance import Provenance
from ghconv.agent.history import History
from ghconv.agent.tags import cut, said_tag, tag
from ghconv.agent.turn import Turn
from ghconv.domain.pulls import PullRequest
from ghconv.domain.sessions import ClassifiedText
from ghconv.event_loop import off_loop
from ghconv.features.commands.parser import parse_comment
from ghconv.features.commands.table import CommandTable
from ghconv.features.conversation.prompt import NOTHING, code_tag, thread_tag
from ghconv.features.feature import Services
from ghconv.features.forgetting.reviser import read_thread
from ghconv.features.jobs.job import Job, Round
from ghconv.features.jobs.wording import names, subjects_of, title_of
from ghconv.features.lookups.failures import checks_if_readable, diff_if_readable, with_logs
from ghconv.intake.moves import issue_at
from ghconv.text.redaction import redact

_A_JOB = """\
You are in a job, which carries one change until its pull request is green. Code waits for CI and calls you \
again for a failure, a conflict or a review, so never wait or poll. It also marks the pull request ready and \
reports to the asker. Never weaken or delete a test to make it pass. CI may also lint and check types, so \
keep to the project's style, and put those of its tools that are installed into your `check`. Your answer is \
a line or two for the job's status, unless a member has asked you something."""
_BUILD = """\
Call say_plan as soon as you know what you will do, beside your other calls. Then make the change with its \
tests, commit it to one new branch with a `check`, and open the pull request, with `Fixes #{number}` if it \
does. If you need a member's decision, ask for it as your answer and commit nothing."""
_MEND = """\
Commit to this pull request's branch, with a `check`. Your changes that are not committed are dropped \
afterwards."""
_STAY_INSIDE = (
    "You are shown only what members wrote or approved. If you fetch anyone else's text, such as their issue "
    "or comment, your commits wait for a person, so do that only if you must."
)
_ONLY_PLAN = (
    "For now, only plan: this turn can write nothing. Look into the code, and give the whole plan as your "
    "answer, with what members must decide."
)
_AFTER_THE_PLAN = "A member has answered your plan, and you can write now. Go on as they say below."
_NO_LOG = (
    "Where a check has no log, find its command in the files for CI, and reproduce the failure with `run`. "
    "If its tool is not installed, work out from that tool's settings what it objects to, and say so."
)
_RERUN = "If a failure has nothing to do with the code, run it again with github_rerun, if you have that."
_BASE_IS_MENDED = "Until now the base failed in this way too, so a git_merge of it may be enough."
_CONFLICT = (
    "The branch conflicts with {base}. Merge that with git_merge, keep what both sides meant, and commit."
)
_OPEN_REVIEW = "Deal with the members' review comments above that have no answer and still apply."
_LONGEST_COMMENT = 20_000
_ABOUT_COMMENTS = "Deal with each request that follows. They outrank what you were told before."
_HOW_TO_ANSWER = f"Reply in your answer. If nothing calls for an answer or a change, answer {NOTHING}."
_HOW_TO_ANSWER_A_REVIEW = (
    "After any commit, reply in each review_thread with github_reply_to_review, whose comment_id is that "
    f"number. Your answer is only for what those replies leave open. If nothing is, answer {NOTHING}."
)
NO_PULL = (
    "You have committed, and opened no pull request. Open it now, and then give your whole answer again."
)
NO_REPLY = (
    "You have not replied in these review threads: {lanes}. Reply in those that you have dealt with, and "
    "then give your whole answer again."
)


def request_for(turn: Round, job: Job) -> str:
    """Returns a round's request, in code's words. What members wrote follows it."""
    cause, parts = turn.cause, []
    if cause.is_the_order:
        what = "Get this pull request green." if job.pull else "Do what this issue asks for."
        parts += [what, job.order.rule_words]
    if cause.is_the_order and job.order.has_open_review:
        parts.append(_OPEN_REVIEW)
    if cause.failed:
        parts.append(f"Mend what makes the checks fail at {cause.head[:7]}.")
    if cause.has_conflicts:
        parts.append("Resolve the conflict with the base.")
    if cause.goes_on:
        parts.append("Go on from where you were, now that you know how your write has ended.")
    before = [each for each in job.rounds if each.task.id < turn.task.id]
    if cause.has_comments and before and before[-1].waits_for_a_word and not turn.waits_for_a_word:
        parts.append(_AFTER_THE_PLAN)
    return " ".join(filter(None, parts)) or "Go on with the job, as the members say below."


def about_the_job(turn: Round, job: Job, provenance: Provenance) -> str:
    """Says how a job works. A session is told this once."""
    how = _MEND if turn.is_in_a_pull else _BUILD.format(number=job.thread.number)
    parts = [_A_JOB, how]
    if not provenance.outside:
        parts.append(_STAY_INSIDE)
    if earlier := [each for each in job.rounds if each.session != turn.session and each.is_in_a_pull]:
        done = (f"{title_of(each, job)} pushed {names(subjects_of(each)) or 'nothing'}." for each in earlier)
        parts.append(f"So far: {' '.join(done)}")
    return tag("event", " ".join(parts))


async def what_is_wrong(model_turn: Turn, turn: Round, pull: PullRequest | None, room: int) -> str:
    """Shows the failed checks with their logs, and says what to do about them and about a conflict."""
    cause, blocks, advice = turn.cause, [], []
    if cause.failed:
        # A name is told only along with its check, which says whether it is outside text.
        read = await checks_if_readable(model_turn, None)
        failing = [check for check in read.checks.items if check.failed] if read else []
        own = [check for check in failing if check.name not in cause.inherited]
        if read:
            blocks += await with_logs(model_turn, read, own, room)
        if not own or not all(check.job_id for check in own):
            advice.append(_NO_LOG)
        if any(check.job_id for check in own):
            advice.append(_RERUN)
        if cause.was_inherited:
            advice.append(_BASE_IS_MENDED)
        if inherited := [check.name for check in failing if check not in own]:
            advice.append(f"Leave {names(inherited)} alone, which the base fails too.")
    if cause.has_conflicts and pull:
        advice.append(_CONFLICT.format(base=pull.base))
    if turn.waits_for_a_word:
        advice.append(_ONLY_PLAN)
    if advice:
        blocks.append(tag("event", " ".join(advice)))
    return "\n\n".join(blocks)


async def about_the_change(services: Services, model_turn: Turn, job: Job, room: int) -> str:
    """Shows a new session in a pull request its diff, and what members wrote in the issue behind it."""
    blocks = [] if job.thread.is_pull else await _from_the_issue(services, model_turn, job, room // 2)
    return "\n\n".join([*blocks, *await diff_if_readable(model_turn, room // 2)])


async def _from_the_issue(services: Services, turn: Turn, job: Job, room: int) -> list[str]:
    # GitHub leads on from an issue that was transferred, perhaps to a private repository.
    if await issue_at(services.github, job.thread.ref) is None:
        return []
    live = await read_thread(services.github, job.thread)
    trust = turn.trust(job.thread.repo)
    forgotten_at = (await History(turn.database).memory(job.thread_id)).forgotten_at
    remembered = [text for text in live.texts if not forgotten_at or text.created_at >= forgotten_at]
    by_members = [
        said for said in await trust.classify(remembered, live.texts) if said.role and not said.outside
    ]
    name = await services.access.bot.name()
    with_words = await off_loop(
        lambda: [
            said
            for said in by_members
            if said.comment is live.opening or not _only_commands(said.comment.body, name, services.commands)
        ]
    )
    blocks, told = [], []
    for said in _latest_that_fit(with_words, room):
        is_the_opening = said.comment is live.opening
        blocks.append(thread_tag(said, room) if is_the_opening else said_tag("comment", said))
        told.append(said.comment)
    await turn.classify_all(job.thread.repo, told, live.texts)
    begins = tag("event", f"This job began in #{job.thread.number}, where members wrote what follows.")
    return [begins, *blocks] if blocks else []


def _only_commands(text: str, bot_name: str, table: CommandTable) -> bool:
    """Says whether a comment is one like a bare `/finish` or `/approve`, which tells the model nothing."""
    parsed = parse_comment(text, bot_name, table)
    if parsed.asks or parsed.says_more or not parsed.commands:
        return False
    return not any(each.text or each.has_extra_words for each in parsed.commands)


def _latest_that_fit(texts: Sequence[ClassifiedText], room: int) -> list[ClassifiedText]:
    """Keeps the first text, which says what is wanted, and as many of the latest as fit."""
    latest = []
    for said in reversed(texts[1:]):
        room -= len(said.comment.body) + 100
        if room >= 0:
            latest.append(said)
    return [*texts[:1], *reversed(latest)]


def comments_tag(comments: Sequence[ClassifiedText], code_outside: str | None, *, is_the_order: bool) -> str:
    """Shows what members have written to the job, each as a request."""
    how = _HOW_TO_ANSWER_A_REVIEW if any(said.comment.lane for said in comments) else _HOW_TO_ANSWER
    blocks = [] if is_the_order else [tag("event", f"{_ABOUT_COMMENTS} {how}")]
    for said in comments:
        if hunk := said.comment.hunk:
            blocks.append(code_tag(hunk, said.comment.lane, code_outside))
        blocks.append(said_tag("request", said, cut(redact(said.comment.body), _LONGEST_COMMENT)))
    return "\n\n".join(blocks)
