"""Serves Apps: the pages that register and install one, its tokens, and the settings of hooks."""

import html
import json
import re
import secrets
from contextlib import suppress
from datetime import datetime, timedelta
from urllib.parse import urlencode

import jwt

from ghconv.domain.clock import stamp
from ghconv.practice.loopback import Request, Response
from ghconv.practice.routes import REPO, RefusedError, Routes, first_or_404, or_404
from ghconv.practice.shapes import LONG_AGO, Json, each
from ghconv.settings.credentials import private_key
from standins.github.records import GitHubApp, HookSetup, Installation, InstallationGrant
from standins.github.routes import FullCall
from standins.github.world import FullWorld

route = Routes[FullCall]()


def app_behind(world: FullWorld, token: str, at: datetime) -> GitHubApp:
    """Returns the App that has signed a JSON web token."""
    with suppress(jwt.PyJWTError, KeyError):
        app = world.apps[str(jwt.decode(token, options={"verify_signature": False})["iss"])]
        unchecked = {"verify_exp": False, "verify_iat": False}
        claims = jwt.decode(token, private_key(app.pem).public_key(), ["RS256"], unchecked)  # type: ignore[arg-type]
        if claims["iat"] <= at.timestamp() < claims["exp"] <= at.timestamp() + 600:
            return app
    raise RefusedError(401, "A JSON web token could not be decoded")


def _calling_app(call: FullCall) -> GitHubApp:
    return first_or_404(app for app in call.world.apps.values() if app.bot is call.user)


@route("GET", "/app")
def get_app(call: FullCall) -> Json:
    return call.shapes.app(_calling_app(call))


@route("GET", "/app/installations")
def list_installations(call: FullCall) -> Response:
    return call.page(_installations(call), call.shapes.installation)


@route("GET", REPO + "/installation")
def repo_installation(call: FullCall) -> Json:
    repo = call.world.repos.get(f"{call.names['owner']}/{call.names['repo']}".lower())
    found = first_or_404(one for one in _installations(call) if repo and one.owner is repo.owner)
    return call.shapes.installation(found)


@route("POST", "/app/installations/{id}/access_tokens")
def mint(call: FullCall) -> Response:
    installation = first_or_404(one for one in _installations(call) if one.id == call.number("id"))
    if installation.suspended:
        raise RefusedError(403, "This installation has been suspended")
    permissions = dict(installation.app.permissions)  # A later change does not reach this token.
    token, expires_at = f"ghs_{secrets.token_hex(18)}", call.at + timedelta(hours=1)
    call.world.tokens[token] = InstallationGrant(
        call.user, expires_at, permissions, installation=installation
    )
    return Response(201, {"token": token, "expires_at": stamp(expires_at), "permissions": permissions})


@route("GET", "/installation/repositories")
def installed_repos(call: FullCall) -> Response:
    installed = [repo for repo in call.visible() if call.permission(repo)]
    return call.page(installed, call.shapes.repo, "repositories")


def _installations(call: FullCall) -> list[Installation]:
    return [one for one in call.world.installations if one.app.bot is call.user]


@route("GET", REPO + "/hooks")
def list_hooks(call: FullCall) -> Response:
    def shape(hook: HookSetup) -> Json:
        return {
            **each("url ping_url test_url", call.origin),
            **each("created_at updated_at", LONG_AGO),
            **each("type name", "web"),
            "id": call.repo.hooks.index(hook),
            "active": True,
            "events": hook.events,
            "config": _config(hook),
            "last_response": each("code status message", None),
        }

    return call.page(or_404(call.repo.hooks if call.permission(call.repo) == "admin" else None), shape)


@route("GET", REPO + "/hooks/{id}/deliveries")
def repo_deliveries(call: FullCall) -> Response:
    return _deliveries(call, call.repo.hooks[call.number("id")])


@route("GET", "/app/hook/config")
def app_hook(call: FullCall) -> Json:
    return _config(or_404(_calling_app(call).hook))


@route("GET", "/app/hook/deliveries")
def app_deliveries(call: FullCall) -> Response:
    return _deliveries(call, or_404(_calling_app(call).hook))


def _config(hook: HookSetup) -> Json:
    return {"url": hook.url, "content_type": hook.content_type}


def _deliveries(call: FullCall, hook: HookSetup) -> Response:
    fixed = {"id": 1, "delivered_at": LONG_AGO, "redelivery": False, "duration": 0.1}
    fixed |= each("guid status event", "x") | each("action installation_id repository_id", None)
    return call.page(hook.statuses[::-1], lambda status: fixed | {"status_code": status})


def without_credential(world: FullWorld, request: Request) -> Response | None:
    """Answers a request for a page of the site, or a call that needs no credential."""
    if match := re.fullmatch(r"(?:/organizations/([^/]+))?/settings/apps/new", request.path):
        return _register(world, request, match[1])
    if match := re.fullmatch(r"/apps/([^/]+)/installations/new", request.path):
        app = first_or_404(app for app in world.apps.values() if app.slug == match[1])
        if request.method == "GET":
            return _page('<form method="post"><button>Install</button></form>')
        world.install(app, app.owner)
        return _page("<h1>Installed</h1>")
    if match := re.fullmatch(r"/api/v3/app-manifests/([^/]+)/conversions", request.path):
        app = first_or_404(app for app in world.apps.values() if f"code-{app.id}" == match[1])
        keys = {"client_id": "client", "client_secret": "unused", "webhook_secret": "from-github"}
        return Response(201, world.shapes.app(app) | keys | {"pem": app.pem})
    if match := re.fullmatch(r"/api/v3/users/([^/]+)", request.path):
        user = or_404(world.users.get(match[1].lower()))
        kind = {"type": "Organization"} if match[1].lower() in world.orgs else {}
        return Response(200, world.shapes.profile(user) | kind)
    return None


def _register(world: FullWorld, request: Request, org: str | None) -> Response:
    manifest = json.loads(request.json["manifest"])
    if "confirmed" not in request.json:
        field = f'<input type="hidden" name="manifest" value="{html.escape(request.json["manifest"])}">'
        return _page(f'<form method="post">{field}<button name="confirmed">Create GitHub App</button></form>')
    app = world.add_app(manifest["name"].lower())
    app.permissions, app.public = manifest["default_permissions"], manifest["public"]
    app.owner = org or app.owner
    if hook := manifest.get("hook_attributes"):
        app.hook = HookSetup(hook["url"], manifest["default_events"])
    back = urlencode({"code": f"code-{app.id}", "state": request.query["state"]})
    return Response(302, headers={"Location": f"{manifest['redirect_url']}?{back}"})


def _page(body: str) -> Response:
    headers = {"Content-Type": "text/html; charset=utf-8"}
    return Response(200, headers=headers, content=f"<!doctype html>{body}".encode())
