"""Says what a commit or pull request by the agent may be."""

import re
from collections.abc import Collection

from ghconv.access.masks import mark_added, masked_lines, version_of, why_not_rewritable
from ghconv.domain.errors import DeniedError
from ghconv.domain.pulls import PullRequest
from ghconv.text.evidence import MOST_COMMAND_ROWS, command_rows
from ghconv.text.redaction import redact_lines
from ghconv.text.unseen import without_unseen

BRANCH_PREFIX = "ghconv/"
_LONGEST_CHECK = 4000
# All are closed on every forge, since a repository can be mirrored to another.
_CI_FOLDERS = (".github", "github~1", ".gitea", "gitea~1", ".forgejo", "forgej~1")

_TRAILER = re.compile(
    r"^[ \t]*(?:[\w-]+-by|on-behalf-of|ghconv-\w+)[ \t]*:.*\n?", re.IGNORECASE | re.MULTILINE
)


def check_branch(branch: str, default_branch: str, pull: PullRequest | None) -> None:
    """Raises unless a commit may go to this branch. `pull` is the pull request in which it is asked for."""
    if pull and pull.from_fork and branch == pull.head:
        raise DeniedError(
            "this pull request's branch is in a fork. Offer the change as a suggestion in your answer, or "
            f"commit to a new branch named {BRANCH_PREFIX}…"
        )
    is_the_pulls = pull and pull.state == "open" and branch == pull.head
    if branch == default_branch or not (is_the_pulls or branch.startswith(BRANCH_PREFIX)):
        raise DeniedError(
            f"commits go only to a branch named {BRANCH_PREFIX}… or to that of the open pull request in "
            "which they are asked for, and never to the default branch"
        )


def check_path(path: str) -> None:
    """Raises for a path that git or the forge's CI would take orders from."""
    # Some file systems ignore case, trailing dots and invisible characters, and know short names.
    names = [name.rstrip(". ").lower() for name in re.split(r"[/\\]", without_unseen(path))]
    if names[0] in _CI_FOLDERS or {".git", "git~1"} & set(names):
        raise DeniedError("files under .github/, .gitea/, .forgejo/ and .git/ are never written")


def without_trailers(message: str) -> str:
    """Removes trailers such as `Co-authored-by`, since only code may say who had a part in a commit."""
    return _TRAILER.sub("", message).strip()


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


def check_command(command: str, secrets: Collection[str]) -> None:
    """Raises unless people can be shown all of a check at a glance."""
    if len(command) > _LONGEST_CHECK or len(command_rows(command)) > MOST_COMMAND_ROWS:
        raise DeniedError(
            f"a check is shown to people, so it must fit in {MOST_COMMAND_ROWS} short lines. Put a longer "
            "one in a file that you commit"
        )
    if masked_lines(command, secrets):
        raise DeniedError("a check is shown to people, so it cannot hold a secret, or what looks like one")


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
