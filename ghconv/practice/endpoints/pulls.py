"""Serves pull requests with their files, reviews and review comments."""

import re
from collections.abc import Iterable

from ghconv.practice.endpoints.issues import body_of, react
from ghconv.practice.git import ChangedFile
from ghconv.practice.loopback import Response
from ghconv.practice.records import ReviewComment, Thread
from ghconv.practice.routes import REPO, ApiCall, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json, links

route = Routes[ApiCall]()

PULLS = REPO + "/pulls"
_LONGEST_PATCH = 20_000
_ONE_PENDING = "can only have one pending review per pull request"


@route("GET", PULLS)
def list_pulls(call: ApiCall) -> Response:
    query = call.request.query
    pulls = (
        thread
        for thread in call.repo.threads
        if thread.is_pull and query.get("state", "open") in ("all", thread.state)
        if query.get("head") in (None, f"{_head_owner(thread)}:{thread.head}")
        if query.get("base") in (None, thread.base)
    )
    return call.page(call.ordered(pulls, "desc"), call.shapes.pull)


def _head_owner(pull: Thread) -> str:
    return pull.author.login if pull.fork_sha and pull.author else pull.repo.owner.login


@route("POST", PULLS)
def create_pull(call: ApiCall) -> Response:
    repo, given = call.repo, call.request.json
    branches = {"head": given["head"].rpartition(":")[2], "base": given["base"]}
    if not set(branches.values()) <= repo.git.branches.keys():
        raise RefusedError(422, "Validation Failed: head or base is invalid")
    open_pulls = [{"head": t.head, "base": t.base} for t in repo.threads if t.is_pull and t.state == "open"]
    if branches in open_pulls:
        raise RefusedError(422, "Validation Failed: A pull request already exists")
    details = branches | {"draft": given.get("draft", False)}
    pull = call.world.open(repo, call.user.login, given["title"], given.get("body"), pull=True, **details)
    return Response(201, call.shapes.whole_pull(pull))


@route("GET", PULLS + "/{number}")
def get_pull(call: ApiCall) -> Json:
    return call.shapes.whole_pull(or_404(call.thread if call.thread.is_pull else None))


@route("PATCH", PULLS + "/{number}")
def update_pull(call: ApiCall) -> Json:
    pull, given = or_404(call.thread if call.thread.is_pull else None), call.request.json
    if "base" in given:
        if given["base"] not in call.repo.git.branches:
            raise RefusedError.invalid(
                "PullRequest", "base", f"Proposed base branch '{given['base']}' was not found"
            )
        call.world.change_base(pull, call.user.login, given["base"])
    if "title" in given:
        call.world.retitle(pull, call.user.login, given["title"])
    if "body" in given:
        call.world.edit(pull, call.user.login, given["body"])
    return call.shapes.whole_pull(pull)


@route("GET", PULLS + "/{number}/files")
def list_files(call: ApiCall) -> Response:
    def shape(change: ChangedFile) -> Json:
        signs = [line[0] for line in change.patch]
        added, removed = signs.count("+"), signs.count("-")
        shown = 0 < len(change.patch) <= _LONGEST_PATCH
        return {
            **links(call.origin, "blob contents raw"),
            **({"patch": "\n".join(change.patch)} if shown else {}),
            **({"previous_filename": change.previous_path} if change.previous_path else {}),
            "sha": None,
            "filename": change.path,
            "status": change.status,
            "additions": added,
            "deletions": removed,
            "changes": added + removed,
        }

    return call.page(call.repo.git.diff(call.thread.base, call.thread.head_sha)[:3000], shape)


@route("GET", PULLS + "/{number}/comments")
def list_review_comments(call: ApiCall) -> Response:
    comments = call.ordered(shown_to_caller(call, call.thread.review_comments), "asc")
    return call.page(comments, call.shapes.review_comment)


@route("GET", PULLS + "/comments/{id}")
def get_review_comment(call: ApiCall) -> Json:
    return call.shapes.review_comment(call.review_comment)


@route("POST", PULLS + "/comments/{id}/reactions")
def react_to_review_comment(call: ApiCall) -> Response:
    return react(call, call.review_comment)


@route("GET", PULLS + "/{number}/reviews/{id}")
def get_review(call: ApiCall) -> Json:
    return call.shapes.review(call.by_id(call.thread.reviews))


@route("POST", PULLS + "/{number}/comments/{id}/replies")
def reply(call: ApiCall) -> Response:
    """Adds a reply, which only the first comment of a review thread takes."""
    top = call.by_id(comment for comment in call.thread.review_comments if comment.reply_to is None)
    if _has_pending_review(call):
        raise RefusedError.invalid("PullRequestReview", "user_id", f"user_id {_ONE_PENDING}")
    return Response(201, call.shapes.review_comment(call.world.reply(top, call.user.login, body_of(call))))


@route("GET", PULLS + "/{number}/reviews")
def list_reviews(call: ApiCall) -> Response:
    shown = [review for review in call.thread.reviews if review.is_shown_to(call.user)]
    return call.page(shown, call.shapes.review)


@route("POST", PULLS + "/{number}/reviews")
def create_review(call: ApiCall) -> Json:
    """Posts a review, all of which fails if one line is outside the diff."""
    pull, given = call.thread, call.request.json
    if _has_pending_review(call):
        raise RefusedError(422, "Unprocessable Entity", f"User {_ONE_PENDING}")
    hunks = {change.path: change.patch for change in call.repo.git.diff(pull.base, given["commit_id"])}
    for comment in given["comments"]:
        lines = (comment.get("start_line", comment["line"]), comment["line"])
        if not any(lines[0] in span and lines[1] in span for span in _spans(hunks.get(comment["path"], []))):
            raise RefusedError(422, "Line could not be resolved")
    review = call.world.review(pull, call.user.login, body_of(call))
    for comment in given["comments"]:
        path = comment["path"]
        call.world.review_comment(review, comment["body"], path, comment["line"], "\n".join(hunks[path]))
    return call.shapes.review(review)


def _spans(patch: list[str]) -> list[range]:
    headings = re.findall(r"^@@ \S+ \+(\d+),?(\d*) @@", "\n".join(patch), re.MULTILINE)
    return [range(int(start), int(start) + int(length or 1)) for start, length in headings]


def shown_to_caller(call: ApiCall, comments: Iterable[ReviewComment]) -> list[ReviewComment]:
    return [comment for comment in comments if comment.review.is_shown_to(call.user)]


def _has_pending_review(call: ApiCall) -> bool:
    return any(review.pending and review.author is call.user for review in call.thread.reviews)
