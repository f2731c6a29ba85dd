"""Serves GraphQL: the history of texts, review threads, drafts and signed commits."""

import base64
import re
from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ghconv.domain.clock import stamp
from ghconv.practice.graphql import GraphqlError, connection, parse, run
from ghconv.practice.records import Repo, ReviewComment, Thread, User, Writing
from ghconv.practice.routes import ApiCall, Routes
from ghconv.practice.rules import objection_to
from ghconv.practice.shapes import Json

route = Routes[ApiCall]()


_KINDS = {"IC": "IssueComment", "PRR": "PullRequestReview", "PRRC": "PullRequestReviewComment"}
"""The type of each kind of comment, by the prefix of its node's id."""


@route("POST", "/graphql")
def graphql(call: ApiCall) -> Json:
    selections = parse(call.request.json["query"], call.request.json["variables"])
    return run(selections, {name: partial(field, call) for name, field in FIELDS.items()})


def repository(call: ApiCall, owner: str, name: str) -> Json:
    repo = repo_named(call, f"{owner}/{name}")
    return {"id": f"R_{repo.id}", "pullRequest": partial(_pull_request, call, repo)}


def _pull_request(call: ApiCall, repo: Repo, number: int) -> Json | None:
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


def _search_discussions(call: ApiCall, type: str, query: str, **page: object) -> Json:
    """Finds nothing, since the demo's repository has no discussions."""
    return connection([], dict)(**page)


def nodes(call: ApiCall, ids: Sequence[str]) -> list[Json | None]:
    numbers = {int(number) for node_id in ids for number in re.findall(r"\d+$", node_id)}
    found = {node["id"]: node for node in _texts(call, numbers)}
    return [found.get(node_id) for node_id in ids]


def _texts(call: ApiCall, numbers: set[int]) -> Iterator[Json]:
    """Yields the threads and comments of every kind whose id is one of these numbers."""
    for thread in (thread for repo in call.visible() for thread in repo.threads):
        if thread.id in numbers:
            yield thread_node(thread)
        lists: tuple[Sequence[Writing], ...] = thread.comments, thread.reviews, thread.review_comments
        for (prefix, kind), texts in zip(_KINDS.items(), lists, strict=True):
            for text in texts:
                if text.id in numbers:
                    yield text_node(kind, f"{prefix}_{text.id}", text)


def thread_node(thread: Thread) -> Json:
    def rename(by: User) -> Json:
        return {"types": ["RenamedTitleEvent"], "actor": _actor(by)}

    return text_node("PullRequest" if thread.is_pull else "Issue", f"I_{thread.id}", thread) | {
        "updatedAt": stamp(thread.updated_at),
        "repository": {"nameWithOwner": thread.repo.name},
        "timelineItems": connection(thread.renamers, rename),
    }


def text_node(kind: str, node_id: str, text: Writing) -> Json:
    """Returns what every text has: its author, and the history of its edits."""
    # Once a text is edited, GitHub lists its first writing among the edits.
    editors = [text.author, *text.editors] if text.editors else []
    edits = connection(editors, lambda editor: {"editor": _actor(editor)})
    return {
        "types": [kind, "Comment"],
        "id": node_id,
        "author": _actor(text.author),
        "userContentEdits": edits,
    }


def _actor(user: User | None) -> Json | None:
    if user is None:
        return None
    kind = "Bot" if user.login.endswith("[bot]") else "User"
    return {"types": [kind], "login": user.login.removesuffix("[bot]"), "databaseId": user.id}


def react_to_review(call: ApiCall, input: Json) -> Json:
    for review in (review for repo in call.visible() for thread in repo.threads for review in thread.reviews):
        if f"PRR_{review.id}" == input["subjectId"]:
            return react(call, review, input)
    raise no_such_node(input["subjectId"])


def react(call: ApiCall, subject: Writing, input: Json) -> Json:
    subject.reactions.add((call.user.login, input["content"].lower()))
    return {"clientMutationId": None}


def _create_commit(call: ApiCall, input: Json) -> Json:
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
    made = git.at(git.write(expected, {**dict.fromkeys(deleted), **added}, message=message))
    git.signed.add(made.sha)
    if objection := objection_to(repo, call.grant, f"refs/heads/{branch}", made.sha):
        raise GraphqlError("FORBIDDEN", objection.details or objection.reason)
    git.branches[branch] = made.sha
    call.world.branch_moved(repo, branch, call.user.login)
    commit = {"oid": made.sha, "url": f"{call.origin}/{repo.name}/commit/{made.sha}", "message": made.message}
    return {"commit": commit | {"tree": {"oid": made.tree}, "signature": {"isValid": True}}}


def _resolve(call: ApiCall, input: Json) -> Json:
    for comment in (c for repo in call.visible() for thread in repo.threads for c in thread.review_comments):
        if f"PRRT_{comment.id}" == input["threadId"]:
            check_write(call, comment.thread.repo, "pull_requests", "contents")
            comment.resolved = True
            return {"clientMutationId": None}
    raise GraphqlError("NOT_FOUND", "Could not resolve to a node")


def _mark_ready(call: ApiCall, input: Json) -> Json:
    for pull in (thread for repo in call.visible() for thread in repo.threads if thread.is_pull):
        if f"I_{pull.id}" == input["pullRequestId"]:
            check_write(call, pull.repo, "pull_requests", "contents")
            call.world.mark_ready(pull, call.user.login)
            return {"clientMutationId": None}
    raise GraphqlError("NOT_FOUND", "Could not resolve to a node")


def repo_named(call: ApiCall, name: str) -> Repo:
    repo = call.world.repos.get(name.lower())
    if repo is None or not call.can_see(repo):
        raise GraphqlError("NOT_FOUND", f"Could not resolve to a Repository with the name '{name}'.")
    return repo


def check_write(call: ApiCall, repo: Repo, *permissions: str) -> None:
    if repo.archived:
        raise GraphqlError("FORBIDDEN", "Repository was archived so is read-only.")
    can_push = call.permission(repo) in ("write", "maintain", "admin")
    if not (can_push and all(call.grant.allows(name, "write") for name in permissions)):
        raise forbidden(call)


def forbidden(call: ApiCall) -> GraphqlError:
    return GraphqlError("FORBIDDEN", call.grant.refusal)


def no_such_node(node_id: str) -> GraphqlError:
    return GraphqlError("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'.")


FIELDS: dict[str, Callable[..., object]] = {
    "repository": repository,
    "search": _search_discussions,
    "nodes": nodes,
    "addReaction": react_to_review,
    "createCommitOnBranch": _create_commit,
    "markPullRequestReadyForReview": _mark_ready,
    "resolveReviewThread": _resolve,
}
"""The fields that a document can begin with."""
