"""Puts changes into one table of a TOML text with tomlkit, which keeps the comments and the layout."""

import tomllib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Comment, Table, Whitespace

from ghconv.ops.sandbox_setup.table import Change

_BOM = "\ufeff"
_WIDEST_LIST = 100


def with_changes(text: str, table: Sequence[str], changes: Sequence[Change]) -> str | None:
    """Returns the changed text, or nothing if the table is written in a way that cannot be edited."""
    plain = text.removeprefix(_BOM).replace("\r\n", "\n")
    old, new = tomllib.loads(plain), tomllib.loads(plain)
    values, heading = new, []
    for name in table:
        heading.append(_as_spelt(values, name))
        values = values.setdefault(heading[-1], {})
    for change in changes:
        _apply(change, values)
    # A table that the text lacks goes at its end. Where that is no valid TOML, it is edited in place.
    for edit in (partial(_appended, plain, as_toml(values, heading)), partial(_edited, plain, old, new)):
        # Beside dotted keys, tomlkit can put a key into the wrong table. So each result is read back.
        with suppress(TOMLKitError, tomllib.TOMLDecodeError):
            if tomllib.loads(edited := edit()) == new:
                start = _BOM if text.startswith(_BOM) else ""
                return start + (edited.replace("\n", "\r\n") if "\r\n" in text else edited)
    return None


def as_toml(values: Mapping[str, Any], heading: Sequence[str] = ()) -> str:
    nested: dict[str, Any] = {name: _readable(value) for name, value in values.items()}
    for name in reversed(heading):
        nested = {name: nested}
    return tomlkit.dumps(nested).strip()


def _as_spelt(values: Mapping[str, Any], name: str) -> str:
    """Returns a key as the text spells it, since the settings ignore letter case."""
    return next((key for key in values if key.strip().lower() == name.lower()), name)


def _apply(change: Change, values: dict[str, Any]) -> None:
    name, _, variable = change.key.partition(".")
    name = _as_spelt(values, name)
    if variable:
        values.setdefault(name, {})[variable] = change.value
    elif change.appends and isinstance(change.value, list):
        have = values[name]  # A setting also takes its list as one string, with commas.
        values[name] = ",".join([have, *change.value]) if isinstance(have, str) else [*have, *change.value]
    else:
        values[name] = change.value


def _appended(text: str, table: str) -> str:
    return text.rstrip("\n") + f"\n\n{table}\n" if text.strip() else f"{table}\n"


def _edited(text: str, old: Mapping[str, Any], new: Mapping[str, Any]) -> str:
    document = tomlkit.parse(text)
    _update(document, old, new)
    return tomlkit.dumps(document)


def _update(table: Any, old: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for name, value in new.items():
        if name not in old:
            _add(table, name, value)
        elif value == old[name]:
            continue
        elif isinstance(value, dict):
            _update(table[name], old[name], value)
        elif isinstance(value, list) and value[: len(old[name])] == old[name]:
            table[name].extend(value[len(old[name]) :])
        else:
            table[name] = _readable(value)


def _add(table: Any, name: str, value: Any) -> None:
    """Adds a key above the comments at a table's end, since those speak of the table that follows."""
    body = table.value.body if isinstance(table, Table) else []
    end = len(body)
    while end and isinstance(body[end - 1][1], Comment | Whitespace):
        end -= 1
    below = body[end:]
    del body[end:]
    if isinstance(value, dict):
        (inline := tomlkit.inline_table()).update(value)
        table[name] = inline
    else:
        table[name] = _readable(value)
    body.extend(below)


def _readable(value: Any) -> Any:
    """Gives a script, or a long list, one line for each of its parts."""
    if isinstance(value, list) and len(str(value)) > _WIDEST_LIST:
        (items := tomlkit.array()).extend(value)
        return items.multiline(True)
    is_a_script = isinstance(value, str) and "\n" in value
    if is_a_script and "'''" not in value and value.replace("\n", "").isprintable():
        return tomlkit.value(f"'''\n{value}'''")
    return value
