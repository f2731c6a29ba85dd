"""Says which of a pull request's files a review reads, and in how many parts.

A review can be narrowed to what has changed since the last one. Each file's patch is compared, and not the
commits between, so a rebase or a merge of the base adds little.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import replace

from ghconv.domain.clock import now
from ghconv.domain.errors import PostponedError, if_found
from ghconv.domain.files import is_lock_file, lines_of
from ghconv.domain.listings import Listing
from ghconv.domain.pulls import FileDiff, within_characters
from ghconv.domain.threads import ThreadRef
from ghconv.event_loop import off_loop
from ghconv.features.reviews import patches
from ghconv.features.reviews.findings import Review, Unread
from ghconv.github import GitHub
from ghconv.settings import Settings
from ghconv.text.marker import digest
from ghconv.text.redaction import redact_lines

_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|vendor|dist|__snapshots__|__generated__|generated)/"
    r"|(?:\.min\.(?:js|css)|\.(?:js|css)\.map|\.snap|\.pb\.(?:go|cc|h)|_pb2(?:_grpc)?\.pyi?|[._]generated\.\w+|\.g\.dart)$"
)
_SAYS_GENERATED = re.compile(r"@generated\b|generated\b.{0,80}\bdo not edit", re.IGNORECASE)
_PART_CHARACTERS = 40_000
_REVIEW_CHARACTERS = 300_000
_MOST_FILES = 3000  # GitHub lists no more.
_LONGEST_LINE = 5000
_HEADING = 100  # What a file costs beyond its patch.

_MOST_COMPARED = 50  # Each file costs two requests. The others are read with their whole patch.


async def plan_review(
    github: GitHub, ref: ThreadRef, sha: str, settings: Settings, *, room: int, last: Review | None = None
) -> Review:
    """Plans the review of a pull request's head, for a model that has so much room.

    What `last` has read is not read again unless it has changed.
    """
    whole = left = await whole_diff(github, ref)
    # The list of files cannot be asked for by commit, so we check that the head stood still meanwhile.
    if (await github.pull(ref)).head_sha != sha:
        raise PostponedError("the pull request was pushed to while it was read", now())
    if last and last.read:
        left = await _changed_since(github, ref.repo, whole, last.read, (last.sha, sha))
    part_size, budget = min(_PART_CHARACTERS, room), min(_REVIEW_CHARACTERS, settings.budget.turn_tokens)
    secrets = settings.secrets()
    review = await off_loop(divide, sha, left, part_size=part_size, budget=budget, secrets=secrets)
    return await off_loop(_with_what_was_read, review, whole, last, secrets)


async def whole_diff(github: GitHub, ref: ThreadRef) -> Listing[FileDiff]:
    return await github.diff(ref, max_files=_MOST_FILES, max_patch_chars=50_000_000)


def divide(sha: str, diff: Listing[FileDiff], *, part_size: int, budget: int, secrets: list[str]) -> Review:
    """Divides the files into parts. Both sizes are in characters.

    Files that do not fit are passed over, so that one cannot crowd out the rest.
    """
    parts: list[list[FileDiff]] = []
    unread, room = [], 0
    for file in diff.items:
        why = _reason_to_skip(file)
        if not why and len(file.patch) + _HEADING > budget:
            why = "over the review's budget"
        if why:
            unread.append(Unread(file.path, why))
            continue
        budget -= len(file.patch) + _HEADING
        for piece in patches.split(redact_lines(file.patch, secrets), part_size):
            if len(piece) + _HEADING > room:
                parts.append([])
                room = part_size
            parts[-1].append(replace(file, patch=piece))
            room -= len(piece) + _HEADING
    if (diff.truncated and not any(file.truncated for file in diff.items)) or len(diff.items) >= _MOST_FILES:
        unread.append(Unread("…", "GitHub did not list all the files"))
    return Review(sha=sha, parts=tuple(map(tuple, parts)), unread=tuple(unread))


def _reason_to_skip(file: FileDiff) -> str | None:
    if is_lock_file(file.path):
        return "a lock file"
    top = (line for number, line in patches.rows(file.patch[:2000]) if number and number <= 5)
    if _GENERATED.search(file.path) or any(map(_SAYS_GENERATED.search, top)):
        return "generated"
    if file.truncated:
        return "too large for GitHub to show"
    if not file.patch:
        return "only renamed" if file.status == "renamed" else "binary or empty"
    return "minified" if max(map(len, file.patch.split("\n"))) > _LONGEST_LINE else None


def _digest_of(file: FileDiff) -> str:
    """Hashes a file's patch without its line numbers, which move whenever the base does."""
    lines = (line for line in file.patch.split("\n") if not line.startswith("@@"))
    return digest("\n".join([file.status, *lines]), 16)


def _with_what_was_read(
    review: Review, whole: Listing[FileDiff], last: Review | None, secrets: Collection[str]
) -> Review:
    """Adds to a plan the digests that the next review needs, and the patches that `last` has read."""
    earlier = last.read if last else {}
    covered = earlier.keys() | {file.path for part in review.parts for file in part}
    digests = {file.path: _digest_of(file) for file in whole.items if file.path in covered}
    if not (last and earlier):
        return replace(review, digests=digests)
    files = (replace(f, patch=redact_lines(f.patch, secrets)) for f in whole.items if f.path in earlier)
    read_before = within_characters(Listing(tuple(files)), _REVIEW_CHARACTERS).items
    return replace(review, digests=digests, since=last.sha, read_before=read_before)


async def _changed_since(
    github: GitHub, repo: str, diff: Listing[FileDiff], read: Mapping[str, str], commits: tuple[str, str]
) -> Listing[FileDiff]:
    """Returns what is left to read. `read` has the digests of what was read at the first commit."""
    changed = await off_loop(lambda: [file for file in diff.items if read.get(file.path) != _digest_of(file)])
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
            patch = await off_loop(patches.patch_between, lines_of(old.text), lines_of(new.text))
            # A longer one is mostly the base's changes, which a merge has brought along.
            if patch and len(patch) < 2 * len(file.patch):
                return replace(file, patch=patch, status="changed since the last review")
    return file
