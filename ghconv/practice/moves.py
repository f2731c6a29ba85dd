"""Lets people transfer threads and convert issues. Their texts get new ids, and keep their times."""

from dataclasses import replace
from typing import Any

from ghconv.practice.forum import Forum
from ghconv.practice.records import Comment, Discussion, DiscussionComment, Repo, Thread, Writing
from ghconv.practice.world import this_second


class Moves(Forum):
    def transfer(self, issue: Thread, to: Repo, login: str, *, keep_ids: bool = False) -> Thread:
        """Returns the issue that it has become. GitHub does not promise new ids, so they can be kept."""
        with self.lock:
            moved = replace(issue, id=next(self._ids[Thread]), repo=to, number=to.next_number(), comments=[])
            moved.updated_at = this_second()
            for comment in issue.comments:
                new_id = comment.id if keep_ids else next(self._ids[Comment])
                moved.comments.append(replace(comment, id=new_id, thread=moved))
            issue.repo.threads.remove(issue)
            issue.repo.events = [event for event in issue.repo.events if event.thread is not issue]
            issue.repo.transferred[issue.number] = moved
            to.threads.append(moved)
            self.add_event(moved, login, "transferred")
            shapes = self.shapes
            leaving = {"new_issue": shapes.issue(moved), "new_repository": shapes.repo(to)}
            self._announce_thread(issue, "transferred", login, changes=leaving)
            arriving = {"old_issue": shapes.issue(issue), "old_repository": shapes.repo(issue.repo)}
            self._announce_thread(moved, "opened", login, changes=arriving)
        return moved

    def transfer_discussion(self, discussion: Discussion, to: Repo, login: str) -> Discussion:
        """Returns the discussion that it has become. GraphQL does not follow it from its old number."""
        with self.lock:
            moved = self._add_discussion(discussion, to, to.next_number(), discussion.category)
            copies: dict[DiscussionComment | None, DiscussionComment] = {}
            for comment in discussion.comments:
                copies[comment] = self._add_copy(comment, moved, copies.get(comment.parent))
            discussion.repo.discussions.remove(discussion)
            discussion.repo.deleted_discussions.add(discussion.number)
            self._announce_text(discussion, "transferred", login)
            self._announce_arrival(moved, "transferring", login)
        return moved

    def convert(
        self, issue: Thread, login: str, *, same_number: bool = False, issue_stays: bool = True
    ) -> Discussion:
        """Converts an issue to a discussion. The issue stays, closed and locked.

        In the past GitHub has given the issue's number to the discussion, and has deleted the issue.
        """
        with self.lock:
            repo = issue.repo
            number = issue.number if same_number else repo.next_number()
            discussion = self._add_discussion(issue, repo, number, "Q&A")
            for comment in issue.comments:
                self._add_copy(comment, discussion, None)
            issue.locked = True
            issue.closed_at = issue.updated_at = this_second()
            if issue_stays:
                self.add_event(issue, login, "converted_to_discussion")
            else:
                repo.threads.remove(issue)
                repo.deleted.add(issue.number)
            self._announce_arrival(discussion, "converting", login)
        return discussion

    def _add_discussion(self, of: Thread | Discussion, repo: Repo, number: int, category: str) -> Discussion:
        written = self._copied(Discussion, of)
        discussion = Discussion(**written, repo=repo, number=number, title=of.title, category=category)
        discussion.updated_at = this_second()
        repo.discussions.append(discussion)
        return discussion

    def _add_copy(self, of: Writing, to: Discussion, parent: DiscussionComment | None) -> DiscussionComment:
        comment = DiscussionComment(**self._copied(DiscussionComment, of), discussion=to, parent=parent)
        to.comments.append(comment)
        return comment

    def _copied(self, kind: type, text: Writing) -> dict[str, Any]:
        kept = {name: getattr(text, name) for name in ("author", "body", "created_at", "updated_at")}
        return kept | {"id": next(self._ids[kind]), "editors": [*text.editors]}

    def _announce_arrival(self, discussion: Discussion, state: str, login: str) -> None:
        payload = self._discussion_payload(discussion) | {"state": state}
        self._announce("discussion", "created", discussion.repo, login, discussion=payload)
