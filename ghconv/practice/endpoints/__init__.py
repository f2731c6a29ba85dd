"""Serves the part of GitHub's API that ghconv uses."""

from ghconv.practice.endpoints import accounts, apps, checks, files, graphql, issues, pulls, search

ROUTES = tuple(part.route for part in (accounts, apps, checks, files, graphql, issues, pulls, search))
