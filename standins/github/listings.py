"""Serves owners' repositories and members, the lists that a sweep polls, and what only old releases read."""

from ghconv.practice.endpoints.files import branch_in_path
from ghconv.practice.endpoints.issues import ISSUES
from ghconv.practice.endpoints.pulls import PULLS, shown_to_caller
from ghconv.practice.loopback import Response
from ghconv.practice.records import ReviewComment
from ghconv.practice.routes import REPO, RefusedError, Routes, or_404
from ghconv.practice.shapes import Json
from standins.github.git_data import ref_json
from standins.github.records import FullRepo
from standins.github.routes import FullCall

route = Routes[FullCall]()


@route("GET", "/orgs/{owner}/repos")
def org_repos(call: FullCall) -> Response:
    or_404(call.world.orgs.get(call.names["owner"].lower()))
    return call.page(_owned(call), call.shapes.repo)


@route("GET", "/users/{owner}/repos")
def user_repos(call: FullCall) -> Response:
    or_404(call.world.users.get(call.names["owner"].lower()))
    return call.page([repo for repo in _owned(call) if not repo.private], call.shapes.repo)


@route("GET", "/user/repos")
def my_repos(call: FullCall) -> Response:
    mine = [repo for repo in call.visible() if call.user.login in repo.permissions or repo.owner is call.user]
    return call.page(mine, call.shapes.repo)


@route("GET", "/orgs/{org}/members/{login}")
def is_member(call: FullCall) -> Response:
    org, login = call.names["org"].lower(), call.names["login"]
    members = or_404(call.world.orgs.get(org))
    if not call.grant.allows("members", "read"):
        members = {name for name in members if call.world.user(name).is_public_member}
    elif call.user.login not in members and not call.grant.is_of_an_app:
        return Response(302, headers={"Location": f"{call.origin}/orgs/{org}/public_members/{login}"})
    if login not in members:
        raise RefusedError(404, "User does not exist or is not a member of the organization")
    return Response(204)


def _owned(call: FullCall) -> list[FullRepo]:
    return [repo for repo in call.visible() if repo.owner.login.lower() == call.names["owner"].lower()]


@route("GET", REPO + "/rulesets/{id}")
def get_ruleset(call: FullCall) -> Json:
    bypass = "always" if call.user.login in call.repo.bypassing else "never"
    return {"id": call.number("id"), "name": "Rules", "current_user_can_bypass": bypass}


@route("GET", ISSUES + "/events")
def list_events(call: FullCall) -> Response:
    return call.page(call.repo.events[::-1], call.shapes.event)


@route("GET", ISSUES + "/comments")
def list_all_comments(call: FullCall) -> Response:
    comments = (comment for thread in call.repo.threads for comment in thread.comments)
    return call.page(call.ordered(comments, "asc"), call.shapes.comment)


@route("GET", PULLS + "/comments")
def list_all_review_comments(call: FullCall) -> Response:
    comments = (comment for thread in call.repo.threads for comment in thread.review_comments)
    return call.page(call.ordered(shown_to_caller(call, comments), "asc"), call.shapes.review_comment)


@route("GET", PULLS + "/{number}/reviews/{id}/comments")
def list_comments_of_review(call: FullCall) -> Response:
    """Lists them in an older shape, which places a comment only by its position in the diff."""

    def shape(comment: ReviewComment) -> Json:
        whole = call.shapes.review_comment(comment)
        return {name: value for name, value in whole.items() if name not in ("line", "original_line")}

    comments = [comment for comment in call.thread.review_comments if comment.review.id == call.number("id")]
    return call.page(shown_to_caller(call, comments), shape)


@route("GET", REPO + "/git/ref/heads/{rest}")
def get_ref(call: FullCall) -> Json:
    """Finds a branch, as only the release of store format 0001 does."""
    return ref_json(call, f"refs/heads/{branch_in_path(call)}")
