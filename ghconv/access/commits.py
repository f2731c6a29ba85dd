"""Says what a commit or pull request by the agent may be."""

import re
import unicodedata
from collections.abc import Collection, Sequence

from ghconv.access.masks import mark_added, masked_lines, version_of, why_not_rewritable
from ghconv.domain.errors import DeniedError
from ghconv.domain.names import shown_name
from ghconv.domain.pulls import PullRequest
from ghconv.text.evidence import MOST_COMMAND_ROWS, command_rows
from ghconv.text.redaction import redact_lines
from ghconv.text.unseen import without_unseen

_LONGEST_CHECK = 4000
# Each counts on every forge, since a repository can be mirrored to another.
_WORKFLOWS = (".github/workflows/", ".gitea/workflows/", ".forgejo/workflows/")

_CLAIM = re.compile(r"^[ \t]*([\w-]+-by|on-behalf-of|ghconv-\w+)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE)
_TRAILER = re.compile(r"[A-Za-z0-9-]+: \S|\(cherry picked from commit ")


def check_branch(branch: str, default_branch: str, pull: PullRequest | None, prefix: str) -> None:
    """Raises unless a commit may go to this branch. `pull` is the pull request in which it is asked for."""
    if pull and pull.from_fork and branch == pull.head:
        raise DeniedError(
            "this pull request's branch is in a fork. Offer the change as a suggestion in your answer, or "
            f"commit to a new branch named {prefix}…"
        )
    is_the_pulls = pull and pull.state == "open" and branch == pull.head
    if branch == default_branch or not (is_the_pulls or branch.startswith(prefix)):
        raise DeniedError(
            f"commits go only to a branch named {prefix}… or to that of the open pull request in "
            "which they are asked for, and never to the default branch"
        )


def why_closed(path: str, closed_paths: Collection[str]) -> str | None:
    """Says why a path is never written: the operator has closed it, or git would take orders from it."""
    if any(_could_be(name, ".git") for name in _names_in(path)):
        return f"{shown_name(path)} is never written, since git keeps its own files there"
    if closed := next((each for each in closed_paths if _overlaps(path, each)), None):
        return f"{shown_name(path)} is never written, since {closed} is in closed_paths"
    return None


def is_a_workflow(path: str) -> bool:
    return any(_overlaps(path, folder) for folder in _WORKFLOWS)


def _overlaps(path: str, place: str) -> bool:
    """Says whether a path is at or below a place, or above it, where a link could stand for all of it."""
    return all(map(_could_be, _names_in(path), _names_in(place.rstrip("/"))))


def _names_in(path: str) -> list[str]:
    """Splits a path. Some file systems ignore case, trailing dots and invisible characters."""
    plain = unicodedata.normalize("NFC", without_unseen(path))
    return [name.rstrip(". ").lower() for name in re.split(r"[/\\]", plain)]


def _could_be(name: str, other: str) -> bool:
    """Says whether a name is the other, or the short name that Windows gives that."""
    return name in (other, f"{other.lstrip('.')[:6]}~1")


def without_claims(message: str) -> tuple[str, list[str]]:
    """Removes trailers such as `Signed-off-by`, since only code may say who had a part in a commit.

    Also returns their names, but for those that ghconv has written in a commit that is being picked.
    """
    names = dict.fromkeys(name for name in _CLAIM.findall(message) if not name.lower().startswith("ghconv-"))
    return _CLAIM.sub("", message).strip(), list(names)


def with_trailers(message: str, trailers: Sequence[str]) -> str:
    """Adds trailers. Git reads only the last paragraph as such, so the message's own go there too."""
    lines, own = message.split("\n"), list[str]()
    for index in range(len(lines) - 1, 0, -1):
        if _TRAILER.match(lines[index]):
            lines, own = lines[:index], lines[index:] + own
        elif not lines[index].startswith((" ", "\t")):  # An indented line continues a trailer.
            break
    return "\n".join(lines).rstrip() + "\n\n" + "\n".join([*own, *trailers])


def check_rewrite(
    path: str, text: str, seen: Collection[str] | None, room: int, secrets: Collection[str]
) -> None:
    """Raises if writing the file whole could change what the model does not mean to change.

    If the model has read the file, `seen` has the versions that it was shown whole.
    """
    if why := why_not_rewritable(text, room, secrets):
        raise DeniedError(f"{path} cannot be written whole, since {why}. Change it with edit_file")
    if seen is not None and version_of(text) not in seen:
        raise DeniedError(f"you have not read all of {path} as it is now. Read it, or use edit_file")


def check_text(path: str, old: str, new: str, secrets: Collection[str], read: Collection[str] = ()) -> None:
    """Raises if a file would gain a secret, or a mark that the model was shown in it or in a file `read`."""
    if masked_lines(new, secrets) - masked_lines(old, secrets):
        raise DeniedError(f"{path} would gain a secret, or what looks like one")
    if mark := mark_added(old, new, secrets, read):
        raise DeniedError(f"{path} would gain {mark}. That is no part of any file, so leave it out")


def check_command(command: str, secrets: Collection[str], what: str = "a check") -> None:
    """Raises unless people can be shown all of a command at a glance."""
    if len(command) > _LONGEST_CHECK or len(command_rows(command)) > MOST_COMMAND_ROWS:
        raise DeniedError(
            f"{what} is shown to people, so it must fit in {MOST_COMMAND_ROWS} short lines. Put a longer "
            "one in a file that you commit"
        )
    if masked_lines(command, secrets):
        raise DeniedError(f"{what} is shown to people, so it cannot hold a secret, or what looks like one")


def masked_diff(diff: str, secrets: Collection[str]) -> str:
    """Returns a diff as people are shown it. Raises if that would hide something that is committed."""
    masked, file = redact_lines(diff, secrets), "a file"
    for line, shown in zip(diff.split("\n"), masked.split("\n"), strict=True):
        if shown.startswith("diff --git "):
            file = shown.rpartition(" b/")[2]
        if line != shown and not line.startswith((" ", "-", "@@", "diff --git ", "rename from ")):
            raise DeniedError(
                f"in the diff of {file}, an added line looks like a secret or a part of one. People would be "
                "shown a mask in its place, so it cannot be committed. Take it out, or write it another way"
            )
    return masked
