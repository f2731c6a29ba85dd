"""The tools that read issues and their comments, and that open, comment on and update issues."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from ghconv.agent.tags import said_tag
from ghconv.agent.tool import Classified, Number, RepoName, Skip, Write, tool
from ghconv.agent.turn import Turn
from ghconv.agent.write_fields import as_body, as_labels, as_logins, as_title
from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.errors import DeniedError, GitHubError
from ghconv.domain.issues import IssueFilter
from ghconv.domain.messages import Comment, text_digest
from ghconv.domain.sessions import ClassifiedText
from ghconv.domain.threads import ThreadRef
from ghconv.engine.posts import address_of
from ghconv.event_loop import off_loop
from ghconv.features.issues.effects import IssueUpdate, NewComment, NewIssue
from ghconv.features.lookups.search import byline_of_title, record_titles
from ghconv.github.arguments import filled, invalid
from ghconv.text.marker import marker_in, unmarked
from ghconv.text.redaction import conceal

_ISSUES_AT_ONCE, _MOST_SKIPPED = 30, 1000


@tool(visitors_too=True)
async def github_list_issues(
    turn: Turn,
    repo: RepoName = None,
    state: Literal["open", "closed", "all"] = "open",
    labels: Sequence[str] = (),
    skip: Skip = 0,
) -> Classified:
    """List the 30 newest issues, without pull requests. With labels, those that have them all."""
    place = await turn.readable(repo)
    if skip > _MOST_SKIPPED:
        raise invalid(f"At most {_MOST_SKIPPED} can be skipped. Find older issues with github_search.")
    wanted = IssueFilter(state=state, labels=tuple(labels))
    found = await turn.github.issues(place.name, wanted, max_results=skip + _ISSUES_AT_ONCE)
    await record_titles(turn, [(place, issue.number, issue.title) for issue in found.items[skip:]])
    rows = []
    for issue in found.items[skip:]:
        said = await byline_of_title(turn, place, issue.author)
        labels_of_issue = ", ".join(issue.labels)
        rows.append(f"#{issue.number} {issue.state}, {said}: {issue.title!r} {labels_of_issue}".strip())
    shown = "\n".join(rows) or ("No older issues match." if skip else "No issues match.")
    if found.truncated:
        shown += f"\n[Cut: older issues match too. Go on with skip={skip + _ISSUES_AT_ONCE}.]"
    return Classified(shown)


@tool(visitors_too=True)
async def github_get_issue(turn: Turn, repo: RepoName = None, number: Number = None) -> Classified:
    """Read an issue's or discussion's title, state, labels and text, without its comments."""
    place = await turn.readable(repo)
    issue = await turn.repos.issue(place, number)
    kind = issue.kind.noun.replace(" ", "-")
    name = ThreadRef(place.name, issue.number)
    opening = await turn.classify(place, issue.opening(place))
    text = f"Title: {issue.title}\n\n{turn.fit(unmarked(issue.body), turn.room)}"
    state = issue.state
    if issue.is_pull and state == "closed":  # GitHub's issue does not tell a merge from a closing.
        state = (await turn.github.pull(name)).state
    facts = {"state": state, "category": issue.category, "labels": ", ".join(issue.labels) or None}
    return Classified(said_tag(kind, opening, text, name=name, **facts))


@tool(visitors_too=True)
async def github_get_comments(
    turn: Turn, repo: RepoName = None, number: Number = None, skip: Skip = 0
) -> Classified:
    """Read the latest comments of an issue, discussion or pull request, with any reviews."""
    place = await turn.readable(repo)
    issue = await turn.repos.issue(place, number)
    ref = issue.thread(place).ref
    comments = await turn.github.comments(ref)
    resolved, notes = frozenset[int](), []
    if issue.is_pull:
        comments += (*await turn.github.reviews(ref), *await turn.github.review_comments(ref))
    if issue.is_pull and any(comment.lane for comment in comments):
        try:
            resolved = await turn.github.resolved_lanes(ref)
        except GitHubError:  # Only GraphQL knows it, and the comments are of use without it.
            notes.append("[It is not known which review threads are resolved.]")
    written = sorted((comment for comment in comments if comment.body.strip()), key=lambda c: c.created_at)
    count, written = len(written), written[: max(len(written) - skip, 0)]
    latest, room = list[Comment](), turn.room
    retold = await turn.effects.to_retell(issue.thread(place))
    changing = await turn.effects.kept_current(issue.thread(place))
    while written and room > 0:
        comment = written.pop()
        # A turn that had read one of these would be erased as soon as code rewrote it.
        if marker_in(comment.body) in changing and await turn.access.bot.wrote(comment):
            continue
        # A reply of ours can still repeat on GitHub what a person has removed.
        copy = retold.get(marker_in(comment.body) or "")
        if copy and await turn.access.bot.wrote(comment):
            comment = replace(comment, body=copy)
        latest.append(comment)
        room -= min(len(comment.body), turn.room // 4) + 150
    weighed = await turn.classify_all(place, latest[::-1], [issue.opening(place), *comments])
    hidden = [effect.id for effect in await turn.effects.waiting()]  # Only code may name an approval.

    def block(said: ClassifiedText) -> str:
        comment = said.comment
        where = {"path": comment.hunk.path, "line": comment.hunk.line} if comment.hunk else {}
        text = turn.fit(conceal(unmarked(comment.body), hidden), turn.room // 4)
        return said_tag("comment", said, text, **where, resolved="yes" if comment.lane in resolved else None)

    blocks = await off_loop(lambda: [*map(block, weighed)])
    if written:
        notes.append(f"[Cut: {len(written)} older comments. Go on with skip={count - len(written)}.]")
    nothing = "There are no older comments." if skip else "There are no comments."
    return Classified("\n".join([*notes, *blocks]) or nothing)


@tool(writes=True)
async def github_create_issue(
    turn: Turn, title: str, body: str = "", labels: Sequence[str] = (), repo: RepoName = None
) -> Write:
    """Open an issue."""
    target = await turn.repos.writable(repo)
    if not target.has_issues:
        raise DeniedError(f"issues are switched off in {target.name}")
    title, body = as_title(turn, title), await as_body(turn, body)
    return Write(NewIssue(repo=target.name, title=title, body=body, labels=as_labels(turn, labels)))


@tool(writes=True)
async def github_add_comment(turn: Turn, body: str, repo: RepoName = None, number: Number = None) -> Write:
    """Comment on another issue or pull request. Your answer here is posted without this tool."""
    target = await turn.repos.writable(repo)
    issue = await turn.repos.issue(target, number)
    body = filled("body", await as_body(turn, body))
    return Write(NewComment(**address_of(issue.ref_in(target.name)), body=body))


@tool(writes=True, admins_only=True)
async def github_update_issue(
    turn: Turn,
    repo: RepoName = None,
    number: Number = None,
    state: Literal["open", "closed"] | None = None,
    title: str | None = None,
    add_labels: Sequence[str] = (),
    remove_labels: Sequence[str] = (),
    reason: Literal["completed", "not_planned", "duplicate"] | None = None,
    add_assignees: Sequence[str] = (),
    remove_assignees: Sequence[str] = (),
) -> Write:
    """Close (with a reason), reopen, retitle, label or assign an issue or pull request."""
    if not (state or title or add_labels or remove_labels or reason or add_assignees or remove_assignees):
        raise invalid("Give state, title, add_labels, remove_labels, add_assignees or remove_assignees.")
    if reason and state != "closed":
        raise invalid('A reason is for closing. Give state "closed" with it, or leave it out.')
    if reason and not turn.forge.records_close_reasons:
        raise invalid(f"{turn.forge.name} records no reason for closing. Leave it out.")
    target = await turn.repos.writable(repo)
    issue = await turn.repos.issue(target, number)
    if reason and issue.is_pull:
        raise invalid("GitHub records no reason for closing a pull request. Leave it out.")
    if issue.kind.takes_only_labels and (state or title or add_assignees or remove_assignees):
        raise invalid(ONLY_LABELS)
    update = IssueUpdate(
        **address_of(issue.ref_in(target.name)),
        title_was=text_digest(issue.title) if title else None,
        state=state,
        title=as_title(turn, title) if title else None,
        add_labels=as_labels(turn, add_labels),
        remove_labels=as_labels(turn, remove_labels),
        reason=reason,
        add_assignees=as_logins(turn, add_assignees),
        remove_assignees=as_logins(turn, remove_assignees),
    )
    return Write(update)
