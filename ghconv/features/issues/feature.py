"""Declares the tools and the commands for issues, and their writes."""

from ghconv.features.feature import Feature
from ghconv.features.issues import labels, tools
from ghconv.features.issues.commands import COMMANDS
from ghconv.features.issues.effects import IssueUpdate, NewComment, NewIssue

FEATURE = Feature(
    tools=[
        tools.github_list_issues,
        tools.github_get_issue,
        tools.github_get_comments,
        tools.github_create_issue,
        tools.github_add_comment,
        tools.github_update_issue,
        labels.github_list_labels,
        labels.github_label,
    ],
    effects=[NewIssue, NewComment, IssueUpdate],
    commands=COMMANDS,
)
