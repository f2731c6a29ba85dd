"""The kinds of effect that open an issue, comment on one and update one."""

from dataclasses import dataclass, replace

from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.errors import DeniedError
from ghconv.domain.issues import Issue, IssueEdit
from ghconv.domain.messages import text_digest
from ghconv.domain.threads import Thread
from ghconv.engine.kinds import Sendable, SendContext
from ghconv.engine.posts import ThreadWrite, address_of, find_ours, latest_issues
from ghconv.text.marker import marked


@dataclass(frozen=True, kw_only=True)
class NewIssue(Sendable):
    KIND, KEYED = "NewIssue", ("repo", "title", "body", "labels")
    title: str
    body: str
    labels: tuple[str, ...]

    def labels_added_to(self, number: int) -> tuple[str, ...]:
        """The new issue's number is not stored, so it may be any."""
        return self.labels

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        latest = await latest_issues(context.github, self.repo)
        return await find_ours(context.github, effect.key, latest.items)

    async def send(self, effect: Effect, context: SendContext) -> str:
        body = marked(self.body, effect.key).lstrip("\n")
        issue = await context.github.create_issue(self.repo, title=self.title, body=body, labels=self.labels)
        if len(issue.labels) < len(set(self.labels)):
            return f"{issue.url} (GitHub left out labels)"
        return issue.url


@dataclass(frozen=True, kw_only=True)
class NewComment(ThreadWrite):
    KIND, KEYED = "NewComment", ("repo", "number", "body")
    number: int
    body: str
    in_discussion: bool = False

    async def look(self, effect: Effect, context: SendContext) -> str | None:
        return await find_ours(context.github, effect.key, await context.github.comments(self.ref))

    async def send(self, effect: Effect, context: SendContext) -> str:
        await self.refuse_if_moved_away(effect, context)
        return (await context.github.add_comment(self.ref, marked(self.body, effect.key))).url


@dataclass(frozen=True, kw_only=True)
class IssueUpdate(ThreadWrite):
    KIND, KEYED = "IssueUpdate", ("repo", "number", "state", "title", "add_labels", "remove_labels")
    KEYED_IF_SET = ("reason", "add_assignees", "remove_assignees")
    NOT_PREVIEWED = ("title_was", *ThreadWrite.NOT_PREVIEWED)
    NOT_MASKED = ("title_was",)
    EACH_CALL_IS_NEW = True  # Closing, reopening and closing again are three writes.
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

    def labels_added_to(self, number: int) -> tuple[str, ...]:
        return self.add_labels if number == self.number else ()

    def only_adds_labels_to(self, thread: Thread) -> bool:
        here = replace(thread.ref, repo=self.repo)
        return self == IssueUpdate(**address_of(here), add_labels=self.add_labels)

    def report(self, effect: Effect) -> str | None:
        return f"`{effect.tool}` failed: {effect.outcome}" if effect.state is EffectState.FAILED else None

    async def look(self, effect: Effect, context: SendContext) -> None:
        """An update is safe to repeat, so it is never looked for."""

    async def send(self, effect: Effect, context: SendContext) -> str:
        ref = self.ref
        await self.refuse_if_moved_away(effect, context)
        if self.title_was:
            title = (await context.github.issue(ref)).title
            if title != self.title and text_digest(title) != self.title_was:
                raise DeniedError("the title was changed since this was asked for. Ask for it again")
        edit = IssueEdit(
            state=self.state,
            state_reason=self.reason,
            title=self.title,
            add_labels=self.add_labels,
            remove_labels=self.remove_labels,
            add_assignees=self.add_assignees,
            remove_assignees=self.remove_assignees,
        )
        issue = await context.github.update_issue(ref, edit)
        if dropped := self._not_kept_in(issue):
            raise DeniedError(f"GitHub took the request, but did not {' or '.join(dropped)} on {issue.url}")
        return issue.url

    def _not_kept_in(self, issue: Issue) -> list[str]:
        """Names the changes that GitHub has dropped without a word, as it does where a right is lacking."""
        labels = {name.casefold() for name in issue.labels}
        assignees = {login.casefold() for login in issue.assignees}
        changes = {
            "add the label": [name for name in self.add_labels if name.casefold() not in labels],
            "remove the label": [name for name in self.remove_labels if name.casefold() in labels],
            "assign": [login for login in self.add_assignees if login.casefold() not in assignees],
            "unassign": [login for login in self.remove_assignees if login.casefold() in assignees],
            "record the reason": [self.reason] if self.reason and self.reason != issue.state_reason else [],
        }
        return [f"{verb} {', '.join(names)}" for verb, names in changes.items() if names]
