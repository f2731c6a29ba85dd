"""Describes a look at some repositories' discussions, and what can be changed in one."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ghconv.domain.feeds import Quota

ONLY_LABELS = "ghconv changes only the labels of a discussion. Close, reopen or edit it on GitHub."


@dataclass(frozen=True, kw_only=True)
class Watch:
    """Asks which of a repository's discussions have had a text written or edited since a time."""

    repo: str
    since: datetime
    recent_since: datetime
    """GitHub may not count a reply as an update, so each discussion updated since then is looked into."""
    numbers: Collection[int] = ()
    """The discussions that are looked into however old they are."""
    older_since: datetime | None = None
    """With this, the older discussions are looked into as well, for texts since then."""


@dataclass(frozen=True, kw_only=True)
class DiscussionChanges:
    """Holds the answer to some watches."""

    changed: Mapping[str, Collection[int]] = field(default_factory=dict)
    """The numbers of the discussions that have changed, for each repository that could be read."""
    switched_off: Collection[str] = ()
    """The repositories whose Discussions are off. One that is in neither field refuses the credential."""
    odd: Mapping[str, Collection[int | None]] = field(default_factory=dict)
    """The number, if there is one, of each discussion whose row could not be read."""
    points: int = 0
    """The look cost this much of GraphQL's quota."""
    quota: Quota | None = None
