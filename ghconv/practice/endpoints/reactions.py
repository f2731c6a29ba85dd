from ghconv.practice.loopback import Response
from ghconv.practice.records import Writing
from ghconv.practice.routing import Call, Routes, the

route = Routes()


@route("POST", "/repos/{owner}/{repo}/issues/{number}/reactions")
def on_issue(call: Call) -> Response:
    return _react(call, call.thread)


@route("POST", "/repos/{owner}/{repo}/issues/comments/{id}/reactions")
def on_comment(call: Call) -> Response:
    return _react(call, the(c for t in call.repo.threads for c in t.comments if c.id == call.number("id")))


@route("POST", "/repos/{owner}/{repo}/pulls/comments/{id}/reactions")
def on_review_comment(call: Call) -> Response:
    return _react(
        call, the(c for t in call.repo.threads for c in t.review_comments if c.id == call.number("id"))
    )


def _react(call: Call, subject: Writing) -> Response:
    reaction = (call.user.login, call.request.json["content"])
    status = 200 if reaction in subject.reactions else 201
    subject.reactions.add(reaction)
    return Response(status, call.world.shapes.reaction(call.user, reaction[1]))
