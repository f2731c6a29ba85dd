"""Serves Apps, their installations and tokens, and the settings and deliveries of hooks."""

import secrets
from contextlib import suppress
from datetime import datetime, timedelta

import jwt

from ghconv.domain.clock import stamp
from ghconv.practice.loopback import Response
from ghconv.practice.records import App, Grant, HookSetup, Installation
from ghconv.practice.routing import REPO, Call, RefusedError, Routes, first_or_404, or_404
from ghconv.practice.shapes import LONG_AGO, Json, each
from ghconv.practice.world import World
from ghconv.settings.credentials import private_key

route = Routes()


def app_behind(world: World, token: str, at: datetime) -> App:
    with suppress(jwt.PyJWTError, KeyError):
        app = world.apps[str(jwt.decode(token, options={"verify_signature": False})["iss"])]
        unchecked = {"verify_exp": False, "verify_iat": False}
        claims = jwt.decode(token, private_key(app.pem).public_key(), ["RS256"], unchecked)  # type: ignore[arg-type]
        if claims["iat"] <= at.timestamp() < claims["exp"] <= at.timestamp() + 600:
            return app
    raise RefusedError(401, "A JSON web token could not be decoded")


def _calling_app(call: Call) -> App:
    return first_or_404(app for app in call.world.apps.values() if app.bot is call.user)


@route("GET", "/app")
def get_app(call: Call) -> Json:
    return call.shapes.app(_calling_app(call))


@route("GET", "/app/installations")
def list_installations(call: Call) -> Response:
    return call.page(_installations(call), call.shapes.installation)


@route("GET", REPO + "/installation")
def repo_installation(call: Call) -> Json:
    repo = call.world.repos.get(f"{call.names['owner']}/{call.names['repo']}".lower())
    found = first_or_404(one for one in _installations(call) if repo and one.owner is repo.owner)
    return call.shapes.installation(found)


@route("POST", "/app/installations/{id}/access_tokens")
def mint(call: Call) -> Response:
    installation = call.by_id(_installations(call))
    if installation.suspended:
        raise RefusedError(403, "This installation has been suspended")
    permissions = dict(installation.app.permissions)  # A later change does not reach this token.
    token, expires_at = f"ghs_{secrets.token_hex(18)}", call.at + timedelta(hours=1)
    call.world.tokens[token] = Grant(call.user, installation, expires_at, permissions)
    return Response(201, {"token": token, "expires_at": stamp(expires_at), "permissions": permissions})


@route("GET", "/installation/repositories")
def installed_repos(call: Call) -> Response:
    installed = [repo for repo in call.visible() if call.permission(repo)]
    return call.page(installed, call.shapes.repo, "repositories")


def _installations(call: Call) -> list[Installation]:
    return [one for one in call.world.installations if one.app.bot is call.user]


@route("GET", REPO + "/hooks")
def list_hooks(call: Call) -> Response:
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
def repo_deliveries(call: Call) -> Response:
    return _deliveries(call, call.repo.hooks[call.number("id")])


@route("GET", "/app/hook/config")
def app_hook(call: Call) -> Json:
    return _config(or_404(_calling_app(call).hook))


@route("GET", "/app/hook/deliveries")
def app_deliveries(call: Call) -> Response:
    return _deliveries(call, or_404(_calling_app(call).hook))


def _config(hook: HookSetup) -> Json:
    return {"url": hook.url, "content_type": hook.content_type}


def _deliveries(call: Call, hook: HookSetup) -> Response:
    fixed = {"id": 1, "delivered_at": LONG_AGO, "redelivery": False, "duration": 0.1}
    fixed |= each("guid status event", "x") | each("action installation_id repository_id", None)
    return call.page(hook.statuses[::-1], lambda status: fixed | {"status_code": status})
