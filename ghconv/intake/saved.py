"""Reads a delivery that was saved to a file, in any of its three shapes."""

import json
from dataclasses import dataclass
from typing import Any

from ghconv.domain.errors import UsageError
from ghconv.github.events import guess_event


@dataclass(frozen=True)
class SavedDelivery:
    event: str
    payload: bytes


def read_saved(content: str, event: str | None = None) -> SavedDelivery:
    """Reads a bare payload, an object of GitHub's deliveries API, or what `deliveries show --json` prints."""
    try:
        saved: Any = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"The delivery is not JSON ({error}). Save the payload whole.") from None
    if not isinstance(saved, dict):
        raise UsageError("The delivery is not a JSON object. Save one delivery to a file of its own.")
    payload: Any = saved
    named = None
    if "event" in saved and ("payload" in saved or isinstance(saved.get("request"), dict)):
        payload, named = saved.get("payload") or (saved.get("request") or {}).get("payload"), saved["event"]
    if not isinstance(payload, dict):
        raise UsageError("This delivery was saved without its payload. Redeliver it from the hook's page.")
    name = event or named or guess_event(payload)
    if not isinstance(name, str):
        remedy = "Name it, as in --event issue_comment."
        raise UsageError(f"Cannot tell which event this payload is from. {remedy}")
    return SavedDelivery(name.strip().lower(), json.dumps(payload).encode())
