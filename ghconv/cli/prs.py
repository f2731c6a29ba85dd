"""Defines `prs`, with which the operator reads and opens pull requests under their own credential."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option, Typer

from ghconv.cli import options, output
from ghconv.cli.options import Body, BodyFile, Config, Json, RepoArg, ThreadArg
from ghconv.domain.checks import Checks
from ghconv.domain.pulls import FileDiff, OpenedPull, PullRequest
from ghconv.domain.threads import ThreadRef, parse_repo

if TYPE_CHECKING:
    from ghconv.github import GitHub

_HELP = "Work with pull requests yourself. Needs only a credential."
app = Typer(help=_HELP, no_args_is_help=True, rich_markup_mode=None)
MaxChars = Annotated[int, Option(min=1, metavar="N", help="The most characters in all.")]
Base = Annotated[str | None, Option("--base", "-B", metavar="BRANCH", help="By default, the default branch.")]


@app.command("view", hidden=True)
@app.command()
def get(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Show a pull request. Its state is open, closed or merged.

    \b
    Examples:
      ghconv prs get acme/widgets#14
    """
    ref = ThreadRef.parse(thread)
    pull = options.call_github(config, thread, lambda github: github.pull(ref))
    if as_json:
        output.print_json(_json(ref.repo, pull))
        return
    facts = {
        "title": pull.title,
        "state": pull.state + (" (draft)" if pull.draft else ""),
        "author": pull.author.login,
        "branches": f"{pull.head}{' (fork)' if pull.from_fork else ''} → {pull.base}",
        "labels": ", ".join(pull.labels),
        "url": pull.url,
    }
    output.print_facts(facts)
    print()
    output.print_markdown(pull.body)


@app.command()
def diff(
    thread: ThreadArg,
    path: Annotated[str, Option(help="Only this file or folder.")] = "",
    max_files: Annotated[int, Option(min=1, metavar="N", help="The most files.")] = 3000,
    max_patch_chars: MaxChars = 10_000_000,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Show what a pull request changes.

    \b
    Examples:
      ghconv prs diff acme/widgets#14 --path src
    """
    ref = ThreadRef.parse(thread)
    budgets = {"max_files": max_files, "max_patch_chars": max_patch_chars}
    found = options.call_github(config, thread, lambda github: github.diff(ref, path=path, **budgets))
    if as_json:
        output.print_json({"files": [vars(file) for file in found.items], "truncated": found.truncated})
    elif found.items:
        output.print_code("\n".join(map(_unified, found.items)), "diff")
    if found.truncated:
        output.notice("The diff is truncated, by GitHub or by --max-files or --max-patch-chars.")


@app.command()
def checks(thread: ThreadArg, as_json: Json = False, config: Config = None) -> None:
    """Show a pull request's check runs and commit statuses, with the annotations of those that failed.

    \b
    Examples:
      ghconv prs checks acme/widgets#14
    """
    ref = ThreadRef.parse(thread)

    async def read(github: "GitHub") -> Checks:
        return await github.checks(ref.repo, (await github.pull(ref)).head_sha)

    found = options.call_github(config, thread, read)
    if as_json:
        facts = {"sha": found.sha, "state": found.state, "checks": [*map(asdict, found.items)]}
        truncated = found.truncated or bool(found.unread)
        output.print_json(facts | {"truncated": truncated, "unread": found.unread})
        return
    rows = []
    for check in found.items:
        rows.append((check.name, check.state, check.summary[:200] or check.url))
        rows += [("", note.level, f"{note.path}:{note.line}: {note.message}") for note in check.annotations]
    if_empty = f"It is not known whether {ref} has checks." if found.unread else f"{ref} has no checks."
    output.print_table(("check", "state", "detail"), rows, if_empty=if_empty)
    for sentence in found.unread:
        output.notice(sentence)
    if found.truncated:
        output.notice("Some checks or annotations are not shown.")


@app.command()
def create(
    repo: RepoArg,
    head: Annotated[str, Option("--head", "-H", metavar="BRANCH", help="The branch with the changes.")],
    title: Annotated[str, Option("--title", "-t", help="The title.")],
    base: Base = None,
    body: Body = None,
    body_file: BodyFile = None,
    draft: Annotated[bool, Option("--draft", "-d", help="Open it as a draft.")] = False,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Open a pull request, and print its URL. If one for these branches is open, print that one's.

    \b
    Examples:
      ghconv prs create acme/widgets --head fix-typo --base main --title "Fix a typo"
    """
    name = parse_repo(repo)
    text = options.body_text(body, body_file) or ""
    title = options.filled("--title", title)

    async def write(github: "GitHub") -> OpenedPull:
        onto = base or (await github.repo(name)).default_branch
        return await github.create_pull(name, head=head, base=onto, title=title, body=text, draft=draft)

    opened = options.call_github(config, repo, write)
    if as_json:
        output.print_json(_json(name, opened.pull) | {"created": opened.created})
        return
    if not opened.created:
        output.notice("A pull request for these branches is open already.")
    print(output.one_line(opened.pull.url))


def _json(repo: str, pull: PullRequest) -> dict[str, Any]:
    return {"thread": str(ThreadRef(repo, pull.number)), **vars(pull), "author": pull.author.login}


def _unified(file: FileDiff) -> str:
    old, new = f"a/{file.previous_path or file.path}", f"b/{file.path}"
    header = f"diff --git {old} {new}"
    if not file.patch:
        return header
    before = "/dev/null" if file.status == "added" else old
    after = "/dev/null" if file.status == "removed" else new
    return f"{header}\n--- {before}\n+++ {after}\n{file.patch}"
