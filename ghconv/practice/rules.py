"""Decides whether a ref may move. The same rules hold for a push and for a write through the API."""

from dataclasses import dataclass
from fnmatch import fnmatchcase

from ghconv.practice.git import HostedGit, TreeEntry
from ghconv.practice.records import Grant, Repo

_WORKFLOWS = ".github/workflows"
_BROKEN_BY_ANY_UPDATE = {
    "update": "Cannot update this protected ref.",
    "pull_request": "Changes must be made through a pull request.",
    "merge_queue": "Changes must be made through the merge queue.",
    "required_status_checks": "Required status checks are expected.",
}
_BROKEN_BY_CREATION = {
    "creation": "Cannot create ref due to creations being restricted.",
    "branch_name_pattern": "Branch name must match a given regex pattern.",
}


@dataclass(frozen=True)
class Objection:
    reason: str
    """What git shows beside the ref."""
    details: str = ""
    """What git shows after `remote:`, and the API in its message."""


def rules_for(repo: Repo, branch: str) -> list[str]:
    """Returns the types of the rules for a branch, which need not exist."""
    return [rule for names, rules in repo.rules.items() if fnmatchcase(branch, names) for rule in rules]


def objection_to(repo: Repo, grant: Grant, ref: str, new: str | None) -> Objection | None:
    """Returns why a ref may not be set to a commit, or with `None` be deleted."""
    git = repo.git
    old = git.bare.ref(ref) if ref in git.bare.ref_names() else None
    if ref.startswith("refs/pull/"):
        return Objection("deny updating a hidden ref")
    if any(other.startswith(f"{ref}/") or ref.startswith(f"{other}/") for other in git.bare.ref_names()):
        return Objection("directory file conflict", "Reference update failed")
    if new and not grant.allows("workflows", "write") and (path := _new_workflow(git, new)):
        who = "a GitHub App" if grant.is_of_an_app else "a Personal Access Token"
        lacking = "`workflows` permission" if grant.is_of_an_app else "`workflow` scope"
        reason = f"refusing to allow {who} to create or update workflow `{path}` without {lacking}"
        return Objection(reason)
    if not ref.startswith("refs/heads/"):
        return None
    branch = ref.removeprefix("refs/heads/")
    if old and branch in repo.protected:
        return Objection(
            "protected branch hook declined", f"GH006: Protected branch update failed for {ref}."
        )
    if grant.user.login in repo.bypassing:
        return None
    if broken := _broken_rules(git, rules_for(repo, branch), old, new):
        details = "\n".join([f"GH013: Repository rule violations found for {ref}.", *broken])
        return Objection("push declined due to repository rule violations", details)
    return None


def _broken_rules(git: HostedGit, rules: list[str], old: str | None, new: str | None) -> list[str]:
    if new is None:
        return ["Cannot delete this branch"] if "deletion" in rules else []
    words = _BROKEN_BY_ANY_UPDATE if old else _BROKEN_BY_CREATION
    broken = [words[rule] for rule in rules if rule in words]
    if "required_signatures" in rules:
        known = {commit.sha for branch in git.branches for commit in git.history(branch)}
        if {commit.sha for commit in git.history(new)} - known - git.signed:
            broken.append("Commits must have verified signatures.")
    return broken


def _new_workflow(git: HostedGit, commit: str) -> str | None:
    """Returns the path of a workflow that no branch has at its head with the same content."""
    pushed = _workflows(git, commit)
    if not pushed:
        return None
    known = {workflow for branch in git.branches for workflow in _workflows(git, branch)}
    return next((path for path, entry in pushed if (path, entry) not in known), None)


def _workflows(git: HostedGit, ref: str) -> list[tuple[str, TreeEntry]]:
    folder = git.trees.find(git.at(ref).tree, _WORKFLOWS)
    return list(git.trees.walk(folder.sha, f"{_WORKFLOWS}/")) if folder and folder.kind == "tree" else []
