"""Sets values in a TOML text, and leaves every other character as it is."""

import json
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field

from ghconv.ops.sandbox_setup.table import Value

Key = tuple[str, ...]

_TOKEN = re.compile(
    r'"""(?:\\.|[^\\])*?"{3,5}' r"|'''.*?'{3,5}" r'|"(?:\\.|[^"\\])*"' r"|'[^']*'" r"|\#[^\n]*"
    r"""|[\[\]{}=,\n]|[^\s\[\]{}=,"'\#]+""",
    re.DOTALL,
)  # fmt: skip
_WIDTH = 100


@dataclass(frozen=True)
class _Entry:
    """Says where a key's value is written, or a table's heading."""

    key: Key
    within: Key
    """The table in which a key is read that is written next to it."""
    start: int
    end: int
    is_inline: bool = False
    last_item_end: int | None = None
    """For an array that is not empty."""
    is_a_value: bool = True


def with_value(text: str, table: Key, key: Key, value: Value, *, appends: bool = False) -> str:
    """Sets a key below a table, however that is written. `text` is valid TOML with \\n or \\r\\n."""
    whole, entries = (*table, *key), _Reader(text).entries()
    old = next((each for each in entries if each.is_a_value and _shared(each.key, whole) == len(whole)), None)
    if old and appends and isinstance(value, list):
        start, end, new = _appended(text, old, value)
    elif old:
        start, end, new = old.start, old.end, written(value, is_inline=old.is_inline)
    else:
        start, new = _added(text, entries, table, whole, value)
        end = start
    line_end = "\r\n" if "\r\n" in text else "\n"
    return text[:start] + new.replace("\n", line_end) + text[end:]


def written(value: Value, *, is_inline: bool = False) -> str:
    if isinstance(value, list):
        items = [written(item, is_inline=True) for item in value]
        if is_inline or len(", ".join(items)) < _WIDTH:
            return f"[{', '.join(items)}]"
        return "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    is_a_script = isinstance(value, str) and "\n" in value and not is_inline
    if is_a_script and "'''" not in str(value) and str(value).replace("\n", "").isprintable():
        return f"'''\n{value}\n'''"
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def dotted(key: Sequence[str]) -> str:
    return ".".join(part if re.fullmatch(r"[A-Za-z0-9_-]+", part) else written(part) for part in key)


def _appended(text: str, old: _Entry, items: list[str]) -> tuple[int, int, str]:
    have = tomllib.loads(f"list = {text[old.start : old.end]}")["list"]
    if isinstance(have, str):  # A setting takes a list with commas too.
        return old.start, old.end, written(",".join([have, *items]), is_inline=True)
    new = [written(item, is_inline=True) for item in items if item not in have]
    if old.last_item_end is None:
        return old.start + 1, old.start + 1, ", ".join(new)
    after = text[old.last_item_end : old.end]
    if "\n" not in after:
        return old.last_item_end, old.last_item_end, "".join(f", {item}" for item in new)
    # The last item keeps the comment in its line.
    line = text[: old.last_item_end].rpartition("\n")[2]
    indent = line[: len(line) - len(line.lstrip())]
    end = _end_of_line(text, old.last_item_end)
    if re.sub(r"#.*", "", after).count(",") > after.partition("\n")[0].partition("#")[0].count(","):
        return old.last_item_end, old.last_item_end, "".join(f", {item}" for item in new)
    comma = "" if after.lstrip().startswith(",") else ","
    lines = "".join(f"\n{indent}{item}," for item in new)
    return old.last_item_end, end, comma + text[old.last_item_end : end] + lines


def _added(text: str, entries: list[_Entry], table: Key, whole: Key, value: Value) -> tuple[int, str]:
    """Returns where a new key goes, and its text: after the key that is its nearest relative."""
    near = [
        each
        for each in entries
        if _shared(each.within, whole) == len(each.within) < len(whole)
        and (each.is_inline or _shared(each.key, whole) >= len(table))
    ]
    if not near:
        relative = max(entries, key=lambda each: _shared(each.key, whole), default=None)
        spelt = _spelt_like(relative.key if relative else (), whole)
        ending = "\n" if text and not text.endswith("\n") else ""
        gap = "\n" if text.strip() and not re.search(r"\n\r?\n\Z", text) else ""
        heading = f"{ending}{gap}[{dotted(spelt[: len(table)])}]"
        return len(text), f"{heading}\n{dotted(spelt[len(table) :])} = {written(value)}\n"
    last = max(near, key=lambda each: (_shared(each.key, whole), len(each.within), each.end))
    name = dotted(_spelt_like(last.key, whole)[len(last.within) :])
    pair = f"{name} = {written(value, is_inline=last.is_inline)}"
    if last.is_inline:
        return last.end, f", {pair}" if last.is_a_value else pair
    line = text[: last.start].rpartition("\n")[2]
    indent = line[: len(line) - len(line.lstrip())]
    return _end_of_line(text, last.end), f"\n{indent}{pair}"


def _end_of_line(text: str, at: int) -> int:
    return at + len(text[at:].partition("\n")[0].removesuffix("\r"))


def _shared(one: Key, other: Key) -> int:
    """Counts the parts with which both keys begin. The settings ignore case, except in variables' names."""
    count = 0
    for ours, theirs in zip(one, other, strict=False):
        is_a_variable = count > 0 and one[count - 1].lower() == "env"
        if ours != theirs and (is_a_variable or ours.strip().lower() != theirs.strip().lower()):
            break
        count += 1
    return count


def _spelt_like(model: Key, key: Key) -> Key:
    count = _shared(model, key)
    return (*model[:count], *key[count:])


@dataclass
class _Reader:
    """Finds the place of every heading and value. It checks nothing, since the text has been parsed."""

    text: str
    _found: list[_Entry] = field(default_factory=list)
    _tokens: list[re.Match[str]] = field(default_factory=list)
    """Those that are still to be read, the next one last."""

    def entries(self) -> list[_Entry]:
        tokens = _TOKEN.finditer(self.text, 1 if self.text.startswith("\ufeff") else 0)
        self._tokens = [token for token in tokens if not token[0].startswith("#")][::-1]
        table: Key = ()
        while self._tokens:
            if self._next == "\n":
                self._tokens.pop()
            elif self._next == "[":
                line = self._until("\n")
                table = _parsed(self.text[line[0].start() : line[-1].end()])
                self._found.append(_Entry(table, table, line[0].start(), line[-1].end(), is_a_value=False))
            else:
                self._pair(table, is_inline=False)
        return self._found

    @property
    def _next(self) -> str:
        return self._tokens[-1][0]

    def _until(self, stop: str) -> list[re.Match[str]]:
        taken = []
        while self._tokens and self._next != stop:
            taken.append(self._tokens.pop())
        return taken

    def _pair(self, within: Key, *, is_inline: bool) -> None:
        name = self._until("=")
        self._tokens.pop()
        key = (*within, *_parsed(f"[{self.text[name[0].start() : name[-1].end()]}]"))
        start = self._tokens[-1].start()
        end, last_item_end = self._value(key)
        self._found.append(_Entry(key, within, start, end, is_inline, last_item_end))

    def _value(self, key: Key) -> tuple[int, int | None]:
        """Reads a value. Returns its end, and that of its last item if it is an array."""
        first, last_item_end = self._tokens.pop(), None
        if first[0] not in ("[", "{"):
            return first.end(), None
        if first[0] == "{" and self._next == "}":
            self._found.append(_Entry(key, key, first.end(), first.end(), is_inline=True, is_a_value=False))
        while self._next not in ("]", "}"):
            if self._next in (",", "\n"):
                self._tokens.pop()
            elif first[0] == "{":
                self._pair(key, is_inline=True)
            else:
                last_item_end, _ = self._value((*key, "[]"))
        return self._tokens.pop().end(), last_item_end


def _parsed(heading: str) -> Key:
    level, key = tomllib.loads(heading), []
    while level and isinstance(level, dict):
        ((name, level),) = level.items()
        key.append(name)
    return tuple(key)
