"""Defines `issues`, with which the operator reads and writes issues under their own credential."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Body, BodyFile, Config, Json, Limit, RepoArg, ThreadArg
from ghconv.domain.discussions import ONLY_LABELS
from ghconv.domain.errors import UsageError
from ghconv.domain.issues import Issue, IssueEdit, IssueFilter
from ghconv.domain.listings import Listing
from ghconv.domain.messages import Comment
from ghconv.domain.threads import ThreadRef, parse_repo

if TYPE_CHECKING:
    from ghconv.github import GitHub


_HELP = "Work with issues yourself. Needs only a credential."
app = Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)

_LABELS = 'Commas separate names; "double quotes" keep one whole. Can be repeated.'
Labels = Annotated[list[str] | None, Option("--label", "-l", metavar="NAMES", help=_LABELS)]
Remark = Annotated[str | None, Option("--comment", "-c", help="Leave this comment too.")]
Assignees = Annotated[list[str] | None, Option("--assignee", "-a", metavar="LOGINS", help="Assign them.")]


@app.command("list")
def list_issues(
    repo: RepoArg,
    state: Annotated[str, Option("--state", "-s", metavar="open|closed|all", help="Which issues.")] = "open",
    labels: Labels = None,
    author: Annotated[str | None, Option("--author", "-A", metavar="LOGIN", help="Only theirs.")] = None,
    assignee: Annotated[str | None, Option("--assignee", "-a", metavar="LOGIN", help="Only theirs.")] = None,
    limit: Limit = 30,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """List a repository's issues, newest first.

    \b
    Examples:
      ghconv issues list acme/widgets --label "bug, needs info" --state all
    """
    name, state = parse_repo(repo), options.choice("--state", state, "open", "closed", "all")

    async def read(github: "GitHub") -> Listing[Issue]:
        by, of = await _login(github, author), await _login(github, assignee)
        wanted = IssueFilter(state=state, labels=tuple(options.split_names(labels)), author=by, assignee=of)
        return await github.issues(name, wanted, max_results=limit)

    listing = options.call_github(config, repo, read)
    found = listing.items
    if listing.truncated:
        output.notice("Not all issues are listed. Raise --limit, or narrow the list.")
    if as_json:
        output.print_json([_json(name, issue) for issue in found])
        return
    rows = ((i.number, i.state, i.title, ", ".join(i.labels), i.updated_at) for i in found)
    headings = ("number", "state", "title", "labels", "updated")
    output.print_table(headings, rows, if_empty=f"No issues match in {name}.")


@app.command("view", hidden=True)
@app.command()
def get(
    thread: ThreadArg,
    with_comments: Annotated[bool, Option("--comments", "-c", help="With its comments.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show an issue.

    \b
    Examples:
      ghconv issues get acme/widgets#12 --comments
    """
    ref = ThreadRef.parse(thread)

    async def read(github: "GitHub") -> tuple[Issue, tuple[Comment, ...]]:
        issue = await github.issue(ref)
        return issue, await github.comments(issue.ref_in(ref.repo)) if with_comments else ()

    issue, comments = options.call_github(config, thread, read)
    if as_json:
        extra = {"comments": [_comment_json(ref, comment) for comment in comments]} if with_comments else {}
        output.print_json(_json(ref.repo, issue) | extra)
        return
    _print(ref, issue)
    for comment in comments:
        print()
        output.print_heading(comment.author.login, output.when(comment.created_at))
        output.print_markdown(comment.body)


@app.command()
def create(
    repo: RepoArg,
    title: Annotated[str, Option("--title", "-t", help="The title.")],
    body: Body = None,
    body_file: BodyFile = None,
    labels: Labels = None,
    assignees: Assignees = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Open an issue, and print its URL.

    \b
    Examples:
      ghconv issues create acme/widgets --title "Build fails" --body-file notes.md --label bug
    """
    name = parse_repo(repo)
    text = options.body_text(body, body_file) or ""
    names = options.split_names(labels)
    title = options.filled("--title", title)
    logins = options.split_names(assignees)

    async def write(github: "GitHub") -> Issue:
        return await github.create_issue(name, title=title, body=text, labels=names, assignees=logins)

    issue = options.call_github(config, repo, write)
    if dropped := {label.lower() for label in names} - {label.lower() for label in issue.labels}:
        output.notice(f"GitHub left out {', '.join(sorted(dropped))}: setting labels needs push access.")
    _report(name, issue, as_json)


@app.command()
def comment(
    thread: ThreadArg,
    body: Body = None,
    body_file: BodyFile = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Comment on an issue or pull request, and print the comment's URL.

    \b
    Examples:
      ghconv issues comment acme/widgets#12 --body "Fixed on main."
    """
    ref = ThreadRef.parse(thread)
    text = options.filled("--body or --body-file", options.body_text(body, body_file))
    posted = options.call_github(config, thread, lambda github: github.add_comment(ref, text))
    if as_json:
        output.print_json(_comment_json(ref, posted))
    else:
        print(output.one_line(posted.url))


@app.command()
def close(
    thread: ThreadArg,
    reason: Annotated[
        str | None, Option("--reason", "-r", metavar="REASON", help="completed, not planned or duplicate.")
    ] = None,
    remark: Remark = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Close an issue.

    \b
    Examples:
      ghconv issues close acme/widgets#12 --reason "not planned"
    """
    if reason:
        reason = options.choice("--reason", reason, "completed", "not_planned", "duplicate")
    _set_state(config, thread, "closed", reason, remark, as_json)


@app.command()
def reopen(thread: ThreadArg, remark: Remark = None, as_json: Json = False, config: Config = None) -> None:
    """Reopen an issue.

    \b
    Examples:
      ghconv issues reopen acme/widgets#12
    """
    _set_state(config, thread, "open", None, remark, as_json)


@app.command()
def edit(
    thread: ThreadArg,
    title: Annotated[str | None, Option("--title", "-t", help="The new title.")] = None,
    body: Body = None,
    body_file: BodyFile = None,
    add: Annotated[list[str] | None, Option("--add-label", "--label", metavar="NAMES", help=_LABELS)] = None,
    remove: Annotated[list[str] | None, Option("--remove-label", metavar="NAMES", help="The same.")] = None,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Change an issue's title, body or labels. Labels that are not named stay.

    \b
    Examples:
      ghconv issues edit acme/widgets#12 --add-label bug --remove-label triage
    """
    ref, text = ThreadRef.parse(thread), options.body_text(body, body_file)
    changes = IssueEdit(
        title=None if title is None else options.filled("--title", title),
        body=text,
        add_labels=tuple(options.split_names(add)),
        remove_labels=tuple(options.split_names(remove)),
    )
    if changes == IssueEdit():
        remedy = "Give --title, --body, --body-file, --add-label or --remove-label."
        raise UsageError(f"Nothing to change. {remedy}")
    issue = options.call_github(config, thread, lambda github: github.update_issue(ref, changes))
    _report(ref.repo, issue, as_json)


async def _login(github: "GitHub", given: str | None) -> str | None:
    """Returns the login that an option names. `@me` is the credential's own account."""
    if given == "@me":
        return (await github.me()).login
    return given.removeprefix("@") if given else given


def _set_state(
    config: Path | None, thread: str, state: str, reason: str | None, remark: str | None, as_json: bool
) -> None:
    ref = ThreadRef.parse(thread)

    async def change(github: "GitHub") -> Issue:
        issue = await github.issue(ref)
        if issue.state == state:
            output.notice(f"{ref} is already {state}.")
            return issue
        if issue.kind.takes_only_labels:
            raise UsageError(ONLY_LABELS)
        if remark:
            await github.add_comment(ref, remark)
        issue = await github.update_issue(ref, IssueEdit(state=state, state_reason=reason))
        done = "Closed" if state == "closed" else "Reopened"
        output.notice(f"{done} {ref} ({output.one_line(issue.title)})")
        return issue

    issue = options.call_github(config, thread, change)
    if as_json:
        output.print_json(_json(ref.repo, issue))


def _report(repo: str, issue: Issue, as_json: bool) -> None:
    if as_json:
        output.print_json(_json(repo, issue))
    else:
        print(output.one_line(issue.url))


def _print(ref: ThreadRef, issue: Issue) -> None:
    labels, assignees = ", ".join(issue.labels), ", ".join(issue.assignees)
    if output.on_terminal():
        output.print_heading(issue.title, str(ref))
        opened = f"opened by {issue.author.login} on {output.when(issue.created_at)}"
        output.print_heading("", " · ".join(filter(None, [issue.state, opened, labels, assignees])))
        print()
        output.print_markdown(issue.body or "*No description.*")
        print()
        output.print_heading("", issue.url)
    else:
        facts = {"title": issue.title, "state": issue.state, "author": issue.author.login, "labels": labels}
        for name, value in (facts | {"assignees": assignees, "url": issue.url}).items():
            print(f"{name}:\t{output.one_line(value)}")
        print(f"--\n{output.inert(issue.body)}")


def _json(repo: str, issue: Issue) -> dict[str, Any]:
    facts = vars(issue) | {"author": issue.author.login}
    facts["is_pull_request"] = facts.pop("is_pull")
    del facts["head_sha"]  # An issue's record never has one.
    return {"thread": str(ThreadRef(repo, issue.number)), **facts}


def _comment_json(ref: ThreadRef, comment: Comment) -> dict[str, Any]:
    return {
        "thread": str(ref),
        "id": comment.id,
        "author": comment.author.login,
        "body": comment.body,
        "url": comment.url,
        "created_at": comment.created_at,
    }
