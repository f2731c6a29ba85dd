"""Turns the records into GitHub's JSON, with every field that its REST description requires."""

from datetime import datetime
from functools import lru_cache
from typing import Any, TypeAlias

from ghconv.domain.clock import stamp
from ghconv.practice.records import Comment, Repo, Review, ReviewComment, Thread, User, Writing

Json: TypeAlias = dict[str, Any]
LONG_AGO = "2020-01-01T00:00:00Z"
_USER_LINKS = (
    "avatar events followers following gists organizations received_events repos starred subscriptions"
)
_REPO_LINKS = """archive assignees blobs branches clone collaborators comments commits compare contents
    contributors deployments downloads events forks git git_commits git_refs git_tags hooks issue_comment
    issue_events issues keys labels languages merges milestones mirror notifications pulls releases ssh
    stargazers statuses subscribers subscription svn tags teams trees"""
_REPO_COUNTS = """forks forks_count network_count open_issues open_issues_count stargazers_count
    subscribers_count watchers watchers_count"""
_REPO_FLAGS = "disabled fork has_downloads has_pages has_projects has_wiki"
_PULL_LINKS = "comments commits diff patch review_comment review_comments statuses"


def links(base: str, names: str) -> Json:
    """Returns a field `NAME_url` for each of the names, which spaces part."""
    return dict(_links(base, names))


@lru_cache(maxsize=1000)  # A long list has the same people and repositories in each of its rows.
def _links(base: str, names: str) -> Json:
    return {f"{name}_url": f"{base}/{name}" for name in names.split()}


def each(names: str, value: object) -> Json:
    """Returns a field with this value for each of the names, which spaces part."""
    return dict.fromkeys(names.split(), value)


def _hrefs(url: str, names: str) -> Json:
    return {"_links": each(names, {"href": url})}


def stamp_if_set(moment: datetime | None) -> str | None:
    return stamp(moment) if moment else None


class Shapes:
    def __init__(self, site: str) -> None:
        self.site = site
        self.api = f"{site}/api/v3"

    def user(self, user: User | None) -> Json | None:
        if user is None:
            return None
        url = f"{self.api}/users/{user.id}"
        return links(url, _USER_LINKS) | {
            "id": user.id,
            "node_id": f"U_{user.id}",
            "login": user.login,
            "type": "Bot" if user.login.endswith("[bot]") else "User",
            "url": url,
            "html_url": f"{self.site}/{user.login.removesuffix('[bot]')}",
            "gravatar_id": "",
            "site_admin": False,
        }

    def profile(self, user: User) -> Json:
        return {
            **(self.user(user) or {}),
            **each("bio blog company email hireable location name", None),
            **each("followers following public_gists public_repos", 0),
            **each("created_at updated_at", LONG_AGO),
            "user_view_type": "public",
        }

    def repo(self, repo: Repo) -> Json:
        url = f"{self.api}/repos/{repo.name}"
        return {
            **links(url, _REPO_LINKS),
            **each(_REPO_COUNTS, 0),
            **each(_REPO_FLAGS, False),
            **each("description homepage language license", None),
            **each("created_at pushed_at updated_at", LONG_AGO),
            "id": repo.id,
            "node_id": f"R_{repo.id}",
            "name": repo.name.partition("/")[2],
            "full_name": repo.name,
            "owner": self.user(repo.owner),
            "private": repo.private,
            "size": repo.size_kb,
            "archived": repo.archived,
            "has_discussions": repo.has_discussions,
            "has_issues": repo.has_issues,
            "has_pull_requests": repo.has_pulls,
            "default_branch": "main",
            "url": url,
            "html_url": f"{self.site}/{repo.name}",
        }

    def label(self, name: str) -> Json:
        plain = {
            "color": "ededed",
            "default": False,
            "description": "",
            **each("archived_at archived_by", None),
        }
        return {"id": 1, "node_id": "LA_1", "url": f"{self.api}/labels", "name": name, **plain}

    def issue(self, thread: Thread) -> Json:
        url = self._url(thread, "issues")
        pull: Json = {"url": self._url(thread, "pulls"), **links(self._page(thread), "diff html patch")}
        pull["merged_at"] = stamp_if_set(thread.closed_at) if thread.merged else None
        return {
            **self._thread(thread),
            **links(url, "comments events labels"),
            **({"pull_request": pull} if thread.is_pull else {}),
            "url": url,
            "repository_url": f"{self.api}/repos/{thread.repo.name}",
            "comments": len(thread.comments),
            "state_reason": thread.state_reason,
        }

    def pull(self, thread: Thread) -> Json:
        url = self._url(thread, "pulls")
        side: Json = {"repo": self.repo(thread.repo), "user": self.user(thread.repo.owner)}
        fork = {"repo": side["repo"] | {"id": thread.repo.id + 500_000_000}} if thread.fork_sha else {}
        return {
            **self._thread(thread),
            **links(url, _PULL_LINKS),
            **_hrefs(url, "comments commits html issue review_comment review_comments self statuses"),
            **each("auto_merge merge_commit_sha", None),
            "merged_at": stamp_if_set(thread.closed_at) if thread.merged else None,
            "draft": thread.draft,
            "id": thread.id + 500_000_000,  # A pull request has one id as an issue and another as itself.
            "url": url,
            "issue_url": self._url(thread, "issues"),
            "base": side | each("label ref", thread.base) | {"sha": thread.repo.git.branches[thread.base]},
            "head": side | each("label ref", thread.head) | {"sha": thread.head_sha} | fork,
        }

    def whole_pull(self, thread: Thread) -> Json:
        return self.pull(thread) | {
            **each("additions comments commits deletions review_comments", 0),
            **each("mergeable merged_by", None),
            "changed_files": len(thread.repo.git.diff(thread.base, thread.head_sha)),
            "mergeable_state": "unknown",
            "merged": thread.merged,
            "maintainer_can_modify": False,
        }

    def comment(self, comment: Comment) -> Json:
        thread = comment.thread
        return self._writing(comment, "IC") | {
            "url": f"{self.api}/repos/{thread.repo.name}/issues/comments/{comment.id}",
            "html_url": f"{self._page(thread)}#issuecomment-{comment.id}",
            "issue_url": self._url(thread, "issues"),
        }

    def review(self, review: Review) -> Json:
        url = self._url(review.thread, "pulls")
        shape = self._writing(review, "PRR") | _hrefs(url, "html pull_request")
        del shape["updated_at"]
        submitted = {
            "submitted_at": shape.pop("created_at"),
            "state": "APPROVED" if review.approves else "COMMENTED",
        }
        return shape | {
            **({"state": "PENDING"} if review.pending else submitted),
            "body": review.body or "",
            "commit_id": review.sha,
            "html_url": f"{self._page(review.thread)}#pullrequestreview-{review.id}",
            "pull_request_url": url,
        }

    def review_comment(self, comment: ReviewComment) -> Json:
        thread = comment.thread
        url = f"{self.api}/repos/{thread.repo.name}/pulls/comments/{comment.id}"
        return {
            **self._writing(comment, "PRRC"),
            **_hrefs(url, "html pull_request self"),
            **each("commit_id original_commit_id", comment.review.sha),
            **each("line original_line original_position position", comment.line),
            **({"in_reply_to_id": comment.reply_to.id} if comment.reply_to else {}),
            "url": url,
            "html_url": f"{self._page(thread)}#discussion_r{comment.id}",
            "pull_request_url": self._url(thread, "pulls"),
            "pull_request_review_id": comment.review.id,
            "path": comment.path,
            "diff_hunk": comment.hunk,
        }

    def reaction(self, user: User, content: str) -> Json:
        fixed = {"id": 1, "node_id": "RE_1", "created_at": LONG_AGO}
        return fixed | {"user": self.user(user), "content": content}

    def _writing(self, writing: Writing, prefix: str) -> Json:
        return {
            "id": writing.id,
            "node_id": f"{prefix}_{writing.id}",
            "user": self.user(writing.author),
            "body": writing.body,
            "author_association": "CONTRIBUTOR",  # As GitHub often says of people with write access.
            "created_at": stamp(writing.created_at),
            "updated_at": stamp(writing.updated_at),
        }

    def _thread(self, thread: Thread) -> Json:
        return self._writing(thread, "I") | {
            **each("assignee milestone", None),
            "number": thread.number,
            "title": thread.title,
            "state": thread.state,
            "locked": thread.locked,
            "labels": [self.label(name) for name in thread.labels],
            "assignees": [self.user(user) for user in thread.assignees],
            "closed_at": stamp_if_set(thread.closed_at),
            "html_url": self._page(thread),
        }

    def _url(self, thread: Thread, kind: str) -> str:
        return f"{self.api}/repos/{thread.repo.name}/{kind}/{thread.number}"

    def _page(self, thread: Thread) -> str:
        return f"{self.site}/{thread.repo.name}/{'pull' if thread.is_pull else 'issues'}/{thread.number}"
