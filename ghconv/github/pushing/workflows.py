"""Explains why GitHub takes a push for a change to workflows, although it may change none of its own.

Without the permission Workflows, GitHub takes only those versions of workflows that a branch has already.
"""

from collections.abc import Sequence

from ghconv.domain.files import LocalCommit
from ghconv.git.program import Git
from ghconv.git.trees import Trees

_FOLDER = ".github/workflows"
_PERMISSION = "the permission Workflows (write), which for a classic token is the scope workflow"


async def why_workflows_differ(source: Git, parent: str, commits: Sequence[LocalCommit]) -> str:
    """Returns the cause of such a refusal, with the remedy."""
    trees, merged = Trees(source), None
    before = await trees.entries(parent, _FOLDER, below=True)
    for commit in commits:
        after = await trees.entries(commit.tree, _FOLDER, below=True)
        theirs = await trees.entries(commit.merged, _FOLDER, below=True) if commit.merged else before
        for path in before.keys() | after.keys():
            if after.get(path) not in (before.get(path), theirs.get(path)):
                return f"A commit changes a workflow. Leave that change out, or grant {_PERMISSION}."
        if after != before:
            merged = commit.merged
        before = after
    if merged:
        return (
            f"The merge of {merged[:7]} brings a workflow along, which GitHub counts as a change to it. "
            "If the workflow has changed again since, ask for the merge again. Otherwise merge by hand, or "
            f"grant {_PERMISSION}."
        )
    return (
        f"These commits change no workflow, but one has changed in the repository since {parent[:7]}, where "
        "they begin, and GitHub counts the older version as a change. Ask for it again, so that it begins at "
        "the current head."
    )
