"""Describes accounts, their roles, and on whose behalf a task runs."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Self


@dataclass(frozen=True)
class Person:
    """Represents a GitHub account. The id lasts; a login can be given up and taken by someone else."""

    login: str
    id: int
    is_bot: bool = False

    def is_called(self, login: str) -> bool:
        return self.login.lower() == login.lower()

    def is_same(self, other: "Person") -> bool:
        return self.id == other.id or self.is_called(other.login)


GHOST = Person("ghost", 0)
"""Stands for a deleted account, which GitHub reports as `null`."""

OPERATOR = Person("operator", -2)
"""Stands for whoever is at the terminal."""

_RULE = "rule:"  # No login has a colon.


class Role(StrEnum):
    ADMIN = "admin"
    MEMBER = "member"
    VISITOR = "visitor"  # Let in only by `allowed_senders = ["*"]`.
    VIEWER = "viewer"
    STRANGER = "stranger"
    UNKNOWN = "unknown"  # While a lookup fails.

    @property
    def trusted(self) -> bool:
        """Says whether this role's text is trusted. What anyone else writes is outside text."""
        return self in (Role.ADMIN, Role.MEMBER)

    @property
    def may_ask(self) -> bool:
        return self.trusted or self is Role.VISITOR


@dataclass(frozen=True)
class Standing:
    """Holds a person's role in one repository, and the rule that gave it."""

    role: Role
    reason: str


class PrincipalKind(StrEnum):
    PERSON = "person"  # Their role is looked up again before every tool call.
    OPERATOR = "operator"
    RULE = "rule"  # It has a member's tools, and never the rights of whoever set it off.
    SPONSOR = "sponsor"  # A person pays for work that only reads. It needs no role, and is never stored.


@dataclass(frozen=True)
class Principal:
    """Names on whose behalf a task runs. That decides its tools, and whose budget it spends."""

    kind: PrincipalKind
    account: Person
    role: Role | None
    """The role when the task was asked for. It is `None` for the review label, which needs no role.

    For a rule it only tells who set it off: MEMBER, or VISITOR for anyone who is not a member.
    """

    @classmethod
    def of_rule(cls, name: str, *, by_member: bool) -> Self:
        return cls(PrincipalKind.RULE, Person(_RULE + name, -3), Role.MEMBER if by_member else Role.VISITOR)

    def as_sponsor(self) -> "Principal":
        """Returns the principal of work that has a member's tools whoever asked for it. A rule stays one."""
        return self if self.rule else Principal(PrincipalKind.SPONSOR, self.account, Role.MEMBER)

    @property
    def rule(self) -> str | None:
        """Returns the name of the `[[on]]` rule that it is, if it is one."""
        return rule_called(self.account.login)

    @property
    def is_automatic(self) -> bool:
        """Whether its work starts by itself, so that no person waits for an answer."""
        return self.rule is not None

    @property
    def rights(self) -> Role | None:
        """Returns the role by which its tools are chosen."""
        return Role.MEMBER if self.kind is PrincipalKind.RULE else self.role

    @property
    def serves_an_outsider(self) -> bool:
        """Says whether it is a rule that was set off by someone who is not a member."""
        return self.kind is PrincipalKind.RULE and self.role is not Role.MEMBER


def rule_called(login: str) -> str | None:
    return login.removeprefix(_RULE) if login.startswith(_RULE) else None


AT_THE_TERMINAL = Principal(PrincipalKind.OPERATOR, OPERATOR, Role.ADMIN)
