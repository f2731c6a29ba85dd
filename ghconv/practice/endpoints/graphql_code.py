"""Serves the GraphQL for signed commits, review threads and drafts."""

import base64
from collections.abc import Callable

from ghconv.practice.graphql import GraphqlError, connection
from ghconv.practice.records import Repo, ReviewComment
from ghconv.practice.routing import Call
from ghconv.practice.shapes import Json


def _create_commit(call: Call, input: Json) -> Json:
    repo, branch = repo_named(call, input["branch"]["repositoryNameWithOwner"]), input["branch"]["branchName"]
    check_write(call, repo, "contents")
    git, expected = repo.git, input["expectedHeadOid"]
    if branch not in git.branches:
        raise GraphqlError("NOT_FOUND", "Reference does not exist")
    if git.branches[branch] != expected:
        raise GraphqlError("STALE_DATA", f'Expected branch to point to "{expected}" but it did not.')
    deleted = [row["path"] for row in input["fileChanges"]["deletions"]]
    if not all(git.trees.find(git.at(expected).tree, path) for path in deleted):
        raise GraphqlError("NOT_FOUND", "A path was requested for deletion which does not exist")
    added = {row["path"]: base64.b64decode(row["contents"]) for row in input["fileChanges"]["additions"]}
    message = "\n\n".join(filter(None, [input["message"]["headline"], input["message"].get("body")]))
    git.push(branch, {**dict.fromkeys(deleted), **added}, message=message)
    call.world.branch_moved(repo, branch, call.user.login)
    git.signed.add((made := git.at(branch)).sha)
    commit = {"oid": made.sha, "url": f"{call.origin}/{repo.name}/commit/{made.sha}", "message": made.message}
    return {"commit": commit | {"tree": {"oid": made.tree}, "signature": {"isValid": True}}}


def pull_request(call: Call, repo: Repo, number: int) -> Json | None:
    def shape(first: ReviewComment) -> Json:
        comments = connection([first], lambda it: {"fullDatabaseId": str(it.id)})  # A BigInt is a string.
        return {"id": f"PRRT_{first.id}", "isResolved": first.resolved, "comments": comments}

    if repo.private and not call.grant.allows("pull_requests", "read"):
        raise forbidden(call)
    pull = next((thread for thread in repo.threads if thread.is_pull and thread.number == number), None)
    if pull is None:
        return None
    firsts = [c for c in pull.review_comments if c.reply_to is None and c.review.is_shown_to(call.user)]
    return {"reviewThreads": connection(firsts, shape)}


def _resolve(call: Call, input: Json) -> Json:
    for comment in (c for repo in call.visible() for thread in repo.threads for c in thread.review_comments):
        if f"PRRT_{comment.id}" == input["threadId"]:
            check_write(call, comment.thread.repo, "pull_requests", "contents")
            comment.resolved = True
            return {"clientMutationId": None}
    raise GraphqlError("NOT_FOUND", "Could not resolve to a node")


def _mark_ready(call: Call, input: Json) -> Json:
    for pull in (thread for repo in call.visible() for thread in repo.threads if thread.is_pull):
        if f"I_{pull.id}" == input["pullRequestId"]:
            check_write(call, pull.repo, "pull_requests", "contents")
            call.world.mark_ready(pull, call.user.login)
            return {"clientMutationId": None}
    raise GraphqlError("NOT_FOUND", "Could not resolve to a node")


def repo_named(call: Call, name: str) -> Repo:
    repo = call.world.repos.get(name.lower())
    if repo is None or not call.can_see(repo):
        raise GraphqlError("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.")
    return repo


def check_write(call: Call, repo: Repo, *permissions: str) -> None:
    if repo.archived:
        raise GraphqlError("FORBIDDEN", "Repository was archived so is read-only.")
    can_push = call.permission(repo) in ("write", "maintain", "admin")
    if not (can_push and all(call.grant.allows(name, "write") for name in permissions)):
        raise forbidden(call)


def forbidden(call: Call) -> GraphqlError:
    holder = "integration" if call.grant.installation else "personal access token"
    return GraphqlError("FORBIDDEN", f"Resource not accessible by {holder}")


MUTATIONS: dict[str, Callable[..., Json]] = {
    "createCommitOnBranch": _create_commit,
    "markPullRequestReadyForReview": _mark_ready,
    "resolveReviewThread": _resolve,
}
