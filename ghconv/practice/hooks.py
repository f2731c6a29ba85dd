"""Sends the practice GitHub's webhooks only when asked, so a test can drop, repeat or reorder them."""

import json
import uuid
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection
from typing import Any
from urllib.parse import urlsplit

from ghconv.intake.signature import sign


@dataclass(frozen=True)
class Hook:
    event: str
    payload: dict[str, Any]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))

    @property
    def body(self) -> bytes:
        return json.dumps(self.payload, ensure_ascii=False, separators=(",", ":")).encode()

    def headers(self, secret: str) -> dict[str, str]:
        return {
            "Content-Type": "application/json",
            "X-GitHub-Event": self.event,
            "X-GitHub-Delivery": self.id,
            "X-Hub-Signature-256": sign(secret, self.body),
        }

    def deliver(self, url: str, secret: str) -> int:
        address = urlsplit(url)
        with closing(HTTPConnection(address.netloc, timeout=10)) as connection:
            connection.request("POST", address.path, self.body, self.headers(secret))
            return connection.getresponse().status
