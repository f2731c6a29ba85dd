"""Serves the loopback page that takes the App's manifest to GitHub, and to which the code comes back."""

import asyncio
import html
import json
import secrets
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ghconv.domain.errors import GhconvError, UsageError
from ghconv.domain.github_setup import (
    APP_PERMISSIONS,
    DISCUSSION_EVENTS,
    DISCUSSION_PERMISSIONS,
    ORG_PERMISSIONS,
    NewApp,
    hook_events,
    in_words,
)
from ghconv.github import manifest

_TIMEOUT_SECONDS = 15 * 60
_PAGE = """<!doctype html>
<html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width"><title>ghconv</title>
<body style="font: 18px/1.5 system-ui; max-width: 34em; margin: 4em auto; padding: 0 1em">{}</body></html>"""
_FORM = """<h1>Create the GitHub App</h1>
<p>It is private, has {hook}, and asks for: {rights}. You can change its name on the next page.</p>
<form method="post" action="{action}"><input type="hidden" name="manifest" value="{manifest}">
<button style="font: inherit; padding: .4em 1em">Continue to GitHub</button></form>"""
_DONE = """<h1>{slug} is created</h1>
<p><a href="{install}">Install it on your repositories</a>, then go back to the terminal.</p>"""


class Registration(ThreadingHTTPServer):
    def __init__(
        self,
        api_url: str,
        owner: str,
        *,
        is_org: bool,
        name: str,
        webhook_url: str | None,
        port: int,
        for_ci: bool,
    ) -> None:
        try:
            super().__init__(("127.0.0.1", port), _Handler)
        except OSError as error:
            remedy = "Choose another --port."
            raise UsageError(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. {remedy}") from None
        self.timeout = 0.1
        # It is in both addresses, so that no other page or user of this machine can hand us an App of theirs.
        self._state = secrets.token_urlsafe(16)
        self._api_url, self._outcome = api_url, list[NewApp | GhconvError]()
        origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{origin}/?state={self._state}"
        # A permission that is added later needs an owner's approval, so what allowed_orgs needs is asked now.
        permissions = APP_PERMISSIONS | DISCUSSION_PERMISSIONS | (ORG_PERMISSIONS if is_org else {})
        events = (*hook_events(for_ci=for_ci), *DISCUSSION_EVENTS)
        home_page = f"{manifest.site_of(api_url)}/{owner}"
        asked = manifest.manifest(name, home_page, f"{origin}/created", webhook_url, permissions, events)
        form_url = manifest.form_url(api_url, owner if is_org else None)
        self._form = _FORM.format(
            hook="a webhook" if webhook_url else "no webhook",
            rights=in_words(permissions),
            action=html.escape(f"{form_url}?state={self._state}"),
            manifest=html.escape(json.dumps(asked)),
        )

    def wait(self) -> NewApp:
        deadline = time.monotonic() + _TIMEOUT_SECONDS
        while not self._outcome:
            if time.monotonic() > deadline:
                raise GhconvError("The browser did not come back in 15 minutes. Run init again.")
            self.handle_request()
        if isinstance(outcome := self._outcome[0], GhconvError):
            raise outcome
        return outcome

    def answer(self, target: str, send: Callable[[int, str], None]) -> None:
        query = dict(parse_qsl(urlsplit(target).query))
        if not secrets.compare_digest(query.get("state", "").encode(), self._state.encode()):
            return send(404, "<p>Open the address that <code>ghconv init</code> printed.</p>")
        if "code" not in query:
            return send(200, self._form)
        outcome: NewApp | GhconvError
        try:
            outcome = asyncio.run(manifest.convert(self._api_url, query["code"]))
            install = html.escape(f"{outcome.page}/installations/new")
            page = _DONE.format(slug=html.escape(outcome.slug), install=install)
        except GhconvError as error:
            outcome, page = error, f"<p>{html.escape(str(error))}</p>"
        try:
            return send(200, page)
        finally:
            self._outcome.append(outcome)


class _Handler(BaseHTTPRequestHandler):
    server: Registration
    timeout = 10

    def do_GET(self) -> None:
        self.server.answer(self.path, self._send)

    def _send(self, status: int, body: str) -> None:
        self.send_response(status)
        self.send_header("Content-Type", "text/html; charset=utf-8")
        self.send_header("Cache-Control", "no-store")
        self.end_headers()
        self.wfile.write(_PAGE.format(body).encode())

    def log_message(self, format: str, *args: Any) -> None:
        return
