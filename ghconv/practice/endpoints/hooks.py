from ghconv.practice.endpoints.apps import calling_app
from ghconv.practice.loopback import Response
from ghconv.practice.records import HookSetup
from ghconv.practice.routing import REPO, Call, Routes, the
from ghconv.practice.shapes import LONG_AGO, Json, each

route = Routes()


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

    return call.page(the(call.repo.hooks for role in [call.permission(call.repo)] if role == "admin"), shape)


@route("GET", REPO + "/hooks/{id}/deliveries")
def repo_deliveries(call: Call) -> Response:
    return _deliveries(call, call.repo.hooks[call.number("id")])


@route("GET", "/app/hook/config")
def app_hook(call: Call) -> Response:
    return Response(200, _config(the(filter(None, [calling_app(call).hook]))))


@route("GET", "/app/hook/deliveries")
def app_deliveries(call: Call) -> Response:
    return _deliveries(call, the(filter(None, [calling_app(call).hook])))


def _config(hook: HookSetup) -> Json:
    return {"url": hook.url, "content_type": hook.content_type}


def _deliveries(call: Call, hook: HookSetup) -> Response:
    fixed = {
        "id": 1,
        "delivered_at": LONG_AGO,
        "redelivery": False,
        "duration": 0.1,
        **each("guid status event", "x"),
    }
    return call.page(
        hook.statuses[::-1],
        lambda status: fixed | each("action installation_id repository_id", None) | {"status_code": status},
    )
