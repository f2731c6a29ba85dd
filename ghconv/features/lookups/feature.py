"""Declares the tools that look things up."""

from ghconv.agent.read_more import read_more
from ghconv.features.feature import Feature
from ghconv.features.lookups import checks, files, pulls, search

LOOKUPS = Feature(
    tools=[
        pulls.github_get_pull_request,
        pulls.github_get_diff,
        files.github_get_file,
        checks.github_get_checks,
        checks.github_get_job_log,
        search.github_search,
        read_more,
    ]
)
