"""Declares the tools that look things up."""

from ghconv.agent.read_more import read_more
from ghconv.features.feature import Feature
from ghconv.features.lookups import checks, files, pulls, search

LOOKUPS = Feature(
    tools=[
        pulls.github_get_pull_request.only_named(),
        pulls.github_get_diff.only_named(),
        files.github_get_file,
        checks.github_get_checks.only_named(),
        checks.github_get_job_log.only_named("after the checks"),
        search.github_search.only_named("kind is issues, pull-requests, …"),
        read_more.only_named(),
    ]
)
