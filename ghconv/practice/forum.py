"""Lets people and programs act in discussions. Each act queues the webhook that GitHub sends."""

from ghconv.domain.clock import stamp
from ghconv.practice.records import Discussion, DiscussionComment, Repo
from ghconv.practice.shapes import Json
from ghconv.practice.world import World, this_second


class Forum(World):
    def discuss(
        self, repo: Repo, login: str, title: str, body: str = "", category: str = "Q&A"
    ) -> Discussion:
        with self.lock:
            facts: Json = {"repo": repo, "number": repo.next_number(), "title": title, "category": category}
            repo.discussions.append(
                discussion := Discussion(**self._written(Discussion, login, body), **facts)
            )
            self._announce_text(discussion, "created", login)
        return discussion

    def answer(self, to: Discussion | DiscussionComment, login: str, body: str) -> DiscussionComment:
        """Adds a top-level comment to a discussion, or a reply in a comment's lane.

        Nothing says that a reply moves the `updatedAt` of its discussion, so here it does not.
        """
        with self.lock:
            parent = None if isinstance(to, Discussion) else to.parent or to
            discussion = to if isinstance(to, Discussion) else to.discussion
            written = self._written(DiscussionComment, login, body)
            comment = DiscussionComment(**written, discussion=discussion, parent=parent)
            discussion.comments.append(comment)
            if parent is None:
                discussion.updated_at = comment.created_at
            self._announce_text(comment, "created", login)
        return comment

    def reword(self, text: Discussion | DiscussionComment, login: str, body: str) -> None:
        """An edit of a comment does not move its discussion either."""
        with self.lock:
            changes = {"body": {"from": text.body}}
            text.body = body
            text.updated_at = text.edited_at = this_second()
            text.editors.append(self.user(login))
            self._announce_text(text, "edited", login, changes=changes)

    def withdraw(self, text: Discussion | DiscussionComment, login: str) -> None:
        """Deletes a discussion or a comment. A comment that has replies leaves an empty one in its place."""
        with self.lock:
            self._announce_text(text, "deleted", login)
            if isinstance(text, Discussion):
                text.repo.discussions.remove(text)
                text.repo.deleted_discussions.add(text.number)
            elif text.replies:
                text.body, text.author, text.deleted_at = "", None, this_second()
            else:
                text.discussion.comments.remove(text)

    def address_of(self, text: Discussion | DiscussionComment) -> str:
        if isinstance(text, DiscussionComment):
            return f"{self.address_of(text.discussion)}#discussioncomment-{text.id}"
        return f"{self.shapes.site}/{text.repo.name}/discussions/{text.number}"

    def _announce_text(
        self, text: Discussion | DiscussionComment, action: str, login: str, **more: Json
    ) -> None:
        discussion = text if isinstance(text, Discussion) else text.discussion
        more["discussion"] = self._discussion_payload(discussion)
        if isinstance(text, DiscussionComment):
            more["comment"] = self._payload(text) | {"parent_id": text.parent and text.parent.id}
        event = "discussion" if text is discussion else "discussion_comment"
        self._announce(event, action, discussion.repo, login, **more)

    def _discussion_payload(self, discussion: Discussion) -> Json:
        return self._payload(discussion) | {
            "number": discussion.number,
            "title": discussion.title,
            "category": {"name": discussion.category},
            "state": "closed" if discussion.closed_at else "locked" if discussion.locked else "open",
            "comments": len(discussion.comments),
        }

    def _payload(self, text: Discussion | DiscussionComment) -> Json:
        return {
            "id": text.id,
            "node_id": text.node_id,
            "html_url": self.address_of(text),
            "user": self.shapes.user(text.author),
            "body": text.body,
            "created_at": stamp(text.created_at),
            "updated_at": stamp(text.updated_at),
        }
