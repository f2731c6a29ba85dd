"""Reads GitHub's branch protection, and a branch's commits."""

from ghconv.domain.errors import if_allowed
from ghconv.domain.files import Commit
from ghconv.github.payloads import Payload
from ghconv.github.rest.branches import BranchEndpoints, BranchJson, ShaJson, listed_commits
from ghconv.github.rest.client import repo_path
from ghconv.github.rest.rulesets import RuleJson, rule_against_making

# No new commit can be pushed past these. A ruleset's other rules only say what a commit must be like.
_RULES_THAT_STOP_A_PUSH = {
    "update",
    "pull_request",
    "merge_queue",
    "required_status_checks",
    "required_deployments",
    "workflows",
    "code_scanning",
}


class _ProtectionJson(Payload):
    enabled: bool | None = None


class _BranchJson(BranchJson):
    commit: ShaJson
    protection: _ProtectionJson | None = None
    """Tells only of classic branch protection, and not of rulesets."""

    @property
    def head(self) -> str:
        return self.commit.sha


class CommitEndpoints(BranchEndpoints[_BranchJson]):
    branch_shape = _BranchJson

    async def stops_a_push(self, repo: str, protected: _BranchJson) -> bool:
        is_classic = protected.protection.enabled if protected.protection else None
        if is_classic:
            return True
        endpoint = repo_path(repo, "rules", "branches", protected.name)
        rules = await if_allowed((await self.client(repo)).all(RuleJson, endpoint))
        if rules is None or rules.odd or (is_classic is None and not rules):
            return True  # Something protects it, and nothing says that a push would pass.
        return any(rule.type in _RULES_THAT_STOP_A_PUSH for rule in rules)

    async def rule_against_making(self, repo: str, branch: str) -> str | None:
        return await rule_against_making(await self.client(repo), repo, branch)

    async def commits(self, repo: str, branch: str) -> list[Commit]:
        return await listed_commits(await self.client(repo), repo, {"sha": branch, "per_page": 100})
