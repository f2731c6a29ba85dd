"""Searches and lists a tree, and reads a commit's history. Each result is text with no secret in it."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime

from ghconv.domain.files import LFS_POINTER, LINK, MEGABYTE, as_text, lines_of
from ghconv.domain.names import accent_forms
from ghconv.event_loop import off_loop
from ghconv.git.program import Git
from ghconv.git.trees import GitEntry, Trees
from ghconv.text.redaction import redact, redact_lines
from ghconv.workspace import globs

_SECONDS = 30
_MOST_FOUND = 8 * MEGABYTE
_MOST_LINES = 5000
_MOST_SHOWN = 4 * MEGABYTE
_TOO_LONG = "\n[Cut: the rest is too long. Ask for one file or folder with `path`.]"
_ONE_LINE = ("--date=short", "--abbrev=10", "--format=%h %ad %an: %s")
_UTF16 = r"^(?:\xff\xfe|\xfe\xff|(?:[ -~]\x00){4}|(?:\x00[ -~]){4})"
_NOT_UTF8 = r"[\xc0-\xff](?![\x80-\xbf])|(?<![\x80-\xff])[\x80-\xbf]"
_AS_TEXT_IS_SHOWN = "(*ANYCRLF)(*UCP)"  # `$` matches before a carriage return, and `\w` in any script.


@dataclass(frozen=True)
class FoundLine:
    path: str
    number: int
    text: str
    column: int | None
    """The number of characters before the first match. A line that is only near a match has none."""


@dataclass(frozen=True)
class Found:
    """Holds the result of a search."""

    lines: list[FoundLine]
    binaries: list[str]
    """The paths of the binary files that match."""
    counts: Counter[str]
    """The number of matching lines in each file, with those that are too many for `lines`."""
    is_whole: bool


@dataclass(frozen=True)
class Selection:
    """Holds what a path or glob selects."""

    glob: str
    pathspecs: list[str]
    link: str | None = None
    """The symbolic link that the path is, or leads through."""
    is_one_file: bool = False


@dataclass(frozen=True)
class TreeReader:
    """Reads one tree, and the history of the commit that it stands on."""

    trees: Trees
    commit: str
    tree: str
    """The tree that is read: the commit's own, or the work tree with its changes."""
    secrets: Collection[str]

    @property
    def git(self) -> Git:
        return self.trees.git

    async def select(self, given: str) -> Selection:
        """Returns what a path or glob selects. A path that exists is no glob, whatever characters it has."""
        meant = await self.trees.meant(self.tree, given)
        nearest, entry = await self.trees.nearest(self.tree, meant)
        link = nearest if entry.mode == LINK else None
        if nearest and nearest == meant:
            return Selection(meant, [_literal(meant)], link, entry.is_file)
        return Selection(meant, globs.pathspecs(meant), link)

    async def files(self, selection: Selection) -> dict[str, GitEntry]:
        return await self.trees.matching(self.tree, selection.pathspecs)

    async def submodules(self, selection: Selection) -> list[str]:
        """Returns the submodules in which files could be selected, if they were here."""
        return [
            path
            for path in await self.trees.submodules(self.tree)
            if globs.may_reach_into(selection.glob, path)
        ]

    async def stored_in_lfs(self, selection: Selection) -> list[str]:
        return await self._holding(selection.pathspecs, "-E", "-e", f"^{LFS_POINTER}v1$")

    async def in_utf16(self, selection: Selection) -> list[str]:
        return await self._holding(selection.pathspecs, "-P", "-e", _UTF16)

    async def not_in_utf8(self, selection: Selection) -> list[str]:
        return await self._holding(selection.pathspecs, "-I", "-P", "-e", _NOT_UTF8)

    async def grep(
        self, pattern: str, selection: Selection, *, literal: bool, ignore_case: bool, before: int, after: int
    ) -> Found:
        options = ["-n", "--column", "-z", f"-B{before}", f"-A{after}", *_pattern_options(pattern, literal)]
        if ignore_case:
            options.append("-i")
        asked = ("grep", *options, self.tree, "--", *selection.pathspecs)
        output = await self.git.run(*asked, ok=(0, 1), cut_at=_MOST_FOUND, seconds=_SECONDS)
        found = await off_loop(self._found_in, output)
        return replace(found, lines=await self._without_keys(found.lines))

    async def log(self, selection: Selection, text: str, since: str, skip: int, count: int) -> list[str]:
        """Lists commits, newest first. `since` is the start of a range with its dots, or empty."""
        # Git's own --skip would also count the commits that do not add or remove the text.
        options = [f"--max-count={skip + count}", *_ONE_LINE]
        if text:
            options.append(f"-S{text}")
        if selection.is_one_file:
            options.append("--follow")
        return lines_of(await self._text("log", *options, since + self.commit, "--", *selection.pathspecs))[
            skip:
        ]

    async def show(self, selection: Selection) -> str:
        """Returns the commit's message and diff. A merge's diff is what it brought to its branch."""
        options = ("--date=short", "--stat=200", "--patch", "-M", "--diff-merges=first-parent")
        heading = "--format=commit %H%nParents: %p%nAuthor: %an, %ad%n%n%B"
        return await self._text("show", *options, heading, self.commit, "--", *selection.pathspecs)

    async def changes(self, selection: Selection) -> str:
        return await self._text("diff-tree", "-p", "-M", self.commit, self.tree, "--", *selection.pathspecs)

    async def blame(self, path: str, first: int, last: int | None) -> list[str]:
        """Returns a file's lines, and before each stretch of them the commit that last changed it."""
        lines = await self._lines(self.commit, path)
        if first > (last := min(last or len(lines), len(lines))):
            return [f"The file has {len(lines)} lines."]
        asked = ("blame", "--porcelain", f"-L{first},{last}", self.commit, "--", path)
        output = as_text(await self.git.run(*asked, seconds=_SECONDS))
        return await off_loop(lambda: [redact(line, self.secrets) for line in _blamed(output, lines)])

    def _found_in(self, output: bytes) -> Found:
        # A row has the path, the line's number, a column only if the line matches, and the line.
        row = (
            rf"^(?:Binary file {self.tree}:([^\0]*?) matches|{self.tree}:([^\0]*)\0(\d+)\0(?:(\d+)\0)?(.*))\n"
        )
        lines, binaries, counts = list[FoundLine](), list[str](), Counter[str]()
        is_whole = len(output) < _MOST_FOUND
        for binary, name, number, column, text in re.findall(row.encode(), output, re.MULTILINE):
            if binary:
                binaries.append(os.fsdecode(binary))
                continue
            if column:
                counts[os.fsdecode(name)] += 1
            if len(lines) == _MOST_LINES:
                is_whole = False
                continue
            before = len(self._masked(text[: int(column) - 1])) if column else None
            lines.append(FoundLine(os.fsdecode(name), int(number), self._masked(text), before))
        return Found(lines, binaries, counts, is_whole)

    async def _without_keys(self, lines: list[FoundLine]) -> list[FoundLine]:
        """Masks the lines from the middle of a private key, which only the whole file shows to be such."""
        if not (suspects := {line.path for line in lines if re.search(r"[A-Za-z0-9+/]{40}", line.text)}):
            return lines
        paths = await self._holding([*map(_literal, suspects)], "-F", "-e", "PRIVATE KEY-----")
        masked = {path: await self._lines(self.tree, path) for path in paths}
        return [
            replace(line, text=masked[line.path][line.number - 1]) if line.path in masked else line
            for line in lines
        ]

    async def _holding(self, pathspecs: Sequence[str], *pattern: str) -> list[str]:
        """Returns the files whose bytes match."""
        git, asked = self.git.with_variables(LC_ALL="C"), ("grep", "-l", "-z", *pattern, self.tree, "--")
        found = await git.run(*asked, *pathspecs, ok=(0, 1), seconds=_SECONDS)
        return [name.removeprefix(f"{self.tree}:") for name in os.fsdecode(found).split("\0")[:-1]]

    async def _lines(self, tree: str, path: str) -> list[str]:
        content = await self.git.run("cat-file", "blob", f"{tree}:{path}")
        return await off_loop(lambda: lines_of(self._masked(content)))

    async def _text(self, *arguments: str) -> str:
        output = await self.git.run(*arguments, cut_at=_MOST_SHOWN, seconds=_SECONDS)
        if len(output) < _MOST_SHOWN:
            return await off_loop(self._masked, output)
        return await off_loop(self._masked, output.rpartition(b"\n")[0]) + _TOO_LONG

    def _masked(self, content: bytes) -> str:
        return redact_lines(as_text(content), self.secrets)


def _pattern_options(pattern: str, literal: bool) -> list[str]:
    # In a class such as [é], an accent that stood apart would match by itself.
    forms = accent_forms(pattern) if literal or "[" not in pattern else [pattern]
    if not literal and re.search(r"[\\$[]", pattern):  # Git finds plain words faster without it.
        forms = [_AS_TEXT_IS_SHOWN + form for form in forms]
    return ["-F" if literal else "-P", *(part for form in forms for part in ("-e", form))]


def _literal(path: str) -> str:
    return f":(top,literal){path}"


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
