"""Registers an App from a manifest, which needs no credential.

https://docs.github.com/apps/sharing-github-apps/registering-a-github-app-from-a-manifest
"""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode, urlsplit

import httpx

from ghconv.domain.errors import GitHubError
from ghconv.domain.github_setup import NewApp
from ghconv.github.payloads import Id, Payload, UserJson
from ghconv.github.rest.client import parse, path
from ghconv.github.rest.failures import failure
from ghconv.github.rest.transport import HttpTransport


class _ConversionJson(Payload):
    id: Id
    slug: str
    html_url: str
    pem: str
    webhook_secret: str | None = None


def site_of(api_url: str) -> str:
    """Returns the address of the web pages that belong to an API."""
    parts = urlsplit(api_url)
    return f"{parts.scheme}://{parts.netloc if parts.path else parts.netloc.removeprefix('api.')}"


def token_form_url(api_url: str, owner: str, permissions: Mapping[str, str]) -> str:
    """Returns the page that makes a fine-grained token, with its owner and permissions filled in."""
    query = urlencode({"name": "ghconv", "target_name": owner, **permissions})
    return f"{site_of(api_url)}/settings/personal-access-tokens/new?{query}"


def form_url(api_url: str, org: str | None) -> str:
    return site_of(api_url) + (path("organizations", org) if org else "") + "/settings/apps/new"


def manifest(
    name: str,
    home_page: str,
    redirect_url: str,
    webhook_url: str | None,
    permissions: Mapping[str, str],
    events: Sequence[str],
) -> dict[str, Any]:
    asked = {"name": name, "url": home_page, "redirect_url": redirect_url, "public": False}
    hook = {"hook_attributes": {"url": webhook_url, "active": True}, "default_events": events}
    return {**asked, "default_permissions": permissions, **(hook if webhook_url else {})}


async def is_organisation(api_url: str, owner: str) -> bool | None:
    """Says whether an owner is an organisation, or `None` on a server that tells only with a credential."""
    response = await without_credential("GET", api_url, path("users", owner))
    with suppress(GitHubError):
        return parse(UserJson, response.content).type == "Organization"
    return None


async def convert(api_url: str, code: str) -> NewApp:
    """Trades the code that GitHub gave the browser for the new App's id and key."""
    response = await without_credential("POST", api_url, path("app-manifests", code, "conversions"))
    if not response.is_success:
        kind = failure(response).code  # Its text has the path, and so the code, which is worth a key.
        raise GitHubError(kind, f"GitHub answered {response.status_code} and gave no App. Run init again.")
    app = parse(_ConversionJson, response.content)
    return NewApp(app.id, app.slug, app.html_url, app.pem, app.webhook_secret)


async def without_credential(method: str, api_url: str, endpoint: str) -> httpx.Response:
    transport = HttpTransport(api_url, None, 0)
    try:
        return await transport.exchange(method, httpx.URL(api_url + endpoint), None, {})
    finally:
        await transport.close()
