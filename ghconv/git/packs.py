"""Makes the commits of a push, and packs only what the forge lacks of them."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from ghconv.domain.clock import now
from ghconv.domain.files import LocalCommit
from ghconv.git.program import Git

_EMPTY_HEADER = b"PACK\0\0\0\2\0\0\0\0"
EMPTY_PACK = _EMPTY_HEADER + hashlib.sha1(_EMPTY_HEADER, usedforsecurity=False).digest()
"""Goes with a push of a commit that the forge has already."""


@dataclass(frozen=True)
class Author:
    name: str
    address: str


@dataclass(frozen=True)
class Pack:
    head: str
    content: bytes


async def pack_of(source: Git, parent: str, commits: Sequence[LocalCommit], author: Author) -> Pack:
    """Makes the commits one on another. The pack leaves out all that `parent` and the merged commits hold."""
    head = parent
    for commit in commits:
        head = await _make(source, commit, head, author)
    known = [parent, *(commit.merged for commit in commits if commit.merged)]
    wanted = "".join([f"{head}\n", *(f"^{sha}\n" for sha in known)])
    content = await source.run("pack-objects", "--revs", "--stdout", "--quiet", given=wanted.encode())
    return Pack(head, content)


async def _make(source: Git, commit: LocalCommit, parent: str, author: Author) -> str:
    facts = {"NAME": author.name, "EMAIL": author.address, "DATE": f"@{int(now().timestamp())} +0000"}
    variables = {
        f"GIT_{role}_{name}": fact for role in ("AUTHOR", "COMMITTER") for name, fact in facts.items()
    }
    parents = ["-p", parent, "-p", commit.merged] if commit.merged else ["-p", parent]
    message = commit.message.removesuffix("\n") + "\n"
    git = source.with_variables(**variables)
    return await git.line("commit-tree", *parents, commit.tree, given=message.encode())
