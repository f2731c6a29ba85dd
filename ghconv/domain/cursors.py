from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime

from ghconv.domain.threads import Repo


@dataclass(frozen=True, kw_only=True)
class Cursor:
    """How far the sweep has read one repository. Its times are by GitHub's clock."""

    repo: Repo
    started_at: datetime
    """All that is older is backlog, and is never answered by a sweep."""
    checked_at: datetime
    """When it was last asked whether anything had changed."""
    rechecked_at: datetime
    read_at: datetime | None = None
    """When all its lists were last read."""
    positions: Mapping[str, datetime] = field(default_factory=dict)
    """For each list, the newest time seen in it."""

    @property
    def active_at(self) -> datetime | None:
        return max(self.positions.values(), default=None)
