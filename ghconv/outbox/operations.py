"""For each kind of effect: how it is made, and how it is found if it was made already."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import assert_never

from ghconv.access.commits import changes_from
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError, if_found
from ghconv.domain.files import File
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.messages import Comment, text_digest
from ghconv.domain.operations import IssueUpdate, NewComment, NewCommit, NewIssue, NewPull, Publication
from ghconv.domain.threads import ThreadRef
from ghconv.github import GitHub
from ghconv.markdown.marker import digest, marked, marker_for, marker_in
from ghconv.reviews.publishing import Publisher
from ghconv.store import Store


async def find_ours(github: GitHub, key: str, candidates: Iterable[Comment | Issue]) -> str | None:
    """Anyone can copy a marker, so the author counts too."""
    marker = marker_for(key)
    for candidate in candidates:
        if marker_in(candidate.body) == marker and candidate.author.is_same(await github.me()):
            return candidate.url or "(no address)"
    return None


async def read_files(github: GitHub, repo: str, sha: str, paths: Iterable[str]) -> dict[str, File | None]:
    """`None` for a path at which there is nothing."""
    files: dict[str, File | None] = dict.fromkeys(paths)
    for path in files:
        with if_found():
            files[path] = await github.file(repo, path, sha)
    return files


@dataclass(frozen=True)
class Operations:
    """Each returns the outcome, which is the address of what was written."""

    github: GitHub
    store: Store
    secrets: Collection[str]

    async def look(self, effect: Effect) -> str | None:
        github, asked = self.github, effect.operation
        match asked:
            case NewIssue():
                ours = IssueFilter(state="all", author=(await github.me()).login)
                return await find_ours(
                    github, effect.key, (await github.issues(asked.repo, ours, max_results=99)).items
                )
            case NewComment():
                return await find_ours(
                    github, effect.key, await github.comments(ThreadRef(asked.repo, asked.number))
                )
            case NewCommit():
                exists = await github.branch_head(asked.repo, asked.branch)
                commits = await github.commits(asked.repo, asked.branch) if exists else ()
                return next((c.url or c.sha for c in commits if _trailer(effect) in c.message), None)
            case IssueUpdate() | NewPull():
                return None  # Safe to repeat.
            case Publication():
                return await self._publisher(effect, asked).look()
            case _:
                assert_never(asked)

    async def write(self, effect: Effect) -> str:
        github, asked = self.github, effect.operation
        match asked:
            case NewIssue():
                body = marked(asked.body, effect.key).lstrip("\n")
                issue = await github.create_issue(
                    asked.repo, title=asked.title, body=body, labels=asked.labels
                )
                return issue.url + (
                    "" if len(issue.labels) >= len(set(asked.labels)) else " (GitHub left out labels)"
                )
            case NewComment():
                return (
                    await github.add_comment(
                        ThreadRef(asked.repo, asked.number), marked(asked.body, effect.key)
                    )
                ).url
            case IssueUpdate():
                await self._check_title(asked)
                edit = IssueEdit(
                    state=asked.state,
                    title=asked.title,
                    add_labels=asked.add_labels,
                    remove_labels=asked.remove_labels,
                )
                return (await github.update_issue(ThreadRef(asked.repo, asked.number), edit)).url
            case NewCommit():
                return await self._commit(asked, _trailer(effect))
            case NewPull():
                if not await github.branch_head(asked.repo, asked.head):
                    raise DeniedError(f"there is no branch {asked.head}, since its commit was not made")
                body = marked(asked.body, effect.key).lstrip("\n")
                opened = await github.create_pull(
                    asked.repo, head=asked.head, base=asked.base, title=asked.title, body=body, draft=True
                )
                ours = marker_in(opened.pull.body) == marker_for(effect.key)
                return opened.pull.url + ("" if opened.created or ours else " (it was open already)")
            case Publication():
                return await self._publisher(effect, asked).write()
            case _:
                assert_never(asked)

    async def _check_title(self, asked: IssueUpdate) -> None:
        if asked.title_was:
            title = (await self.github.issue(ThreadRef(asked.repo, asked.number))).title
            if title != asked.title and text_digest(title) != asked.title_was:
                raise DeniedError("the title was changed since this was asked for. Ask for it again")

    def _publisher(self, effect: Effect, asked: Publication) -> Publisher:
        assert effect.thread_id
        return Publisher(self.github, self.store, self.secrets, effect.thread_id, asked, effect.asker)

    async def _commit(self, asked: NewCommit, trailer: str) -> str:
        """It goes on top of what was pushed since it was asked for, if that left its files alone."""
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
        trailers = [trailer, *([f"Co-authored-by: {asked.co_author}"] if asked.co_author else [])]
        commit = await self.github.commit(
            asked.repo,
            branch=asked.branch,
            parent=parent,
            message="\n".join([asked.message, "", *trailers]),
            changes=changes_from(asked.changes, files),
        )
        return commit.url or commit.sha


def _trailer(effect: Effect) -> str:
    return f"Ghconv-Effect: {digest(effect.key)}"
