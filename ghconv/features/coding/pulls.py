"""These tools open a pull request, and see it through its review."""

from dataclasses import replace

from ghconv.access.provenance import OwnWork
from ghconv.agent.tool import Classified, Number, RepoName, Write, tool
from ghconv.agent.turn import Turn
from ghconv.agent.write_fields import as_body, as_title
from ghconv.domain.effects import effect_key
from ghconv.domain.errors import DeniedError
from ghconv.domain.messages import text_digest
from ghconv.features.coding.commits import own_number, waiting_commits
from ghconv.features.coding.senders import EVIDENCE_ROOM, NewPull, PullUpdate, ReviewReply
from ghconv.features.coding.templates import ask_to_follow
from ghconv.features.lookups.pulls import pull_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github.arguments import filled, git_ref, invalid
from ghconv.github.closing import closed_by, without_closing
from ghconv.text.marker import marker_for, marker_in
from ghconv.text.redaction import redact

_AFTER_THE_COMMIT = "it must follow a commit that waits"


@tool(writes=True)
async def github_create_pull_request(
    turn: Turn, head: str, title: str, body: str = "", base: str | None = None, repo: RepoName = None
) -> Write | Classified:
    """Open a draft pull request. The line `Fixes #N` in `body` closes this thread on merging."""
    await turn.readable(repo)
    target = await turn.repos.writable(repo)
    number, secrets = own_number(turn, target), turn.settings.secrets()
    pull = NewPull(
        repo=target.name,
        head=git_ref(redact(head, secrets)),
        base=git_ref(redact(base or target.default_branch, secrets)),
        title=without_closing(as_title(turn, title), number),
        body=without_closing(await as_body(turn, body, leaving=EVIDENCE_ROOM), number),
    )
    waiting = await waiting_commits(turn, pull.repo, pull.head)
    head_at = await turn.github.branch_head(pull.repo, pull.head)
    pull = replace(pull, after_commit=waiting[-1].key) if waiting else replace(pull, head_at=head_at)
    if not await _has_asked(turn, pull):
        base_at = await turn.github.branch_head(pull.repo, pull.base)
        if base_at is None or pull.head == pull.base:
            raise DeniedError(f"{pull.base} cannot be the base: it must be another branch that exists")
        if head_at in (None, base_at) and not waiting:
            raise DeniedError(
                f"{pull.head} has no commit of its own, and none waits for approval. Commit first"
            )
        if template := await ask_to_follow(turn, target, body):
            return template
    marker = marker_for(effect_key(turn.key, pull))
    await OwnWork(turn.database).note(target, marker, outside=bool(turn.provenance.outside))
    return Write(pull, waits_because=_AFTER_THE_COMMIT if waiting else None)


@tool(writes=True)
async def github_update_pull_request(
    turn: Turn,
    title: str | None = None,
    body: str | None = None,
    ready: bool = False,
    number: Number = None,
    repo: RepoName = None,
) -> Write | Classified:
    """Change a pull request that you opened. `ready` marks it ready for review."""
    if not (title or body or ready):
        raise invalid("Give title, body or ready.")
    target = await turn.repos.writable(repo)
    ref, pull = await pull_of(turn, target, number)
    if not ((marker := marker_in(pull.body)) and pull.author.is_same(await turn.github.me())):
        raise DeniedError(f"{ref} was not opened by you")
    # It may go on closing what it closes already, since the thread that asked for it is another one.
    closes = closed_by(pull.body) or own_number(turn, target)
    body = await as_body(turn, body, leaving=EVIDENCE_ROOM) if body else None
    waiting = await waiting_commits(turn, target.name, pull.head)
    update = PullUpdate(
        repo=target.name,
        number=ref.number,
        title=without_closing(as_title(turn, title), closes) if title else None,
        body=without_closing(body, closes) if body else None,
        ready=ready,
        text_was=text_digest(f"{pull.title}\n{pull.body}") if title or body else None,
        after_commit=waiting[-1].key if waiting else None,
    )
    if body and not await _has_asked(turn, update) and (template := await ask_to_follow(turn, target, body)):
        return template
    if turn.provenance.outside and (title or body):
        await OwnWork(turn.database).note(target, marker, outside=True)
    return Write(update, waits_because=_AFTER_THE_COMMIT if waiting else None)


@tool(writes=True)
async def github_reply_to_review(turn: Turn, comment_id: int, body: str, resolve: bool = False) -> Write:
    """Reply in the review_thread `comment_id`, after any github_commit. `resolve` only what you mended."""
    if resolve and not turn.forge.resolves_lanes:
        raise invalid(f"On {turn.forge.name} only a person can resolve a thread. Reply without `resolve`.")
    target = await turn.repos.writable(None)
    ref, pull = await pull_of(turn, target, None)
    lanes = {comment.id: comment.lane for comment in await turn.github.review_comments(ref)}
    if not (lane := lanes.get(comment_id)):
        raise invalid(f"{ref} has no review thread {comment_id}. github_get_comments lists them.")
    work = await workspace_of(turn).work_tree(target)
    to_the_head = work.waiting if work.waiting and work.waiting.branch == pull.head else None
    if resolve and not work.is_all_in(to_the_head):
        raise DeniedError("your changes are not in this pull request. Commit them to it before you resolve")
    if work.saved.trail and work.saved.trail.changed_in == turn.key and not work.is_all_in(work.waiting):
        raise DeniedError(
            "your changes are in no commit, so a reply could claim what is not so. Commit them first, or say "
            "in your answer why you cannot"
        )
    waiting = await waiting_commits(turn, target.name, pull.head)
    reply = ReviewReply(
        repo=target.name,
        number=ref.number,
        lane=lane,
        body=filled("body", await as_body(turn, body)),
        resolve=resolve,
        after_commit=waiting[-1].key if waiting else None,
    )
    return Write(reply, waits_because=_AFTER_THE_COMMIT if waiting else None)


async def _has_asked(turn: Turn, operation: NewPull | PullUpdate) -> bool:
    return await turn.effects.exists(effect_key(turn.key, operation))
