"""These tools and their effects open a pull request, and see it through its review."""

from dataclasses import dataclass, replace

from ghconv.access.provenance import OwnWork
from ghconv.agent.tool import Classified, Number, RepoName, Write, tool
from ghconv.agent.turn import Turn
from ghconv.agent.write_fields import as_body, as_title
from ghconv.domain.effects import Effect, EffectState, effect_key
from ghconv.domain.errors import DeniedError, GitHubError, if_found
from ghconv.domain.messages import text_digest
from ghconv.domain.operations import Operation
from ghconv.domain.threads import Repo, ThreadRef
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.engine.posts import find_ours
from ghconv.features.coding.bases import recorded_base
from ghconv.features.coding.commits import own_number, waiting_commits
from ghconv.features.coding.evidence import EVIDENCE_ROOM, PushedCommit, traced, with_evidence
from ghconv.features.coding.series import Series, StoredSeries, is_series_to
from ghconv.features.coding.templates import ask_to_follow, template_ahead
from ghconv.features.lookups.pulls import pull_of
from ghconv.features.lookups.workspace import workspace_of
from ghconv.github import GitHub
from ghconv.github.arguments import filled, git_ref, invalid
from ghconv.github.keywords import closed_by, without_closing
from ghconv.text.marker import marked, marker_for, marker_in
from ghconv.text.redaction import redact


class _AfterCommit(Sendable):
    """Lets a write be asked for while the commit that it speaks of still waits for approval."""

    after_commit: str | None
    """The key of a commit that it follows. This goes out only if that is made, or one in its place."""

    @property
    def follows(self) -> str | None:
        return self.after_commit

    def needs(self, other: Operation) -> bool:
        return isinstance(other, Series) and bool(self.after_commit) and other.repo == self.repo

    async def _require_commit(self, context: SendContext) -> None:
        """Raises unless its commit was made, since it may say that something is mended."""
        if self.after_commit and not await StoredSeries(context.database).is_made(self.after_commit):
            raise DeniedError("the commit that it was to follow was not made")


@dataclass(frozen=True, kw_only=True)
class NewPull(_AfterCommit):
    """Opens a draft pull request."""

    KIND, KEYED = "NewPull", ("repo", "head", "base", "title", "body")
    NOT_PREVIEWED = ("after_commit",)
    NOT_MASKED = ("head", "base", "after_commit")
    head: str
    base: str
    title: str
    body: str
    head_at: str | None = None
    """The branch's head when this was asked for, unless it follows a commit."""
    after_commit: str | None = None

    def needs(self, other: Operation) -> bool:
        return is_series_to(other, self.repo, self.head)

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        pull = await context.once(context.github.pull_from, self.repo, self.head)
        return pull.url if pull and marker_in(pull.body) == marker_for(effect.key) else None

    async def send(self, effect: Effect, context: SendContext) -> str:
        history = []
        with if_found():
            history = await _history_of(self.repo, self.head, context)
        if not history:
            raise DeniedError(f"there is no branch {self.head}, since its commit was not made")
        await self._require_commit(context)
        head, made = history[0].commit, history[0].made_by
        is_as_shown = head.sha == self.head_at or (made and made.thread_id == effect.thread_id)
        # An approval that an earlier release stored names no head.
        if (self.head_at or self.after_commit) and not is_as_shown:
            raise DeniedError(f"{self.head} was pushed to since this was asked for. Ask for it again")
        body = marked(with_evidence(history, self.body), effect.key)
        await _note_if_unshown(marker_for(effect.key), effect, context)
        is_first = await context.once(context.github.pull_from, self.repo, self.head) is None
        opened = await context.github.create_pull(
            self.repo,
            head=self.head,
            base=self.base,
            title=self.title,
            body=body,
            draft=True,
            is_absent=is_first,
        )
        if opened.created or marker_in(opened.pull.body) == marker_for(effect.key):
            return opened.pull.url
        return f"{opened.pull.url} (it was open already)"


@dataclass(frozen=True, kw_only=True)
class PullUpdate(_AfterCommit):
    """Changes the text or the base of a pull request of ours, or marks it ready for review."""

    KIND, KEYED = "PullUpdate", ("repo", "number", "title", "body", "ready")
    KEYED_IF_SET = ("base",)
    NOT_PREVIEWED = ("text_was", "after_commit")
    NOT_MASKED = (*NOT_PREVIEWED, "base")
    number: int
    title: str | None
    body: str | None
    ready: bool
    text_was: str | None
    """A digest of the title and the body that new ones are to replace."""
    after_commit: str | None
    base: str | None = None

    async def look(self, effect: Effect, context: SendContext) -> None:
        """Finds nothing, since an update is safe to repeat."""

    async def send(self, effect: Effect, context: SendContext) -> str:
        await self._require_commit(context)
        ref = ThreadRef(self.repo, self.number)
        pull, body = await context.github.pull(ref), None
        if self.body:
            history = await _history_of(self.repo, pull.head, context)
            marker = marker_in(pull.body) or marker_for(effect.key)
            body = f"{with_evidence(history, self.body)}\n\n{marker}"
        is_unchanged = self.text_was in (None, text_digest(f"{pull.title}\n{pull.body}"))
        is_written = self.title in (None, pull.title) and body in (None, pull.body)
        if not (is_unchanged or is_written):
            raise DeniedError("its text was changed since this was asked for. Ask for it again")
        await _note_if_unshown(marker_in(pull.body) or marker_for(effect.key), effect, context)
        updated = await context.github.update_pull(
            ref, title=self.title, body=body, ready=self.ready, base=self.base
        )
        return updated.url


@dataclass(frozen=True, kw_only=True)
class ReviewReply(_AfterCommit):
    """Replies in a review thread, and may resolve it."""

    KIND, KEYED = "ReviewReply", ("repo", "number", "lane", "body", "resolve")
    NOT_PREVIEWED = NOT_MASKED = ("after_commit",)
    number: int
    lane: int
    body: str
    resolve: bool
    after_commit: str | None

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        return None if self.resolve else await self._find(effect, context.github)

    async def send(self, effect: Effect, context: SendContext) -> str:
        """Replies, and then resolves. After a crash between the two steps, only the second is done."""
        github, ref = context.github, ThreadRef(self.repo, self.number)
        url = await self._find(effect, github) if self.resolve else None
        if url is None:
            await self._require_commit(context)
            url = (await github.add_comment(ref, marked(self.body, effect.key), self.lane)).url
        if self.resolve:
            try:
                await github.resolve_lane(ref, self.lane)
            except GitHubError as error:  # It needs GraphQL, whose failure must not hold up the thread.
                return f"{url} (it is not resolved: {error})"
        return url

    async def _find(self, effect: Effect, github: GitHub) -> str | None:
        comments = await github.comments(ThreadRef(self.repo, self.number), self.lane)
        return await find_ours(github, effect.key, comments)


async def _note_if_unshown(marker: str, effect: Effect, context: SendContext) -> None:
    """Records that a pull request gets a text which its approval in the thread has not shown."""
    if effect.waits_because and not effect.shown:
        await OwnWork(context.database).note_unshown(await context.github.repo(effect.operation.repo), marker)


async def _history_of(repo: str, branch: str, context: SendContext) -> list[PushedCommit]:
    """Returns a branch's latest commits, newest first, each with what ghconv knows of it."""
    commits = await context.github.commits(repo, branch)
    return traced(commits, await StoredSeries(context.database).to_branch(repo, branch))


@tool(writes=True, advice=template_ahead)
async def github_create_pull_request(
    turn: Turn, head: str, title: str, body: str = "", base: str | None = None, repo: RepoName = None
) -> Write | Classified:
    """Open a draft pull request. A line `Fixes #N` closes this thread on merging."""
    await turn.readable(repo)
    target = await turn.repos.writable(repo)
    number, secrets = own_number(turn, target), turn.settings.secrets()
    head = git_ref(redact(head, secrets))
    pull = NewPull(
        repo=target.name,
        head=head,
        base=git_ref(redact(base, secrets)) if base else await recorded_base(turn, target, head),
        title=without_closing(as_title(turn, title), number),
        body=without_closing(await as_body(turn, body, leaving=EVIDENCE_ROOM), number),
    )
    waiting = await _last_waiting_commit(turn, pull.repo, pull.head)
    has_asked = await _has_asked(turn, pull)
    if waiting:
        pull = replace(pull, after_commit=waiting)
    elif not has_asked and (made := await _last_commit_made(turn, pull.repo, pull.head)):
        pull = replace(pull, after_commit=made)
    else:  # A second try may follow someone's push, so it reads the head.
        pull = replace(pull, head_at=await turn.github.branch_head(pull.repo, pull.head))
    if not has_asked:
        await _check_branches(turn, target, pull)
        if template := await ask_to_follow(turn, target, body):
            return template
    marker = marker_for(effect_key(turn.key, pull))
    await OwnWork(turn.database).note(target, marker, outside=bool(turn.provenance.outside))
    return _as_write(pull) if waiting else Write(pull)


@tool(writes=True)
async def github_update_pull_request(
    turn: Turn,
    title: str | None = None,
    body: str | None = None,
    ready: bool = False,
    base: str | None = None,
    number: Number = None,
    repo: RepoName = None,
) -> Write | Classified:
    """Change a pull request that you opened. `ready` marks it ready for review."""
    if not (title or body or ready or base):
        raise invalid("Give title, body, base or ready.")
    target = await turn.repos.writable(repo)
    ref, pull = await pull_of(turn, target, number)
    if not ((marker := marker_in(pull.body)) and pull.author.is_same(await turn.github.me())):
        raise DeniedError(f"{ref} was not opened by you")
    if base:
        base = git_ref(redact(base, turn.settings.secrets()))
        await _head_of_base(turn, target.name, base, pull.head)
    # It may go on closing what it closes already, since the thread that asked for it is another one.
    closes = closed_by(pull.body) or own_number(turn, target)
    body = await as_body(turn, body, leaving=EVIDENCE_ROOM) if body else None
    update = PullUpdate(
        repo=target.name,
        number=ref.number,
        title=without_closing(as_title(turn, title), closes) if title else None,
        body=without_closing(body, closes) if body else None,
        ready=ready,
        base=base or None,
        text_was=text_digest(f"{pull.title}\n{pull.body}") if title or body else None,
        after_commit=await _last_waiting_commit(turn, target.name, pull.head),
    )
    if body and not await _has_asked(turn, update) and (template := await ask_to_follow(turn, target, body)):
        return template
    if turn.provenance.outside and (title or body):
        await OwnWork(turn.database).note(target, marker, outside=True)
    return _as_write(update)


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
    reply = ReviewReply(
        repo=target.name,
        number=ref.number,
        lane=lane,
        body=filled("body", await as_body(turn, body)),
        resolve=resolve,
        after_commit=await _last_waiting_commit(turn, target.name, pull.head),
    )
    return _as_write(reply)


async def _check_branches(turn: Turn, repo: Repo, pull: NewPull) -> None:
    """Raises unless the base exists, and the head has a commit of its own or is about to."""
    if pull.after_commit and pull.base == repo.default_branch:
        return
    base_at = await _head_of_base(turn, pull.repo, pull.base, pull.head)
    if pull.head_at in (None, base_at) and not pull.after_commit:
        raise DeniedError(f"{pull.head} has no commit of its own, and none waits for approval. Commit first")


async def _head_of_base(turn: Turn, repo: str, base: str, head: str) -> str:
    base_at = await turn.github.branch_head(repo, base)
    if base_at is None or base == head:
        raise DeniedError(f"{base} cannot be the base: it must be another branch that exists")
    return base_at


async def _last_waiting_commit(turn: Turn, repo: str, branch: str) -> str | None:
    """Returns the key of the session's latest commit to a branch that is not made yet."""
    waiting = await waiting_commits(turn, repo, branch)
    return waiting[-1].key if waiting else None


async def _last_commit_made(turn: Turn, repo: str, branch: str) -> str | None:
    """Returns the key of the latest commit that this turn has made on a branch."""
    for effect in reversed(await turn.effects.asked_under(turn.key)):
        if effect.state is EffectState.DONE and is_series_to(effect.operation, repo, branch):
            return effect.key
    return None


def _as_write(operation: _AfterCommit) -> Write:
    why = "it must follow a commit that waits" if operation.after_commit else None
    return Write(operation, waits_because=why)


async def _has_asked(turn: Turn, operation: NewPull | PullUpdate) -> bool:
    return await turn.effects.with_key(effect_key(turn.key, operation)) is not None
