"""The agent's tools. To add one, write a function in one of these modules and mark it with `@tool`."""

from difflib import get_close_matches

from ghconv.access.gates import denial
from ghconv.agent.tools import checks, code, commits, issues, search
from ghconv.agent.tools.tool import Occasion, Tool
from ghconv.domain.errors import UsageError
from ghconv.domain.people import Role
from ghconv.reviews import tools as reviews
from ghconv.settings import Policy

TOOLS = tuple(
    member
    for module in (issues, code, checks, search, commits, reviews)
    for member in vars(module).values()
    if isinstance(member, Tool)
)


def tools_for(role: Role, policy: Policy, occasion: Occasion | None = None) -> list[Tool]:
    fitting = (
        t for t in TOOLS if t.only_in in (None, occasion) and not (occasion == "a review" and t.permit.writes)
    )
    return [tool for tool in fitting if not denial(tool.permit, role, policy)]


def check_guardrails(policy: Policy) -> None:
    """A misspelt `deny` would protect nothing."""
    permits = {tool.name: tool.permit for tool in TOOLS}
    for name, rule in policy.guardrails.items():
        if name not in permits:
            nearest = get_close_matches(name, permits, n=1, cutoff=0)[0]
            raise UsageError(f"guardrails: there is no tool {name}. Did you mean {nearest}?")
        if name == "report_finding" and rule != "allow":
            raise UsageError(
                "guardrails: without report_finding, every review would find nothing. Take it out."
            )
        if rule == "ask" and not permits[name].writes:
            raise UsageError(f'guardrails: {name} only reads, so it cannot wait. Use "allow" or "deny".')
