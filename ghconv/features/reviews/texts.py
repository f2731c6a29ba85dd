"""Writes findings and reviews as text: for the pull request, for members only, and for a person's editor."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from urllib.parse import quote, urlsplit

from ghconv.domain.threads import Thread
from ghconv.features.reviews.findings import Finding, FindingState, Ledger, Review, Unread
from ghconv.settings import Settings
from ghconv.text.code import code_span
from ghconv.text.counts import some
from ghconv.text.evidence import proof_text, within
from ghconv.text.safe_markdown import fenced, fit
from ghconv.text.unseen import escape_unseen

_SUGGESTION = re.compile(r"(.*?)^(`{3,})suggestion[ \t]*\n(.*?)^\2\s*\Z", re.DOTALL | re.MULTILINE)
_MOST_NAMED = 100

NOT_REVIEWABLE = "I review only open pull requests."

_LEAST_ROOM = 700  # For one finding. Those that would get less are only counted.
_MORE = "{findings} more will be shown once some of these are settled."


def as_text(finding: Finding, language: str = "suggestion") -> str:
    """Writes a finding's body and its suggestion. GitHub gives a block in the default language a button."""
    if finding.suggestion is None:
        return finding.body
    if not (finding.suggestion or language):  # Outside the diff there is no button for it.
        return f"{finding.body}\n\nThese lines should be deleted."
    block = fenced(finding.suggestion, language)
    if not finding.suggestion:  # An empty line in the block would replace the code, and not delete it.
        block = block.replace("\n", "", 1)
    return f"{finding.body}\n\n{block}"


def from_text(text: str) -> tuple[str, str | None]:
    """Splits an edited text into the body and the suggestion."""
    if match := _SUGGESTION.fullmatch(text):
        return match[1].strip(), match[3].removesuffix("\n")
    return text.strip(), None


def inline_text(finding: Finding) -> str:
    return f"**{finding.severity.capitalize()} severity**\n\n{as_text(finding)}"


def evidence_of(finding: Finding, room: int) -> str:
    """Writes a finding's proof. That goes before the model's words, so that they cannot hide it."""
    return f"{within(proof_text(finding.proof), room)}\n\n" if finding.proof else ""


def review_text(
    count: int,
    by: str,
    outside: Sequence[Finding],
    unread: Sequence[Unread],
    fit: Callable[[str, int], str],
    room: int,
) -> str:
    """Writes a review's body. Findings are never numbered here, since `#1` would link to an issue."""
    heading = f"{some(count, 'finding')} from an automated review, published as {by} asked."
    ending = [fit(not_read(unread), room // 5)] if unread else []
    share = (room * 3 // 4) // max(len(outside), 1)
    points = [_point(finding, fit, share) for finding in outside]
    return "\n\n".join([heading, *points, *ending])


def _point(finding: Finding, fit: Callable[[str, int], str], room: int) -> str:
    heading = fit(f"**{finding.severity.capitalize()} severity** at {code_span(finding.place)}", room // 3)
    before = f"{heading}\n\n{evidence_of(finding, room // 2)}"
    return before + fit(as_text(finding, ""), room - len(before))


def not_read(unread: Sequence[Unread]) -> str:
    lost = [each for each in unread if each.kind == "lost finding"]
    groups = {"Not read": [each for each in unread if each.kind != "lost finding"], "Needs a look": lost}
    return "\n\n".join(f"{heading}: {_named(files)}." for heading, files in groups.items() if files)


def gaps(ledger: Ledger) -> str:
    """Says what the latest review has left out, so that holding nothing is not taken for a clean review."""
    review = ledger.review
    if not (review and review.unread):
        return ""
    return f"{review.sha[:7]} was {review.extent}. {not_read(review.unread)}"


def _named(files: Sequence[Unread]) -> str:
    named = [f"{code_span(each.path)} ({each.why})" for each in files[:_MOST_NAMED]]
    if len(files) > _MOST_NAMED:
        named.append(f"and {len(files) - _MOST_NAMED} more, named by `ghconv reviews show`")
    return ", ".join(named)


def where_to_read(pull: Thread, settings: Settings) -> str:
    """Says where held findings can be read. An inbox is not named, since the pull request may be public."""
    on_github = ""
    if settings.inbox_for(pull.repo):
        on_github = "the review inbox, or "
    elif pull.repo.private:
        on_github = "the command `/findings`, or "
    return (
        f": {on_github}`ghconv reviews show {pull.ref}`. A member can then have me `/publish` or `/dismiss`"
    )


def notice_text(ledger: Ledger, where: str) -> str:
    """Sums up all the reviews of a pull request, as they stand."""
    review = ledger.review
    if review is None or review.digests is None:
        return "I have erased what I remembered of this pull request, and hold no findings for it."
    since = f"After {review.since[:7]}, I read only what had changed." if review.since else ""
    settled = any(f.state in (FindingState.PUBLISHED, FindingState.DISMISSED) for f in ledger.findings)
    report = review_report(review, len(ledger.held), where, settled=settled)
    history = f"{since} {tally(ledger)}".strip()
    return f"{report}\n\n{history}" if history else report


def tally(ledger: Ledger) -> str:
    """Counts the findings that are settled, if any are."""
    counts = Counter(finding.state for finding in ledger.findings)
    states = (FindingState.PUBLISHED, FindingState.DISMISSED, FindingState.OUTDATED)
    settled = ", ".join(f"{counts[state]} {state}" for state in states if counts[state])
    return f"Findings so far: {settled}." if settled else ""


def review_report(review: Review, held: int, where: str, *, settled: bool = False) -> str:
    """Sums up a review. "No findings" is said only of the files that were read to a normal end.

    With `settled`, people have decided on findings, so that holding none does not mean that there were none.
    """
    sha, read, unread = review.sha, review.count_read, review.unread
    holding = f"am holding {some(held, 'finding')} for a person to read{where}"
    if settled and not held:
        holding = "hold no more findings"
    has_found = bool(held or settled)
    if not read:
        if held:
            text = f"I could review nothing of {sha[:7]} to the end, but {holding}."
        elif unread:
            text = f"I could review nothing of {sha[:7]}."
        else:
            text = f"I could review nothing of {sha[:7]}, since it changes no file."
        if unread:
            text += " It counts as not reviewed."
    elif any(each.kind == "lost finding" for each in unread):
        found = holding if held else "could not record what I found"
        text = f"I reviewed {some(read, 'file')} of {sha[:7]} and {found}."
    elif unread:
        found = holding if has_found else "found nothing there"
        text = f"I reviewed only {some(read, 'file')} of {sha[:7]} and {found}."
    else:
        text = f"I reviewed {sha[:7]} and {holding if has_found else 'have no findings to hold'}."
    return f"{text}\n\n{not_read(unread)}" if unread else text


def held_findings(ledger: Ledger, site: str, room: int, secrets: Collection[str]) -> str:
    """Writes the held findings for a member, each with its id, its code and a link.

    The text is safe to post as it is. A finding can repeat a fork's words, so it links only to GitHub.
    """
    clean = partial(fit, secrets=secrets, only_host=urlsplit(site).netloc)
    held, room = ledger.held, room - len(_MORE) - 20
    shown = held[: max(room // _LEAST_ROOM, 1)]
    code_at = f"{site}/{ledger.thread.repo.name}/blob"
    blocks = [_held_finding(finding, code_at, clean, room // len(shown) - 10) for finding in shown]
    if len(held) > len(shown):
        blocks.append(_MORE.format(findings=some(len(held) - len(shown), "finding")))
    return "\n\n---\n\n".join(blocks)


def how_to_decide(ledger: Ledger, name: str) -> str:
    first = ledger.held[0].id
    return (
        f"To post them on the pull request, comment `@{name} /publish`, or `@{name} /publish {first}` "
        f"for only that one. To drop it, `@{name} /dismiss {first}`."
    )


def _held_finding(finding: Finding, code_at: str, clean: Callable[[str, int], str], room: int) -> str:
    first, last = finding.anchor.span
    place = code_span(escape_unseen(finding.place)[-room // 10 :])
    link = f"{code_at}/{finding.sha}/{quote(finding.path, errors='replace')}#L{first}-L{last}"
    where = place if finding.anchor.deleted or len(link) > room // 3 else f"[{place}]({link})"
    repeat = f", and may repeat finding {finding.repeats}" if finding.repeats else ""
    heading = f"### Finding {finding.id}\n\n**{finding.severity.capitalize()} severity** at {where}{repeat}"
    code = clean(fenced(escape_unseen("\n".join(finding.anchor.code))), max((room - len(heading)) // 3, 30))
    before = f"{heading}\n\n{code}\n\n{evidence_of(finding, (room - len(heading)) // 3)}"
    return before + clean(_words(finding), max(room - len(before), 30))


def _words(finding: Finding) -> str:
    if not finding.suggestion:
        return as_text(finding, "")
    return f"{finding.body}\n\nSuggested in their place:\n\n{fenced(finding.suggestion, '')}"
