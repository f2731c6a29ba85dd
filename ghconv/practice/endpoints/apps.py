import secrets
from contextlib import suppress
from datetime import datetime, timedelta

import jwt

from ghconv.domain.clock import now, stamp
from ghconv.practice.loopback import Response
from ghconv.practice.records import App, Grant, Installation
from ghconv.practice.routing import REPO, Call, RefusedError, Routes, the
from ghconv.practice.world import World
from ghconv.settings.keys import private_key

route = Routes()


def app_behind(world: World, token: str, at: datetime) -> App:
    with suppress(jwt.PyJWTError, KeyError):
        app = world.apps[str(jwt.decode(token, options={"verify_signature": False})["iss"])]
        unchecked = {"verify_exp": False, "verify_iat": False}
        claims = jwt.decode(token, private_key(app.pem).public_key(), ["RS256"], unchecked)  # type: ignore[arg-type]
        if claims["iat"] <= at.timestamp() < claims["exp"] <= at.timestamp() + 600:
            return app
    raise RefusedError(401, "A JSON web token could not be decoded")


def calling_app(call: Call) -> App:
    return the(app for app in call.world.apps.values() if app.bot is call.user)


@route("GET", "/app")
def get_app(call: Call) -> Response:
    return Response(200, call.world.shapes.app(calling_app(call)))


@route("GET", "/app/installations")
def list_installations(call: Call) -> Response:
    return call.page(_installations(call), call.world.shapes.installation)


@route("GET", REPO + "/installation")
def repo_installation(call: Call) -> Response:
    repo = call.world.repos.get(f"{call.names['owner']}/{call.names['repo']}".lower())
    found = the(each for each in _installations(call) if repo and each.owner is repo.owner)
    return Response(200, call.world.shapes.installation(found))


@route("POST", "/app/installations/{id}/access_tokens")
def mint(call: Call) -> Response:
    installation = the(each for each in _installations(call) if each.id == call.number("id"))
    if installation.suspended:
        raise RefusedError(403, "This installation has been suspended")
    permissions = dict(installation.app.permissions)  # A later change does not reach this token.
    token, expires_at = f"ghs_{secrets.token_hex(18)}", now() + timedelta(hours=1)
    call.world.tokens[token] = Grant(call.user, installation, expires_at, permissions)
    return Response(201, {"token": token, "expires_at": stamp(expires_at), "permissions": permissions})


@route("GET", "/installation/repositories")
def installed_repos(call: Call) -> Response:
    return call.page(
        [repo for repo in call.visible() if call.permission(repo)], call.world.shapes.repo, "repositories"
    )


def _installations(call: Call) -> list[Installation]:
    return [each for each in call.world.installations if each.app.bot is call.user]
