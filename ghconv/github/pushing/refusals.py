"""Turns a forge's refusal of a push into an error with the forge's own reason, and the remedy."""

import re

import httpx

from ghconv.domain.errors import Code, GitHubError
from ghconv.git.packets import PushReport
from ghconv.github.rest.failures import failure

_LONGEST_REASON = 700
_DECORATION = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x1f\x7f-\x9f]|[-—─=]{3,}|\berror:(?=\s|$)")
_WORKFLOW = re.compile(r"refusing to allow .* workflow|Unable to determine if workflow can be", re.IGNORECASE)
# These pass, such as a lock that another push holds, or a server that cannot reach its own parts.
_PASSING = re.compile(
    r"internal (server )?error|^failed to (lock|update ref)|^cannot lock ref|^failure$|^failed$"
    "|^unpack |commit_refs|timed? ?out|try again",
    re.IGNORECASE,
)
_UNSIGNED = "verified signatures|unverified commit"
_REMEDIES = {
    "exists; cannot create|directory file conflict|refname conflict": (
        "Git cannot keep a branch below another branch's name. Choose another name, or change branch_prefix."
    ),
    "push protection|cannot contain secrets": "Take the secret out of every commit, and ask again.",
    "creations being restricted|branch name must": (
        "A ruleset limits the names of branches. Set branch_prefix to a start that it allows."
    ),
    _UNSIGNED: (
        "The branch takes only signed commits. GitHub signs all of an App's, and with a token a forge signs "
        "no merge, link or change of mode."
    ),
    "GH001|file size limit": "Leave the large file out, or store it in Git LFS.",
    "GH006|GH013|protected": "Commit to another branch, or let the bot past that rule.",
}
_WRITE_ACCESS = "Give the token or App this repository, with write access to its contents."
_ANY_REMEDY = "Change what it objects to, or ask an admin of the repository."


def branch_has_moved(branch: str) -> GitHubError:
    problem = f"{branch} has changed meanwhile, so the commit is not a fast forward."
    return GitHubError(Code.UNAVAILABLE, f"{problem} Read the branch again.")


def refusal_of_request(response: httpx.Response) -> GitHubError:
    """Converts an answer that is no success. Its status means what it does in the API."""
    status, general = response.status_code, failure(response)
    if general.code is Code.RATE_LIMITED:
        return general
    is_for_people = response.headers.get("content-type", "").startswith("text/plain")
    reason = f" ({_in_one_line(response.text)})" if is_for_people and response.text.strip() else ""
    if status == 401:
        remedy = "The credential is wrong, expired or revoked: set a new one."
    elif "archived" in reason:
        remedy = "Unarchive the repository, or take it out of allowed_repos."
    elif status == 403:
        remedy = _WRITE_ACCESS
    elif status == 404:
        remedy = "Check the name, and that the token can write to the repository."
    elif status == 413:
        remedy = "The server, or a proxy before it, takes no push of this size. Commit less at a time."
    else:
        remedy = "Try again later." if general.retryable else "Check api_url."
    return GitHubError(
        general.code, f"The forge answered {status}{reason} to a push. {remedy}", status=status
    )


def refusal_of_ref(branch: str, report: PushReport, *, about_workflows: str) -> GitHubError:
    """Converts the report of a ref that was not moved, although it stood where it was expected."""
    reason = _in_one_line(f"{report.refusal}. {report.remarks}")
    said = f"The forge refused the push to {branch} ({reason[:_LONGEST_REASON].rstrip('. ')})."
    if _WORKFLOW.search(reason):
        return GitHubError(Code.AUTH, f"{said} {about_workflows}", status=403)
    if "permission denied for writing" in reason:  # Gitea lets any reader get this far.
        return GitHubError(Code.AUTH, f"{said} {_WRITE_ACCESS}", status=403)
    for words, remedy in _REMEDIES.items():
        if re.search(words, reason, re.IGNORECASE):
            return GitHubError(Code.VALIDATION, f"{said} {remedy}")
    if _PASSING.search(report.refusal or "") or "Internal Server Error" in reason:
        return GitHubError(Code.UNAVAILABLE, f"{said} Try again later.")
    return GitHubError(Code.VALIDATION, f"{said} {_ANY_REMEDY}")


def wants_a_signature(refusal: GitHubError) -> bool:
    return bool(re.search(_UNSIGNED, str(refusal), re.IGNORECASE))


def _in_one_line(text: str) -> str:
    return " ".join(_DECORATION.sub(" ", text[:10_000]).split())
