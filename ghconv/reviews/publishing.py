"""Posts the findings that a person chose, as one review."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.operations import Publication
from ghconv.domain.people import OPERATOR
from ghconv.domain.pulls import InlineComment
from ghconv.domain.threads import ThreadRef
from ghconv.github import GitHub
from ghconv.markdown.cleaning import fit
from ghconv.markdown.marker import MARKER_LENGTH, marked, marker_for
from ghconv.offloading import off_loop
from ghconv.reviews import patches
from ghconv.reviews import texts as findings
from ghconv.reviews.findings import Finding, FindingState, Ledger
from ghconv.reviews.relocating import Head
from ghconv.store import Store

_LONGEST = 65536


@dataclass(frozen=True)
class Publisher:
    github: GitHub
    store: Store
    secrets: Collection[str]
    thread_id: int
    asked: Publication
    by: str

    async def look(self) -> str | None:
        """A review's body has a marker for each of its findings, so none goes out twice in any company."""
        chosen = self._chosen(await self.store.findings.ledger(self.thread_id))
        for review in (*await self.github.reviews(self._ref), *await self.github.comments(self._ref)):
            there = [finding.id for finding in chosen if marker_for(finding.key) in review.body]
            if there and review.author.is_same(await self.github.me()):
                await self.store.findings.mark_published(self.thread_id, there, self.by, review.url)
        chosen = self._chosen(await self.store.findings.ledger(self.thread_id))
        return None if _held(chosen) else _outcome(chosen)

    async def write(self) -> str:
        ledger = await self.store.findings.ledger(self.thread_id)
        sha = (await self.github.pull(self._ref)).head_sha
        diff = await self.github.diff(self._ref, max_files=3000, max_patch_chars=50_000_000)
        head = Head(self.github, self.asked.repo, sha, diff.items, self.secrets)
        await self.store.findings.relocate(self.thread_id, await head.follow(_held(self._chosen(ledger))))
        ledger = await self.store.findings.ledger(self.thread_id)
        if held := _held(self._chosen(ledger)):
            patch_of = {file.path: file.patch for file in diff.items}
            inline = [
                f
                for f in held
                if patches.covers(patch_of.get(f.path, ""), f.anchor.first_line, f.anchor.last_line)
            ]
            url = await self._post(ledger, sha, held, inline)
            await self.store.findings.mark_published(self.thread_id, [f.id for f in held], self.by, url)
        return _outcome(self._chosen(await self.store.findings.ledger(self.thread_id)))

    async def _post(
        self, ledger: Ledger, sha: str, held: Sequence[Finding], inline: Sequence[Finding]
    ) -> str:
        """As near to their code as GitHub allows: on its lines, in the review's body, or in a comment."""
        body, comments = await off_loop(self._texts, ledger, held, inline)
        try:
            return (await self.github.create_review(self._ref, sha=sha, body=body, comments=comments)).url
        except GitHubError as error:
            if error.code is not Code.VALIDATION:
                raise
        if inline:  # One line that GitHub refuses fails them all.
            return await self._post(ledger, sha, held, [])
        # It takes no review at all from an account that has a pending one.
        return (await self.github.add_comment(self._ref, body)).url

    def _texts(
        self, ledger: Ledger, held: Sequence[Finding], inline: Sequence[Finding]
    ) -> tuple[str, list[InlineComment]]:
        markers = "\n".join(marker_for(finding.key) for finding in held)
        outside = [finding for finding in held if finding not in inline]
        unread = ledger.review.unread if ledger.review else ()
        by = "whoever runs this bot" if self.by == OPERATOR.login else self.by
        text = findings.review_text(len(held), by, outside, unread, self._fit, _LONGEST - len(markers) - 200)
        comments = [
            InlineComment(
                finding.path,
                finding.anchor.last_line,
                finding.anchor.first_line if len(finding.anchor.code) > 1 else None,
                marked(self._inline(finding), finding.key),
            )
            for finding in inline
        ]
        return f"{text}\n\n{markers}", comments

    def _inline(self, finding: Finding) -> str:
        # The body first, so that nothing it leaves open can swallow the suggestion.
        finding = replace(finding, body=self._fit(finding.body, _LONGEST // 2))
        whole = self._fit(findings.inline_text(finding), _LONGEST - MARKER_LENGTH)
        if (
            finding.suggestion and finding.suggestion not in whole
        ):  # One click would commit the mask or the cut.
            return self._inline(replace(finding, suggestion=None))
        return whole

    def _fit(self, text: str, room: int) -> str:
        return fit(text, room, secrets=self.secrets)

    def _chosen(self, ledger: Ledger) -> list[Finding]:
        return [finding for finding in ledger.findings if finding.id in self.asked.findings]

    @property
    def _ref(self) -> ThreadRef:
        return ThreadRef(self.asked.repo, self.asked.number)


def _held(chosen: Sequence[Finding]) -> list[Finding]:
    return [finding for finding in chosen if finding.state is FindingState.HELD]


def _outcome(chosen: Sequence[Finding]) -> str:
    published = [finding for finding in chosen if finding.state is FindingState.PUBLISHED]
    outdated = sum(finding.state is FindingState.OUTDATED for finding in chosen)
    told = f"{len(published)} published in {published[-1].url}" if published else "Nothing was published"
    return told + (f" ({outdated} outdated, since the code has changed, and not posted)" if outdated else "")
