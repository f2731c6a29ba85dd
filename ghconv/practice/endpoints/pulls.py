from ghconv.practice.endpoints.issues import body_of
from ghconv.practice.loopback import Response
from ghconv.practice.routing import Call, Routes, the

route = Routes()

PULLS = "/repos/{owner}/{repo}/pulls"


@route("GET", PULLS)
def list_pulls(call: Call) -> Response:
    state = call.request.query.get("state", "open")
    pulls = (thread for thread in call.repo.threads if thread.is_pull and state in ("all", thread.state))
    return call.page(call.ordered(pulls, "desc"), call.world.shapes.pull)


@route("GET", PULLS + "/comments")
def list_all_review_comments(call: Call) -> Response:
    comments = (comment for thread in call.repo.threads for comment in thread.review_comments)
    return call.page(call.ordered(comments, "asc"), call.world.shapes.review_comment)


@route("GET", PULLS + "/{number}/comments")
def list_review_comments(call: Call) -> Response:
    return call.page(call.ordered(call.thread.review_comments, "asc"), call.world.shapes.review_comment)


@route("POST", PULLS + "/{number}/comments/{id}/replies")
def reply(call: Call) -> Response:
    """Only the first comment of a review thread takes replies."""
    top = the(c for c in call.thread.review_comments if c.id == call.number("id") and c.reply_to is None)
    return Response(
        201, call.world.shapes.review_comment(call.world.reply(top, call.user.login, body_of(call)))
    )


@route("GET", PULLS + "/{number}/reviews")
def list_reviews(call: Call) -> Response:
    return call.page(call.thread.reviews, call.world.shapes.review)


@route("GET", PULLS + "/{number}/reviews/{id}/comments")
def list_comments_of_review(call: Call) -> Response:
    comments = [comment for comment in call.thread.review_comments if comment.review.id == call.number("id")]
    return call.page(comments, call.world.shapes.review_comment)
