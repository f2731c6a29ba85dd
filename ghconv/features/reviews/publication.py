"""Posts the findings that a person chose, as one review."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial

from ghconv.access.provenance import OwnWork
from ghconv.domain.effects import Effect
from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.people import OPERATOR
from ghconv.domain.pulls import InlineComment
from ghconv.domain.threads import LONGEST_TEXT, ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.event_loop import off_loop
from ghconv.features.reviews import patches, texts
from ghconv.features.reviews.anchors import Head
from ghconv.features.reviews.findings import Finding, FindingState, Ledger
from ghconv.features.reviews.plan import whole_diff
from ghconv.features.reviews.store import Findings
from ghconv.github import GitHub
from ghconv.text.marker import MARKER_LENGTH, marked, marker_for
from ghconv.text.safe_markdown import fit


@dataclass(frozen=True, kw_only=True)
class Publication(Sendable):
    """A review made of held findings. Only a person asks for this."""

    KIND, KEYED = "Publication", ("repo", "number", "findings")
    number: int
    findings: tuple[int, ...]

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        """Looks for each finding by its own marker, so that none goes out twice, whichever review has it."""
        github, stored, ref = context.github, Findings(context.database), ThreadRef(self.repo, self.number)
        ledger, chosen = await self._chosen(effect, stored)
        for review in (*await github.reviews(ref), *await github.comments(ref)):
            there = [finding.id for finding in chosen if marker_for(finding.key) in review.body]
            if there and review.author.is_same(await github.me()):
                await stored.mark_published(ledger.thread_id, there, effect.asker, review.url)
        _, chosen = await self._chosen(effect, stored)
        return None if _held(chosen) else _outcome(chosen)

    async def send(self, effect: Effect, context: SendContext) -> str:
        github, stored, ref = context.github, Findings(context.database), ThreadRef(self.repo, self.number)
        ledger, chosen = await self._chosen(effect, stored)
        sha, secrets = (await github.pull(ref)).head_sha, context.live.current.secrets()
        diff = await whole_diff(github, ref)
        head = Head(github, self.repo, sha, diff.items, secrets)
        await stored.relocate(ledger.thread_id, await head.relocate(_held(chosen)))
        ledger, chosen = await self._chosen(effect, stored)
        if held := _held(chosen):
            patch_of = {file.path: file.patch for file in diff.items}
            inline = [f for f in held if patches.covers(patch_of.get(f.path, ""), *f.anchor.span)]
            own_work, repo = OwnWork(context.database), ledger.thread.repo
            for finding in held:
                await own_work.note(repo, marker_for(finding.key), outside=not finding.is_inside_text)
            url = await _post(github, ref, sha, partial(_texts, secrets, ledger, effect.asker, held), inline)
            await stored.mark_published(ledger.thread_id, [f.id for f in held], effect.asker, url)
        _, chosen = await self._chosen(effect, stored)
        return _outcome(chosen)

    async def _chosen(self, effect: Effect, stored: Findings) -> tuple[Ledger, list[Finding]]:
        assert effect.thread_id
        ledger = await stored.ledger(effect.thread_id)
        return ledger, [finding for finding in ledger.findings if finding.id in self.findings]


async def _post(
    github: GitHub,
    ref: ThreadRef,
    sha: str,
    write_texts: Callable[[Sequence[Finding]], tuple[str, list[InlineComment]]],
    inline: Sequence[Finding],
) -> str:
    """Posts findings as near their code as GitHub allows: on its lines, in the body, or as a comment."""
    body, comments = await off_loop(write_texts, inline)
    try:
        return (await github.create_review(ref, sha=sha, body=body, comments=comments)).url
    except GitHubError as error:
        if error.code is not Code.VALIDATION:
            raise
    if inline:  # One line that GitHub refuses fails them all.
        return await _post(github, ref, sha, write_texts, [])
    # It takes no review at all from an account that has a pending one.
    return (await github.add_comment(ref, body)).url


def _texts(
    secrets: Collection[str], ledger: Ledger, asker: str, held: Sequence[Finding], inline: Sequence[Finding]
) -> tuple[str, list[InlineComment]]:
    markers = "\n".join(marker_for(finding.key) for finding in held)
    outside = [finding for finding in held if finding not in inline]
    unread = ledger.review.unread if ledger.review else ()
    by = "whoever runs this bot" if asker == OPERATOR.login else asker
    text = texts.review_text(
        len(held), by, outside, unread, partial(fit, secrets=secrets), LONGEST_TEXT - len(markers) - 200
    )
    comments = []
    for finding in inline:
        first, last = finding.anchor.span
        body = marked(_inline(finding, secrets), finding.key)
        comments.append(InlineComment(finding.path, last, first if last > first else None, body))
    return f"{text}\n\n{markers}", comments


def _inline(finding: Finding, secrets: Collection[str]) -> str:
    """Writes a finding as a comment on its lines."""
    # The body is cleaned first, so that nothing it leaves open can swallow the suggestion.
    finding = replace(finding, body=fit(finding.body, LONGEST_TEXT // 2, secrets=secrets))
    evidence = texts.evidence_of(finding, LONGEST_TEXT // 3)
    whole = fit(texts.inline_text(finding), LONGEST_TEXT - MARKER_LENGTH - len(evidence), secrets=secrets)
    if finding.suggestion and finding.suggestion not in whole:  # One click would commit the mask or cut.
        return _inline(replace(finding, suggestion=None), secrets)
    return evidence + whole


def _held(chosen: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in chosen if finding.state is FindingState.HELD]


def _outcome(chosen: Sequence[Finding]) -> str:
    published = [finding for finding in chosen if finding.state is FindingState.PUBLISHED]
    outdated = [finding for finding in chosen if finding.state is FindingState.OUTDATED]
    told = f"{len(published)} published in {published[-1].url}" if published else "Nothing was published"
    if outdated:
        told += f" ({len(outdated)} outdated, since the code has changed, and not posted)"
    return told
