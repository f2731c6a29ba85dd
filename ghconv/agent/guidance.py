"""Reads what a project tells agents and contributors, such as its AGENTS.md.

Only the default branch is read, since a pull request must not write its own reader's orders.
"""

import html
import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import PurePosixPath
from typing import Self

from ghconv.agent.tags import cut, tag
from ghconv.agent.turn import Turn, TurnState
from ghconv.domain.attachments import Attachment
from ghconv.domain.errors import GitHubError, if_found
from ghconv.domain.files import File
from ghconv.domain.threads import Repo
from ghconv.github import GitHub
from ghconv.text.redaction import redact

_NAME = "AGENTS.md"
AT_THE_TOP = (_NAME, "CLAUDE.md", ".github/copilot-instructions.md")
LONGEST_AT_THE_TOP, _LONGEST_IN_A_FOLDER = 20_000, 6000
_UTF_16_MARK = "\ufffd\ufffd"  # Its two bytes, as they read in UTF-8.
_MOST_FOLDERS = 40  # Each costs a request, and a pull request can touch hundreds.
_GUIDANCE_TAG = re.compile(r'<gh-guidance path="(?P<path>[^"]*)">\n.*?\n</gh-guidance>', re.DOTALL)
_CUT_END = re.compile(r"\s*\[Cut: [^\n]*\]\n</gh-guidance>\Z")


@dataclass(frozen=True)
class Guidance(TurnState):
    """Reads one repository's guidance for one turn. Each `room` is in characters."""

    github: GitHub
    repo: str
    secrets: Collection[str]
    _files: dict[str, File | None] = field(default_factory=dict)

    @classmethod
    def begin(cls, turn: Turn) -> Self:
        assert turn.thread
        return cls(turn.github, turn.thread.repo.name, turn.settings.secrets())

    async def at_the_top(self, room: int) -> list[Attachment]:
        return [_attachment(file, min(room, LONGEST_AT_THE_TOP)) for file in await self.tried(AT_THE_TOP)]

    async def beside(self, paths: Iterable[str], room: int) -> dict[str, Attachment]:
        """Returns the guidance of the folders that hold these files, by path and with the outermost first."""
        folders = {folder for path in paths for folder in PurePosixPath(path).parents[:-1]}
        found = []
        for folder in sorted(folders, key=lambda each: (len(each.parts), each))[:_MOST_FOLDERS]:
            if file := await self._in_folder(folder):
                found.append(file)
        each_room = min(room // max(len(found), 1), _LONGEST_IN_A_FOLDER)
        return {file.path: _attachment(file, each_room) for file in found}

    async def as_it_is_now(self, paths: Iterable[str], room: int) -> dict[str, str]:
        """Returns the tag of each of these files of guidance, or an empty text for one that is gone."""
        current = {}
        for path in paths:
            found = await self.beside([path], room)
            current[path] = found[path].text if path in found else ""
        return current

    async def in_outer_folders(self, most: int) -> list[File]:
        """Returns the guidance that the outermost folders have, looking into no more than `most` of them."""
        found, folders = [], [PurePosixPath()]
        for folder in islice(folders, most + 1):  # The list grows as it is read, level by level.
            names = await self._names_in(folder)
            folders += [folder / name for name in names if name.endswith("/") and not name.startswith(".")]
            if folder.name and (file := await self._in_folder(folder)):
                found.append(file)
        return found

    async def first_of(self, paths: Iterable[str]) -> File | None:
        """Returns the first of these files that has any text."""
        return next((file for file in await self.tried(paths) if file.text), None)

    async def tried(self, paths: Iterable[str]) -> list[File]:
        """Returns the first of these files that has any text, after those that could not be read.

        The letter case of their names does not count.
        """
        found = []
        for path in map(PurePosixPath, paths):
            for name in await self._names_in(path.parent):
                if name.lower() == path.name.lower() and (file := await self._file(path.parent / name)):
                    found.append(file)
                    if file.text:
                        return found
        return found

    async def _in_folder(self, folder: PurePosixPath) -> File | None:
        """Returns a folder's guidance. The letter case counts, since docs/agents.md is an ordinary page."""
        return await self._file(folder / _NAME) if _NAME in await self._names_in(folder) else None

    async def _names_in(self, folder: PurePosixPath) -> tuple[str, ...]:
        """Lists a folder, which spares a request for each file or folder that is not in it."""
        if folder.name and f"{folder.name}/" not in await self._names_in(folder.parent):
            return ()
        listed = await self._read(str(folder) if folder.name else "")
        return listed.entries if listed else ()

    async def _file(self, path: PurePosixPath) -> File | None:
        """Returns a file with its text tidied, or with no text if it cannot be read. A blank one is none."""
        file = await self._read(str(path))
        if file is None or file.kind in ("folder", "link"):
            return None
        if file.text.startswith(_UTF_16_MARK):
            return File(str(path), "binary")
        text = file.text.removeprefix("\ufeff").replace("\r\n", "\n").strip()
        file = replace(file, path=str(path), text=redact(text, self.secrets))
        return file if text or flaw_of(file) else None

    async def _read(self, path: str) -> File | None:
        if path not in self._files:
            file = None
            with if_found():
                file = await self.github.file(self.repo, path, max_chars=100_000)
            self._files[path] = file
        return self._files[path]


@dataclass(frozen=True)
class _FilesMet(TurnState):
    paths: list[str] = field(default_factory=list)


def meet_files(turn: Turn, repo: Repo, paths: Iterable[str]) -> None:
    """Has the gate add these files' guidance to a tool's result. Only the thread's own repository guides."""
    if turn.repos.is_home(repo):
        turn.state(_FilesMet).paths.extend(paths)


async def guidance_for_files_met(turn: Turn, room: int) -> dict[str, Attachment]:
    """Returns the guidance for the files that were met since it was last asked for, by path."""
    if not (paths := turn.state(_FilesMet).paths):
        return {}
    try:
        found = await turn.state(Guidance).beside(paths, room)
    except GitHubError:  # The tool has done its work, so that must be told. The next call tries again.
        return {}
    paths.clear()
    return found


def guidance_paths(texts: Iterable[str]) -> set[str]:
    """Returns the paths of the guidance that these prompts and results show."""
    return {html.unescape(found["path"]) for text in texts for found in _GUIDANCE_TAG.finditer(text)}


def with_current_guidance(text: str, current: Mapping[str, str]) -> str:
    """Puts the `current` tag of each file of guidance in the place of an older version."""

    def updated(found: re.Match[str]) -> str:
        then, now = found[0], current[html.unescape(found["path"])]
        # Two cuts of one text are the same version, and the old one keeps the prompt's cache.
        shorter, longer = sorted((_CUT_END.sub("", then), _CUT_END.sub("", now)), key=len)
        return then if now and longer.startswith(shorter) else now

    return _GUIDANCE_TAG.sub(updated, text)


def flaw_of(file: File) -> str | None:
    """Says why a file cannot be read as it was meant, in words that follow its name."""
    if file.kind == "binary":
        return "could not be read, since it is UTF-16 or binary. It must be saved as UTF-8"
    if file.truncated and not file.text:
        return "could not be read, since it is too large. It must be made shorter"
    if "\ufffd" in file.text:
        return "has characters that could not be read, since they are not UTF-8. It must be saved as UTF-8"
    return None


def _attachment(file: File, room: int) -> Attachment:
    text = cut(file.text, room) if file.text else f"[This file {flaw_of(file)}.]"
    return Attachment(tag("guidance", text, path=file.path))
