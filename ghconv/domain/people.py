from dataclasses import dataclass
from enum import StrEnum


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
    RULE = "rule"  # It has the role that it was given, and never that of whoever set it off.


@dataclass(frozen=True)
class Principal:
    """Names on whose behalf a task runs. That decides its tools, and whose budget it spends."""

    kind: PrincipalKind
    account: Person
    role: Role | None
    """The role when the task was asked for. It is `None` for the review label, which needs no role."""


AT_THE_TERMINAL = Principal(PrincipalKind.OPERATOR, OPERATOR, Role.ADMIN)
