import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ghconv.agent.tools.tool import RepoName, tool
from ghconv.agent.tools.writing import as_body, as_title
from ghconv.agent.turn import Turn
from ghconv.domain.errors import DeniedError
from ghconv.domain.operations import Edit, NewCommit, NewPull
from ghconv.domain.people import OPERATOR
from ghconv.domain.threads import Repo
from ghconv.github.arguments import file_path, filled, git_ref, invalid
from ghconv.outbox.operations import resolve
from ghconv.rules import commits
from ghconv.rules.outgoing import clean_plain
from ghconv.rules.secrets import redact


class Change(BaseModel):
    model_config = ConfigDict(extra="forbid")

    path: str
    content: str | None = Field(None, description="The whole new file; or, with `old`, what replaces that.")
    old: str | None = Field(None, description="Text that occurs exactly once in the file.")
    delete: bool = False

    @model_validator(mode="after")
    def _says_what(self) -> Self:
        if self.delete == (self.content is not None) or (self.delete and self.old is not None):
            raise ValueError("give content, old and content, or delete")
        return self


@tool(writes=True)
async def github_commit(
    turn: Turn,
    branch: Annotated[str, Field(description="ghconv/… A new one starts from the default branch.")],
    message: str,
    changes: Annotated[Sequence[Change], Field(min_length=1, max_length=100)],
    repo: RepoName = None,
) -> str:
    """Make one commit.

    To change part of a file, give `old` and `content`. Files under .github/ are closed.
    """
    target, secrets = await _target(turn, repo), turn.settings.secrets()
    commits.check_branch(git_ref(branch), target.default_branch)
    edits = tuple(Edit(path=filled("path", file_path(c.path)), old=c.old, content=c.content) for c in changes)
    for edit in edits:
        commits.check_path(edit.path)
        if redact(text := f"{branch} {edit.path} {edit.old} {edit.content}", secrets) != text:
            raise DeniedError("the change holds a secret, or what looks like one")
    head = await turn.github.branch_head(target.name, branch)
    start = head or await turn.github.branch_head(target.name, target.default_branch)
    if start is None:
        raise invalid(f"{target.name} has no commit to start from.")
    words = commits.without_trailers(clean_plain(message, secrets))
    commit = NewCommit(
        repo=target.name,
        branch=branch,
        start=start,
        exists=head is not None,
        message=filled("message", commits.without_closing(words, _own_number(turn, target))),
        co_author=_co_author(turn),
        changes=edits,
    )
    if not await turn.has_asked(commit):
        # Now, so that nobody is asked to approve what cannot work.
        await resolve(turn.github, target.name, start, edits)
    return await turn.write(target, commit) + (f" It adds to what {branch} already held." if head else "")


@tool(writes=True)
async def github_create_pull_request(
    turn: Turn,
    head: str,
    title: str,
    body: Annotated[str, Field(description="To close this thread on merging, add the line `Fixes #N`.")] = "",
    base: Annotated[str | None, Field(description="By default, the default branch.")] = None,
    repo: RepoName = None,
) -> str:
    """Open a draft pull request from a branch of this repository."""
    target = await _target(turn, repo)
    number, secrets = _own_number(turn, target), turn.settings.secrets()
    pull = NewPull(
        repo=target.name,
        head=git_ref(redact(head, secrets)),
        base=git_ref(redact(base or target.default_branch, secrets)),
        title=commits.without_closing(as_title(turn, title), number),
        body=commits.without_closing(await as_body(turn, body), number),
    )
    return await turn.write(target, pull)


async def _target(turn: Turn, repo: str | None) -> Repo:
    await turn.readable(repo)  # Whether an edit fits tells what a file holds.
    return await turn.reach.writable(repo)


def _own_number(turn: Turn, target: Repo) -> int | None:
    thread = turn.reach.thread
    return thread.number if thread and thread.repo.id == target.id else None


def _co_author(turn: Turn) -> str | None:
    asker = turn.reach.asker
    if asker == OPERATOR:
        return None
    member = next((member for member in turn.settings.members if asker.is_called(member.github)), None)
    name = re.sub(r"[<>\s]+", " ", (member and member.name) or asker.login)
    return f"{name} <{(member and member.email) or f'{asker.id}+{asker.login}@users.noreply.github.com'}>"
