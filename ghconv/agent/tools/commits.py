import re
from collections.abc import Sequence
from typing import Annotated, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from ghconv.access import commits
from ghconv.agent.tools.tool import RepoName, Write, tool
from ghconv.agent.tools.writing import as_body, as_title
from ghconv.agent.turn import Turn
from ghconv.domain.effects import Effect
from ghconv.domain.errors import DeniedError
from ghconv.domain.operations import Edit, NewCommit, NewPull
from ghconv.domain.people import PrincipalKind
from ghconv.domain.threads import Repo
from ghconv.engine.senders import read_files
from ghconv.github.arguments import file_path, filled, git_ref, invalid
from ghconv.markdown.cleaning import clean_plain
from ghconv.offloading import off_loop
from ghconv.redaction import redact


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
) -> Write:
    """Make one commit.

    To change part of a file, give `old` and `content`. Files under .github/ are closed.
    """
    target, secrets = await _target(turn, repo), turn.settings.secrets()
    commits.check_branch(git_ref(branch), target.default_branch)
    edits = tuple(Edit(path=filled("path", file_path(c.path)), old=c.old, content=c.content) for c in changes)
    for edit in edits:
        commits.check_path(edit.path)
        text = f"{branch} {edit.path} {edit.old} {edit.content}"
        if await off_loop(redact, text, secrets) != text:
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
        await _check_edits(turn, commit)
    return Write(commit, f" It adds to what {branch} already held." if head else "")


@tool(writes=True)
async def github_create_pull_request(
    turn: Turn,
    head: str,
    title: str,
    body: Annotated[str, Field(description="To close this thread on merging, add the line `Fixes #N`.")] = "",
    base: Annotated[str | None, Field(description="By default, the default branch.")] = None,
    repo: RepoName = None,
) -> Write:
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
    if not await turn.has_asked(pull):
        await _check_branches(turn, pull)
    return Write(pull)


async def _check_edits(turn: Turn, commit: NewCommit) -> None:
    paths = [edit.path for edit in commit.changes]
    before = await read_files(turn.github, commit.repo, commit.start, paths)
    for earlier in await _waiting_commits(turn, commit.repo, commit.branch):
        # The first to run would change the file under the other, and so make it void.
        if earlier.key.startswith(f"{turn.key}:") and isinstance(earlier.operation, NewCommit):
            for path in {edit.path for edit in earlier.operation.changes}.intersection(paths):
                raise DeniedError(f"a commit that waits for approval changes {path} too. Ask again after it")
    seen = {path: versions for (repo, path), versions in turn.files_read.items() if repo == commit.repo}
    await off_loop(commits.check_edits, commit.changes, before, seen, turn.room, turn.settings.secrets())


async def _check_branches(turn: Turn, pull: NewPull) -> None:
    head, base = [await turn.github.branch_head(pull.repo, name) for name in (pull.head, pull.base)]
    if base is None or pull.head == pull.base:
        raise DeniedError(f"{pull.base} cannot be the base: it must be another branch that exists")
    if head in (None, base) and not await _waiting_commits(turn, pull.repo, pull.head):
        raise DeniedError(f"{pull.head} has no commit of its own, and none waits for approval. Commit first")


async def _waiting_commits(turn: Turn, repo: str, branch: str) -> list[Effect]:
    unsettled = await turn.effects.unsettled(turn.session)
    made = ((effect, effect.operation) for effect in unsettled if isinstance(effect.operation, NewCommit))
    return [effect for effect, commit in made if (commit.repo, commit.branch) == (repo, branch)]


async def _target(turn: Turn, repo: str | None) -> Repo:
    await turn.readable(repo)  # Whether an edit fits tells what a file holds.
    return await turn.repos.writable(repo)


def _own_number(turn: Turn, target: Repo) -> int | None:
    thread = turn.thread
    return thread.number if thread and thread.repo.id == target.id else None


def _co_author(turn: Turn) -> str | None:
    asker = turn.principal.account
    if turn.principal.kind is not PrincipalKind.PERSON:
        return None
    member = next((member for member in turn.settings.members if asker.is_called(member.github)), None)
    name = re.sub(r"[<>\s]+", " ", (member and member.name) or asker.login)
    return f"{name} <{(member and member.email) or f'{asker.id}+{asker.login}@users.noreply.github.com'}>"
