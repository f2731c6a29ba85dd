"""The part of GitHub's API that ghconv uses."""

from ghconv.practice.endpoints import (
    accounts,
    apps,
    checks,
    edits,
    files,
    graphql,
    hooks,
    issues,
    pulls,
    reactions,
    search,
)

ROUTES = tuple(
    part.route
    for part in (issues, pulls, edits, reactions, accounts, apps, checks, files, search, graphql, hooks)
)
