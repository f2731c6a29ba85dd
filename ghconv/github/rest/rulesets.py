"""Finds out beforehand whether one of GitHub's rulesets would keep a branch from being made."""

from ghconv.domain.errors import if_allowed
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import Client, repo_path

_DEMANDS = {"starts_with": "start with", "ends_with": "end with", "contains": "contain", "regex": "match"}


class _PatternJson(Payload):
    """Holds the parameters of a rule for names. Other rules have other parameters, which are not read."""

    operator: str = ""
    pattern: str = ""
    negate: bool = False

    def matches(self, name: str) -> bool | None:
        """Returns `None` for a pattern that cannot be tried here."""
        match self.operator:
            case "starts_with":
                return name.startswith(self.pattern)
            case "ends_with":
                return name.endswith(self.pattern)
            case "contains":
                return self.pattern in name
            case "regex":
                return _search(self.pattern, name)
        return None


class RuleJson(Payload):
    type: str
    ruleset_id: int | None = None
    parameters: _PatternJson | None = None

    def objection_to_making(self, branch: str) -> str | None:
        """Returns what this rule says against a new branch, in words that follow "a ruleset"."""
        if self.type == "creation":
            return "restricts who may make a branch of that name"
        rule = self.parameters
        if self.type == "branch_name_pattern" and rule and rule.matches(branch) is rule.negate:
            must = "must not" if rule.negate else "must"
            return f"says that its name {must} {_DEMANDS[rule.operator]} `{rule.pattern}`"
        return None


class _RulesetJson(Payload):
    current_user_can_bypass: str | None = None


async def rule_against_making(client: Client, repo: str, branch: str) -> str | None:
    """Returns an objection only if it is certain. GitHub also lists the rules that we may bypass."""
    for rule in await if_allowed(client.all(RuleJson, repo_path(repo, "rules", "branches", branch))) or ():
        if (objection := rule.objection_to_making(branch)) and rule.ruleset_id:
            ruleset = await if_allowed(client.get(_RulesetJson, repo_path(repo, "rulesets", rule.ruleset_id)))
            if ruleset and ruleset.current_user_can_bypass in ("never", "pull_requests_only"):
                return objection
    return None


def _search(pattern: str, name: str) -> bool | None:
    """Uses pydantic's engine, which reads a pattern as GitHub's RE2 does. Python's can take for ever."""
    from pydantic_core import SchemaError, SchemaValidator, core_schema  # Few commands need it.

    try:
        return SchemaValidator(core_schema.str_schema(pattern=pattern)).isinstance_python(name)
    except SchemaError:
        return None
