"""Narrows a review to what has changed since the last one.

Each file's patch is compared, and not the commits between, so a rebase or a merge of the base adds little.
"""

import difflib
import hashlib
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from ghconv.domain.errors import if_found
from ghconv.domain.files import lines_of
from ghconv.domain.listings import Listing
from ghconv.domain.pulls import FileDiff, within_characters
from ghconv.features.reviews.findings import Review
from ghconv.github import GitHub
from ghconv.offloading import off_loop
from ghconv.text.redaction import redact_lines

_MOST_COMPARED = 50  # Each file costs two requests. The others are read with their whole patch.
_MOST_LINES = 3000  # Comparing takes time that grows with the square of this.
_CONTEXT = 3


def digest_of(file: FileDiff) -> str:
    """It leaves out the line numbers, which move whenever the base does."""
    lines = (line for line in file.patch.split("\n") if not line.startswith("@@"))
    return hashlib.sha256("\n".join([file.status, *lines]).encode(errors="replace")).hexdigest()[:16]


def with_what_was_read(
    review: Review, whole: Listing[FileDiff], last: Review | None, room: int, secrets: Collection[str]
) -> Review:
    """Adds to a plan the digests that the next review needs, and the patches that `last` has read."""
    earlier = last.read if last else {}
    covered = earlier.keys() | {file.path for part in review.parts for file in part}
    digests = {file.path: digest_of(file) for file in whole.items if file.path in covered}
    if not (last and earlier):
        return replace(review, digests=digests)
    files = (replace(f, patch=redact_lines(f.patch, secrets)) for f in whole.items if f.path in earlier)
    read_before = within_characters(Listing(tuple(files)), room).items
    return replace(review, digests=digests, since=last.sha, read_before=read_before)


async def changed_since(
    github: GitHub, repo: str, diff: Listing[FileDiff], read: Mapping[str, str], commits: tuple[str, str]
) -> Listing[FileDiff]:
    """Returns what is left to read. `read` has the digests of what was read at the first commit."""
    changed = await off_loop(lambda: [file for file in diff.items if read.get(file.path) != digest_of(file)])
    comparable = [file for file in changed if file.path in read and file.patch and file.status != "removed"]
    narrowed = {
        file.path: await _narrowed(github, repo, file, commits) for file in comparable[:_MOST_COMPARED]
    }
    left = (narrowed.get(file.path, file) for file in changed)
    return Listing(tuple(file for file in left if file), diff.truncated)


async def _narrowed(github: GitHub, repo: str, file: FileDiff, commits: tuple[str, str]) -> FileDiff | None:
    """Returns a file with only its changes between two commits, or `None` if it has none."""
    with if_found():  # After a force-push, GitHub may have dropped the earlier commit.
        old, new = [await github.file(repo, file.path, sha) for sha in commits]
        if old.kind == new.kind == "text" and not (old.truncated or new.truncated):
            if old.text == new.text:
                return None
            patch = await off_loop(patch_between, lines_of(old.text), lines_of(new.text))
            # A longer one is mostly the base's changes, which a merge has brought along.
            if patch and len(patch) < 2 * len(file.patch):
                return replace(file, patch=patch, status="changed since the last review")
    return file


def patch_between(old: Sequence[str], new: Sequence[str]) -> str | None:
    """Returns a patch as GitHub writes one, or `None` if the changes are too far apart to be worked out."""
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    start, end = max(start - _CONTEXT, 0), max(end - _CONTEXT, 0)
    old, new = old[start : len(old) - end], new[start : len(new) - end]
    if max(len(old), len(new)) > _MOST_LINES:
        return None
    lines = []
    for hunk in difflib.SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        (_, old_from, _, new_from, _), (_, _, old_to, _, new_to) = hunk[0], hunk[-1]
        spans = f"-{start + old_from + 1},{old_to - old_from} +{start + new_from + 1},{new_to - new_from}"
        lines.append(f"@@ {spans} @@")
        for change, old_from, old_to, new_from, new_to in hunk:
            lines += [f"{' ' if change == 'equal' else '-'}{line}" for line in old[old_from:old_to]]
            lines += [f"+{line}" for line in new[new_from:new_to] if change != "equal"]
    return "\n".join(lines)


def _shared(one: Sequence[str], other: Sequence[str]) -> int:
    differing = (index for index, (left, right) in enumerate(zip(one, other, strict=False)) if left != right)
    return next(differing, min(len(one), len(other)))
