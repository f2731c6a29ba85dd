"""Runs `/review`, `/findings`, `/dismiss` and `/publish`. In an inbox, they act on the pull request."""

import re
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import timedelta

from ghconv.access.provenance import PRIVATE_AT_HOME
from ghconv.agent.tags import cut
from ghconv.domain.errors import DeniedError
from ghconv.engine.effects import Effects
from ghconv.event_loop import off_loop
from ghconv.features.commands.invocation import Held, Invocation
from ghconv.features.commands.table import NEGATION, Command, SlashCommand, Syntax
from ghconv.features.feature import Services
from ghconv.features.notes.commands import keep_note, note_of
from ghconv.features.notes.note import NewNote
from ghconv.features.reviews import KIND
from ghconv.features.reviews.findings import Finding, FindingState, Ledger
from ghconv.features.reviews.publication import Publication
from ghconv.features.reviews.requests import request_review
from ghconv.features.reviews.store import Findings
from ghconv.features.reviews.texts import NOT_REVIEWABLE, gaps, held_findings, how_to_decide, tally
from ghconv.github.forges import forge_at
from ghconv.text.counts import some

_FINDING_ID = r"[0-9]{1,9}(?![\w-]|\.[0-9])"
_NARROWS = re.compile(rf"{NEGATION.pattern}|\b(?:dismiss|drop|only)\b", re.IGNORECASE)
_LONGEST_ABOUT, _MOST_FINDINGS_IN_A_REASON = 700, 5

_FINDINGS_ALONE = (
    "I did not run `/findings`. Write it in a comment that asks for no turn, review or `/forget`."
)
_NOT_IN_PUBLIC = (
    "This repository is public, so I do not show held findings here. A member can read them {where}."
)
_REPEATS_STAY = (
    "Findings that may repeat an earlier one stay held. To publish them, name them: `/publish {ids}`."
)
_REASON_STANDS_ALONE = (
    "The review had read outside text, so the note does not have the finding's own words. If the "
    "reason is unclear without them, add a note that says what not to report."
)


async def _review(call: Invocation) -> None:
    thread = (await call.subject()).thread
    if thread.is_pull:
        await request_review(call.services.database, call.task, thread)
        call.say("The review starts next.")
    else:
        call.say(NOT_REVIEWABLE)


async def _show_findings(call: Invocation) -> None:
    services, repo, ledger = call.services, call.task.thread.repo.name, await _ledger_of(call)
    if not ledger.thread.is_pull:
        call.say("Only a pull request has findings.")
    elif not (await services.github.repo(repo)).private:
        where = f"with `ghconv reviews show {ledger.thread.ref}`"
        if services.live.current.inbox_for(ledger.thread.repo):
            where = f"in the review inbox, or {where}"
        call.say(_NOT_IN_PUBLIC.format(where=where))
    elif not ledger.held:
        call.say(f"No findings are held. {tally(ledger)}".rstrip())
    else:
        settings = services.live.for_repo(repo)
        site, room = forge_at(settings.api_url).site, settings.max_comment_length // 2 - 50
        call.report.evidence = await off_loop(held_findings, ledger, site, room, settings.secrets())
        call.report.provenance |= PRIVATE_AT_HOME
        call.say(how_to_decide(ledger, await services.access.bot.name()))
    if unread := gaps(ledger):
        call.say(unread)


async def _dismiss(call: Invocation) -> None:
    ledger = await _ledger_of(call)
    # When the command runs again, it has dismissed them already.
    ours = {finding.id for finding in ledger.findings if _was_dismissed_by(call, finding)}
    open_to_it = ours | await _held_when_asked(call, ledger)
    chosen = open_to_it if call.command.says_all else set(map(int, call.command.ids))
    if missing := chosen - open_to_it:
        call.refuse(f"{_why_not_held(min(missing), ledger)}, so nothing was dismissed.")
    elif chosen:
        await Findings(call.services.database).dismiss(ledger.thread_id, chosen, call.login)
        left = len((await _ledger_of(call)).held)
        still = f"I am still holding {some(left, 'finding')}." if left else "Nothing is held now."
        call.say(f"Dismissed {_listed(chosen)}. {still}")
        if call.command.text:
            await _keep_reason(call, [finding for finding in ledger.findings if finding.id in chosen])
    elif open_to_it:
        call.refuse(f"Name them, as in `/dismiss {min(open_to_it)}`, or write `/dismiss all`.")
    else:
        call.say("There were no held findings to dismiss when you asked.")


def _was_dismissed_by(call: Invocation, finding: Finding) -> bool:
    is_since = finding.decided_at is not None and finding.decided_at >= call.task.stored_at
    return finding.state is FindingState.DISMISSED and finding.decided_by == call.login and is_since


def _why_not_held(number: int, ledger: Ledger) -> str:
    states = {finding.id: finding.state for finding in ledger.findings}
    if number not in states:
        return f"There is no finding {number}"
    if states[number] is FindingState.HELD:
        return f"Finding {number} came after your comment"
    return f"Finding {number} is {states[number]} already"


async def _keep_reason(call: Invocation, dismissed: Sequence[Finding]) -> None:
    try:
        note = note_of(call)
    except DeniedError as error:
        call.say(f"I did not keep the reason, since {error}.")
        return
    await keep_note(call, as_a_reason(note, dismissed))
    if not all(finding.is_inside_text for finding in dismissed):
        call.say(_REASON_STANDS_ALONE)


def as_a_reason(note: NewNote, dismissed: Sequence[Finding]) -> NewNote:
    """Makes a note into the reason for a dismissal, from which reviews of other pull requests learn.

    It adds what the findings said, unless they could repeat outside text, which must never become a note.
    """
    inside = [finding for finding in dismissed if finding.is_inside_text][:_MOST_FINDINGS_IN_A_REASON]
    said = (" ".join(f"In {finding.path}: {finding.body}".split()) for finding in inside)
    about = "\n".join(cut(each, _LONGEST_ABOUT // len(inside)) for each in said)
    # What is erased from one review is erased from the later ones too, so the latest stands for them all.
    return replace(note, about=about, for_reviews=True, task_id=max(finding.task_id for finding in dismissed))


async def _publish(call: Invocation) -> None:
    subject, ledger = await call.subject(), await _ledger_of(call)
    held = await _held_when_asked(call, ledger)
    # When the command runs again, what it chose the first time may be out, and must be chosen again.
    open_to_it = held | await _ordered_earlier(call)
    repeats = [finding.id for finding in ledger.findings if finding.repeats and finding.id in open_to_it]
    named = set(map(int, call.command.ids))
    chosen = named or open_to_it - set(repeats)
    if missing := chosen - open_to_it:
        refusal = f"Finding {min(missing)} is not held, so nothing was published."
        call.say(f"{refusal} I am holding {_listed(held)}." if held else refusal)
    elif chosen:
        ref = subject.thread.ref
        await call.write(
            Publication(repo=ref.repo, number=ref.number, findings=tuple(sorted(chosen))), subject
        )
    elif not open_to_it:
        call.say("There were no held findings to publish when you asked.")
    if repeats and not named:
        call.say(_REPEATS_STAY.format(ids=" ".join(map(str, repeats))))


async def _ordered_earlier(call: Invocation) -> set[int]:
    """Returns the ids of the findings that an earlier run of this task has ordered to be published."""
    operations = [effect.operation for effect in await Effects(call.services.database).asked_by(call.task)]
    return {number for each in operations if isinstance(each, Publication) for number in each.findings}


def _find_objection(command: Command, lines: Sequence[str]) -> str | None:
    """Returns a line that may take back some of a `/publish` that names no finding."""
    if command.ids:
        return None
    return next((line for line in lines if _NARROWS.search(line)), None)


async def _ledger_of(call: Invocation) -> Ledger:
    return await Findings(call.services.database).ledger((await call.subject()).thread_id)


async def _held_when_asked(call: Invocation, ledger: Ledger) -> set[int]:
    """Returns the ids of the held findings, but for those that were found after the command was written."""
    asked_at = call.comment.created_at + timedelta(seconds=1)  # GitHub's times count whole seconds.
    found = await Findings(call.services.database).found_before(ledger.thread_id, asked_at)
    return {finding.id for finding in ledger.held if finding.id in found}


def _listed(numbers: Collection[int]) -> str:
    noun = "findings" if len(numbers) > 1 else "finding"
    return f"{noun} {', '.join(map(str, sorted(numbers)))}"


async def findings_held_in(services: Services, thread_id: int) -> Held:
    ledger = await Findings(services.database).ledger(thread_id)
    return Held("Findings held", len(ledger.held), "To post the held findings, write `/publish`.")


COMMANDS = [
    SlashCommand(
        name="review",
        run=_review,
        does="Reviews this pull request, and holds the findings for a person",
        serial=True,
        follows_subject=True,
        task_in_a_pull=KIND,
    ),
    SlashCommand(
        name="findings",
        run=_show_findings,
        does="Shows the held findings, in a private repository",
        follows_subject=True,
        why_only_alone=_FINDINGS_ALONE,
    ),
    SlashCommand(
        name="dismiss",
        run=_dismiss,
        does="Drops a held finding. A reason is kept for later reviews",
        usage=["/dismiss ID because …"],
        syntax=Syntax(
            id=_FINDING_ID,
            takes_all=True,
            text="reason",
            form="with the ids to dismiss, and any reason after the word because",
        ),
        follows_subject=True,
        restore=_dismiss,
        objects=True,
    ),
    SlashCommand(
        name="publish",
        run=_publish,
        does="Posts the held findings, or that one, as a review",
        usage=["/publish", "/publish ID"],
        syntax=Syntax(
            id=_FINDING_ID, takes_all=True, form="alone or with only the ids to publish, as in `/publish 1 2`"
        ),
        follows_subject=True,
        find_objection=_find_objection,
    ),
]
