"""Says which of a pull request's files a review reads, and in how many parts."""

import re
from dataclasses import replace

from ghconv.domain.listings import Listing
from ghconv.domain.pulls import FileDiff
from ghconv.features.reviews import patches
from ghconv.features.reviews.findings import Review, Unread
from ghconv.text.redaction import redact_lines

_LOCK = re.compile(
    r"(?:\.lockb?|\.lockfile|[.-]lock\.(?:json|ya?ml|hcl)|(?:^|/)(?:go\.sum|npm-shrinkwrap\.json|Package\.resolved))$"
)
_GENERATED = re.compile(
    r"(?:^|/)(?:node_modules|vendor|dist|__snapshots__|__generated__|generated)/"
    r"|(?:\.min\.(?:js|css)|\.(?:js|css)\.map|\.snap|\.pb\.(?:go|cc|h)|_pb2(?:_grpc)?\.pyi?|[._]generated\.\w+|\.g\.dart)$"
)
_SAYS_GENERATED = re.compile(r"@generated\b|generated\b.{0,80}\bdo not edit", re.IGNORECASE)
_LONGEST_LINE = 5000
_HEADING = 100  # What a file costs beyond its patch.


def plan(sha: str, diff: Listing[FileDiff], *, part_size: int, budget: int, secrets: list[str]) -> Review:
    """Divides the files into parts. Both sizes are in characters.

    Files that do not fit are passed over, so that one cannot crowd out the rest.
    """
    parts: list[list[FileDiff]] = []
    unread, room = [], 0
    for file in diff.items:
        too_large = len(file.patch) + _HEADING > budget
        if why := reason_to_skip(file) or ("over the review's budget" if too_large else None):
            unread.append(Unread(file.path, why))
            continue
        budget -= len(file.patch) + _HEADING
        for piece in patches.split(redact_lines(file.patch, secrets), part_size):
            if len(piece) + _HEADING > room:
                parts.append([])
                room = part_size
            parts[-1].append(replace(file, patch=piece))
            room -= len(piece) + _HEADING
    if (diff.truncated and not any(file.truncated for file in diff.items)) or len(diff.items) >= 3000:
        unread.append(Unread("…", "GitHub did not list all the files"))
    return Review(sha=sha, parts=tuple(map(tuple, parts)), unread=tuple(unread))


def reason_to_skip(file: FileDiff) -> str | None:
    if _LOCK.search(file.path):
        return "a lock file"
    top = (line for number, line in patches.rows(file.patch[:2000]) if number and number <= 5)
    if _GENERATED.search(file.path) or any(map(_SAYS_GENERATED.search, top)):
        return "generated"
    if file.truncated:
        return "too large for GitHub to show"
    if not file.patch:
        return "only renamed" if file.status == "renamed" else "binary or empty"
    return "minified" if max(map(len, file.patch.split("\n"))) > _LONGEST_LINE else None
