"""The part of GitHub's API that ghconv uses."""

from ghconv.practice.endpoints import accounts, issues, pulls, reactions

ROUTES = (accounts.route, issues.route, pulls.route, reactions.route)
