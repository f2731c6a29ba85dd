"""Serves the pages that register and install an App, and the calls that need no credential."""

import html
import json
import re
from urllib.parse import urlencode

from ghconv.practice.loopback import Request, Response
from ghconv.practice.records import HookSetup
from ghconv.practice.routing import first_or_404, or_404
from ghconv.practice.world import World


def without_credential(world: World, request: Request) -> Response | None:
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


def _register(world: World, request: Request, org: str | None) -> Response:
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
