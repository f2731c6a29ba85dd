"""Reads a repository's manifests. They are untrusted text: one that cannot be parsed counts as empty."""

import configparser
import json
import re
import tomllib
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

_WORTH_READING = re.compile(
    r"""(?:.*/)?(?: pyproject\.toml | setup\.(?:py|cfg) | tox\.ini | uv\.lock | poetry\.lock
        | package\.json | pnpm-lock\.yaml | yarn\.lock | \.yarnrc\.yml
        | Cargo\.toml | rust-toolchain(?:\.toml)? | go\.(?:mod|work) | pom\.xml
        | \.(?:python|node|java)-version | \.nvmrc | \.tool-versions )""",
    re.VERBOSE,
)
_PLAIN_PATH = re.compile(r"\w[\w .@+-]*(?:/\w[\w .@+-]*)*")
DEEPEST_FOLDER = 2
"""How many folders below the root a project is looked for."""


def is_worth_reading(path: str) -> bool:
    return path.count("/") <= DEEPEST_FOLDER and bool(_WORTH_READING.fullmatch(path))


def is_plain(path: str) -> bool:
    """Says whether a path may go into a command. It still needs quoting, and is never taken for an option."""
    return bool(_PLAIN_PATH.fullmatch(path))


@dataclass(frozen=True)
class Folder:
    """Holds one folder of a repository. Names that are asked for begin at that folder."""

    files: Mapping[str, str]
    """Every file of the repository by its whole path, with its text if that is worth reading."""
    path: str = ""

    def below(self, name: str) -> "Folder":
        return Folder(self.files, self._whole(name))

    def has(self, *names: str) -> bool:
        return any(self._whole(name) in self.files for name in names)

    def matching(self, pattern: str) -> list[str]:
        """Returns the names that match a regular expression, in this folder and below it."""
        start, wanted = self._whole(""), re.compile(pattern)
        below = (path.removeprefix(start) for path in self.files if path.startswith(start))
        return sorted(name for name in below if wanted.fullmatch(name))

    def text(self, name: str) -> str:
        return self.files.get(self._whole(name), "").removeprefix("\ufeff").replace("\r\n", "\n")

    def toml(self, name: str) -> "Fields":
        return Fields.of_toml(self.text(name))

    def json(self, name: str) -> "Fields":
        with suppress(ValueError, RecursionError):
            return Fields(json.loads(self.text(name)))
        return Fields(None)

    def ini(self, name: str) -> "Fields":
        return Fields.of_ini(self.text(name))

    def pinned(self, tool: str, *names: str) -> str:
        """Returns the version that a version manager's file names, here or at the repository's root."""
        for folder in (self, Folder(self.files)):
            lines = [folder.text(name) for name in names]
            lines += re.findall(rf"^{tool}[ \t]+(.*)", folder.text(".tool-versions"), re.MULTILINE)
            for text in lines:
                if version := re.search(r"^[a-z-]{0,20}([0-9]{1,4}(?:\.[0-9]{1,4})?)", text, re.MULTILINE):
                    return version[1]
        return ""

    def _whole(self, name: str) -> str:
        return f"{self.path}/{name}" if self.path else name


@dataclass(frozen=True)
class Fields:
    """Holds a parsed value of any shape. What is absent, or of another type than is asked for, is empty."""

    value: Any

    @classmethod
    def of_toml(cls, text: str) -> "Fields":
        with suppress(ValueError, RecursionError):
            return cls(tomllib.loads(text))
        return cls(None)

    @classmethod
    def of_ini(cls, text: str) -> "Fields":
        parser = configparser.RawConfigParser(strict=False)
        with suppress(configparser.Error):  # What came before the faulty line still counts.
            parser.read_string(text)
        return cls({name: dict(parser[name]) for name in parser.sections()})

    def __getitem__(self, key: str) -> "Fields":
        return Fields(self.value.get(key) if isinstance(self.value, dict) else None)

    def __bool__(self) -> bool:
        return self.value is not None

    @property
    def text(self) -> str:
        return self.value.strip() if isinstance(self.value, str) else ""

    @property
    def names(self) -> list[str]:
        return list(self.value) if isinstance(self.value, dict) else []

    @property
    def items(self) -> list["Fields"]:
        return [Fields(item) for item in self.value] if isinstance(self.value, list) else []
