"""Marks a job's draft as ready, and writes its last word. All of that is from what code has seen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.access import permits
from ghconv.domain.effects import Effect, EffectState, NewEffect, effect_key
from ghconv.domain.errors import DeniedError, if_allowed
from ghconv.domain.listings import Listing
from ghconv.domain.pulls import FileDiff, PullRequest
from ghconv.domain.threads import ThreadRef
from ghconv.engine.effects import Effects
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.features.coding.evidence import evidence_for, traced
from ghconv.features.coding.pulls import github_update_pull_request
from ghconv.features.feature import Services
from ghconv.features.jobs.heads import Inspection
from ghconv.features.jobs.job import Job, Round, counted, spent_in
from ghconv.features.jobs.mandate import is_handed_over
from ghconv.features.jobs.wording import (
    check_names,
    cost_of,
    names,
    subjects_of,
    title_with_cause,
    whole_lines,
)
from ghconv.text.code import code_span
from ghconv.text.counts import some
from ghconv.text.evidence import within
from ghconv.text.marker import MARKER_LENGTH

_A_DRAFT_AGAIN = "it was made one again"
# These are the usual names of tests, of their folders and of their fixtures, in most languages.
_A_TEST = re.compile(
    r"(?i:(?:^|[/_.-])(?:tests?|specs?|testdata|testing|fixtures?|snapshots?|e2e|conftest)(?![a-z]))"
    r"|[a-z](?:Tests?|Spec|IT)[./]|(?:^|/)Test[A-Z]|\.(?:snap|golden|feature|t)(?: \(|$)"
)


@dataclass(frozen=True, kw_only=True)
class MarkReady(Sendable):
    """Marks a draft as ready for review, if its head is still the one that was found to be green."""

    KIND, KEYED = "MarkReady", ("repo", "number", "sha")
    NOT_MASKED = ("sha",)
    number: int
    sha: str

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        pull = await context.once(context.github.pull, ThreadRef(self.repo, self.number))
        return None if pull.draft else pull.url

    async def send(self, effect: Effect, context: SendContext) -> str:
        ref = ThreadRef(self.repo, self.number)
        if (await context.once(context.github.pull, ref)).head_sha != self.sha:
            raise DeniedError("it was pushed to since its checks were read")
        return (await context.github.update_pull(ref, ready=True)).url


async def reason_to_stay_a_draft(services: Services, job: Job, pull: PullRequest) -> str | None:
    """Says why a job leaves it to a person to mark its pull request as ready, if it does."""
    settings, tool = services.live.for_repo(job.thread.repo.name), github_update_pull_request
    assert job.task.principal.role
    if not await is_handed_over(services.access, job, pull):
        return f"it is {pull.author.login}'s"
    ordered = await Effects(services.database).set_off_by(job.task)
    if any(isinstance(each.operation, MarkReady) and each.state is EffectState.DONE for each in ordered):
        return _A_DRAFT_AGAIN
    denial = permits.denial(tool.permit, job.task.principal.role, settings)
    if denial or permits.reason_to_ask(tool.name, settings, is_ordered=True):
        return "my settings leave that to a person"
    return None


async def mark_ready(services: Services, job: Job, pull: PullRequest, sha: str) -> Effect:
    """Orders the write, once for each head, and returns it as it stands."""
    mark = MarkReady(repo=job.thread.repo.name, number=pull.number, sha=sha)
    thread = str(job.task.thread.ref)
    new = NewEffect(
        key=effect_key(job.task.key, mark), thread=thread, asker=job.asker, tool="/finish", operation=mark
    )
    return await Effects(services.database).enqueue(new, job.task.thread_id, job.task)


def why_still_a_draft(mark: Effect) -> str:
    if mark.state is EffectState.DONE:
        return _A_DRAFT_AGAIN
    return "the forge did not let me mark it, which `ghconv doctor` may explain"


async def last_word(
    services: Services, job: Job, pull: PullRequest, found: Inspection, draft: str | None
) -> str:
    """Writes what the asker is told of a head that is green. `draft` is why it is still one, if it is."""
    assert job.pull
    diff = await if_allowed(services.github.diff(job.pull.ref, max_patch_chars=1))
    longest = services.live.for_repo(job.thread.repo.name).max_comment_length
    room = longest - MARKER_LENGTH - len(f"@{job.asker} \n\n")
    text = whole_lines(ready_text(job, pull, found, diff, draft), room)
    latest = traced((await services.github.commits(job.thread.repo.name, found.head.sha))[:1], job.writes)
    if latest and latest[0].as_checked and latest[0].as_checked.check:
        return f"{text}\n\n{within(evidence_for(latest[0], 'commit'), room - len(text))}".rstrip()
    return text


def ready_text(
    job: Job, pull: PullRequest, found: Inspection, diff: Listing[FileDiff] | None, draft: str | None
) -> str:
    head, base = found.head, code_span(pull.base)
    subjects = [subject for each in job.rounds for subject in subjects_of(each)]
    lines = [f"- **Changes:** {_changes(diff)}."] if diff else []
    lines.append(f"- **My commits:** {names(subjects) or 'none were needed'}.")
    checks = [f"- **Checks at {head.sha[:7]}:** {names(check_names(found.passed))} passed."]
    if skipped := [check for check in found.checks.items if check.state == "skipped"]:
        checks.append(f"Skipped: {names(check_names(skipped))}.")  # Some CI skips a draft's tests.
    lines.append(" ".join([*checks, *found.checks.unread]))
    if head.merged_with:
        lines.append(
            f"- **Merging:** git merges it into {base}, at {head.merged_with[:7]}, with no conflict."
        )
    else:
        lines.append(f"- **Merging:** I could not try that, and the forge reports no conflict with {base}.")
    lines += _about_the_rounds(job)
    opening = f"#{pull.number} is ready for review."
    if draft:
        opening = f"#{pull.number} is green. It is still a draft, since {draft}."
    return "\n".join([opening, "", *lines])


def _about_the_rounds(job: Job) -> list[str]:
    cost, touched = cost_of(spent_in(job.rounds)), tests_touched_later(job)
    if not (rounds := counted(job.rounds)):
        return [f"- **Effort:** {cost}. It needed no further round."]
    return [
        f"- **Effort:** {some(len(rounds), 'round')} after the first change, and {cost}.",
        f"- **Test files that those rounds changed:**{'' if touched else ' none.'}",
        *(f"  - {code_span(file)}: {'; '.join(causes)}" for file, causes in touched.items()),
    ]


def _changes(diff: Listing[FileDiff]) -> str:
    files: Sequence[FileDiff] = diff.items
    added, removed = sum(file.additions for file in files), sum(file.deletions for file in files)
    at_least = "at least " if len(files) >= 300 else ""
    return (
        f"{at_least}{some(len(files), 'file')} (+{added} −{removed}): {names([file.path for file in files])}"
    )


def tests_touched_later(job: Job) -> dict[str, list[str]]:
    """Lists the tests that rounds have changed, since the easiest way to green is to weaken one.

    Each comes with what its rounds answered, as a change for a failure deserves the closest look.
    """
    touched: dict[str, list[str]] = {}
    for turn in job.rounds:
        if turn.is_in_a_pull:
            for file in _tests_changed_in(turn):
                touched.setdefault(file, []).append(title_with_cause(turn, job))
    return touched


def _tests_changed_in(turn: Round) -> list[str]:
    files: list[str] = []
    for commit in (commit for series in turn.pushed for commit in series.commits):
        # A conflict in which one side was simply kept is in no diff.
        files += [*commit.files, *(each for each in commit.conflicts if not each.endswith("(resolved)"))]
    return list(dict.fromkeys(filter(_A_TEST.search, files)))
