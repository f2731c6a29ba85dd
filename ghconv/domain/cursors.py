from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class Cursor:
    """How far the sweep has read one repository."""

    started_at: datetime
    """All that is older is backlog, and is never answered by a sweep."""
    rechecked_at: datetime
    positions: Mapping[str, datetime] = field(default_factory=dict)
    """For each list, the newest time seen in it."""
