"""Holds one commit of a series, with all that a person is shown of it."""

import base64
import re
from dataclasses import dataclass

from ghconv.domain.errors import DeniedError
from ghconv.domain.operations import Keyed, Mask, Preview
from ghconv.domain.runs import Check
from ghconv.domain.series import Merge, StoredCommit
from ghconv.git.diffs import NOT_SHOWN, TOO_LARGE
from ghconv.git.merges import ground_of
from ghconv.git.trees import Trees
from ghconv.text.evidence import check_text

_OF_THE_BASE = "which is the base. The diff shows only what differs from git's own merge"
_OF_ANOTHER = "which is not the base. The diff shows all that it brings"


@dataclass(frozen=True, kw_only=True)
class Edit:
    """Holds one change of a commit that the first release has stored, which knew no trees.

    `content` is the whole file, or with `old` what takes that text's place. With neither, it is deleted.
    """

    path: str
    old: str | None = None
    content: str | None = None

    def previewed(self) -> list[tuple[str, object]]:
        if self.old is not None:
            return [("edit", self.path), ("  old", self.old), ("  new", self.content or "")]
        return [("delete" if self.content is None else "write", self.path), ("  content", self.content)]

    def applied_to(self, text: str) -> str | None:
        if self.old is None:
            return self.content
        old, new = self.old, self.content or ""
        if "\r\n" in text and old not in text:
            old, new = (re.sub(r"\r?\n", "\r\n", each) for each in (old, new))
        if text.count(old) != 1:
            raise DeniedError(
                f"the text that it replaces does not occur once in {self.path}. Ask for it again"
            )
        return text.replace(old, new)


@dataclass(frozen=True, kw_only=True)
class PlannedCommit(StoredCommit, Keyed):
    KIND, KEYED = "PlannedCommit", ("message", "co_author", "tree", "merged", "check_command", "tests")
    co_author: str | None
    files: tuple[str, ...]
    diff: str
    """The changes as a person is shown them, along with `files`."""
    check: Check | None = None
    was_tried: bool = False
    """Says that the agent has run something on these files in its own copy, which is no check."""
    merged_base: str | None = None
    """The base branch, if it merges a commit of that. The diff then leaves out what git takes from there."""
    conflicts: tuple[str, ...] = ()
    """Each conflict of its merge, and what became of it."""
    edits: tuple[Edit, ...] = ()
    """The changes of a commit that has no tree. No tool makes one, but a store can hold it."""

    @property
    def merged(self) -> str | None:
        return self.merge.commit if self.merge else None

    @property
    def check_command(self) -> str | None:
        return self.check.run.command if self.check else None

    @property
    def tests(self) -> tuple[str, ...]:
        return self.check.tests if self.check else ()

    def evidence(self, what: str) -> str:
        """Says what was run on its files. `what` names them, as in "this commit"."""
        return check_text(self.check, what, was_tried=self.was_tried)

    def preview(self) -> Preview:
        fields: list[tuple[str, object]] = [("message", self.message), ("co_author", self.co_author)]
        if self.edits:
            return Preview([*fields, *(field for edit in self.edits for field in edit.previewed())])
        if self.merge:
            which = _OF_THE_BASE if self.merged_base else _OF_ANOTHER
            fields.append(("merges", f"{self.merge.name} at {self.merge.commit[:10]}, {which}"))
            fields.append(("conflicts", "\n".join(self.conflicts) or "none"))
        fields += [("files", ", ".join(self.files) or None), *unshown_files(self.diff)]
        return Preview(fields, self.diff or None, self.evidence("these files"))


def unshown_files(diff: str) -> list[tuple[str, object]]:
    """Returns the fields of a preview that count the files which a diff only names."""
    lines = diff.split("\n")
    return [
        ("binary files, whose content is not shown", lines.count(NOT_SHOWN) or None),
        ("large files, whose changes are not shown", lines.count(TOO_LARGE) or None),
    ]


async def tree_as_shown(trees: Trees, start: str, merge: Merge | None, patch: str, shown: str) -> str:
    """Makes files again from a stored patch, and makes sure that they are the tree that was shown."""
    if await trees.patched(await ground_of(trees, start, merge), base64.b64decode(patch)) != shown:
        raise DeniedError("its changes no longer give the files that were shown. Ask for it again")
    return shown


def masked_stored_patch(patch: str, mask: Mask) -> str:
    clean = mask.patch(base64.b64decode(patch).decode(errors="surrogateescape"))
    return base64.b64encode(clean.encode(errors="surrogateescape")).decode()
