"""Serves the GraphQL for discussions."""

from collections.abc import Callable, Iterator
from functools import partial

from ghconv.domain.clock import stamp
from ghconv.practice.endpoints.graphql import check_write, forbidden, no_such_node, text_node
from ghconv.practice.endpoints.search import has_words, places
from ghconv.practice.graphql import GraphqlError, connection
from ghconv.practice.shapes import Json, stamp_if_set
from standins.github.records import Discussion, DiscussionComment, FullRepo, full
from standins.github.routes import FullCall
from standins.github.uploads import rendered


def repository_fields(call: FullCall, repo: FullRepo) -> Json:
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


def node(call: FullCall, text: Discussion | DiscussionComment) -> Json:
    shared = text_node(type(text).__name__, text.node_id, text) | {
        "databaseId": text.id,
        "url": call.shapes.address_of(text),
        "body": text.body or "",
        "bodyHTML": lambda: rendered(call.world, text.body or ""),
        "createdAt": stamp(text.created_at),
        "updatedAt": stamp(text.updated_at),
        "lastEditedAt": stamp_if_set(text.edited_at),
    }
    if isinstance(text, DiscussionComment):
        return shared | {
            "deletedAt": stamp_if_set(text.deleted_at),
            "replies": lambda **page: connection(text.replies, partial(node, call))(**page),
        }
    return shared | {
        "number": text.number,
        "title": text.title,
        "closed": bool(text.closed_at),
        "closedAt": stamp_if_set(text.closed_at),
        "stateReason": "RESOLVED" if text.closed_at else None,
        "category": {"name": text.category},
        "repository": {"nameWithOwner": text.repo.name},
        "labels": connection(text.labels, lambda name: {"name": name}),
        "comments": connection([each for each in text.comments if not each.parent], partial(node, call)),
    }


def texts(call: FullCall) -> Iterator[Discussion | DiscussionComment]:
    for repo in call.visible():
        for discussion in repo.discussions if _may_read(call, repo) else ():
            yield discussion
            yield from discussion.comments


def search(call: FullCall, query: str) -> list[Discussion]:
    return [
        discussion
        for repo in map(full, places(call, query))
        if repo.has_discussions and _may_read(call, repo)
        for discussion in repo.discussions
        if has_words(query, _all_text(discussion))
    ]


def _all_text(discussion: Discussion) -> str:
    return " ".join([discussion.title, *(text.body or "" for text in (discussion, *discussion.comments))])


def to_write_to(call: FullCall, node_id: str) -> Discussion | DiscussionComment:
    for text in texts(call):
        if text.node_id == node_id:
            discussion = text if isinstance(text, Discussion) else text.discussion
            check_write(call, discussion.repo, "discussions")
            if discussion.locked and call.grant.is_of_an_app:
                raise GraphqlError("FORBIDDEN", "The discussion is locked.")
            return text
    raise no_such_node(node_id)


def _add_comment(call: FullCall, input: Json) -> Json:
    to = to_write_to(call, input.get("replyToId") or input["discussionId"])
    if isinstance(to, DiscussionComment) and to.parent:
        raise GraphqlError("UNPROCESSABLE", "Parent comment is already in a thread, cannot reply to it")
    return {"comment": node(call, call.world.answer(to, call.user.login, input["body"]))}


def _relabel(call: FullCall, input: Json, *, adds: bool) -> Json:
    discussion = to_write_to(call, input["labelableId"])
    assert isinstance(discussion, Discussion)
    names = [each.removeprefix("LA_") for each in input["labelIds"]]
    discussion.labels = [name for name in discussion.labels if name not in names]
    if adds:
        discussion.labels += names
    return {"clientMutationId": None}


def _create_discussion(call: FullCall, input: Json) -> Json:
    """Refuses the blank title, which ghconv sends only to try its permission."""
    repo = next(repo for repo in call.visible() if f"R_{repo.id}" == input["repositoryId"])
    check_write(call, repo, "discussions")
    assert not input["title"]
    raise GraphqlError("UNPROCESSABLE", "Title can't be blank")


def _may_read(call: FullCall, repo: FullRepo) -> bool:
    return not repo.private or call.grant.allows("discussions", "read")


MUTATIONS: dict[str, Callable[..., Json]] = {
    "createDiscussion": _create_discussion,
    "addDiscussionComment": _add_comment,
    "addLabelsToLabelable": partial(_relabel, adds=True),
    "removeLabelsFromLabelable": partial(_relabel, adds=False),
}
