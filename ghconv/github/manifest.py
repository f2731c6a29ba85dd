"""Registering an App from a manifest, which needs no credential.

https://docs.github.com/apps/sharing-github-apps/registering-a-github-app-from-a-manifest
"""

from typing import Any
from urllib.parse import urlsplit

import httpx

from ghconv.domain.errors import GitHubError
from ghconv.domain.hooks import APP_PERMISSIONS, EVENTS, NewApp
from ghconv.github.payloads import Id, Payload
from ghconv.github.rest.client import path
from ghconv.github.rest.failures import failure
from ghconv.github.rest.line import Line
from ghconv.github.rest.parsing import one


class _ConversionJson(Payload):
    id: Id
    slug: str
    html_url: str
    pem: str
    webhook_secret: str | None = None


def site_of(api_url: str) -> str:
    parts = urlsplit(api_url)
    return f"{parts.scheme}://{parts.netloc if parts.path else parts.netloc.removeprefix('api.')}"


def form_url(api_url: str, org: str | None) -> str:
    return site_of(api_url) + (path("organizations", org) if org else "") + "/settings/apps/new"


def manifest(name: str, home_page: str, redirect_url: str, webhook_url: str | None) -> dict[str, Any]:
    hook = (
        {"hook_attributes": {"url": webhook_url, "active": True}, "default_events": EVENTS}
        if webhook_url
        else {}
    )
    return {
        "name": name,
        "url": home_page,
        "redirect_url": redirect_url,
        "public": False,
        "default_permissions": APP_PERMISSIONS,
    } | hook


async def convert(api_url: str, code: str) -> NewApp:
    line = Line(api_url, None, 0)
    try:
        response = await line.exchange(
            "POST", httpx.URL(api_url + path("app-manifests", code, "conversions")), None, {}
        )
    finally:
        await line.close()
    if not response.is_success:
        error = failure(response)  # Its text has the path, and with it the code, which is worth a key.
        raise GitHubError(
            error.code, f"GitHub answered {response.status_code} and gave no App. Run init again."
        )
    app = one(_ConversionJson, response.content)
    return NewApp(app.id, app.slug, app.html_url, app.pem, app.webhook_secret)
