"""Serves the GraphQL for discussions."""

from collections.abc import Callable, Iterator
from datetime import datetime
from functools import partial

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints.graphql_code import check_write, forbidden
from ghconv.practice.endpoints.graphql_texts import text_node
from ghconv.practice.endpoints.search import has_words, places
from ghconv.practice.endpoints.uploads import rendered
from ghconv.practice.graphql import GraphqlError, connection
from ghconv.practice.records import Discussion, DiscussionComment, Repo
from ghconv.practice.routing import Call
from ghconv.practice.shapes import Json


def repository_fields(call: Call, repo: Repo) -> Json:
    def readable() -> list[Discussion]:
        if not _may_read(call, repo):
            raise forbidden(call)
        return repo.discussions if repo.has_discussions else []

    def one(number: int) -> Json:
        for discussion in readable():
            if discussion.number == number:
                return node(call, discussion)
        raise GraphqlError("NOT_FOUND", f"Could not resolve to a Discussion with the number of {number}.")

    def latest(**page: object) -> Json:
        rows = sorted(readable(), key=lambda each: (each.updated_at, each.id), reverse=True)
        return connection(rows, partial(node, call))(**page)

    def categories(**page: object) -> Json:
        readable()
        return connection(repo.categories, lambda name: {"id": f"DIC_{name}", "name": name})(**page)

    return {
        "hasDiscussionsEnabled": repo.has_discussions,
        "discussion": one,
        "discussions": latest,
        "discussionCategories": categories,
        "label": lambda name: {"id": f"LA_{name}"} if name in repo.labels else None,
    }


def node(call: Call, text: Discussion | DiscussionComment) -> Json:
    shared = text_node(type(text).__name__, text.node_id, text) | {
        "databaseId": text.id,
        "url": call.world.address_of(text),
        "body": text.body or "",
        "bodyHTML": lambda: rendered(call.world, text.body or ""),
        "createdAt": stamp(text.created_at),
        "updatedAt": stamp(text.updated_at),
        "lastEditedAt": _time(text.edited_at),
    }
    if isinstance(text, DiscussionComment):
        return shared | {
            "deletedAt": _time(text.deleted_at),
            "replies": connection(text.replies, partial(node, call)),
        }
    return shared | {
        "number": text.number,
        "title": text.title,
        "closed": bool(text.closed_at),
        "closedAt": _time(text.closed_at),
        "stateReason": "RESOLVED" if text.closed_at else None,
        "category": {"name": text.category},
        "repository": {"nameWithOwner": text.repo.name},
        "labels": connection(text.labels, lambda name: {"name": name}),
        "comments": connection([each for each in text.comments if not each.parent], partial(node, call)),
    }


def texts(call: Call) -> Iterator[Discussion | DiscussionComment]:
    for repo in call.visible():
        for discussion in repo.discussions if _may_read(call, repo) else ():
            yield discussion
            yield from discussion.comments


def search(call: Call, query: str) -> list[Discussion]:
    return [
        discussion
        for repo in places(call, query)
        if repo.has_discussions and _may_read(call, repo)
        for discussion in repo.discussions
        if has_words(
            query, " ".join([discussion.title, *(t.body or "" for t in (discussion, *discussion.comments))])
        )
    ]


def to_write_to(call: Call, node_id: str) -> Discussion | DiscussionComment:
    for text in texts(call):
        if text.node_id == node_id:
            discussion = text if isinstance(text, Discussion) else text.discussion
            check_write(call, discussion.repo, "discussions")
            if discussion.locked and call.grant.installation:
                raise GraphqlError("FORBIDDEN", "The discussion is locked.")
            return text
    raise GraphqlError("NOT_FOUND", f"Could not resolve to a node with the global id of '{node_id}'.")


def _add_comment(call: Call, input: Json) -> Json:
    to = to_write_to(call, input.get("replyToId") or input["discussionId"])
    if isinstance(to, DiscussionComment) and to.parent:
        raise GraphqlError("UNPROCESSABLE", "Parent comment is already in a thread, cannot reply to it")
    return {"comment": node(call, call.world.answer(to, call.user.login, input["body"]))}


def _relabel(call: Call, input: Json, *, adds: bool) -> Json:
    discussion = to_write_to(call, input["labelableId"])
    assert isinstance(discussion, Discussion)
    names = [each.removeprefix("LA_") for each in input["labelIds"]]
    discussion.labels = [name for name in discussion.labels if name not in names] + names * adds
    return {"clientMutationId": None}


def _may_read(call: Call, repo: Repo) -> bool:
    return not repo.private or call.grant.allows("discussions", "read")


def _time(moment: datetime | None) -> str | None:
    return stamp(moment) if moment else None


MUTATIONS: dict[str, Callable[..., Json]] = {
    "addDiscussionComment": _add_comment,
    "addLabelsToLabelable": partial(_relabel, adds=True),
    "removeLabelsFromLabelable": partial(_relabel, adds=False),
}
