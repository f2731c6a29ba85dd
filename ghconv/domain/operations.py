"""The writes that can be asked for, each with exactly the arguments that are sent.

`KIND` and `KEYED` are stored names. An effect's row holds the first, and its key and its marker on GitHub
are made from both. So a class can be renamed, but neither of these may ever change.
"""

from dataclasses import dataclass
from typing import ClassVar, TypeAlias, get_args

from ghconv.domain.runs import Run


class Keyed:
    KIND: ClassVar[str]
    KEYED: ClassVar[tuple[str, ...]]
    """The fields that tell one write from another."""
    KEYED_IF_SET: ClassVar[tuple[str, ...]] = ()
    """More such fields. They count only when they are set, so that adding one changes no stored key."""

    @property
    def fingerprint(self) -> str:
        """The text that is hashed into an effect's key."""
        names = (*self.KEYED, *(name for name in self.KEYED_IF_SET if getattr(self, name)))
        return f"{self.KIND}({', '.join(f'{name}={_spelled(getattr(self, name))}' for name in names)})"


def _spelled(value: Keyed | tuple[Keyed | str | int, ...] | str | int | None) -> str:
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled, value))}{',' * (len(value) == 1)})"
    return value.fingerprint if isinstance(value, Keyed) else f"{value!r}"


@dataclass(frozen=True, kw_only=True)
class Reply(Keyed):
    """A comment in the asker's lane. Its key comes from its task, so that a task never has two."""

    KIND, KEYED = "Reply", ()
    repo: str
    number: int
    lane: int | None
    body: str
    asked_at_url: str = ""
    """It links here if its review thread takes no reply, and it must go to the main comments."""
    only_if_private: bool = False
    """It may hold findings or private notes, so it is not sent if its repository has been made public."""
    in_discussion: bool = False
    adds_to: str | None = None
    """It is the key of an earlier reply. If that is there and has room, this one is added to its end."""


@dataclass(frozen=True, kw_only=True)
class NewIssue(Keyed):
    KIND, KEYED = "NewIssue", ("repo", "title", "body", "labels")
    repo: str
    title: str
    body: str
    labels: tuple[str, ...]


@dataclass(frozen=True, kw_only=True)
class NewComment(Keyed):
    KIND, KEYED = "NewComment", ("repo", "number", "body")
    repo: str
    number: int
    body: str
    in_discussion: bool = False


@dataclass(frozen=True, kw_only=True)
class IssueUpdate(Keyed):
    KIND, KEYED = "IssueUpdate", ("repo", "number", "state", "title", "add_labels", "remove_labels")
    KEYED_IF_SET = ("reason", "add_assignees", "remove_assignees")
    repo: str
    number: int
    state: str | None = None
    title: str | None = None
    add_labels: tuple[str, ...] = ()
    remove_labels: tuple[str, ...] = ()
    reason: str | None = None
    add_assignees: tuple[str, ...] = ()
    remove_assignees: tuple[str, ...] = ()
    title_was: str | None = None
    """A digest of the title that a new one is to replace."""
    in_discussion: bool = False


@dataclass(frozen=True, kw_only=True)
class Edit(Keyed):
    """One change in a `NewCommit`.

    `content` is the whole file, or with `old` what takes that text's place. With neither, it is deleted.
    """

    KIND, KEYED = "Edit", ("path", "old", "content")
    path: str
    old: str | None = None
    content: str | None = None


@dataclass(frozen=True, kw_only=True)
class BranchCommit(Keyed):
    """Holds what both kinds of commit have."""

    repo: str
    branch: str
    start: str
    """Where the branch was when this was asked for, or where it begins if it is new."""
    exists: bool
    message: str
    co_author: str | None


@dataclass(frozen=True, kw_only=True)
class NewCommit(BranchCommit):
    """A commit as stores hold it from before there were work trees. No tool asks for one."""

    # `start` and `exists` are left out, since the branch can move while a turn is resumed.
    KIND, KEYED = "NewCommit", ("repo", "branch", "message", "co_author", "changes")
    changes: tuple[Edit, ...]


NOT_SHOWN = "Binary, and not shown"
"""In a diff, this line stands for the content of such a file."""


@dataclass(frozen=True, kw_only=True)
class TreeCommit(BranchCommit):
    """A commit of a work tree's changes."""

    KIND, KEYED = "TreeCommit", ("repo", "branch", "message", "co_author", "start", "tree", "check_command")
    tree: str
    """Git's id for all the files as they are to be. The approval and the check are bound to it."""
    patch: str
    """The exact changes that make this tree of `start`, in base64."""
    files: tuple[str, ...]
    diff: str
    """This and `files` are the changes as a person is shown them."""
    diff_from: str | None
    """If `start` is on no branch, the diff begins at this earlier commit, which is."""
    check: Run | None
    unsigned: bool
    was_tried: bool = False
    """The agent has run something on these files in its own copy, which is no check."""

    @property
    def check_command(self) -> str | None:
        return self.check.command if self.check else None


@dataclass(frozen=True, kw_only=True)
class NewPull(Keyed):
    KIND, KEYED = "NewPull", ("repo", "head", "base", "title", "body")
    repo: str
    head: str
    base: str
    title: str
    body: str
    head_at: str | None = None
    """Where the branch was when this was asked for, unless a commit to it was waiting."""
    after_commit: str | None = None
    """The key of a commit that was waiting. This goes out only if that is made, or one in its place."""


@dataclass(frozen=True, kw_only=True)
class PullUpdate(Keyed):
    KIND, KEYED = "PullUpdate", ("repo", "number", "title", "body", "ready")
    repo: str
    number: int
    title: str | None
    body: str | None
    ready: bool
    text_was: str | None
    """A digest of the title and the body that new ones are to replace."""
    after_commit: str | None
    """The key of a commit that was waiting. This goes out only if that is made, or one in its place."""


@dataclass(frozen=True, kw_only=True)
class ReviewReply(Keyed):
    KIND, KEYED = "ReviewReply", ("repo", "number", "lane", "body", "resolve")
    repo: str
    number: int
    lane: int
    body: str
    resolve: bool
    after_commit: str | None
    """The key of a commit that was waiting. This goes out only if that is made, or one in its place."""


@dataclass(frozen=True, kw_only=True)
class Publication(Keyed):
    """A review made of held findings. Only a person asks for this."""

    KIND, KEYED = "Publication", ("repo", "number", "findings")
    repo: str
    number: int
    findings: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Remember(Keyed):
    """A note that the agent has worded. It goes to the store."""

    KIND, KEYED = "Remember", ("repo", "text")
    repo: str
    text: str


@dataclass(frozen=True, kw_only=True)
class McpCall(Keyed):
    """A call to an MCP server that writes, or one that reads and must wait for approval."""

    KIND, KEYED = "McpCall", ("repo", "server", "tool", "arguments")
    repo: str
    """That of the thread which asks."""
    server: str
    tool: str
    arguments: str
    """They are in JSON."""
    writes: bool
    trusted: bool
    """Its result counts as members' text."""


@dataclass(frozen=True, kw_only=True)
class Upkeep(Keyed):
    """Brings a post of ours up to date with the store. Code asks for this, and nobody is told of it."""

    KEYED = ()
    repo: str
    number: int


@dataclass(frozen=True, kw_only=True)
class Progress(Upkeep):
    """Shows what a task is doing, or removes that comment once the task is no longer at work."""

    KIND = "Progress"
    task_key: str
    body: str = ""


@dataclass(frozen=True, kw_only=True)
class ReviewNotice(Upkeep):
    """Writes the one comment that tells of a pull request's latest review by a rule."""

    KIND = "ReviewNotice"


@dataclass(frozen=True, kw_only=True)
class InboxUpdate(Upkeep):
    """Writes the issue that shows a pull request's held findings in its inbox."""

    KIND = "InboxUpdate"


Operation: TypeAlias = (
    Reply
    | NewIssue
    | NewComment
    | IssueUpdate
    | NewCommit
    | TreeCommit
    | NewPull
    | PullUpdate
    | ReviewReply
    | Publication
    | Remember
    | McpCall
    | Progress
    | ReviewNotice
    | InboxUpdate
)
OPERATIONS: dict[str, type[Operation]] = {operation.KIND: operation for operation in get_args(Operation)}


def only_reads(operation: Operation) -> bool:
    """Such an operation is an effect only because it waits for approval."""
    return isinstance(operation, McpCall) and not operation.writes
