"""Writes held findings for a member to read on GitHub, each with its id, its code and a link."""

from collections.abc import Callable, Collection
from functools import partial
from urllib.parse import quote, urlsplit

from ghconv.features.reviews import texts
from ghconv.features.reviews.findings import Finding, Ledger
from ghconv.text.cleaning import fenced, fit
from ghconv.text.code import code_span
from ghconv.text.counts import some
from ghconv.text.unseen import escape_unseen

_LEAST_ROOM = 700  # For one finding. Those that would get less are only counted.
_MORE = "{findings} more will be shown once some of these are settled."


def held_findings(ledger: Ledger, site: str, room: int, secrets: Collection[str]) -> str:
    """The text is safe to post as it is. A finding can repeat a fork's words, so it links only to GitHub."""
    clean = partial(fit, secrets=secrets, only_host=urlsplit(site).netloc)
    held, room = ledger.held, room - len(_MORE) - 20
    shown = held[: max(room // _LEAST_ROOM, 1)]
    code_at = f"{site}/{ledger.thread.repo.name}/blob"
    blocks = [_finding(finding, code_at, clean, room // len(shown) - 10) for finding in shown]
    if len(held) > len(shown):
        blocks.append(_MORE.format(findings=some(len(held) - len(shown), "finding")))
    return "\n\n---\n\n".join(blocks)


def how_to_decide(ledger: Ledger, name: str) -> str:
    first = ledger.held[0].id
    return (
        f"To post them on the pull request, comment `@{name} /publish`, or `@{name} /publish {first}` "
        f"for only that one. To drop it, `@{name} /dismiss {first}`."
    )


def _finding(finding: Finding, code_at: str, clean: Callable[[str, int], str], room: int) -> str:
    first, last = finding.anchor.span
    place = code_span(escape_unseen(finding.place)[-room // 10 :])
    link = f"{code_at}/{finding.sha}/{quote(finding.path, errors='replace')}#L{first}-L{last}"
    where = place if finding.anchor.deleted or len(link) > room // 3 else f"[{place}]({link})"
    repeat = f", and may repeat finding {finding.repeats}" if finding.repeats else ""
    heading = f"### Finding {finding.id}\n\n**{finding.severity.capitalize()} severity** at {where}{repeat}"
    code = clean(fenced(escape_unseen("\n".join(finding.anchor.code))), max((room - len(heading)) // 3, 30))
    before = f"{heading}\n\n{code}\n\n{texts.evidence_of(finding, (room - len(heading)) // 3)}"
    return before + clean(_words(finding), max(room - len(before), 30))


def _words(finding: Finding) -> str:
    if not finding.suggestion:
        return texts.as_text(finding, "")
    return f"{finding.body}\n\nSuggested in their place:\n\n{fenced(finding.suggestion, '')}"
