"""Brings held findings up to a pull request's head."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace

from ghconv.domain.errors import if_found
from ghconv.domain.files import lines_of
from ghconv.domain.pulls import FileDiff
from ghconv.features.reviews import anchors
from ghconv.features.reviews.findings import Finding
from ghconv.github import GitHub
from ghconv.offloading import off_loop
from ghconv.text.redaction import redact_lines


@dataclass(frozen=True)
class Head:
    """Holds a pull request's files at one commit, each read once, and without their secrets."""

    github: GitHub
    repo: str
    sha: str
    changed: Sequence[FileDiff]
    secrets: Collection[str]
    _read: dict[str, list[str] | None] = field(default_factory=dict)

    async def lines(self, path: str) -> list[str] | None:
        """A file that the pull request deletes keeps its lines, so that a finding can point there."""
        if path not in self._read:
            text = await self._text(path)
            masked = None if text is None else await off_loop(redact_lines, text, self.secrets)
            self._read[path] = (
                None if masked is None else lines_of(masked.replace("\r\n", "\n").removesuffix("\r"))
            )
        return self._read[path]

    def deletes(self, path: str) -> bool:
        return any(file.path == path and file.status == "removed" for file in self.changed)

    async def _text(self, path: str) -> str | None:
        if self.deletes(path):
            rows = (row for file in self.changed if file.path == path for row in file.patch.split("\n"))
            return "".join(f"{row[1:]}\n" for row in rows if row.startswith("-")) or None
        with if_found():
            file = await self.github.file(self.repo, path, self.sha)
            return file.text if file.kind == "text" else None
        return None

    async def follow(self, held: Iterable[Finding]) -> dict[int, Finding | None]:
        """Finds where the code of each finding of another commit is now, if that code is unchanged."""
        return {finding.id: await self._follow(finding) for finding in held if finding.sha != self.sha}

    async def _follow(self, finding: Finding) -> Finding | None:
        paths = [finding.path]
        if self.deletes(finding.path) != finding.anchor.deleted or await self.lines(finding.path) is None:
            # It may have been renamed.
            paths = [file.path for file in self.changed if file.status in ("added", "renamed")][:50]
        for path in paths:
            lines, moved = await self.lines(path) or [], path != finding.path
            anchor = await off_loop(anchors.follow, finding.anchor, lines, other_file=moved)
            if anchor and anchors.is_unchanged(finding.anchor, anchor):
                return replace(
                    finding, sha=self.sha, path=path, anchor=replace(anchor, deleted=self.deletes(path))
                )
        return None
