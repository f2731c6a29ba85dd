"""Checks what `/finish` can do in a repository with this credential, and says how to give it the rest."""

from collections.abc import Collection, Sequence

from ghconv.app import FEATURES
from ghconv.domain.github_setup import SCOPE, WRITE_ACCESS, in_words
from ghconv.domain.threads import Repo
from ghconv.features.feature import most_tools
from ghconv.github import GitHub
from ghconv.github.forges import forge_at
from ghconv.ops.doctor import NonFatalError
from ghconv.settings import Settings

# Each step of a job, with the tool and the permissions that it takes.
_STEPS = {
    "push": ("github_commit", {"contents": "write"}),
    "open a pull request": ("github_create_pull_request", {"pull_requests": "write"}),
    "mark a draft ready": ("", {"pull_requests": "write", "contents": "write"}),
    "read checks": ("github_get_checks", {"statuses": "read", "actions": "read", "checks": "read"}),
    "read logs": ("github_get_job_log", {"actions": "read"}),
}


async def check_jobs(github: GitHub, repo: Repo, settings: Settings, missing: Sequence[str]) -> str:
    """Returns what a job can do, or warns of what it cannot. `missing` is what the credential lacks."""
    tools = {tool.name for tool in most_tools(FEATURES, settings)}
    if "github_commit" not in tools:
        return "/finish can change nothing, since the settings do not let the agent commit"
    if problems := obstacles(missing, tools):
        raise NonFatalError(" ".join([*problems, "To do without /finish, set jobs.enabled = false."]))
    notes = [forge_at(settings.api_url).about_logs, await _about_reruns(github, repo, settings, tools)]
    can = "/finish can push, open a pull request, mark it ready and read checks"
    return ". ".join([can, *filter(None, notes)])


def obstacles(missing: Sequence[str], tools: Collection[str]) -> list[str]:
    """Names the steps that a job cannot take, each with its remedy."""
    steps_by_remedy: dict[str, list[str]] = {}
    for step, (tool, needed) in _STEPS.items():
        if remedy := _remedy(tool, needed, missing, tools):
            steps_by_remedy.setdefault(remedy, []).append(step)
    return [f"/finish cannot {' or '.join(steps)}: {remedy}." for remedy, steps in steps_by_remedy.items()]


def _remedy(tool: str, needed: dict[str, str], missing: Sequence[str], tools: Collection[str]) -> str | None:
    if tool and tool not in tools:
        return f"allow {tool} in [guardrails]"
    lacking = {
        name: level for name, level in needed.items() if {f"{name}: {level}", f"{name}: read"} & {*missing}
    }
    if lacking:
        return f"grant {in_words(lacking)}"
    if "write" not in needed.values():
        return None
    if scopes := [right for right in missing if right.startswith(SCOPE)]:
        return f"make a token with {' and '.join(scopes)}"
    return "give the token's account write access" if WRITE_ACCESS in missing else None


async def _about_reruns(github: GitHub, repo: Repo, settings: Settings, tools: Collection[str]) -> str:
    """Says whether failed jobs can be run again. That is optional, so its lack is only a note."""
    if "github_rerun" not in tools:
        return "The guardrails keep it from running a failed job again"
    if await github.may_rerun(repo.name):
        return "It can run a failed job again"
    return f"It cannot run a failed job again. {forge_at(settings.api_url).rerun_remedy}"
