"""Searches and lists a tree, and reads a commit's history. Each result is text with no secret in it."""

import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ghconv.domain.files import as_text, lines_of
from ghconv.offloading import off_loop
from ghconv.redaction import redact, redact_lines
from ghconv.workspace.git import EMPTY_TREE, Git
from ghconv.workspace.room import MEGABYTE

_SECONDS = 30
_MOST_FOUND = MEGABYTE
_MOST_SHOWN = 4 * MEGABYTE
_ONE_LINE = ("--date=short", "--abbrev=10", "--format=%h %ad %an: %s")


@dataclass(frozen=True)
class Line:
    path: str
    number: int
    text: str
    matches: bool
    """Otherwise it is only near one that does."""


@dataclass(frozen=True)
class Reader:
    git: Git
    commit: str
    tree: str
    """That of the commit, or the work tree with its changes."""
    secrets: Collection[str]

    async def grep(self, pattern: str, path: str, options: Sequence[str]) -> tuple[list[Line], bool]:
        """Returns the lines that were found, and whether that is all of them."""
        asked = ("grep", "-I", "-n", "--column", "-z", *options, "-e", pattern, self.tree, "--")
        output = await self.git.run(*asked, *_paths(path), ok=(0, 1), cut_at=_MOST_FOUND, seconds=_SECONDS)
        text = await off_loop(lambda: redact_lines(as_text(output), self.secrets))
        # A row has the path, the line's number, a column only if the line matches, and the line.
        rows = re.findall(rf"{self.tree}:([^\0]*)\0(\d+)\0(\d+\0)?(.*)\n", text)
        lines = [Line(name, int(number), line, bool(column)) for name, number, column, line in rows]
        return await self._without_keys(lines), len(output) < _MOST_FOUND

    async def files(self, glob: str) -> list[str]:
        asked = ("diff-tree", "-r", "-z", "--name-only", EMPTY_TREE, self.tree, "--", *_paths(glob))
        return as_text(await self.git.run(*asked)).split("\0")[:-1]

    async def log(self, path: str, text: str, since: str | None, count: int) -> list[str]:
        """Lists the commits that are not in `since`, newest first."""
        options = [f"--max-count={count}", *_ONE_LINE, *[f"-S{text}"] * bool(text)]
        asked = ("log", *options, self.commit, *[f"^{since}"] * bool(since), "--", *_paths(path))
        return lines_of(await self._text(*asked))

    async def show(self, path: str) -> str:
        """Gives a commit's message and diff. That of a merge is what it brought to its branch."""
        options = ("--date=short", "--stat=200", "--patch", "-M", "--diff-merges=first-parent")
        heading = "--format=commit %H%nParents: %p%nAuthor: %an, %ad%n%n%B"
        return await self._text("show", *options, heading, self.commit, "--", *_paths(path))

    async def changes(self, path: str) -> str:
        return await self._text("diff-tree", "-p", "-M", self.commit, self.tree, "--", *_paths(path))

    async def blame(self, path: str, first: int, last: int | None) -> list[str]:
        """Gives the lines, and before each stretch of them the commit that last changed it."""
        lines = await self._lines(self.commit, path)
        if first > (last := min(last or len(lines), len(lines))):
            return [f"The file has {len(lines)} lines."]
        asked = ("blame", "--porcelain", f"-L{first},{last}", self.commit, "--", path)
        output = as_text(await self.git.run(*asked, seconds=_SECONDS))
        return await off_loop(lambda: [redact(line, self.secrets) for line in _blamed(output, lines)])

    async def _without_keys(self, lines: list[Line]) -> list[Line]:
        """A line from the middle of a private key is known for one only by the lines before it."""
        if not (suspects := {line.path for line in lines if re.search(r"[A-Za-z0-9+/]{40}", line.text)}):
            return lines
        asked = ("grep", "-l", "-z", "-F", "-e", "PRIVATE KEY-----", self.tree, "--")
        found = await self.git.run(*asked, *(f":(literal){path}" for path in suspects), ok=(0, 1))
        paths = (name.removeprefix(f"{self.tree}:") for name in os.fsdecode(found).split("\0")[:-1])
        masked = {path: await self._lines(self.tree, path) for path in paths}
        return [
            Line(line.path, line.number, masked[line.path][line.number - 1], line.matches)
            if line.path in masked
            else line
            for line in lines
        ]

    async def _lines(self, tree: str, path: str) -> list[str]:
        content = await self.git.run("cat-file", "blob", f"{tree}:{path}")
        return await off_loop(lambda: lines_of(redact_lines(as_text(content), self.secrets)))

    async def _text(self, *arguments: str) -> str:
        output = await self.git.run(*arguments, cut_at=_MOST_SHOWN, seconds=_SECONDS)
        return await off_loop(lambda: redact_lines(as_text(output), self.secrets))


def _paths(glob: str) -> list[str]:
    """Lets `*.py` match at any depth, and `**/*.py` at the top too."""
    return [f":(top){glob}", f":(top,glob){glob}"] if glob else []


def _blamed(porcelain: str, lines: Sequence[str]) -> list[str]:
    facts: dict[str, dict[str, str]] = {}
    shown, commit, previous, number = [], "", "", 0
    for row in porcelain.split("\n"):
        if heading := re.match(r"([0-9a-f]{40}) \d+ (\d+)", row):
            commit, number = heading[1], int(heading[2])
        elif not row.startswith("\t"):
            key, _, value = row.partition(" ")
            facts.setdefault(commit, {})[key] = value
        else:
            if commit != previous:
                about = facts[commit]
                day = datetime.fromtimestamp(int(about["author-time"]), UTC).date()
                shown.append(f"{commit[:10]} {day} {about['author']}: {about['summary']}")
            shown.append(f"{number}\t{lines[number - 1].rstrip()}")
            previous = commit
    return shown
