"""Checks the answers that `init` is given, and serves the page on which a GitHub App is created."""

import asyncio
import html
import json
import re
import secrets
import subprocess
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ghconv.app import open_app
from ghconv.domain.errors import Code, GhconvError, GitHubError, UsageError
from ghconv.domain.github_setup import (
    APP_PERMISSIONS,
    DISCUSSION_EVENTS,
    DISCUSSION_PERMISSIONS,
    EVENTS,
    NEWS_EVENTS,
    ORG_PERMISSIONS,
    NewApp,
    in_words,
)
from ghconv.domain.threads import owner_of, parse_repo
from ghconv.features.rules.schedule import RuleStarts
from ghconv.github import connect, manifest
from ghconv.github.manifest import site_of
from ghconv.ops.doctor import Diagnosis
from ghconv.ops.doctor.checkup import check_machine
from ghconv.ops.doctor.github import check_github
from ghconv.settings import Settings

_KEY_VARIABLES = {"anthropic": "ANTHROPIC_API_KEY", "openai": "OPENAI_API_KEY", "google": "GOOGLE_API_KEY"}
_TABS = "issues|pulls?|discussions|src|tree|blob|commits?|branches|labels|actions|releases|wiki|settings"
_REPO_PAGE = re.compile(
    rf"(?P<site>https?://[^/]+(?:/[^/]+)*?)/(?P<name>[^/]+/[^/?#]+)(?:/(?:{_TABS})(?:/.*)?|/)?(?:[?#].*)?"
)


def site_and_repo(text: str) -> tuple[str | None, str]:
    """Takes `owner/name`, `owner/*`, or the URL of any of a repository's pages, which names its site too."""
    link = _REPO_PAGE.fullmatch(text)
    site, name = (link["site"], link["name"]) if link else (None, text)
    return site, name if name.endswith("/*") else parse_repo(name)


def key_variable(model: str) -> str | None:
    """Returns the variable that holds the key for a model named `vendor:name`, if the vendor is known."""
    vendor, colon, _ = model.partition(":")
    return _KEY_VARIABLES.get(vendor.partition("-")[0]) if colon else None


async def existing_labels(settings: Settings, wanted: Sequence[str]) -> list[str]:
    """Leaves out the labels that the one allowed repository lacks, unless it lacks them all."""
    existing = set[str]()
    if len(settings.allowed_repos) == 1 and not settings.allowed_repos[0].endswith("/*"):
        async with connect(settings, patience=5) as github:
            with suppress(GitHubError):  # `doctor` then tells which are missing.
                existing = {label.name.casefold() for label in await github.labels(settings.allowed_repos[0])}
    return [name for name in wanted if name in existing] or list(wanted)


def token_of_gh(api_url: str) -> str | None:
    with suppress(OSError, subprocess.SubprocessError):
        command = ["gh", "auth", "token", "--hostname", urlsplit(site_of(api_url)).netloc]
        done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=10)
        return done.stdout.strip() or None
    return None


def owner_of_app(repos: Sequence[str], org: str | None, allowed_orgs: Sequence[str]) -> str:
    """Returns the one owner of the repositories, since a private App can be installed only on its owner."""
    owners = list(dict.fromkeys(map(owner_of, repos)))
    rule = "A private App can be installed only on the account that owns it"
    if len(owners) > 1:
        raise UsageError(
            f"{rule}, and these repositories belong to {' and '.join(owners)}. Name those of one owner, or "
            "use a classic token. For several owners, docs/credentials.md says how to make the App public."
        )
    if org and org.lower() != owners[0]:
        remedy = "Change --org or --repo."
        raise UsageError(f"{rule}, and these repositories belong to {owners[0]}, not {org}. {remedy}")
    if others := [name for name in allowed_orgs if name != owners[0]]:
        raise UsageError(f"{rule}, so it could not see who is in {others[0]}. Take that out of allowed_orgs.")
    return owners[0]


async def login(settings: Settings) -> str:
    async with connect(settings, patience=5) as github:
        return (await github.me()).login


async def require_machine(settings: Settings) -> None:
    await _require(check_machine(settings))


async def require_access(settings: Settings) -> None:
    """Makes `doctor`'s checks of GitHub, but for those of hooks, which have had no delivery yet."""
    async with connect(settings, patience=5) as github:
        await _require(check_github(github, settings, hooks=False))


async def await_installation(settings: Settings, seconds: float) -> None:
    """Waits for the App's installation. What is wrong once it is there is said at once."""
    deadline = time.monotonic() + seconds
    async with connect(settings, patience=5) as github:
        while True:
            try:
                await github.repos_of(owner_of(settings.allowed_repos[0]))
                break
            except GitHubError as error:
                if time.monotonic() > deadline or not (error.retryable or error.code is Code.NOT_FOUND):
                    raise
            await asyncio.sleep(2)
    await require_access(settings)


async def first_sweep(settings: Settings) -> None:
    """Makes the first sweep, which only notes the time, so that a comment counts before the loop runs."""
    async with open_app(settings, with_model=False) as app:
        await RuleStarts(app.database).follow(app.live)
        await app.sweeper.sweep()


async def _require(diagnoses: AsyncIterator[Diagnosis]) -> None:
    async for diagnosis in diagnoses:
        if diagnosis.failure:
            raise diagnosis.failure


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
    """Serves the loopback page that takes an App's manifest to GitHub, and to which the code comes back."""

    def __init__(
        self,
        api_url: str,
        owner: str,
        *,
        is_org: bool,
        name: str,
        webhook_url: str | None,
        port: int,
    ) -> None:
        try:
            super().__init__(("127.0.0.1", port), _RegistrationHandler)
        except OSError as error:
            remedy = "Choose another --port."
            raise UsageError(f"Cannot listen on 127.0.0.1:{port}: {error.strerror}. {remedy}") from None
        self.timeout = 0.1
        # Both addresses carry this, so that no other page or local user can hand us an App of theirs.
        self._state = secrets.token_urlsafe(16)
        self._api_url = api_url
        self._outcome: NewApp | GhconvError | None = None
        origin = f"http://127.0.0.1:{self.server_port}"
        self.url = f"{origin}/?state={self._state}"
        # A permission that is added later needs an owner's approval, so what allowed_orgs needs is asked now.
        permissions = APP_PERMISSIONS | DISCUSSION_PERMISSIONS | (ORG_PERMISSIONS if is_org else {})
        events = (*EVENTS, *NEWS_EVENTS, *DISCUSSION_EVENTS)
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
        while self._outcome is None:
            if time.monotonic() > deadline:
                raise GhconvError("The browser did not come back in 15 minutes. Run init again.")
            self.handle_request()
        if isinstance(self._outcome, GhconvError):
            raise self._outcome
        return self._outcome

    def answer(self, target: str, send: Callable[[int, str], None]) -> None:
        query = dict(parse_qsl(urlsplit(target).query))
        if not secrets.compare_digest(query.get("state", "").encode(), self._state.encode()):
            send(404, "<p>Open the address that <code>ghconv init</code> printed.</p>")
            return
        if "code" not in query:
            send(200, self._form)
            return
        outcome: NewApp | GhconvError
        try:
            outcome = asyncio.run(manifest.convert(self._api_url, query["code"]))
            install = html.escape(f"{outcome.page}/installations/new")
            page = _DONE.format(slug=html.escape(outcome.slug), install=install)
        except GhconvError as error:
            outcome, page = error, f"<p>{html.escape(str(error))}</p>"
        try:
            send(200, page)
        finally:
            self._outcome = outcome  # Set last, since the server closes once `wait` sees it.


class _RegistrationHandler(BaseHTTPRequestHandler):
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
