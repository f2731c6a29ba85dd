"""Writes each kind of operation to GitHub, and finds it there if it was written already."""

from collections.abc import Iterable
from dataclasses import dataclass

import structlog

from ghconv.access.commits import changes_from
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, GitHubError, if_found
from ghconv.domain.files import File
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.messages import Comment, text_digest
from ghconv.domain.operations import IssueUpdate, NewComment, NewCommit, NewIssue, NewPull, Reply
from ghconv.domain.threads import ThreadRef
from ghconv.engine.outbox import Sender
from ghconv.github import GitHub
from ghconv.markdown.marker import digest, marked, marker_for, marker_in
from ghconv.settings import LiveSettings

log = structlog.get_logger()


def github_senders(github: GitHub, live: LiveSettings) -> dict[str, Sender]:
    return {
        Reply.KIND: ReplySender(github, live),
        NewComment.KIND: CommentSender(github, live),
        NewIssue.KIND: IssueSender(github, live),
        IssueUpdate.KIND: UpdateSender(github, live),
        NewCommit.KIND: CommitSender(github, live),
        NewPull.KIND: PullSender(github, live),
    }


async def find_ours(github: GitHub, key: str, candidates: Iterable[Comment | Issue]) -> str | None:
    """Returns the address of what carries an effect's marker. Anyone can copy one, so its author counts."""
    marker = marker_for(key)
    for candidate in candidates:
        if marker_in(candidate.body) == marker and candidate.author.is_same(await github.me()):
            return candidate.url or "(no address)"
    return None


@dataclass(frozen=True)
class _GitHubSender:
    github: GitHub
    live: LiveSettings


class ReplySender(_GitHubSender):
    async def look(self, effect: Effect, asked: Reply) -> str | None:
        ref = ThreadRef(asked.repo, asked.number)
        in_lane = await self.github.comments(ref, asked.lane) if asked.lane else ()
        return await find_ours(self.github, effect.key, (*in_lane, *await self.github.comments(ref)))

    async def write(self, effect: Effect, asked: Reply) -> str:
        ref, body = ThreadRef(asked.repo, asked.number), marked(asked.body, effect.key)
        try:
            return (await self.github.add_comment(ref, body, asked.lane)).url
        except GitHubError as error:
            if asked.lane is None or error.retryable:
                raise
            # A review thread can be deleted, and takes no reply while our account has a pending review.
            log.warning("the review thread takes no reply, so it goes to the main comments", error=str(error))
        placed = f"In reply to {asked.asked_at_url}\n\n{body}"
        fits = len(placed) <= self.live.for_repo(asked.repo).max_comment_length
        return (await self.github.add_comment(ref, placed if fits else body)).url


class CommentSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewComment) -> str | None:
        comments = await self.github.comments(ThreadRef(asked.repo, asked.number))
        return await find_ours(self.github, effect.key, comments)

    async def write(self, effect: Effect, asked: NewComment) -> str:
        body = marked(asked.body, effect.key)
        return (await self.github.add_comment(ThreadRef(asked.repo, asked.number), body)).url


class IssueSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewIssue) -> str | None:
        ours = IssueFilter(state="all", author=(await self.github.me()).login)
        latest = await self.github.issues(asked.repo, ours, max_results=99)
        return await find_ours(self.github, effect.key, latest.items)

    async def write(self, effect: Effect, asked: NewIssue) -> str:
        body = marked(asked.body, effect.key).lstrip("\n")
        issue = await self.github.create_issue(asked.repo, title=asked.title, body=body, labels=asked.labels)
        has_all_labels = len(issue.labels) >= len(set(asked.labels))
        return issue.url + ("" if has_all_labels else " (GitHub left out labels)")


class UpdateSender(_GitHubSender):
    async def look(self, effect: Effect, asked: IssueUpdate) -> None:
        """An update is safe to repeat, so it is never looked for."""

    async def write(self, effect: Effect, asked: IssueUpdate) -> str:
        ref = ThreadRef(asked.repo, asked.number)
        if asked.title_was:
            title = (await self.github.issue(ref)).title
            if title != asked.title and text_digest(title) != asked.title_was:
                raise DeniedError("the title was changed since this was asked for. Ask for it again")
        added, removed = asked.add_labels, asked.remove_labels
        edit = IssueEdit(state=asked.state, title=asked.title, add_labels=added, remove_labels=removed)
        return (await self.github.update_issue(ref, edit)).url


class PullSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewPull) -> None:
        """GitHub allows one open pull request for two branches, so it is never looked for."""

    async def write(self, effect: Effect, asked: NewPull) -> str:
        if not await self.github.branch_head(asked.repo, asked.head):
            raise DeniedError(f"there is no branch {asked.head}, since its commit was not made")
        body = marked(asked.body, effect.key).lstrip("\n")
        opened = await self.github.create_pull(
            asked.repo, head=asked.head, base=asked.base, title=asked.title, body=body, draft=True
        )
        ours = marker_in(opened.pull.body) == marker_for(effect.key)
        return opened.pull.url + ("" if opened.created or ours else " (it was open already)")


class CommitSender(_GitHubSender):
    async def look(self, effect: Effect, asked: NewCommit) -> str | None:
        exists = await self.github.branch_head(asked.repo, asked.branch)
        commits = await self.github.commits(asked.repo, asked.branch) if exists else ()
        return next((c.url or c.sha for c in commits if _trailer(effect) in c.message), None)

    async def write(self, effect: Effect, asked: NewCommit) -> str:
        """Commits on top of what was pushed since it was asked for, if that left its files alone."""
        head, paths = await self.github.branch_head(asked.repo, asked.branch), [e.path for e in asked.changes]
        if head is None and asked.exists:
            raise DeniedError(f"{asked.branch} was deleted since this was asked for. Ask for it again")
        parent, files = head or asked.start, await read_files(self.github, asked.repo, asked.start, paths)
        if parent != asked.start:
            for path, file in (await read_files(self.github, asked.repo, parent, paths)).items():
                # A file that cannot be read as text cannot be shown to be the same.
                if file != files[path] or (file and (file.kind != "text" or file.truncated)):
                    raise DeniedError(
                        f"{path} was changed on {asked.branch} since this was asked for, and this commit "
                        "could undo that change. Ask for it again"
                    )
        trailers = [_trailer(effect), *([f"Co-authored-by: {asked.co_author}"] if asked.co_author else [])]
        message, changes = "\n".join([asked.message, "", *trailers]), changes_from(asked.changes, files)
        commit = await self.github.commit(
            asked.repo, branch=asked.branch, parent=parent, message=message, changes=changes
        )
        return commit.url or commit.sha


def _trailer(effect: Effect) -> str:
    return f"Ghconv-Effect: {digest(effect.key)}"


async def read_files(github: GitHub, repo: str, sha: str, paths: Iterable[str]) -> dict[str, File | None]:
    """Returns each file at a commit, or `None` for a path at which there is nothing."""
    files: dict[str, File | None] = dict.fromkeys(paths)
    for path in files:
        with if_found():
            files[path] = await github.file(repo, path, sha)
    return files
