"""Serves issues with their labels, assignees, comments and reactions."""

from ghconv.practice.loopback import Response
from ghconv.practice.records import Thread, Writing
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes, first_or_404
from ghconv.practice.shapes import Json
from ghconv.practice.world import login_of

route = Routes[ApiCall]()

ISSUES = REPO + "/issues"


@route("GET", ISSUES)
def list_issues(call: ApiCall) -> Response:
    query = call.request.query
    labels = {label.strip().lower() for label in query.get("labels", "").split(",") if label}

    def wanted(thread: Thread) -> bool:
        return (
            query.get("state", "open") in ("all", thread.state)
            and labels <= {label.lower() for label in thread.labels}
            and query.get("creator") in (None, login_of(thread))
            and query.get("assignee") in (None, *(user.login for user in thread.assignees))
        )

    return call.page(call.ordered(filter(wanted, call.repo.threads), "desc"), call.shapes.issue)


@route("POST", ISSUES)
def create_issue(call: ApiCall) -> Response:
    given = call.request.json
    if not given["title"].strip():
        raise RefusedError.invalid("Issue", "title", "title can't be blank", code="missing_field")
    # Without push access, GitHub drops labels and assignees and says nothing.
    extras = given if call.can_push() else {}
    labels = extras.get("labels", ())
    thread = call.world.open(call.repo, call.user.login, given["title"], given.get("body"), labels=labels)
    thread.assignees = [call.world.user(login) for login in extras.get("assignees", ())]
    return Response(201, call.shapes.issue(thread))


@route("GET", ISSUES + "/{number}")
def get_issue(call: ApiCall) -> Json:
    return call.shapes.issue(call.thread)


@route("PATCH", ISSUES + "/{number}")
def update_issue(call: ApiCall) -> Json:
    thread, given = call.thread, call.request.json
    if "title" in given:
        call.world.retitle(thread, call.user.login, given["title"])
    if "body" in given:
        call.world.edit(thread, call.user.login, given["body"])
    call.world.set_state(thread, call.user.login, given.get("state", thread.state), given.get("state_reason"))
    return call.shapes.issue(thread)


@route("POST", ISSUES + "/{number}/labels")
def add_labels(call: ApiCall) -> list[Json]:
    """Adds labels. Without push access, GitHub drops them and says nothing."""
    for name in call.request.json["labels"] if call.can_push() else ():
        if name not in call.thread.labels:
            call.world.label(call.thread, call.user.login, name)
    return [call.shapes.label(name) for name in call.thread.labels]


@route("DELETE", ISSUES + "/{number}/labels/{name}")
def remove_label(call: ApiCall) -> list[Json]:
    call.thread.labels.remove(first_or_404(name for name in call.thread.labels if name == call.names["name"]))
    return [call.shapes.label(name) for name in call.thread.labels]


@route("GET", REPO + "/labels")
def list_labels(call: ApiCall) -> Response:
    return call.page(call.repo.labels, call.shapes.label)


@route("POST", ISSUES + "/{number}/assignees")
def add_assignees(call: ApiCall) -> Response:
    """Adds assignees. Whoever has no access to the repository is dropped without a word."""
    for login in call.request.json["assignees"]:
        if call.can_push() and login in call.repo.permissions:
            call.world.assign(call.thread, call.user.login, login)
    return Response(201, call.shapes.issue(call.thread))


@route("DELETE", ISSUES + "/{number}/assignees")
def remove_assignees(call: ApiCall) -> Json:
    thread = call.thread
    thread.assignees = [user for user in thread.assignees if user.login not in call.request.json["assignees"]]
    return call.shapes.issue(thread)


@route("GET", ISSUES + "/{number}/comments")
def list_comments(call: ApiCall) -> Response:
    return call.page(call.ordered(call.thread.comments, "asc"), call.shapes.comment)


@route("POST", ISSUES + "/{number}/comments")
def create_comment(call: ApiCall) -> Response:
    comment = call.world.comment(call.thread, call.user.login, body_of(call))
    return Response(201, call.shapes.comment(comment))


def body_of(call: ApiCall) -> str:
    body: str = call.request.json["body"]
    if not body.strip() or len(body) > 65536:
        raise RefusedError(422, "Body is blank, or too long (maximum is 65536 characters)")
    return body


@route("GET", ISSUES + "/comments/{id}")
def get_comment(call: ApiCall) -> Json:
    return call.shapes.comment(call.comment)


@route("PATCH", ISSUES + "/comments/{id}")
def edit_comment(call: ApiCall) -> Json:
    call.world.edit(call.comment, call.user.login, body_of(call))
    return call.shapes.comment(call.comment)


@route("DELETE", ISSUES + "/comments/{id}")
def delete_comment(call: ApiCall) -> Response:
    call.world.delete(call.comment, call.user.login)
    return Response(204)


@route("POST", ISSUES + "/{number}/reactions")
def react_to_issue(call: ApiCall) -> Response:
    return react(call, call.thread)


@route("POST", ISSUES + "/comments/{id}/reactions")
def react_to_comment(call: ApiCall) -> Response:
    return react(call, call.comment)


def react(call: ApiCall, subject: Writing) -> Response:
    reaction = (call.user.login, call.request.json["content"])
    status = 200 if reaction in subject.reactions else 201
    subject.reactions.add(reaction)
    return Response(status, call.shapes.reaction(call.user, reaction[1]))
