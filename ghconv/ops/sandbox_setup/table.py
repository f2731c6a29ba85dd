"""Decides what changes in a repository's table, given what was worked out and what is written there."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from ghconv.ops.sandbox_setup.plan import Proposal
from ghconv.settings.schema import SandboxSettings

Value = bool | str | list[str]


@dataclass(frozen=True)
class Change:
    key: str
    """A key of the table, or `env.NAME`."""
    value: Value
    replaces: bool = False
    """Says that the table has another value, which is lost."""
    appends: bool = False
    """Says that the value holds items to add to a list that the table has."""


def changes_for(
    proposal: Proposal, own: SandboxSettings, in_force: SandboxSettings, gone: Collection[str] = ()
) -> list[Change]:
    """Returns all changes but that of `test`. `own` is the repository's table, and `gone` its dead mounts.

    A list or `env` in that table hides the one in `[sandbox]`, so a new one begins with what is in force.
    """
    written = own.model_fields_set
    changes = []
    if "enabled" not in written or not own.enabled:
        changes.append(Change("enabled", True, replaces="enabled" in written))
    changes += command_change("setup", proposal.setup, own)
    mounts = [str(path) for path in in_force.mounts]
    if gone:
        left = [path for path in mounts if path not in gone]
        changes.append(Change("mounts", [*dict.fromkeys([*left, *proposal.mounts])], "mounts" in written))
    else:
        changes += _additions("mounts", proposal.mounts, mounts, written)
    changes += _additions("hosts", proposal.hosts, in_force.hosts, written)
    different = {name: value for name, value in proposal.env.items() if in_force.env.get(name) != value}
    if different and "env" not in written:
        changes += [Change(f"env.{name}", value) for name, value in in_force.env.items()]
    changes += [Change(f"env.{name}", value, name in in_force.env) for name, value in different.items()]
    return changes


def command_change(key: str, command: str, own: SandboxSettings) -> list[Change]:
    old = getattr(own, key)
    return [Change(key, command, replaces=bool(old))] if command and command != old else []


def _additions(
    key: str, wanted: Sequence[str], have: Sequence[str], written: Collection[str]
) -> list[Change]:
    if not (new := [item for item in dict.fromkeys(wanted) if item not in have]):
        return []
    return [Change(key, new, appends=True) if key in written else Change(key, [*have, *new])]
