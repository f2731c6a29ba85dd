"""Loads real exchanges with GitHub, and plays one back on loopback."""

import json
import re
from dataclasses import dataclass, replace
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any
from urllib.parse import parse_qsl, unquote

from ghconv.domain.clock import now
from ghconv.git.packets import DATA, FLUSH, packet
from ghconv.practice.loopback import LoopbackServer, Response
from tests.support.openapi import SHARED

FOLDER = SHARED / "recordings"
ABSENT = "../shared/data/recordings is absent, so nothing was checked against GitHub's real answers"


@dataclass(frozen=True)
class Recording:
    kind: str
    """The name of its file."""
    line: int
    method: str
    path: str
    query: str
    status: int
    headers: dict[str, str]
    body: Any

    def __str__(self):
        return f"{self.kind}-{self.line}"

    @property
    def segments(self):
        return unquote(self.path).split("/")[1:]

    @property
    def repo(self):
        """A later page names its repository only by an id, so any name will do for it."""
        return "/".join(self.segments[1:3]) if self.segments[0] == "repos" else "acme/widgets"

    @property
    def thread(self):
        return f"{self.repo}#{self.segments[4]}"


def _lines(file):
    return [json.loads(line) for line in file.read_text().split("\n") if line]


@cache
def exchanges():
    fields = ("method", "path", "query", "status", "headers", "body")
    return [
        Recording(file.stem, number, *(row[field] for field in fields))
        for file in sorted(FOLDER.glob("rest/*.jsonl"))
        for number, row in enumerate(_lines(file), 1)
    ]


@cache
def webhooks():
    return [row for file in FOLDER.glob("webhooks.jsonl") for row in _lines(file)]


class Playback(LoopbackServer):
    """Answers the recorded request as GitHub did, at the time when it did. Every link leads back here."""

    def __init__(self, recording):
        super().__init__()
        self.api_url = f"{self.origin}/api/v3"
        self.recording = recording
        self.was_played = False
        self.requests = []
        self._others = []
        if date := recording.headers.get("date"):
            self.clock_offset = parsedate_to_datetime(date) - now()

    def also(self, request, body, status=200, **headers):
        """Answers other requests whose `METHOD /path` matches. A later call goes before an earlier one."""
        self._others.insert(0, (re.compile(request), Response(status, body, headers)))

    def take_pushes(self):
        report = packet(b"unpack ok\n") + packet(b"ok the-ref\n") + FLUSH
        self._others.append(
            (re.compile("receive-pack$"), Response(200, content=packet(DATA + report) + FLUSH))
        )

    def lead_here_from(self, path):
        """Makes an empty first page, whose next page is the recording."""
        following = f"{self.api_url}{self.recording.path}?{self.recording.query}"
        self.also(f"GET {path}$", [], Link=f'<{following}>; rel="next"')

    def sent(self, request):
        """Returns the latest request whose `METHOD /path` matches."""
        return [each for each in self.requests if re.search(request, f"{each.method} {each.path}")][-1]

    def respond(self, request):
        request = replace(request, path=request.path.removeprefix("/api/v3"))
        self.requests.append(request)
        recorded, line = self.recording, f"{request.method} {request.path}"
        page, recorded_page = request.query.get("page"), dict(parse_qsl(recorded.query)).get("page")
        if unquote(line) == unquote(f"{recorded.method} {recorded.path}") and page in (None, recorded_page):
            self.was_played = True
            return Response(recorded.status, recorded.body, self._headers())
        if page:  # The pages that follow were not recorded.
            return Response(200, _emptied(recorded.body))
        others = (response for pattern, response in self._others if pattern.search(line))
        return next(others, Response(404, {"message": "Not Found"}))

    def _headers(self):
        return {
            name.title(): re.sub(r"https?://[^/]+", self.api_url, value)
            for name, value in self.recording.headers.items()
            if name != "date"
        }


def _emptied(body):
    if isinstance(body, list):
        return []
    return {name: [] if isinstance(value, list) else value for name, value in body.items()}
