"""Defines `search`, which searches GitHub."""

from typing import Annotated

from typer import Argument

from ghconv.cli.options import Config, Json, Limit, call_github, choice, filled
from ghconv.cli.output import notice, print_json, print_table
from ghconv.domain.listings import SearchKind

_SHORT = {"prs": SearchKind.PULL_REQUESTS, "repos": SearchKind.REPOSITORIES}


def search(
    kind: Annotated[
        str, Argument(metavar="KIND", help="issues, pull-requests, discussions, repositories or code.")
    ],
    query: Annotated[list[str], Argument(metavar="QUERY", help="In GitHub's search syntax.")],
    limit: Limit = 30,
    as_json: Json = False,
    config: Config = None,
) -> None:
    """Search GitHub. Needs only a credential.

    \b
    Examples:
      ghconv search issues "database is locked repo:acme/widgets"
      ghconv search code busy_timeout org:acme --limit 5
    """
    kind = choice("KIND", _SHORT.get(kind.lower(), kind), *SearchKind)
    words = filled("QUERY", " ".join(query))
    found = call_github(config, "", lambda github: github.search(kind, words, max_results=limit))
    nothing = "GitHub did not finish the search." if found.truncated else "Nothing was found."
    if as_json:
        print_json([vars(hit) | {"author": hit.author.login if hit.author else None} for hit in found.items])
    elif SearchKind(kind).is_of_threads:
        rows = ((f"{hit.repo}#{hit.number}", hit.state, hit.title) for hit in found.items)
        print_table(("thread", "state", "title"), rows, if_empty=nothing)
    else:
        detail = "path" if kind == SearchKind.CODE else "description"
        print_table(("repository", detail), ((hit.repo, hit.title) for hit in found.items), if_empty=nothing)
    if kind == SearchKind.CODE:
        notice("Code search sees only default branches. For a pull request's code, use `ghconv prs diff`.")
    if found.truncated and len(found.items) < limit:
        notice("The results are truncated, since GitHub's are incomplete. Narrow the query, or try again.")
    elif found.truncated:
        notice("The results are truncated. Raise --limit, or narrow the query.")
